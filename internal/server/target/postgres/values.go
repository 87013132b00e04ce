package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxColumns is fewer than the server allows in one row.
const maxColumns = 1000

// A value is a bound value in PostgreSQL's text form. In JSON it is a string or null.
type value struct {
	text  string
	valid bool
}

// MarshalJSON implements [json.Marshaler].
func (v value) MarshalJSON() ([]byte, error) {
	if !v.valid {
		return []byte("null"), nil
	}
	return wire.Marshal(v.text)
}

// UnmarshalJSON also takes a number or a boolean, as a person may write them in an edit.
func (v *value) UnmarshalJSON(data []byte) error {
	*v = value{string(data), string(data) != "null"}
	switch data[0] {
	case '"':
		return wire.Unmarshal(data, &v.text)
	case '[', '{':
		return errors.New("a value must be a string, a number, a boolean or null")
	case 'n':
		v.text = ""
	}
	return nil
}

// formatOf returns the format of item i, given a list that has none for all text, one for all, or one each.
func formatOf(formats []int16, i int) int16 {
	switch len(formats) {
	case 0:
		return pgtype.TextFormatCode
	case 1:
		return formats[0]
	}
	return formats[i]
}

// showValues returns an execution's values as people will see them. The server
// itself turns a binary value into text, so that the text is what it will make of it.
func (s *session) showValues(ctx context.Context, e *execution) ([]value, error) {
	values := make([]value, len(e.bind.Parameters))
	var binaries []int
	for i, raw := range e.bind.Parameters {
		if raw == nil {
			continue
		}
		text, ok := plainText(e.types[i], formatOf(e.bind.ParameterFormatCodes, i), raw)
		if values[i] = (value{text, true}); !ok {
			binaries = append(binaries, i)
		}
	}
	for some := range slices.Chunk(binaries, maxColumns) {
		parse, bind := &pgproto3.Parse{}, &pgproto3.Bind{ParameterFormatCodes: []int16{pgtype.BinaryFormatCode}}
		var list []string
		for n, i := range some {
			list = append(list, "$"+strconv.Itoa(n+1))
			parse.ParameterOIDs, bind.Parameters = append(parse.ParameterOIDs, e.types[i]), append(bind.Parameters, e.bind.Parameters[i])
		}
		parse.Query = "SELECT " + strings.Join(list, ", ")
		// The session could have set floats to be rounded.
		x := s.guard(exchange{messages: []pgproto3.FrontendMessage{parse, bind, &pgproto3.Execute{}}}, false)
		x.before = append(x.before, "SET LOCAL extra_float_digits = 3")
		texts, err := s.fetch(ctx, x)
		if err != nil {
			return nil, err
		}
		for n, i := range some {
			values[i].text = *texts[n]
		}
	}
	return values, nil
}

// plainText returns the text of a value that is sent as text, or is of the commonest and simplest types.
func plainText(oid uint32, format int16, raw []byte) (string, bool) {
	switch {
	case format == pgtype.TextFormatCode, oid == pgtype.TextOID, oid == pgtype.VarcharOID:
		return string(raw), true
	case oid == pgtype.Int2OID && len(raw) == 2:
		return strconv.Itoa(int(int16(binary.BigEndian.Uint16(raw)))), true
	case oid == pgtype.Int4OID && len(raw) == 4:
		return strconv.Itoa(int(int32(binary.BigEndian.Uint32(raw)))), true
	case oid == pgtype.Int8OID && len(raw) == 8:
		return strconv.FormatInt(int64(binary.BigEndian.Uint64(raw)), 10), true
	}
	return "", false
}

// setValues binds the values of an edit. One that the edit left alone stays as the client sent it.
func (e *execution) setValues(proposed, edited []value) {
	types, formats, raws := make([]uint32, len(edited)), make([]int16, len(edited)), make([][]byte, len(edited))
	copy(types, e.types) // the server works out the type of a new one
	for i, v := range edited {
		if i < len(proposed) && v == proposed[i] {
			formats[i], raws[i] = formatOf(e.bind.ParameterFormatCodes, i), e.bind.Parameters[i]
		} else if v.valid {
			raws[i] = append([]byte{}, v.text...)
		}
	}
	e.types, e.bind.ParameterFormatCodes, e.bind.Parameters = types, formats, raws
}
