package audit

import (
	"archive/zip"
	"io"
	"time"
)

// The names of the files in a bundle.
const (
	LogFile        = "audit.jsonl"
	CheckpointFile = "audit.checkpoint"
	KeyFile        = "audit.key"
	// RequestsFile is only in an archive.
	RequestsFile = "requests.jsonl"
)

// A File is one of a bundle's.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// TextFile returns a file whose contents are known already.
func TextFile(name string, data []byte) File {
	return File{name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

// WriteBundle writes a zip file with the key and then, in order, the other files that are needed to verify a log.
func WriteBundle(w io.Writer, now time.Time, key string, files ...File) error {
	bundle := zip.NewWriter(w)
	for _, f := range append([]File{TextFile(KeyFile, []byte(key+"\n"))}, files...) {
		file, err := bundle.CreateHeader(&zip.FileHeader{Name: f.Name, Method: zip.Deflate, Modified: now})
		if err == nil {
			err = f.Write(file)
		}
		if err != nil {
			return err // with no directory at its end, the part cannot pass for the whole
		}
	}
	return bundle.Close()
}
