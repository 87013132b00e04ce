package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fermata-gate/fermata/internal/home"
)

// A Bridge is a [HookFile] that its host reads only through a plugin, which an
// entry in a YAML list of patches loads.
type Bridge struct {
	HookFile
	// Patches is the list's file, and Plugin the plugin's package.
	Patches, Plugin string
}

// The entry is cut out by its marks, so the rest of the file keeps every byte.
const (
	entryStart = "# Added by fermata init, down to the closing mark."
	entryEnd   = "# End of what fermata init added."
)

func (b Bridge) entry() string {
	return fmt.Sprintf("%s\n- insert:\n    - id: fermata\n      name: %q\n      config:\n        configPath: %s\n%s\n",
		entryStart, b.Plugin, strconv.Quote(b.File), entryEnd)
}

// patched returns the list's text as it is, and as it would be with or without the entry.
func (b Bridge) patched(present bool) (old, text string, err error) {
	data, err := os.ReadFile(b.Patches)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", err
	}
	old, entry, eol := string(data), b.entry(), "\n"
	if strings.Contains(old, "\r\n") {
		entry, eol = strings.ReplaceAll(entry, "\n", "\r\n"), "\r\n"
	}
	before, rest, started := strings.Cut(old, entryStart)
	_, after, ended := strings.Cut(rest, entryEnd)
	switch text = before + strings.TrimPrefix(after, eol); {
	case started && !ended:
		return old, "", fmt.Errorf("%s has lost the line %q", b.Patches, entryEnd)
	case present == started && (!present || strings.Contains(old, entry)):
		return old, old, nil
	}
	var others []yaml.Node
	if err := yaml.Unmarshal([]byte(text), &others); err != nil {
		return old, "", fmt.Errorf("%s is not a YAML list: %w", b.Patches, err)
	}
	if i := strings.LastIndex(text, "[]"); len(others) == 0 && i >= 0 && strings.TrimSpace(text[i:]) == "[]" {
		text = text[:i]
	}
	if trimmed := strings.TrimPrefix(text, "\ufeff"); trimmed != "" && !strings.HasSuffix(text, "\n") {
		text += eol
	}
	switch want := len(others) + 1; {
	case present:
		if text += entry; yaml.Unmarshal([]byte(text), &others) != nil || len(others) != want {
			return old, "", fmt.Errorf("%s cannot be added to: write its list with a dash at the start of each entry's line", b.Patches)
		}
	case len(others) == 0:
		text += "[]" + eol // the host refuses a file with no list
	}
	return old, text, nil
}

// Install implements [Store].
func (b Bridge) Install(h Hook) (bool, error) { return b.change(true, b.HookFile.Install, h) }

// Uninstall implements [Store].
func (b Bridge) Uninstall(h Hook) (bool, error) { return b.change(false, b.HookFile.Uninstall, h) }

func (b Bridge) change(present bool, hooks func(Hook) (bool, error), h Hook) (bool, error) {
	old, text, err := b.patched(present)
	if err != nil {
		return false, err
	}
	changed, err := hooks(h)
	if err != nil || text == old {
		return changed, err
	}
	return true, home.WriteFile(b.Patches, []byte(text), 0o600)
}

// Inspect implements [Store].
func (b Bridge) Inspect(h Hook) (argv []string, faults []string, err error) {
	if argv, faults, err = b.HookFile.Inspect(h); argv == nil || err != nil {
		return argv, faults, err
	}
	old, text, err := b.patched(true)
	if err == nil && text != old {
		faults = append(faults, b.Patches+" does not load it")
	}
	return argv, faults, err
}
