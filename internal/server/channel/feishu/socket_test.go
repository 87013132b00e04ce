package feishu

import (
	"bytes"
	"testing"
)

func TestAFrameKeepsFieldsThatItDoesNotKnow(t *testing.T) {
	// Field 1 is a varint, 5 a header, 9 a string and 10 a fixed32. The payload is 8.
	const envelope = "\x08\x96\x01" + "\x2a\x0d\x0a\x04type\x12\x05event" + "\x4a\x02id" + "\x55abcd"
	data := []byte(envelope + "\x42\x02{}")
	f, err := decode(data)
	if err != nil || f.headers["type"] != "event" || string(f.payload) != "{}" || string(f.envelope) != envelope {
		t.Fatalf("got %+v, %v", f, err)
	}
	if header := appendHeader(nil, "type", "event"); !bytes.Contains(data, header) {
		t.Errorf("a header is written %q", header)
	}
	if _, err := decode(data[:len(data)-1]); err == nil {
		t.Error("a frame that was cut short was accepted")
	}
}
