// Package sse reads and writes server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"math"
)

// An Event is a run of lines up to a blank one.
type Event struct {
	// Data is its data lines, joined by line breaks. It is nil if there are none.
	Data []byte
	// Fields is its other lines, comments included, each with a line break.
	Fields []byte
}

// Field returns the last value of a field, such as "id". The name of a comment is "".
func (e Event) Field(name string) (value string, ok bool) {
	for line := range bytes.Lines(e.Fields) {
		if n, v := split(line[:len(line)-1]); n == name {
			value, ok = string(v), true
		}
	}
	return value, ok
}

// Bytes returns the event as it is sent.
func (e Event) Bytes() []byte {
	b := bytes.Clone(e.Fields)
	if e.Data != nil {
		for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
			b = append(append(append(b, "data: "...), line...), '\n')
		}
	}
	return append(b, '\n')
}

// A Reader reads the events of one stream.
type Reader struct {
	lines   *bufio.Scanner
	started bool
}

// NewReader returns a reader that accepts lines ended by LF, CRLF or CR.
func NewReader(r io.Reader) *Reader {
	lines, afterCR := bufio.NewScanner(r), false
	lines.Buffer(nil, math.MaxInt)
	searched := 0 // how much of a long line is known to hold no line end
	lines.Split(func(data []byte, _ bool) (advance int, line []byte, _ error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		from := max(start, searched)
		i := bytes.IndexAny(data[from:], "\r\n")
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		afterCR, searched = data[from+i] == '\r', 0
		return from + i + 1, data[start : from+i], nil
	})
	return &Reader{lines: lines}
}

// Read returns the next event. When the stream ends or breaks, it returns
// [io.EOF] or the cause, with the whole lines of any unfinished event.
func (r *Reader) Read() (e Event, err error) {
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		switch name, value := split(line); {
		case len(line) == 0:
			return e, nil
		case name != "data":
			e.Fields = append(append(e.Fields, line...), '\n')
		case e.Data == nil:
			e.Data = append([]byte{}, value...)
		default:
			e.Data = append(append(e.Data, '\n'), value...)
		}
	}
	return e, cmp.Or(r.lines.Err(), io.EOF)
}

func split(line []byte) (name string, value []byte) {
	before, value, _ := bytes.Cut(line, []byte(":"))
	return string(before), bytes.TrimPrefix(value, []byte(" "))
}
