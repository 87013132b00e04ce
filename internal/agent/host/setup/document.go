package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/pretty"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// An object is a JSON object with its members in their order.
type object []member

type member struct {
	name  string
	value jsontext.Value
	end   int // the offset just past the value
}

func parseObject(data []byte) (object, error) {
	var all map[string]jsontext.Value
	if err := wire.Unmarshal(data, &all); err != nil {
		return nil, err
	}
	if all == nil {
		return nil, errors.New("it is null, not an object")
	}
	// The text is valid, so reading it again cannot fail.
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	_, _ = dec.ReadToken()
	o := make(object, len(all))
	for i := range o {
		name, _ := dec.ReadToken()
		o[i].name = name.String()
		_ = dec.SkipValue()
		o[i].value, o[i].end = all[o[i].name], int(dec.InputOffset())
	}
	return o, nil
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) get(name string) jsontext.Value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// with returns o with a member set, or removed if value is nil.
func (o object) with(name string, value jsontext.Value) object {
	o = slices.Clone(o)
	switch i := o.index(name); {
	case i >= 0 && value == nil:
		return slices.Delete(o, i, i+1)
	case i >= 0:
		o[i].value = value
	case value != nil:
		o = append(o, member{name: name, value: value})
	}
	return o
}

func (o object) encode() jsontext.Value {
	parts := make([]string, len(o))
	for i, m := range o {
		parts[i] = string(encode(m.name)) + ":" + string(m.value)
	}
	return jsontext.Value("{" + strings.Join(parts, ",") + "}")
}

// encode returns the JSON of a string, a number or a list of those.
func encode(v any) jsontext.Value {
	data, _ := wire.Marshal(v) // such values always encode
	return data
}

// A document is a settings file. A change to one member leaves every byte of
// the others alone.
type document struct {
	text []byte
	// plain is text with blanks for a byte order mark and for comments, so
	// that an offset into one is an offset into the other.
	plain   []byte
	members object
}

const byteOrderMark = "\ufeff"

// readDocument reads a settings file. A missing or blank one is empty.
func readDocument(path string, comments bool) (*document, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(bytes.Trim(text, byteOrderMark+" \t\r\n")) == 0 {
		text = []byte("{}\n")
	}
	d := new(document)
	if err := d.load(text, comments); err != nil {
		return nil, fmt.Errorf("cannot read %s as a JSON object: %w", path, err)
	}
	return d, nil
}

func (d *document) load(text []byte, comments bool) (err error) {
	d.text, d.plain = text, bytes.Clone(text)
	if bytes.HasPrefix(text, []byte(byteOrderMark)) {
		copy(d.plain, "   ")
	}
	if comments {
		d.plain = pretty.Spec(d.plain)
	}
	d.members, err = parseObject(d.plain)
	return err
}

// set replaces, adds or, if value is nil, removes a member.
func (d *document) set(name string, value jsontext.Value) error {
	i := d.members.index(name)
	if i < 0 && value == nil {
		return nil
	}
	open := bytes.IndexByte(d.plain, '{') + 1
	indent, newline := d.style(open)
	if value != nil {
		value = value.Clone()
		if err := value.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(indent)); err != nil {
			return err
		}
		value = bytes.ReplaceAll(value, []byte("\n"), []byte(newline))
	}
	added := newline + indent + string(encode(name)) + ": " + string(value)

	var from, to int
	var text string
	switch last := len(d.members) - 1; {
	case last < 0:
		from, to, text = open, open, added+newline
	case i < 0:
		from, to, text = d.members[last].end, d.members[last].end, ","+added
	case value != nil:
		to, text = d.members[i].end, string(value)
		from = to - len(d.members[i].value)
	case i > 0:
		from, to = d.members[i-1].end, d.members[i].end
	case last > 0:
		from, to = open, d.members[0].end+bytes.IndexByte(d.plain[d.members[0].end:], ',')+1
	default:
		from, to = open, bytes.LastIndexByte(d.plain, '}')
	}
	if !bytes.Equal(d.text[from:to], d.plain[from:to]) {
		return fmt.Errorf("the comments at %q would be lost; move them elsewhere in the file", name)
	}
	return d.load(slices.Concat(d.text[:from], []byte(text), d.text[to:]), true)
}

// style returns the indentation and the line ending that the file uses.
func (d *document) style(open int) (indent, newline string) {
	indent, newline = "  ", "\n"
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = "\r\n"
	}
	gap, _, _ := bytes.Cut(d.plain[open:], []byte(`"`))
	if i := bytes.LastIndexByte(gap, '\n'); i >= 0 && len(d.members) > 0 && i+1 < len(gap) {
		indent = string(gap[i+1:])
	}
	return indent, newline
}

// Lookup returns the JSON of a setting, whose key has dots for nesting, or of
// the whole file if the key is empty. It returns "" if that cannot be read.
func Lookup(path, key string) string {
	d, err := readDocument(path, true)
	if err != nil {
		return ""
	}
	value := jsontext.Value(d.plain)
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		o, _ := parseObject(value) // any other value has no members
		value = o.get(name)
	}
	return string(value)
}

// Save replaces a person's file in one step, and reports whether it differed.
// The file keeps its mode and, if it is a link into their dotfiles, stays one.
func Save(path string, text []byte) (bool, error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return false, nil
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	} else if _, err := os.Readlink(path); err == nil {
		return false, fmt.Errorf("%s is a link to a file that does not exist", path)
	}
	err := home.WriteFile(path, text, mode)
	return err == nil, err
}

// Remove deletes a file, and reports whether it was there.
func Remove(path string) (bool, error) {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
