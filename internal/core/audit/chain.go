// Package audit makes the event log tamper-evident.
//
// Each event is stored as one line of JSON that ends in its own hash and holds
// the hash of the line before. The hash covers the stored bytes, so checking it
// needs no canonical form and survives fields added later. A chain alone cannot
// show that its end was cut off or that all of it was rewritten; a checkpoint,
// which is a signed [Head] kept elsewhere, shows both.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Head names a log by its last event. The zero Head is the empty log.
type Head struct {
	Position int64
	Hash     string
}

// A line ends in hashOpen, its hash, and hashClose.
const (
	hashOpen   = `,"hash":"`
	hashClose  = `"}`
	suffixSize = len(hashOpen) + 2*sha256.Size + len(hashClose)
)

// maxLine bounds an event, and so the memory that verifying takes.
const maxLine = 8 * wire.MaxBody

// Seal makes e the event that follows prev. It returns the line to store,
// without a newline, and the log's new head.
func Seal(e approval.Event, prev Head) (line string, next Head, err error) {
	e.ID, e.PrevHash, e.Hash = prev.Position+1, prev.Hash, ""
	err = wire.Lend(&e, func(object []byte) error {
		if len(object)+suffixSize >= maxLine {
			return fmt.Errorf("it is larger than %d bytes", maxLine)
		}
		body := object[:len(object)-len("}\n")]
		next = Head{Position: e.ID, Hash: hashOf(body)}
		line = string(body) + hashOpen + next.Hash + hashClose
		return nil
	})
	if err != nil {
		return "", Head{}, fmt.Errorf("encode event %d: %w", e.ID, err)
	}
	return line, next, nil
}

func hashOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
