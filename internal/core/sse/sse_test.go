package sse_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fermata-gate/fermata/internal/core/sse"
)

func TestEveryLineEndAndEverySplitReadsTheSame(t *testing.T) {
	const stream = "id: 1\nid: 7\ndata: a\ndata:  b\n\n: hello\n\ndata: \n\n"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := "\uFEFF" + strings.ReplaceAll(stream+"data: last\ndata: cut", "\n", end)
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			r, got := sse.NewReader(source), ""
			e, err := r.Read()
			if id, _ := e.Field("id"); id != "7" || string(e.Data) != "a\n b" {
				t.Errorf("%q: the first event has the id %q and the data %q", end, id, e.Data)
			}
			for ; err == nil; e, err = r.Read() {
				got += string(e.Bytes())
			}
			if got != stream || !errors.Is(err, io.EOF) || string(e.Data) != "last" {
				t.Errorf("%q: read %q, then %q with %v", end, got, e.Data, err)
			}
		}
	}
}

func TestAnEventIsReturnedWithoutReadingPastIt(t *testing.T) {
	broken := errors.New("broken")
	r := sse.NewReader(io.MultiReader(strings.NewReader("data: a\r\r"), iotest.ErrReader(broken)))
	if e, err := r.Read(); string(e.Data) != "a" || err != nil {
		t.Errorf("got %q, %v", e.Data, err)
	}
	if _, err := r.Read(); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
