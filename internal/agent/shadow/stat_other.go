//go:build !unix

package shadow

import (
	"io/fs"
	"os"
)

// stampOf returns the zero stamp, so every file is read.
func stampOf(string) stamp { return stamp{} }

// keepOwner does nothing: a new file takes its access rights from its folder.
func keepOwner(*os.File, fs.FileInfo) {}
