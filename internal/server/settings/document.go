package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// A Document is a YAML file that a person wrote. It is decoded by the same
// strict rules as a request body, and its errors name a line.
type Document struct {
	path  string
	root  *yaml.Node // the document node, or nil if the file has no value
	value any
}

// ReadDocument parses the file at path.
func ReadDocument(path string) (*Document, error) {
	text, err := home.ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}

func parseDocument(path string, text []byte) (*Document, error) {
	d := &Document{path: path}
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		var value any
		err := dec.Decode(&node)
		if err == nil {
			err = node.Decode(&value) // refuses repeated keys, and aliases that multiply
		}
		switch {
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return nil, d.Locate(err)
		case value != nil && d.root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here", path, node.Line)
		case value != nil:
			// From a pattern such as "!--force purge", written without quotes, YAML would
			// drop the first word, and the rule would match too much.
			for _, n := range descendants(&node) {
				if strings.HasPrefix(n.Tag, "!-") {
					return nil, fmt.Errorf("%s:%d: YAML reads %.40q as a tag; put the whole value in quotes", path, n.Line, n.Tag)
				}
			}
			d.root, d.value = &node, value
		}
	}
}

// descendants returns a node and all below it, in the order of the text.
func descendants(node *yaml.Node) []*yaml.Node {
	all := []*yaml.Node{node}
	for _, child := range node.Content {
		all = append(all, descendants(child)...)
	}
	return all
}

// KeepTimesAsText leaves dates and times as they were written. YAML would take one that has no offset for UTC.
func (d *Document) KeepTimesAsText() error {
	if d.root == nil {
		return nil
	}
	for _, n := range descendants(d.root) {
		if n.Tag == "!!timestamp" {
			n.Tag = "!!str"
		}
	}
	d.value = nil
	return d.Locate(d.root.Decode(&d.value))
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
	e, ok := errors.AsType[*wire.FieldError](err)
	if !ok || e.Pointer == "" || d.root == nil {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	node, line, name := d.root.Content[0], 1, ""
	for step := range jsontext.Pointer(e.Pointer).Tokens() {
		if _, err := strconv.Atoi(step); err == nil {
			name += "[" + step + "]"
		} else {
			name += "." + step
		}
		var mark *yaml.Node
		if mark, node = child(node, step); mark != nil {
			line = mark.Line
		}
	}
	return fmt.Errorf("%s:%d: %s: %w", d.path, line, strings.TrimPrefix(name, "."), e.Err)
}

// child returns the entry of n that step names: where it starts, and its value.
func child(n *yaml.Node, step string) (mark, value *yaml.Node) {
	switch {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		for entry := range slices.Chunk(n.Content, 2) {
			if entry[0].Value == step {
				return entry[0], entry[1]
			}
		}
	case n.Kind == yaml.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i < len(n.Content) {
			return n.Content[i], n.Content[i]
		}
	}
	return nil, nil
}
