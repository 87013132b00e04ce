package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/goccy/go-yaml"
)

// SetSolo lets one person approve critical calls.
func SetSolo(path string) error {
	return Edit(path, func(any) any { return 1 }, "levels", "critical", "quorum")
}

// Edit replaces the value under keys in the settings at path by change(old),
// creating the file and the keys if need be. Other keys keep their order and
// their comments. A file that cannot be parsed is left alone.
func Edit(path string, change func(old any) any, keys ...string) error {
	text, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	doc, err := parseDocument(path, text)
	if err != nil {
		return err
	}
	var root yaml.MapSlice
	comments := yaml.CommentMap{}
	var out []byte
	if doc.root == nil {
		out = text // comments alone, which have no key to stay with
	} else if err := yaml.UnmarshalWithOptions(text, &root, yaml.UseOrderedMap(), yaml.CommentToMap(comments)); err != nil {
		return doc.Locate(err)
	}
	body, err := yaml.MarshalWithOptions(set(root, keys, change), yaml.WithComment(comments),
		yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(out) > 0 {
		out = append(out, '\n')
	}
	perm := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	return WriteFile(path, append(out, body...), perm)
}

func set(v any, keys []string, change func(any) any) any {
	if len(keys) == 0 {
		return change(v)
	}
	m, _ := v.(yaml.MapSlice)
	for i := range m {
		if m[i].Key == keys[0] {
			m[i].Value = set(m[i].Value, keys[1:], change)
			return m
		}
	}
	return append(m, yaml.MapItem{Key: keys[0], Value: set(nil, keys[1:], change)})
}
