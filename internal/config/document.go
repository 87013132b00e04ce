package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/fermata-gate/fermata/internal/wire"
)

const (
	maxFile = 1 << 20
	// maxValues bounds a document once its aliases are expanded.
	maxValues = 200_000
)

// A Document is a YAML file that a person wrote. It is decoded by the same
// strict rules as a request body, and its errors name a line.
type Document struct {
	path  string
	root  ast.Node
	value any
}

// ReadDocument parses the file at path.
func ReadDocument(path string) (*Document, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFile:
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), nil
}

func parseDocument(path string, text []byte) (*Document, error) {
	d := &Document{path: path}
	file, err := parser.ParseBytes(text, 0)
	if err != nil {
		return nil, d.Locate(err)
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if d.root != nil {
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here", path, doc.Body.GetToken().Position.Line)
		}
		d.root = doc.Body
	}
	if d.root == nil {
		return d, nil
	}
	if err := yaml.NodeToValue(d.root, &d.value); err != nil {
		return nil, d.Locate(err)
	}
	if budget := maxValues; !fits(d.value, &budget) {
		return nil, fmt.Errorf("%s expands to more than %d values", path, maxValues)
	}
	return d, nil
}

func fits(v any, budget *int) bool {
	*budget--
	switch v := v.(type) {
	case map[string]any:
		for _, e := range v {
			if !fits(e, budget) {
				return false
			}
		}
	case []any:
		for _, e := range v {
			if !fits(e, budget) {
				return false
			}
		}
	}
	return *budget >= 0
}

// Decode fills v by its JSON tags. An empty document leaves v as it is.
func (d *Document) Decode(v any) error {
	if d.value == nil {
		return nil
	}
	data, err := wire.Marshal(d.value)
	if err == nil {
		err = wire.Strict(data, v)
	}
	return d.Locate(err)
}

// Locate prefixes err with the file and, for a [*wire.FieldError], the line and key.
func (d *Document) Locate(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		return fmt.Errorf("%s:%d: %s", d.path, e.GetToken().Position.Line, e.GetMessage())
	}
	e, ok := errors.AsType[*wire.FieldError](err)
	if !ok || e.Pointer == "" {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	node, line, name := d.root, 1, ""
	for step := range jsontext.Pointer(e.Pointer).Tokens() {
		if _, err := strconv.Atoi(step); err == nil {
			name += "[" + step + "]"
		} else {
			name += "." + step
		}
		var mark ast.Node
		if mark, node = child(node, step); mark != nil {
			line = mark.GetToken().Position.Line
		}
	}
	return fmt.Errorf("%s:%d: %s: %w", d.path, line, strings.TrimPrefix(name, "."), e.Err)
}

// child returns the entry of n that step names: where it starts, and its value.
func child(n ast.Node, step string) (mark, value ast.Node) {
	switch n := n.(type) {
	case *ast.AnchorNode:
		return child(n.Value, step)
	case *ast.MappingNode:
		for _, entry := range n.Values {
			if entry.Key.GetToken().Value == step {
				return entry.Key, entry.Value
			}
		}
	case *ast.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i < len(n.Values) {
			return n.Values[i], n.Values[i]
		}
	}
	return nil, nil
}
