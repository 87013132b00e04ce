package mcpproxy

import (
	"bufio"
	"bytes"
	"strconv"
	"time"
)

// An event is a server-sent one.
type event struct {
	fields []byte // its other lines, as they came
	data   []byte // nil if it has none
}

// A position says where a stream can be resumed, and how soon.
type position struct {
	id    string
	retry time.Duration
}

// readEvent returns the next whole event, and moves at past it.
func readEvent(r *bufio.Reader, at *position) (e event, err error) {
	for next := *at; ; {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return event{}, err
		}
		if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
			*at, e.data = next, bytes.TrimSuffix(e.data, []byte("\n"))
			return e, nil
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(name) {
		case "data":
			e.data = append(append(e.data, value...), '\n')
			continue
		case "id":
			next.id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				next.retry = time.Duration(ms) * time.Millisecond
			}
		}
		e.fields = append(append(e.fields, line...), '\n')
	}
}

func (e event) bytes() []byte {
	b := bytes.Clone(e.fields)
	if e.data != nil {
		for line := range bytes.SplitSeq(e.data, []byte("\n")) {
			b = append(append(append(b, "data: "...), line...), '\n')
		}
	}
	return append(b, '\n')
}
