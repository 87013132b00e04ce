package postgres

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Whatever a client sends, reading it ends in an error and not in a panic, and
// what was read is no more than what was sent.
func FuzzMessages(f *testing.F) {
	var session []byte
	for _, m := range []pgproto3.FrontendMessage{
		&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "bot", "options": `-c a=b\ c --d=e`}},
		&pgproto3.Query{String: "SELECT 1"},
		&pgproto3.Parse{Name: "s", Query: "SELECT $1", ParameterOIDs: []uint32{23}},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 0, 7}, nil}, ResultFormatCodes: []int16{0}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Close{ObjectType: 'S', Name: "s"},
		&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyFail{Message: "no"}, &pgproto3.Sync{}, &pgproto3.Terminate{},
	} {
		alone, _ := m.Encode(nil)
		session = append(session, alone...)
		f.Add(alone)
		f.Add(bytes.Clone(session))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		afterGreeting := bytes.NewReader(data)
		if m, _ := readGreeting(afterGreeting); m != nil {
			if hello, ok := m.(*pgproto3.StartupMessage); ok {
				_, _ = requestedSettings(hello.Parameters)
			}
		}
		for _, r := range []*bytes.Reader{afterGreeting, bytes.NewReader(data)} {
			read := 0
			err := readMessages(r, func(q queued) error {
				if encoded, err := q.message.Encode(nil); err == nil && encoded[0] != 'F' {
					read += len(encoded) - 5 // a long CopyData is cut into several, each with a header
				}
				return nil
			})
			if err == nil || read > len(data) {
				t.Fatalf("read %d bytes of %d, and ended with %v", read, len(data), err)
			}
		}
	})
}
