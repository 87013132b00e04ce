package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file has the readers that are too short for a file of their own.

// formatDisk tells making a file system inside an image file from making one on a disk.
func (r run) formatDisk() {
	switch line := r.line(); {
	case r.dryRun():
	case len(r.Operands) > 0 && cheap(r.resolve(r.Operands[len(r.Operands)-1]), false) && !strings.Contains(line, "/dev/"):
		r.add(modifies, "effect.work", line)
	default:
		r.add(destroys.across(approval.Service), "effect.destroy_service", line)
	}
}

// signal tells ending one's own process from ending a service or everything.
func (r run) signal() {
	const services word.List = "*fermata* postgres* mysql* mariadb* mongod redis-server nginx apache2 httpd sshd dockerd containerd " +
		"kubelet systemd init launchd"
	r.guardOperands()
	last := r.Args[len(r.Args)-1]
	switch {
	case len(r.Args) > 1 && word.List("-0 -l").Has(r.Args[1]):
		r.add(reads, "effect.verb_read", r.line())
	case last == "1", last == "-1", last == ".",
		slices.ContainsFunc(r.Operands, func(o string) bool {
			return services.Matches(word.Show(o)) || services.Matches(strings.Join(word.Variables(o), ""))
		}):
		r.add(overwrites, "effect.verb_halt", r.line())
	default:
		r.add(modifies, "effect.signal", r.line())
	}
}

// initializer judges "npm create vite", which runs the program create-vite. That
// is everyday work unless the program is told to replace what is in its folder.
func (r run) initializer() {
	own := r.Args[slices.Index(r.Args, r.Matched())+1:]
	args := append([]string{"create-" + path.Base(r.Matched())}, own...)
	r.runIfRisky(slices.DeleteFunc(args, func(arg string) bool { return arg == "--" }))
}

// runIfRisky judges a development tool that this command starts, if its row
// says that it does harm, and reports whether it did. Otherwise the tool is
// part of this command's everyday work.
func (r run) runIfRisky(args []string) bool {
	if len(args) == 0 {
		return false
	}
	u := r.programs.Read(args)
	risky := u.Does().Harmful() || u.Reader == program.Scaffolds
	if risky {
		r.runArgs(args)
	}
	return risky
}

// convert judges a program whose last argument is the file that it writes.
func (r run) convert() {
	// A name that is computed, as in a loop over clips, is mostly a new one.
	if name := r.Args[len(r.Args)-1]; len(r.Operands) > 1 && !strings.HasPrefix(name, "-") && word.Known(name) {
		r.writeFile(name, replace)
	}
}

// scaffold judges starting a new project over what is in a folder. Some
// scaffolders empty it first and others overwrite any file, so all of it is at stake.
func (r run) scaffold() {
	if r.dryRun() {
		return
	}
	folders := r.Given(program.File)
	if len(folders) == 0 {
		folders = []string{"."}
	}
	for _, folder := range folders {
		r.deleteFile(folder, true)
	}
	r.add(modifies, "effect.work", r.line())
}

// patched judges the files that a patch given on the input names.
func (r run) patched() {
	if r.Has("-R --reverse") && r.Stdin != "" && !word.Known(r.Stdin) && r.Stdin != word.Stored { // as in: git diff | git apply -R
		r.gitDiscard(KeyGitDiscard, r.label(r.resolve(".")), nil, approval.FactChanges, []string{""})
	}
	for line := range strings.Lines(r.Stdin) {
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- a/") {
			name, _, _ := strings.Cut(strings.TrimSpace(line[4:]), "\t")
			r.writeFile(strings.TrimPrefix(strings.TrimPrefix(name, "b/"), "a/"), edit)
		}
	}
}
