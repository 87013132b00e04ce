package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualNamesOnlyTestsAndFilesThatExist(t *testing.T) {
	checkout := os.DirFS("../..")
	var pages []string
	var tests strings.Builder
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case name != "." && entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case name == "README.md", name == "CONTRIBUTING.md", strings.HasPrefix(name, "docs/") && path.Ext(name) == ".md":
			pages = append(pages, name)
		case strings.HasSuffix(name, "_test.go"):
			var text []byte
			text, err = fs.ReadFile(checkout, name)
			tests.Write(text)
		}
		return err
	})
	if err != nil || len(pages) < 2 {
		t.Fatal(pages, err)
	}
	for _, page := range pages {
		text, err := fs.ReadFile(checkout, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile("`(Test[A-Z]\\w+)`").FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(tests.String(), "func "+m[1]+"(") {
				t.Errorf("%s names %s, which is no test", page, m[1])
			}
		}
		for _, m := range regexp.MustCompile("`(?:internal/)?((?:core|agent|server|cli|testing)/[\\w/.]+)`").FindAllStringSubmatch(string(text), -1) {
			if _, err := fs.Stat(checkout, "internal/"+m[1]); err != nil {
				t.Errorf("%s names %s: %v", page, m[1], err)
			}
		}
		for _, m := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(string(text), -1) {
			if _, err := fs.Stat(checkout, path.Join(path.Dir(page), m[1])); err != nil {
				t.Errorf("%s links to %s: %v", page, m[1], err)
			}
		}
	}
}
