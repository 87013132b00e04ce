//go:build linux || darwin

package filetree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReplacedFileKeepsItsExtendedAttributes(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(file, []byte("before"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setxattr(file, "user.tag", []byte("red"), 0); err != nil {
		t.Skipf("this file system has no extended attributes: %v", err)
	}
	w, err := OpenWriter(dir, ".new")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	old, _ := os.Stat(file)
	if err := w.Put("notes.txt", strings.NewReader("after"), 0o600, old); err != nil {
		t.Fatal(err)
	}
	tag := make([]byte, 3)
	if _, err := unix.Getxattr(file, "user.tag", tag); err != nil || string(tag) != "red" {
		t.Errorf("the tag is %q: %v", tag, err)
	}
}
