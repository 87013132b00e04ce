package phrase

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An unknown key is shown to people as it is, so a typing mistake would pass every other test. This one
// reads the source and the templates for quoted words that begin like a key, such as "why.".
func TestEveryKeyInTheSourceExists(t *testing.T) {
	var keys []string
	families := map[string]bool{}
	for _, c := range everyCatalog() {
		keys = slices.AppendSeq(keys, maps.Keys(c))
	}
	for _, key := range keys {
		family, _, _ := strings.Cut(key, ".")
		families[family] = true
	}

	quoted := regexp.MustCompile(`"(([a-z_]+)\.[a-z0-9_.]*)"`)
	source, seen := os.DirFS("../.."), 0
	err := fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, err error) error {
		if kind := path.Ext(name); err != nil || kind != ".go" && kind != ".html" || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "testing/") {
			return err
		}
		text, err := fs.ReadFile(source, name)
		for _, match := range quoted.FindAllStringSubmatch(string(text), -1) {
			key := match[1]
			if !families[match[2]] || slices.ContainsFunc(notKeys, func(end string) bool { return strings.HasSuffix(key, end) }) {
				continue
			}
			seen++
			// Code finishes a key that ends in a separator, as in "risk." + level.
			unfinished := strings.HasSuffix(key, ".") || strings.HasSuffix(key, "_")
			if !slices.ContainsFunc(keys, func(k string) bool { return k == key || unfinished && strings.HasPrefix(k, key) }) {
				t.Errorf("%s: no sentence has the key %q", name, key)
			}
		}
		return err
	})
	if err != nil || seen < len(keys) {
		t.Errorf("found %d uses of %d keys: %v", seen, len(keys), err)
	}
}

// notKeys are the endings of names that only begin like a key: files, and the chat services' methods.
var notKeys = []string{".checkpoint", ".css", ".csv", ".html", ".js", ".json", ".jsonl", ".key", ".yaml", ".zip", "card.action.trigger", "chat.update"}

func everyCatalog() []catalog {
	all := slices.Clone(catalogs)
	for _, words := range labels {
		all = append(all, words())
	}
	return all
}
