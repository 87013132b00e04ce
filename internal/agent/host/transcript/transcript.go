// Package transcript reads, from the end of a coding agent's conversation
// file, what an approver wants to know: what the user last asked for, and what
// the agent said just before its call.
//
// The formats are the hosts' own and undocumented. What cannot be read is left
// out, and changes no verdict.
package transcript

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

const (
	// Most requests are near the end, so a short tail is tried first.
	shortTail = 128 << 10
	longTail  = 8 << 20
	maxText   = 4000
)

// A File is a conversation with one JSON value on each line.
type File struct {
	Path string
	Read func(line []byte) Line
	// Request is the user's last request, from a host that hands over no file.
	Request string
}

// A Line is what one line holds, if anything.
type Line struct {
	User, Agent string
	// Result marks a tool's result. What the agent said before it was about
	// another call.
	Result bool
}

// Context returns as much as the end of the file tells.
func (f File) Context() (c approval.ContextWindow) {
	c.OriginalUserRequest = excerpt(f.Request)
	// Opening a pipe would hang.
	info, err := os.Stat(f.Path)
	if err != nil || !info.Mode().IsRegular() || f.Read == nil {
		return c
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return c
	}
	defer file.Close()
	for _, size := range []int64{shortTail, longTail} {
		tail := make([]byte, min(size, info.Size()))
		if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil && err != io.EOF {
			return c
		}
		if c = f.scan(tail); c.OriginalUserRequest != "" || info.Size() <= size {
			break
		}
	}
	return c
}

func (f File) scan(tail []byte) (c approval.ContextWindow) {
	current := true
	for _, text := range slices.Backward(bytes.Split(tail, []byte("\n"))) {
		switch line := f.Read(text); {
		case line.User != "":
			c.OriginalUserRequest = excerpt(line.User)
			return c
		case line.Result:
			current = false
		case line.Agent != "" && current:
			c.Reasoning, current = excerpt(line.Agent), false
		}
	}
	return c
}

func excerpt(s string) string { return redact.Clip(strings.TrimSpace(s), maxText) }
