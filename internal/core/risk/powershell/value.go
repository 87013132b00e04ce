package powershell

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A value is a list of objects, each known by its text, which may hold gaps. The zero value is $null.
type value struct {
	items []string
	// files means that the items are files, as from Get-ChildItem. One with a wildcard stands for all that match.
	files bool
	// fields are those of a hash table, which a command can take as its arguments.
	fields []argument
}

func one(text string) value { return value{items: []string{text}} }

// unknown returns a value of which nothing is known, but that it may hold the secrets of others.
func unknown(from ...value) value {
	text, files := word.Gap, false
	for _, v := range from {
		files = files || v.files
		for _, name := range word.Variables(v.lines()) {
			if gap := word.Variable(name); word.SecretVariable(name) && !strings.Contains(text, gap) && len(text) < 512 {
				text += gap
			}
		}
	}
	return value{items: []string{text}, files: files}
}

func (v value) text() string  { return strings.Join(v.items, " ") }
func (v value) lines() string { return strings.Join(v.items, "\n") }

func (v value) same(other value) bool {
	return slices.Equal(v.items, other.items) && len(v.fields) == len(other.fields) && (len(v.fields) == 0 || &v.fields[0] == &other.fields[0])
}

func (v value) size() (bytes int) {
	for _, item := range v.items {
		bytes += 8 + len(item)
	}
	return bytes
}

// then returns the output of two things in turn. Only the caller that built v may use it.
func (v value) then(next value) value {
	if len(v.items) == 0 {
		next.items = slices.Clip(next.items)
		return next
	}
	return value{items: append(v.items, next.items...), files: v.files || next.files}
}

// blurred returns the value of an if or a loop, of whose outputs any may be missing or repeated.
func (v value) blurred() value {
	if len(v.items) == 0 {
		return v
	}
	return unknown(v)
}

func (v value) each(f func(string) string) value {
	out := value{items: make([]string, len(v.items))}
	for i, item := range v.items {
		out.items[i] = f(item)
	}
	return out
}

// value judges an expression.
func (e *session) value(n *node) value {
	switch n.kind {
	case literalNode:
		return one(n.text)
	case numberNode:
		return one(word.Number)
	case variableNode, splatNode:
		return e.variable(n, n.text)
	case methodNode:
		return e.method(n)
	}
	operands := make([]value, len(n.children))
	for i, child := range n.children {
		if n.kind != memberNode || child.kind != typeNode || len(child.children) > 0 {
			operands[i] = e.eval(child)
		}
	}
	switch {
	case n.kind == textNode, n.kind == operatorNode && n.text == "+" && n.children[0].kind != listNode && len(operands[0].items) == 1 && isText(n.children[0]):
		var b strings.Builder
		for _, v := range operands {
			b.WriteString(v.text())
		}
		return one(b.String())
	case n.kind == operatorNode && n.text == "+":
		return sum(operands)
	case n.kind == operatorNode && n.text == "test":
		return value{}
	case n.kind == tableNode:
		table := unknown(operands...)
		for i := 0; i < len(operands); i += 2 {
			table.fields = append(table.fields, argument{name: operands[i].text(), value: operands[i+1], given: true})
		}
		return table
	case n.kind == memberNode && len(operands[0].items) > 0:
		return property(operands[0], operands[1].text())
	case n.kind == typeNode && len(operands) > 0:
		switch name := typeName(n.text); {
		case word.List("string string[] array object object[]").Has(name):
			return value{items: operands[len(operands)-1].items, files: operands[len(operands)-1].files}
		case name == "void":
			return value{}
		case !plainType(name):
			return e.giveUp(n, "a conversion to this type can do anything")
		}
	}
	return unknown(operands...)
}

func isText(n *node) bool { return n.kind == literalNode || n.kind == textNode }

// sum adds values. Whether a lone item is a string or an array of one is not
// known, so the result has both the joined text and, if it may be an array, the items.
func sum(operands []value) (out value) {
	var joined strings.Builder
	for _, v := range operands {
		joined.WriteString(v.text())
		out = out.then(v)
	}
	// What starts with a slash or a dot is the rest of a path, as in $dir + '\src' or $name + '.bak'.
	rest := operands[1].text()
	if len(operands[0].items) == 1 && rest != "" && strings.ContainsAny(rest[:1], `\/.`) && !strings.HasPrefix(rest, "..") {
		return one(joined.String())
	} else if len(operands[0].items) == 1 {
		return unknown(out)
	}
	return out
}

// property returns a property of each item.
func property(of value, name string) value {
	switch name = strings.ToLower(name); {
	case !word.Known(name):
	case word.List("length count id size linenumber lastwritetime exitcode statuscode").Has(name):
		return one(word.Number)
	case !of.files:
	case word.List("fullname path pspath providerpath").Has(name):
		return value{items: of.items}
	case word.List("parent directory directoryname psparentpath").Has(name):
		parents := of.each(parent)
		parents.files = true
		return parents
	case name == "name":
		return of.each(leaf)
	}
	return unknown(of)
}

func leaf(name string) string {
	if name = strings.ReplaceAll(name, `\`, "/"); word.StartsUnknown(name) && !strings.Contains(name, "/") {
		return word.Gap
	}
	return path.Base(name)
}

func parent(name string) string {
	if name = strings.ReplaceAll(name, `\`, "/"); word.StartsUnknown(name) && !strings.Contains(name, "/") || strings.Contains(name, "**") {
		return word.Gap
	}
	return path.Dir(name)
}

// variableName drops a scope from a name. It reports false for one that is really a
// file or a function, as in ${C:\notes.txt}.
func variableName(name string) (string, bool) {
	name = strings.ToLower(name)
	scope, rest, scoped := strings.Cut(name, ":")
	switch {
	case name == "psitem":
		return "_", true
	case word.List("global script local private using variable").Has(scope) && scoped:
		return rest, !strings.Contains(rest, ":")
	}
	return name, !scoped || scope == "env"
}

func (e *session) variable(n *node, written string) value {
	name, ok := variableName(written)
	if v, set := e.vars[name]; set {
		return v
	} else if !ok {
		return e.giveUp(n, "the variable names a drive")
	}
	switch name {
	case "null":
		return value{}
	case "true", "false":
		return one(name)
	case "lastexitcode", "pid", "?":
		return one(word.Number)
	case "home":
		return one(e.home)
	case "profile":
		return one(e.home + "/Documents/PowerShell/profile.ps1")
	case "pwd":
		return e.location()
	case "psscriptroot":
		if e.file != "" {
			return one(path.Dir(e.file))
		}
	}
	if variable, ok := strings.CutPrefix(name, "env:"); ok {
		return one(Environment(e.judge, e.home, variable))
	}
	return unknown()
}

// Environment returns the value that a variable of Windows has if a script does not set it.
func Environment(j shell.Judge, home, name string) string {
	switch name = strings.ToUpper(name); name {
	case "USERPROFILE", "HOME", "HOMEPATH":
		return home
	case "APPDATA":
		return home + "/AppData/Roaming"
	case "LOCALAPPDATA":
		return home + "/AppData/Local"
	case "TEMP", "TMP":
		return home + "/AppData/Local/Temp"
	}
	if text, ok := j.Variable(name); ok {
		return text
	}
	return word.Variable(name)
}

func (e *session) location() value {
	if len(e.dirs) > 1 {
		return value{items: []string{word.Gap}, files: true}
	}
	return value{items: e.dirs, files: true}
}

func (e *session) assign(n *node) {
	target, v := n.children[0], e.eval(n.children[1])
	if n.text != "=" && target.kind == variableNode {
		if old := e.eval(target); n.text == "+=" {
			v = sum([]value{old, v})
		} else {
			v = unknown(old, v)
		}
	}
	e.store(target, v)
}

// store gives a value to what stands left of an equals sign.
func (e *session) store(target *node, v value) {
	switch source := strings.ToLower(target.source); {
	case target.kind == variableNode:
		e.set(target, target.text, v)
	case target.kind == arrayNode:
		for _, part := range target.children {
			e.store(part, unknown(v))
		}
	case target.kind == typeNode && len(target.children) > 0:
		e.eval(&node{kind: typeNode, text: target.text, source: target.source, children: []*node{{kind: numberNode}}})
		if name := typeName(target.text); name != "string" && name != "string[]" || len(v.items) > 1 && name == "string" {
			v = unknown(v)
		}
		e.store(target.children[len(target.children)-1], v)
	case word.List("[console]::*encoding [system.console]::*encoding $psdefaultparametervalues*:encoding*").Matches(source):
	case len(target.children) > 0 && target.children[0].kind != typeNode && (target.kind == memberNode || target.text == "index"):
		// Changing a part leaves the whole unknown.
		whole := e.eval(target.children[0])
		e.eval(target.children[1])
		e.store(target.children[0], unknown(whole, v))
	default:
		e.giveUp(target, "this is no variable")
	}
}

func (e *session) set(n *node, written string, v value) {
	name, ok := variableName(written)
	if !ok || word.List("psdefaultparametervalues executioncontext ofs").Has(name) {
		e.giveUp(n, "setting this changes what other commands do")
	} else if name != "null" {
		e.judge.Assign(name, v.text())
		e.vars[name] = v
	}
}

// onDisk reports whether a path that is to be changed is a file's, and gives up on the
// drives that hold the registry, certificates, functions and the like.
func (e *session) onDisk(n *node, name string) bool {
	if drive(name) != "" {
		e.giveUp(n, "the path is not a file's")
	}
	return drive(name) == ""
}

// drive returns the name of a drive that is no letter, such as env or hklm.
func drive(name string) string {
	before, _, found := strings.Cut(place.FromWindows("", name), ":")
	if !found || len(before) < 2 || strings.Contains(before, "/") || !word.Known(before) {
		return ""
	}
	return strings.ToLower(before)
}
