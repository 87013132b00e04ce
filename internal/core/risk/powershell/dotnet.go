package powershell

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file judges calls into .NET. Any method that is not listed here needs a person.

const (
	// plainTypes only compute.
	plainTypes word.List = "string char int int32 int64 long uint32 uint64 byte double decimal float bool boolean switch array hashtable ordered " +
		"pscustomobject psobject object xml regex datetime datetimeoffset timespan guid version uri math convert bitconverter random enum " +
		"stringcomparison stringcomparer text.* collections.* globalization.* diagnostics.stopwatch security.cryptography.sha* " +
		"security.cryptography.md5 net.webutility io.path io.memorystream security.principal.windows*"
	// plainMethods only compute, on any object that a script can get without asking.
	plainMethods word.List = "to* trim* split substring contains* startswith endswith indexof* lastindexof* pad* equals compareto gettype " +
		"getbytes getstring getenumerator gethashcode getelement* getattribute match* ismatch selectnodes selectsinglenode computehash " +
		"adddays addhours addminutes addseconds addmonths isinrole normalize dispose close waitforexit"
	// changingMethods change their own object, and nothing else.
	changingMethods word.List = "add addrange append* insert push enqueue clear remove removeat sort reverse"
)

func typeName(written string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(written)), "system.")
}

func plainType(name string) bool {
	name, _, _ = strings.Cut(name, "[")
	return plainTypes.Matches(name)
}

func (e *session) method(n *node) value {
	object, name := n.children[0], strings.ToLower(e.eval(n.children[1]).text())
	if object.kind == typeNode && len(object.children) == 0 {
		var args []value
		for _, arg := range n.children[2:] {
			args = append(args, e.eval(arg))
		}
		return e.static(n, typeName(object.text), name, args)
	}
	of := e.eval(object)
	if (name == "foreach" || name == "where") && len(n.children) == 3 && n.children[2].kind == scriptNode {
		if out := e.each("_", of, n.children[2]); name == "foreach" {
			return out
		}
		return of
	}
	all := []value{of}
	for _, arg := range n.children[2:] {
		all = append(all, e.eval(arg))
	}
	switch {
	case !word.Known(name):
	case name == "delete" && of.files:
		return e.run(n, value{}, []string{"rm", "-r", "--"}, of.items...)
	case plainMethods.Matches(name), name == "replace" && !of.files:
		return value{items: unknown(all...).items}
	case changingMethods.Matches(name) && !of.files:
		if object.kind == variableNode || object.kind == memberNode {
			e.store(object, unknown(all...))
		}
		return unknown(all...)
	}
	return e.giveUp(n, "this method can do anything")
}

// static judges a method of a type, such as [IO.File]::Delete.
func (e *session) static(n *node, class, name string, args []value) value {
	args = append(slices.Clip(args), value{}, value{})
	first, second := args[0], args[1]
	if strings.HasPrefix(class, "io.") {
		defer func(dirs []string) { e.dirs = dirs }(e.dirs)
		e.dirs = union(e.dirs, []string{e.start})
	}
	is := func(patterns word.List) bool { return patterns.Matches(class + "::" + name) }
	switch {
	case !word.Known(name):
		return e.giveUp(n, "the method's name cannot be known")
	case is("io.path::gettemppath"):
		return one(Environment(e.judge, e.home, "TEMP") + "/")
	case is("io.file::readall* io.file::readlines"):
		return e.run(n, value{}, []string{"cat", "--"}, first.items...)
	case is("io.file::writeall*"):
		e.write(n, first, second, shell.Write)
	case is("io.file::appendall*"):
		e.write(n, first, second, shell.Append)
	case is("io.file::delete"):
		e.run(n, value{}, []string{"rm", "--"}, first.items...)
	case is("io.directory::delete"):
		e.run(n, value{}, []string{"rm", "-r", "--"}, first.items...)
	case is("io.directory::createdirectory"):
		e.run(n, value{}, []string{"mkdir", "--"}, first.items...)
	case is("io.file::copy"):
		e.run(n, value{}, []string{"cp", "--"}, first.text(), second.text())
	case is("io.file::move io.directory::move"):
		e.run(n, value{}, []string{"mv", "--"}, first.text(), second.text())
	case is("environment::getenvironmentvariable"):
		return e.environment(n, first.text())
	case is("environment::getenvironmentvariables"):
		return e.environment(n, "*")
	case is("console::write*"):
		e.show(n, unknown(args...))
	case is("io.file::exists io.file::get* io.directory::exists io.directory::get* io.directory::enumerate* environment::get* net.dns::get*"), plainType(class):
		return unknown(args...)
	default:
		return e.giveUp(n, "this method can do anything")
	}
	return value{}
}

// environment returns the variables of the environment that a pattern matches.
func (e *session) environment(n *node, pattern string) value {
	pattern = strings.TrimLeft(pattern, `\/`)
	if pattern == "" || !word.Known(pattern) || strings.ContainsAny(pattern, "*?[") {
		return e.run(n, value{}, []string{"printenv"})
	}
	return e.variable(n, "env:"+pattern)
}
