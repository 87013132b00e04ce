package receipt

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// keys returns the key of a call's parameters, then one for each command that
// it hands to `fermata exec`.
func keys(call *approval.Call) []string {
	found := []string{parametersKey(call)}
	file := script(call)
	if file == nil {
		return found
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		argv := words(node, call.Workspace.Home)
		if len(argv) > 2 && strings.TrimSuffix(path.Base(argv[0]), ".exe") == "fermata" && argv[1] == "exec" {
			start := max(2, slices.Index(argv, "--")+1)
			found = append(found, wire.Digest(argv[start:]...))
		}
		return true
	})
	return found
}

// commandKey returns the key of a call that is one plain command, or "".
func commandKey(call *approval.Call) string {
	file := script(call)
	if file == nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return ""
	}
	if argv := words(file.Stmts[0].Cmd, call.Workspace.Home); argv != nil {
		return wire.Digest(argv...)
	}
	return ""
}

func script(call *approval.Call) *syntax.File {
	var p struct {
		Command string `json:"command"`
	}
	if call.Action.ToolName != approval.ToolShell || wire.Unmarshal(call.Parameters, &p) != nil {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(p.Command), "")
	if err != nil {
		return nil
	}
	return file
}

// words returns the arguments of a simple command, if its text alone says
// what they are. It runs nothing and reads no folder.
func words(node syntax.Node, home string) []string {
	command, ok := node.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	config := &expand.Config{Env: expand.ListEnviron("HOME=" + home), NoUnset: true}
	argv := make([]string, len(command.Args))
	for i, word := range command.Args {
		if !plain(word.Parts) {
			return nil
		}
		fields, err := expand.Fields(config, word)
		if err != nil || len(fields) != 1 {
			return nil
		}
		argv[i] = fields[0]
	}
	return argv
}

// plain reports whether a word holds only text and $HOME, and no braces that
// could multiply it.
func plain(parts []syntax.WordPart) bool {
	return !slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit:
			return strings.Contains(part.Value, "{")
		case *syntax.SglQuoted:
			return false
		case *syntax.DblQuoted:
			return !plain(part.Parts)
		case *syntax.ParamExp:
			return !part.Short
		}
		return true
	})
}
