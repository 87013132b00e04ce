// Package setup installs Fermata's hook in a coding agent's settings, removes
// it, and finds out why an installed one would not fire.
package setup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A Machine is what set-up needs to know of where it runs.
type Machine struct {
	OS      string // as runtime.GOOS
	Home    string
	Project string // the root of the current project
	Getenv  func(string) string
}

// Folder returns the folder that a variable names, or else one under Home.
func (m Machine) Folder(variable string, underHome ...string) string {
	if dir := m.Getenv(variable); dir != "" {
		return dir
	}
	return filepath.Join(m.Home, filepath.Join(underHome...))
}

// InProject returns a path within the current project.
func (m Machine) InProject(path ...string) string {
	return filepath.Join(m.Project, filepath.Join(path...))
}

// Pick returns the value for the machine's system.
func (m Machine) Pick(linux, darwin, windows string) string {
	switch m.OS {
	case "darwin":
		return darwin
	case "windows":
		return windows
	}
	return linux
}

// LookPath finds a program on the machine's PATH.
func (m Machine) LookPath(name string) (string, bool) {
	for _, dir := range filepath.SplitList(m.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, true
		}
	}
	return "", false
}

// A Site is where one host keeps its hooks on one machine.
type Site struct {
	// The host is there if one of its Programs is on PATH or its Folder exists.
	Programs []string
	Folder   string

	Store    Store
	Switches []Switch
	// Check, if set, looks for the host's other reasons to skip a hook.
	Check func(context.Context) []Finding
	// Next, if set, is what a person must know after the hook is installed or changed.
	Next string
}

// A Store is a file that makes a host run the hook.
type Store interface {
	Path() string
	// Prompts reports whether the host's own permission prompts reach the hook.
	Prompts() bool
	// Install and Uninstall report whether they changed the file. After an
	// error it is as it was.
	Install(Hook) (bool, error)
	Uninstall(Hook) (bool, error)
	// Inspect returns what the host runs before a call, or nil if the hook is
	// not installed, and what is wrong with the way it is installed.
	Inspect(Hook) (argv []string, faults []string, err error)
}

// A Setting is a key, with dots for nesting, and its value in JSON.
type Setting struct{ Key, Value string }

// A Switch is a setting that turns hooks off if any of the files has it.
type Switch struct {
	Off   Setting
	Files []string
}

// Found reports whether the host is on the machine.
func (s Site) Found(m Machine) bool {
	_, err := os.Stat(s.Folder)
	return err == nil || slices.ContainsFunc(s.Programs, func(name string) bool {
		_, ok := m.LookPath(name)
		return ok
	})
}

// SwitchedOff returns a finding for each setting that disables the hook.
func (s Site) SwitchedOff() []Finding {
	var findings []Finding
	for _, sw := range s.Switches {
		for _, file := range slices.Compact(slices.Sorted(slices.Values(sw.Files))) {
			if Lookup(file, sw.Off.Key) == sw.Off.Value {
				findings = append(findings, Failed(
					fmt.Sprintf("%s turns the hook off", file),
					fmt.Sprintf("remove %s: %s from it", sw.Off.Key, sw.Off.Value)))
			}
		}
	}
	return findings
}
