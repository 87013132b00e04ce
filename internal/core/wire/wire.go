// Package wire reads and writes JSON the one way that Fermata does: names are
// case-sensitive and unique, text is valid UTF-8, and numbers keep their
// digits. Two readers can then never disagree about what a call says.
package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what callers send.
const (
	MaxBody  = 4 << 20
	MaxDepth = 64
)

// Marshal returns v as compact JSON with sorted map keys. Invalid UTF-8 in a
// string, as left by cutting text short, becomes U+FFFD.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, writing)
}

var writing = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Lend calls use with what [Marshal] returns, and a newline. The bytes last only until use returns.
func Lend(v any, use func(line []byte) error) error {
	b := buffers.Get().(*bytes.Buffer)
	defer func() {
		if b.Reset(); b.Cap() <= 64<<10 {
			buffers.Put(b)
		}
	}()
	if err := json.MarshalWrite(b, v, writing); err != nil {
		return err
	}
	b.WriteByte('\n')
	return use(b.Bytes())
}

// MarshalString is [Marshal] for text.
func MarshalString(v any) (text string, err error) {
	err = Lend(v, func(line []byte) error {
		text = string(line[:len(line)-1])
		return nil
	})
	return text, err
}

// Unmarshal reads JSON that may come from a later version or another program:
// it passes over names that v lacks.
func Unmarshal(data []byte, v any) error {
	return explain(json.Unmarshal(data, v))
}

// Strict reads a caller's JSON. It refuses unknown names and nesting beyond
// [MaxDepth], with an error fit to show that caller.
func Strict(data []byte, v any) error {
	if err := checkDepth(data); err != nil {
		return err
	}
	return explain(json.Unmarshal(data, v, json.RejectUnknownMembers(true)))
}

func checkDepth(data []byte) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	for dec.StackDepth() <= MaxDepth {
		if _, err := dec.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explain(err)
		}
	}
	return fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)
}

// A FieldError is a fault at one place in a document.
type FieldError struct {
	Pointer string // RFC 6901, such as "/rules/0/when"
	Err     error
}

func (e *FieldError) Error() string { return fmt.Sprintf("%.200q: %v", e.Pointer, e.Err) }

func (e *FieldError) Unwrap() error { return e.Err }

// FieldErrorf returns a [FieldError].
func FieldErrorf(pointer, format string, args ...any) error {
	return &FieldError{Pointer: pointer, Err: fmt.Errorf(format, args...)}
}

// explain rewords a decoding error in terms of the JSON, not of Go types.
func explain(err error) error {
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(e.Err, jsontext.ErrDuplicateName) {
			return FieldErrorf(string(e.JSONPointer), "repeated key")
		}
		return fmt.Errorf("broken JSON at byte %d: %w", e.ByteOffset, e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(e.Err, json.ErrUnknownName):
		return FieldErrorf(string(e.JSONPointer), "unknown key")
	case errors.Is(e.Err, strconv.ErrSyntax):
		return FieldErrorf(string(e.JSONPointer), "expected a whole number, with no point or exponent")
	case e.Err != nil:
		return &FieldError{Pointer: string(e.JSONPointer), Err: e.Err}
	default:
		return FieldErrorf(string(e.JSONPointer), "wrong type: expected %s", kindOf(e.GoType))
	}
}

func kindOf(t reflect.Type) string {
	switch {
	case t == nil:
		return "another"
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Bool:
		return "true or false"
	default:
		return "a number"
	}
}

// Canonical returns raw without spacing, with keys sorted and strings in their
// shortest form. Numbers stay as they were written.
func Canonical(raw []byte) ([]byte, error) {
	v := jsontext.Value(bytes.Clone(raw))
	err := v.Format(jsontext.ReorderRawObjects(true))
	return v, explain(err)
}

// Digest returns the SHA-256 of parts, in hex. Different splits of the same
// bytes give different digests.
func Digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, p := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(p)), 10), ':'), p...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}
