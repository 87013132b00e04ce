package channel

import (
	"time"

	"github.com/fermata-gate/fermata/internal/config"
	"github.com/fermata-gate/fermata/internal/delivery"
)

// Check reports what is wrong, and on which line, with the channels of the
// settings that were loaded from path.
func Check(path string, f *config.File) error {
	_, fault := delivery.Open(Kinds(), f.Channels, time.Now)
	if fault == nil {
		return nil
	}
	doc, err := config.ReadDocument(path)
	if err != nil {
		return fault
	}
	return doc.Locate(fault)
}
