package audit

import (
	"archive/zip"
	"cmp"
	"io"
	"time"
)

// The names of the files in a bundle.
const (
	LogFile        = "audit.jsonl"
	CheckpointFile = "audit.checkpoint"
	KeyFile        = "audit.key"
)

// WriteBundle writes a zip file with all that is needed to verify a log. The log must reach the checkpoint.
func WriteBundle(w io.Writer, now time.Time, key string, checkpoint []byte, writeLog func(io.Writer) error) error {
	bundle := zip.NewWriter(w)
	add := func(name string, write func(io.Writer) error) error {
		file, err := bundle.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: now})
		if err != nil {
			return err
		}
		return write(file)
	}
	text := func(data []byte) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		}
	}
	if err := cmp.Or(add(KeyFile, text([]byte(key+"\n"))), add(CheckpointFile, text(checkpoint)), add(LogFile, writeLog)); err != nil {
		return err // with no directory at its end, the part cannot pass for the whole
	}
	return bundle.Close()
}
