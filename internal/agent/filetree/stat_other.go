//go:build !unix

package filetree

import (
	"io/fs"
	"os"
)

// Lstat describes a file, or a link itself.
func Lstat(path string) (Stat, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Stat{}, err
	}
	return statOf(info), nil
}

func statOf(info fs.FileInfo) Stat {
	return Stat{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

// readFolder has no use for known names: here a listing comes with each file's details.
func readFolder(path string, _ []string) ([]Entry, error) {
	list, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(list))
	for _, e := range list {
		if info, err := e.Info(); err == nil { // a file may go while its folder is read
			entries = append(entries, Entry{e.Name(), statOf(info)})
		}
	}
	return entries, nil
}

// keepOwner does nothing: a new file takes its access rights from its folder.
func keepOwner(*os.File, fs.FileInfo) {}
