//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

// nobody runs PostgreSQL for root, as whom it refuses to run.
const nobody = 65534

// unprivileged also gives the process its own group, so that a signal to the
// test's group leaves the watchdog alive.
func unprivileged() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attr
}

// privateDir makes a folder that belongs to whoever runs PostgreSQL.
func privateDir() (string, error) {
	if os.Geteuid() != 0 {
		return os.MkdirTemp("", "pgtest")
	}
	dir, err := os.MkdirTemp("/tmp", "pgtest") // root's TMPDIR may be closed to others
	if err != nil {
		return "", err
	}
	return dir, os.Chown(dir, nobody, nobody)
}
