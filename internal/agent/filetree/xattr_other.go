//go:build !linux && !darwin

package filetree

import "os"

// keepAttributes does nothing on this system.
func (Writer) keepAttributes(*os.File, string) {}
