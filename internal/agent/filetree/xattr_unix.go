//go:build linux || darwin

package filetree

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// keepAttributes gives f the extended attributes of the file that it is about
// to replace, as far as this user may. Linux keeps a file's access control list
// among them, and macOS its tags.
func (w Writer) keepAttributes(f *os.File, replaced string) {
	if info, err := w.Lstat(replaced); err != nil || !info.Mode().IsRegular() {
		return
	}
	old, err := w.OpenFile(replaced, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer old.Close()
	names := readSized(func(b []byte) (int, error) { return unix.Flistxattr(int(old.Fd()), b) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		// A program's privileges belong to its old bytes, and any write would end them too.
		if name == "" || name == "security.capability" {
			continue
		}
		if value := readSized(func(b []byte) (int, error) { return unix.Fgetxattr(int(old.Fd()), name, b) }); value != nil {
			_ = unix.Fsetxattr(int(f.Fd()), name, value, 0) // some only root may set
		}
	}
}

// readSized calls read once for the size and once for the bytes. It returns nil if either fails.
func readSized(read func([]byte) (int, error)) []byte {
	size, err := read(nil)
	if err != nil {
		return nil
	}
	b := make([]byte, size)
	if size, err = read(b); err != nil || size > len(b) {
		return nil
	}
	return b[:size]
}
