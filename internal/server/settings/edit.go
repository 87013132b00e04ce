package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/fermata-gate/fermata/internal/home"
)

// SetSolo lets one person approve critical calls.
func SetSolo(path string) error {
	return Edit(path, func(any) any { return 1 }, "levels", "critical", "quorum")
}

// Edit replaces the value under keys in the settings at path by change(old),
// creating the file and the keys if need be. Everything else keeps its order
// and its comments. A file that cannot be parsed is left alone.
func Edit(path string, change func(old any) any, keys ...string) error {
	text, err := home.ReadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	doc, err := parseDocument(path, text)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if doc.root == nil {
		doc.root = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		if len(text) > 0 { // the file has only comments, which the encoder would drop
			out.Write(append(text, '\n'))
		}
	}
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err = set(doc.root.Content[0], keys, change); err == nil {
		err = errors.Join(enc.Encode(doc.root), enc.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	perm := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	return home.WriteFile(path, out.Bytes(), perm)
}

func set(n *yaml.Node, keys []string, change func(any) any) error {
	if n.Anchor != "" || n.Kind == yaml.AliasNode {
		return fmt.Errorf("line %d is shared through an anchor; make this change by hand", n.Line)
	}
	if len(keys) == 0 {
		return replace(n, change(valueOf(n)))
	}
	if n.ShortTag() == "!!null" {
		n.Kind, n.Tag, n.Value = yaml.MappingNode, "", ""
	}
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d should hold keys, such as %s", n.Line, keys[0])
	}
	_, value := child(n, keys[0])
	if value == nil {
		value = &yaml.Node{}
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: keys[0]}, value)
	}
	return set(value, keys[1:], change)
}

// replace makes n hold v. The items of a list that stay the same stay as written.
func replace(n *yaml.Node, v any) error {
	var fresh yaml.Node
	if err := fresh.Encode(v); err != nil {
		return err
	}
	if n.Kind == yaml.SequenceNode && fresh.Kind == yaml.SequenceNode {
		for i := range min(len(n.Content), len(fresh.Content)) {
			if reflect.DeepEqual(valueOf(n.Content[i]), valueOf(fresh.Content[i])) {
				fresh.Content[i] = n.Content[i]
			}
		}
	}
	fresh.LineComment = n.LineComment
	*n = fresh
	return nil
}

// valueOf decodes part of a document that has already decoded as a whole.
func valueOf(n *yaml.Node) (v any) {
	_ = n.Decode(&v)
	return v
}
