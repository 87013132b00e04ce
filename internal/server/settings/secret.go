package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// SecretsDir returns the folder for the secrets of the settings at path, which
// the gate keeps from agents like the settings themselves.
func SecretsDir(path string) string {
	if path == "" {
		return ""
	}
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".secrets"
}

// resolve replaces ${NAME} by that environment variable and ${file:PATH} by
// that file's text, in every string that is not under the pointer except.
// It works on parsed values, so a secret is never read as YAML.
func (d *Document) resolve(except string) error {
	var first error
	var walk func(at string, v any) any
	walk = func(at string, v any) any {
		if at == except {
			return v
		}
		switch v := v.(type) {
		case map[string]any:
			out := make(map[string]any, len(v))
			for _, k := range slices.Sorted(maps.Keys(v)) {
				out[k] = walk(at+"/"+k, v[k])
			}
			return out
		case []any:
			out := make([]any, len(v))
			for i, e := range v {
				out[i] = walk(at+"/"+strconv.Itoa(i), e)
			}
			return out
		case string:
			s, err := d.expand(v)
			if err == nil {
				return s
			}
			first = cmp.Or(first, d.Locate(&wire.FieldError{Pointer: at, Err: err}))
		}
		return v
	}
	d.value = walk("", d.value)
	return first
}

func (d *Document) expand(s string) (string, error) {
	var b strings.Builder
	for {
		before, rest, _ := strings.Cut(s, "${")
		name, after, found := strings.Cut(rest, "}")
		if !found {
			return b.String() + s, nil
		}
		value, err := d.lookUp(name)
		if err != nil {
			return "", err
		}
		b.WriteString(before + value)
		s = after
	}
}

func (d *Document) lookUp(name string) (string, error) {
	path, isFile := strings.CutPrefix(name, "file:")
	if !isFile {
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.path), path)
	}
	text, err := home.ReadText(path)
	return strings.TrimSpace(string(text)), err
}
