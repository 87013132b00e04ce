package powershell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file says what the cmdlets for files come to, as POSIX commands.

// read judges the cmdlets that list or show files.
func (e *session) read(c invocation) (out value) {
	p := c.parameters
	names := slices.Concat(p["path"].items, p[""].items)
	if c.name == "select-string" && !c.input.files {
		out = c.input.blurred() // its input is text to search
	} else {
		names = append(names, c.input.items...)
	}
	if len(names) == 0 && c.name == "get-childitem" {
		names = []string{"."}
	}
	var files []string
	for _, name := range names {
		switch drive(name) {
		case "":
			files = append(files, name)
		case "env":
			out = out.then(e.environment(c.node, name[len("env:"):]))
		default:
			out = out.then(unknown())
		}
	}
	switch {
	case len(files) == 0:
		return out
	case c.name == "get-content" && len(c.args) <= 3 && !p.on("totalcount") && !p.on("tail") && !p.on("first") && !p.on("last") && !p.on("head"):
		return out.then(e.run(c.node, value{}, []string{"cat", "--"}, c.narrowed(files)...))
	case c.name == "get-content", c.name == "select-string":
		return out.then(e.run(c.node, value{}, []string{"more", "--"}, c.narrowed(files)...))
	}
	e.run(c.node, value{}, []string{"ls", "--"}, files...)
	if c.name == "get-childitem" {
		files = e.children(c, files)
	}
	found := value{files: true}
	for _, dir := range e.dirs {
		for _, name := range files {
			found.items = append(found.items, e.judge.Join(dir, place.FromWindows(dir, name)))
		}
	}
	if p.on("name") || p.on("relative") {
		found = unknown(found)
	}
	return out.then(found)
}

// children returns patterns that cover at least what Get-ChildItem lists in the folders.
func (e *session) children(c invocation, folders []string) (all []string) {
	below := "/"
	if c.on("recurse") || c.on("depth") {
		below = "/**/"
	}
	names := c.selection()
	for _, folder := range folders {
		if last := leaf(folder); place.Wild(last) || e.judge.Entry(e.judge.Join(e.dirs[0], place.FromWindows(e.dirs[0], folder))) == approval.EntryFile ||
			strings.LastIndexByte(last, '.') > 0 && last != ".." && names[0] == "*" {
			// The last part names the files themselves. Were it a folder, deleting it would take no less.
			if all = append(all, folder); below == "/**/" {
				all = append(all, parent(folder)+below+last)
			}
			if names[0] == "*" {
				continue
			}
			all, folder = all[:len(all)-1-strings.Count(below, "**")], parent(folder)
		}
		for _, name := range names {
			if e.Spend(len(folder)) {
				all = append(all, folder+below+name)
			}
		}
	}
	return all
}

// selection returns the patterns of -Filter or -Include, or else one for every name.
func (c invocation) selection() []string {
	for _, patterns := range [...]value{c.parameters["filter"], c.parameters["include"]} {
		if len(patterns.items) > 0 && word.Known(patterns.text()) {
			return patterns.items
		}
	}
	return []string{"*"}
}

// narrowed applies -Filter or -Include to the paths that end in a lone wildcard.
func (c invocation) narrowed(names []string) (all []string) {
	for _, name := range names {
		dir, wild := strings.CutSuffix(name, "*")
		if patterns := c.selection(); wild && leaf(name) == "*" && len(patterns) <= maxChoices {
			if c.on("recurse") && patterns[0] != "*" {
				dir += "**/"
			}
			for _, pattern := range patterns {
				all = append(all, dir+pattern)
			}
		} else {
			all = append(all, name)
		}
	}
	return all
}

// change judges the cmdlets that change files.
func (e *session) change(c invocation) value {
	p, n := c.parameters, c.node
	names := c.paths()
	if word.List("set-content add-content out-file tee-object new-item").Has(c.name) && (len(p["path"].items) > 0 || c.name == "tee-object") {
		names = p["path"].items // the input is what is written
	}
	if c.name == "remove-item" && len(names) == 1 && drive(names[0]) == "env" {
		e.set(n, "env:"+strings.TrimLeft(names[0][len("env:"):], `\/`), one(""))
		return value{}
	}
	if slices.ContainsFunc(slices.Concat(names, p["destination"].items), func(name string) bool { return !e.onDisk(n, name) }) {
		return unknown()
	}
	run := func(command string, files ...string) { e.run(n, value{}, strings.Fields(command+" --"), files...) }
	flag := func(parameter, option string) string {
		if p.on(parameter) {
			return option
		}
		return ""
	}
	mode := shell.Write
	if c.name == "add-content" || p.surely("append") {
		mode = shell.Append
	}
	switch c.name {
	case "remove-item":
		run("rm"+flag("recurse", " -r"), c.narrowed(names)...)
	case "copy-item":
		run("cp"+flag("recurse", " -r"), append(c.narrowed(names), cmp.Or(p["destination"].text(), "."))...)
	case "move-item":
		run("mv", append(c.narrowed(names), cmp.Or(p["destination"].text(), "."))...)
	case "rename-item":
		for _, name := range names {
			run("mv -n", name, parent(name)+"/"+leaf(p["newname"].text())) // it never replaces a file
		}
	case "new-item", "mkdir":
		return e.newItem(c, names, run)
	case "compress-archive":
		run("zip", append([]string{p["destinationpath"].text()}, names...)...)
	case "expand-archive":
		e.run(n, value{}, []string{"unzip", "-d"}, append([]string{cmp.Or(p["destinationpath"].text(), ".")}, names...)...)
	default:
		e.write(n, value{items: c.narrowed(names)}, value{}.then(p["value"]).then(c.input), mode)
		if c.name == "tee-object" || p.on("passthru") {
			return c.input
		}
	}
	return value{}
}

func (e *session) newItem(c invocation, names []string, run func(string, ...string)) value {
	p := c.parameters
	if name := p["name"].text(); name != "" {
		names = []string{cmp.Or(strings.Join(names, " "), ".") + "/" + name}
	}
	// The type can be shortened too.
	isType := func(name string) bool {
		return strings.HasPrefix(name, strings.ToLower(cmp.Or(p["itemtype"].text(), "file")))
	}
	switch {
	case c.name == "mkdir", isType("directory"):
		run("mkdir", names...)
	case !isType("file") && p.on("force"):
		run("ln -sf", append([]string{p["value"].text()}, names...)...)
	case !isType("file"):
		run("ln -s", append([]string{p["value"].text()}, names...)...)
	case p.on("force"), p.on("value"), len(c.input.items) > 0: // -Force empties a file that is there
		e.write(c.node, value{items: names}, value{}.then(p["value"]).then(c.input), shell.Write)
	default:
		run("touch", names...)
	}
	made := value{items: names}.each(func(name string) string { return e.judge.Join(e.location().text(), place.FromWindows(e.dirs[0], name)) })
	made.files = true
	return made
}
