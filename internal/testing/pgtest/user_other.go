//go:build !unix

package pgtest

import (
	"errors"
	"syscall"
)

func unprivileged() *syscall.SysProcAttr { return nil }

func privateDir() (string, error) { return "", errors.ErrUnsupported }
