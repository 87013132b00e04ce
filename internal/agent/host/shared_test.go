package host_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// These tests run what init installs as the hosts do, on both sides of a dev
// container. Scripts stand in for fermata, and PowerShell on Linux for Windows.

const (
	// The folder has what either shell could misread.
	windowsFolder = "Ana O'Neil’s “$HOME” `tools` (x86) [1]"
	sharedEvent   = `{"text":"a $(b) é"}`
)

// standIn puts a script called name in a folder, and returns the folder.
func standIn(t *testing.T, folder, name, script string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in is a shell script")
	}
	if err := cmp.Or(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script), 0o700)); err != nil {
		t.Fatal(err)
	}
	return folder
}

// repeats returns a script that prints a word, its arguments and its input.
func repeats(word string) string { return `read -r event; echo "` + word + ` $* $event"` }

// installedLines returns what a host runs on a system, before a call and after it.
func installedLines(t *testing.T, store setup.Store, windows bool) (before, after string) {
	t.Helper()
	text, key := contents(store), "(?:command|bash)"
	if own := "(?:commandWindows|powershell)"; windows && regexp.MustCompile(own).MatchString(text) {
		key = own
	}
	var lines []string
	for _, m := range regexp.MustCompile(`"`+key+`": (".*"),`).FindAllStringSubmatch(text, -1) {
		var line string
		if err := json.Unmarshal([]byte(m[1]), &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines[0], lines[len(lines)-1]
}

// A launch is one run of a command, in a folder, with a PATH and an input.
type launch struct {
	argv             []string
	dir, path, input string
}

// want checks the exit code and the whole output.
func (l launch) want(t *testing.T, code int, output string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), l.argv[0], l.argv[1:]...)
	cmd.Env = []string{
		"PATH=" + l.path, "HOME=" + t.TempDir(),
		"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.dir, strings.NewReader(l.input), &stdout, &stderr
	err := cmd.Run()
	// A block needs a reason, and a success has nothing to complain of.
	if cmd.ProcessState.ExitCode() != code || strings.TrimSpace(stdout.String()) != output || (code == 0) != (stderr.Len() == 0) {
		t.Errorf("%q\ngave %v, %q and the errors %q; want %d and %q", l.argv, err, &stdout, &stderr, code, output)
	}
}

var shellHosts = []string{"claude", "codex", "copilot", "cursor", "dsh", "gemini"}

func installOnWindows(t *testing.T, name string) setup.Store {
	t.Helper()
	store, hook := site(t, name, "")
	hook.OS, hook.Program = "windows", `C:\`+windowsFolder+`\fermata.exe`
	wantChange(t, true, store.Install, hook)
	return store
}

func TestALineFromWindowsWorksInALinuxContainer(t *testing.T) {
	own, dying := standIn(t, t.TempDir(), "fermata", repeats("container")), standIn(t, t.TempDir(), "fermata", "kill -9 $$")
	// On Linux, the Windows path would lead into the project.
	project := t.TempDir()
	standIn(t, filepath.Join(project, "C:", windowsFolder), "fermata.exe", repeats("project"))
	for _, name := range shellHosts {
		before, after := installedLines(t, installOnWindows(t, name), false)
		for _, shell := range []string{"sh", "bash"} {
			run := func(line, path string) launch { return launch{[]string{shell, "-c", line}, project, path, sharedEvent} }
			run(before, own).want(t, 0, "container hook "+name+" "+sharedEvent)
			run(after, own).want(t, 0, "container hook "+name+" --after "+sharedEvent)
			run(before, dying).want(t, 2, "")
			run(before, t.TempDir()).want(t, 2, "")
			if name == "cursor" || name == "claude" { // Cursor runs both
				run(before+" <<'END'\nCursor's\nEND", own).want(t, 0, "container hook "+name+" Cursor's")
			}
		}
	}
}

func TestGitBashIsGivenTheFolderAsItSpellsIt(t *testing.T) {
	for program, want := range map[string]string{`D:\bin\fermata.EXE`: "/d/bin", `\\files\bin\fermata.exe`: "//files/bin"} {
		store, hook := site(t, "claude", "")
		hook.OS, hook.Program = "windows", program
		wantChange(t, true, store.Install, hook)
		if before, _ := installedLines(t, store, true); !strings.Contains(before, "PATH="+want+`:"$PATH" fermata hook`) {
			t.Errorf("the line for %s is %s", program, before)
		}
	}
}

// inPowerShell returns a way to run a line with a folder as drive C.
func inPowerShell(t *testing.T) func(line, drive, path string) launch {
	t.Helper()
	pwsh := testenv.PowerShell(t)
	return func(line, drive, path string) launch {
		// The PATH changes only once PowerShell runs, since a script may be what starts it.
		prepare := "$null = New-PSDrive C FileSystem '" + drive + "'; $env:PATH = '" + path + "'; "
		return launch{argv: []string{pwsh, "-NoProfile", "-NonInteractive", "-Command", prepare + line}, path: os.Getenv("PATH"), input: sharedEvent}
	}
}

func TestALineFromWindowsWorksInPowerShell(t *testing.T) {
	run, drive, nothing := inPowerShell(t), t.TempDir(), t.TempDir()
	standIn(t, filepath.Join(drive, windowsFolder), "fermata.exe", repeats("installed"))
	other, dying := standIn(t, t.TempDir(), "fermata", repeats("other")), standIn(t, t.TempDir(), "fermata", "exit 1")
	for _, name := range shellHosts {
		before, after := installedLines(t, installOnWindows(t, name), true)
		run(before, drive, other).want(t, 0, "installed hook "+name+" "+sharedEvent)
		run(before, nothing, nothing).want(t, 2, "")
		if name == "claude" || name == "codex" { // one host for each form of line
			run(after, drive, other).want(t, 0, "installed hook "+name+" --after "+sharedEvent)
			run(before, nothing, other).want(t, 0, "other hook "+name+" "+sharedEvent)
			run(before, nothing, dying).want(t, 2, "")
		}
	}

	// Cursor has two ways to pipe the event in.
	before, _ := installedLines(t, installOnWindows(t, "cursor"), true)
	for _, line := range []string{"'piped' | & { $input | " + before + " }", "@'\npiped\n'@ | & " + before} {
		run(line, drive, nothing).want(t, 0, "installed hook cursor piped")
		run(line, nothing, nothing).want(t, 2, "")
	}
}

func TestALineFromAContainerWorksInPowerShell(t *testing.T) {
	run, nothing := inPowerShell(t), t.TempDir()
	own := standIn(t, t.TempDir(), "fermata", repeats("windows"))
	for _, name := range []string{"claude", "codex"} {
		store, hook := site(t, name, "")
		hook.UnderWindows = setup.HostedByWindows("5.15.167.4-microsoft-standard-WSL2\n")
		wantChange(t, true, store.Install, hook)
		before, _ := installedLines(t, store, true)
		run(before, nothing, own).want(t, 0, "windows hook "+name+" "+sharedEvent)
		run(before, nothing, nothing).want(t, 2, "")
	}
}

func TestFarFromWindowsTheLineIsPlainShell(t *testing.T) {
	own := standIn(t, t.TempDir(), "fermata", repeats("container"))
	store, hook := site(t, "cursor", "")
	hook.UnderWindows = setup.HostedByWindows("6.8.0-51-generic\n")
	wantChange(t, true, store.Install, hook)
	before, _ := installedLines(t, store, false)
	if !strings.HasPrefix(before, "{ PATH=") {
		t.Errorf("the line is %s", before)
	}
	launch{argv: []string{"sh", "-c", before + " <<'END'\nCursor's\nEND"}, path: own}.want(t, 0, "container hook cursor Cursor's")
}

func TestAnEntryWithOnlyTheOtherSystemsLineIsNoHookAndIsReplaced(t *testing.T) {
	store, hook := site(t, "copilot", `{"version":1,"hooks":{"preToolUse":[{"powershell":"& 'C:\\old\\fermata.exe' hook copilot"}]}}`)
	if argv, _, err := store.Inspect(hook); argv != nil || err != nil {
		t.Errorf("inspecting gives %q, %v", argv, err)
	}
	if wantChange(t, true, store.Install, hook); strings.Contains(contents(store), "old") {
		t.Errorf("the earlier entry is still there:\n%s", contents(store))
	}
}

func TestOpenCodesPluginFindsTheProgramOrBlocks(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		testenv.Missing(t, "Node.js is not installed")
	}
	const call = `
		const hooks = await (await import("./plugin.mjs")).default.server({ directory: "." }), output = { args: {} };
		await hooks["tool.execute.before"]({ tool: "bash" }, output).then(() => console.log(output.args.by), (e) => console.log(e.message));`
	const blocked = "Fermata could not check this call, so it was not run. Tell the user."
	const onWindows = `C:\tools\fermata.exe`
	approves := func(by string) string { return `echo '{"verdict":"approve","args":{"by":"` + by + `"}}'` }
	installed, other := standIn(t, t.TempDir(), "fermata", approves("installed")), standIn(t, t.TempDir(), "fermata", approves("other"))
	project := standIn(t, t.TempDir(), "fermata", approves("project"))
	standIn(t, project, onWindows, approves("project"))
	gone := filepath.Join(t.TempDir(), "fermata")

	for _, c := range []struct{ program, path, want string }{
		{filepath.Join(installed, "fermata"), other, "installed"},
		{gone, t.TempDir() + ":" + other, "other"},
		{onWindows, other, "other"},
		{gone, t.TempDir(), blocked},
		{onWindows, ".:", blocked},
		{gone, standIn(t, t.TempDir(), "fermata", approves("dying")+"; exit 1"), blocked},
	} {
		store, hook := site(t, "opencode", "")
		hook.Program = c.program
		wantChange(t, true, store.Install, hook)
		put(t, filepath.Join(project, "plugin.mjs"), contents(store))
		launch{argv: []string{node, "--input-type=module", "-e", call}, dir: project, path: c.path}.want(t, 0, c.want)
	}
}
