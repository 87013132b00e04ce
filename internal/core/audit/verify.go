package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Verifier checks a log from its first event on. The zero value is ready.
type Verifier struct {
	head Head
}

// VerifierAfter returns a verifier for the rest of a log, whose start has been archived.
func VerifierAfter(start Head) Verifier { return Verifier{start} }

// Head returns the head of the events accepted so far.
func (v *Verifier) Head() Head { return v.head }

// Add checks that line is the next event, and passes over a blank one. After an
// error the head is unchanged.
func (v *Verifier) Add(line []byte) error {
	if line = trim(line); len(line) == 0 {
		return nil
	}
	position := v.head.Position + 1
	body, suffix := line, []byte(nil)
	if n := len(line) - suffixSize; n > 0 {
		body, suffix = line[:n], line[n:]
	}
	if !bytes.HasPrefix(suffix, []byte(hashOpen)) {
		return fmt.Errorf("position %d: the line does not end in a hash: it was cut short or reformatted, or is no event", position)
	}
	hash := hashOf(body)
	if string(suffix) != hashOpen+hash+hashClose {
		return fmt.Errorf("position %d: the event was altered: it does not match its hash", position)
	}
	var link struct {
		ID       int64  `json:"id"`
		PrevHash string `json:"prev_hash"`
	}
	switch err := wire.Unmarshal(line, &link); {
	case err != nil:
		return fmt.Errorf("position %d: %w", position, err)
	case link.ID > 1 && position == 1:
		return fmt.Errorf("position 1: found event %d instead: the events before it are missing; if they were archived, name the archives first, oldest first", link.ID)
	case link.ID != position:
		return fmt.Errorf("position %d: found event %d instead: events are missing, repeated or out of order", position, link.ID)
	case link.PrevHash != v.head.Hash:
		return fmt.Errorf("position %d: the event does not follow the one before: one of the two was replaced", position)
	}
	v.head = Head{Position: position, Hash: hash}
	return nil
}

// Verify checks an exported log, and that it holds the history that checkpoint
// names. The log may have grown since. It returns the head of as much as formed
// a chain, and keeps one line in memory at a time.
func Verify(log io.Reader, checkpoint Head) (Head, error) {
	var v Verifier
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, maxLine+len(bom+"\r\n"))
	n := 1
	for ; lines.Scan(); n++ {
		if err := v.Add(lines.Bytes()); err != nil {
			return v.head, fmt.Errorf("line %d, %w", n, errors.Join(err, lines.Err()))
		}
		if v.head.Position == checkpoint.Position && v.head != checkpoint {
			return v.head, fmt.Errorf("line %d, position %d: the event is not the one in the checkpoint: history up to here was rewritten, or this is another log", n, v.head.Position)
		}
	}
	if err := lines.Err(); err != nil {
		return v.head, fmt.Errorf("line %d, position %d: %w", n, v.head.Position+1, err)
	}
	if v.head.Position < checkpoint.Position {
		return v.head, fmt.Errorf("line %d, position %d: the log was shortened: it ends here, and the checkpoint reaches position %d", n, v.head.Position+1, checkpoint.Position)
	}
	return v.head, nil
}

const bom = "\uFEFF"

// trim removes what an editor adds around a line when it saves a file.
func trim(b []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(b, []byte(bom)))
}
