package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

// site returns a host's store in a new home, holding text unless that is empty.
func site(t *testing.T, name, text string) (setup.Store, setup.Hook) {
	t.Helper()
	m := setup.Machine{OS: "linux", Home: t.TempDir(), Getenv: func(string) string { return "" }}
	store := find(t, name).Site(m).Store
	if err := os.MkdirAll(filepath.Dir(store.Path()), 0o700); err != nil {
		t.Fatal(err)
	}
	if text != "" {
		put(t, store.Path(), text)
	}
	return store, setup.Hook{Program: "/opt/my tools/fermata", Host: name, OS: "linux", Wait: setup.DefaultWait}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
}

func contents(store setup.Store) string {
	text, _ := os.ReadFile(store.Path())
	return string(text)
}

func wantChange(t *testing.T, want bool, change func(setup.Hook) (bool, error), hook setup.Hook) {
	t.Helper()
	if got, err := change(hook); got != want || err != nil {
		t.Fatalf("changed = %v, %v; want %v", got, err, want)
	}
}

func TestInstallingIsRepeatableAndCanBeUndone(t *testing.T) {
	for _, name := range host.Names() {
		for _, system := range []string{"linux", "windows"} {
			t.Run(name+" on "+system, func(t *testing.T) {
				store, hook := site(t, name, "")
				hook.OS = system
				wantChange(t, false, store.Uninstall, hook)
				wantChange(t, true, store.Install, hook)
				wantChange(t, false, store.Install, hook)
				if argv, faults, err := store.Inspect(hook); argv == nil || faults != nil || err != nil {
					t.Fatalf("inspecting gives %q, %q, %v", argv, faults, err)
				}
				hook.Program = "/usr/bin/fermata"
				wantChange(t, true, store.Install, hook)
				if strings.Contains(contents(store), "my tools") {
					t.Errorf("the old program is still there:\n%s", contents(store))
				}
				wantChange(t, true, store.Uninstall, hook)
				if strings.Contains(contents(store), "fermata") {
					t.Errorf("the hook is still there:\n%s", contents(store))
				}
			})
		}
	}
}

func TestOtherSettingsKeepEveryByte(t *testing.T) {
	const plain = "{\n    \"z\": [1,   2],\n    \"id\": 9007199254740993,\n    \"a\": \"\\u00e9 <é>\"\n}\n"
	for name, c := range map[string]struct{ host, text string }{
		"plain":    {"claude", plain},
		"CRLF":     {"claude", strings.ReplaceAll(plain, "\n", "\r\n")},
		"BOM":      {"claude", "\ufeff" + plain},
		"tabs":     {"codex", strings.ReplaceAll(plain, "    ", "\t")},
		"one line": {"claude", `{"z":1}`},
		"comments": {"gemini", "// mine {\n{\n  /* \"hooks\" */ \"url\": \"https://a\" // why\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			store, hook := site(t, c.host, c.text)
			wantChange(t, true, store.Install, hook)
			wantChange(t, false, store.Install, hook)
			if text := contents(store); name == "CRLF" && strings.Count(text, "\n") != strings.Count(text, "\r\n") {
				t.Errorf("line endings are mixed: %q", text)
			}
			wantChange(t, true, store.Uninstall, hook)
			if got := contents(store); got != c.text {
				t.Errorf("the file is now %q, want %q", got, c.text)
			}
		})
	}
}

func TestOtherHooksStayInTheirPlaces(t *testing.T) {
	store, hook := site(t, "claude", `{"hooks":{"Stop":[],"PreToolUse":[
		{"matcher":"Bash","hooks":[{"command":"/src/fermata/lint hook claude"},{"command":"fermata hook claude"}]},
		{"hooks":[{"command":"last"}]}]},"after":1}`)
	inOrder := func(parts ...string) {
		t.Helper()
		rest, found := contents(store), false
		for _, part := range parts {
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%s is missing or out of order in\n%s", part, contents(store))
			}
		}
	}
	wantChange(t, true, store.Install, hook)
	inOrder("Stop", "lint hook", "my tools", `"last"`, "PostToolUse", `"after"`)
	if strings.Contains(contents(store), `"fermata hook claude"`) {
		t.Error("the earlier hook was kept, and would fire too")
	}
	wantChange(t, true, store.Uninstall, hook)
	inOrder("Stop", "lint hook", `"last"`, `"after"`)
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	for _, c := range []struct{ host, text, cause string }{
		{"claude", `{"a":1,`, "broken JSON"},
		{"claude", "{\n// no comments here\n}", "broken JSON"},
		{"claude", `{"a":1,"a":2}`, "repeated key"},
		{"claude", `[]`, "JSON object"},
		{"claude", `null`, "JSON object"},
		{"claude", "\xff\xfe{\x00}\x00", "broken JSON"},
		{"claude", `{"hooks":[]}`, "hooks"},
		{"claude", `{"hooks":{"PostToolUse":{}}}`, "PostToolUse is not a list"},
		{"gemini", `{"hooks":{ /* keep me */ }}`, "comments"},
		{"opencode", "export default {}", "not written by Fermata"},
	} {
		store, hook := site(t, c.host, c.text)
		if _, err := store.Install(hook); err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), store.Path()) {
			t.Errorf("%q gives %v, want the file and %q", c.text, err, c.cause)
		}
		if contents(store) != c.text {
			t.Errorf("%q became %q", c.text, contents(store))
		}
	}
}

func TestALinkedFileStaysALinkWithItsMode(t *testing.T) {
	store, hook := site(t, "claude", "")
	target := filepath.Join(t.TempDir(), "dotfile.json")
	put(t, target, "{}")
	before, _ := os.Stat(target)
	if err := os.Symlink(target, store.Path()); err != nil {
		t.Skip(err)
	}
	wantChange(t, true, store.Install, hook)
	after, _ := os.Stat(target)
	if _, err := os.Readlink(store.Path()); err != nil || after.Mode() != before.Mode() || after.Size() == 2 {
		t.Errorf("link: %v; mode %v; size %d", err, after.Mode(), after.Size())
	}
}

func TestAWeakenedHookIsFoundOut(t *testing.T) {
	for _, c := range []struct{ host, old, new, fault string }{
		{"claude", `"timeout": 86400`, `"timeout": 600`, "gives the hook 10m0s"},
		{"claude", `"timeout": 86400,`, ``, `no "timeout"`},
		{"claude", `"matcher": ".*"`, `"matcher": "Bash"`, "only the tools that match"},
		{"claude", `hook claude ||`, `hook claude --wait 30h ||`, "may wait 30h"},
		{"claude", `"PostToolUse"`, `"Other"`, "missing from PostToolUse"},
		{"codex", `"onFailure": "block"`, `"onFailure": "allow"`, "onFailure"},
		{"gemini", `86400000`, `86400`, "gives the hook 1m26"},
		{"gemini", `86400000`, `3000000000`, "overflows"},
		{"cursor", `"failClosed": true`, `"failClosed": false`, "failClosed"},
		{"opencode", `throw new Error`, `console.log`, "changed"},
	} {
		store, hook := site(t, c.host, "")
		wantChange(t, true, store.Install, hook)
		put(t, store.Path(), strings.Replace(contents(store), c.old, c.new, 1))
		if _, faults, err := store.Inspect(hook); len(faults) != 1 || !strings.Contains(faults[0], c.fault) {
			t.Errorf("%s with %s has faults %q, %v; want %q", c.host, c.new, faults, err, c.fault)
		}
	}
}
