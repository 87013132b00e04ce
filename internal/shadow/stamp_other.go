//go:build !unix

package shadow

// stampOf returns the zero stamp, so every file is read.
func stampOf(string) stamp { return stamp{} }
