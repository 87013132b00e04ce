package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// list follows statements in order, and returns what they would print.
func (p *process) list(stmts []*syntax.Stmt, streams Streams) string {
	defer func(outer variable) { p.stranded = outer }(p.stranded)
	var out strings.Builder
	for _, s := range stmts {
		p.stranded = nil
		printed := p.statement(s, streams)
		p.strand(s)
		if len(stmts) == 1 {
			return printed
		}
		p.collect(&out, printed, streams)
	}
	return out.String()
}

// strand lets what follows s run in the old folder too, if a cd in s may have
// failed. So "cd build; rm -rf *" is judged in both places.
func (p *process) strand(s *syntax.Stmt) {
	_, simple := s.Cmd.(*syntax.CallExpr)
	stops := p.vars[stopsOnError]
	// Even set -e does not stop a script for a failure to the left of &&.
	if onlyTrue := simple && len(stops) == 1 && stops[0][0] == "true"; len(p.stranded) > 0 && !onlyTrue {
		p.store(workingFolder, p.union(p.vars[workingFolder], p.stranded))
		if p.picks != nil {
			p.picks.chosen = slices.DeleteFunc(p.picks.chosen, func(c pick) bool { return c.name == workingFolder && len(c.among) == 1 })
		}
	}
}

func (p *process) collect(out *strings.Builder, printed string, streams Streams) {
	if streams.Captured && p.Spend(len(printed)) {
		out.WriteString(printed)
	}
}

func (p *process) statement(s *syntax.Stmt, streams Streams) (out string) {
	if s == nil || p.jump != noJump {
		return ""
	}
	if p.status = unsure; !p.quoted {
		defer func(outer int) { p.line = outer }(p.line)
		p.line = int(s.Pos().Line())
	}
	p.Nest(func() {
		if s.Background {
			p.subshell(func() { out = p.redirected(s, streams) })
		} else {
			out = p.redirected(s, streams)
		}
	})
	if s.Negated {
		p.status = -p.status
	}
	return out
}

// redirected follows a statement with its input and output in place.
func (p *process) redirected(s *syntax.Stmt, streams Streams) (out string) {
	if len(s.Redirs) == 0 {
		return p.command(s.Cmd, streams)
	}
	p.each(func() {
		inner := streams
		var files []File
		var consumers []*syntax.ProcSubst
		stdout := -1 // the file that takes the output
		for _, r := range s.Redirs {
			if sub, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && sub.Op == syntax.CmdOut {
				consumers = append(consumers, sub)
				inner.Captured = true
			} else if f, writes := p.redirect(r, s, &inner); writes {
				if r.N == nil || r.N.Value == "1" {
					stdout, inner.Captured = len(files), !word.List("/dev/std* /dev/tty").Matches(f.Name)
				}
				files = append(files, f)
			}
		}
		printed := p.command(s.Cmd, inner)
		if s.Cmd == nil {
			printed = inner.Stdin // $(<file)
		}
		for i, f := range files {
			if f.Content = word.Gap; i == stdout {
				f.Content, printed = printed, ""
			}
			p.judge.Open(f)
		}
		for _, sub := range consumers {
			p.subshell(func() { p.list(sub.Stmts, Streams{Stdin: printed + word.Gap}) })
		}
		out += printed
	})
	return out
}

// redirect connects the input that r names, or returns the file that it writes.
func (p *process) redirect(r *syntax.Redirect, s *syntax.Stmt, streams *Streams) (f File, writes bool) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		streams.Stdin = p.heredoc(r)
		return f, false
	}
	f = File{Name: strings.Join(p.fields(r.Word), " "), Dir: p.dir(), Mode: Write}
	f.Source = p.text[min(s.Pos().Offset(), r.Pos().Offset()):min(r.Word.End().Offset(), uint(len(p.text)))]
	f.Via = p.via(f.Source)
	switch r.Op {
	case syntax.WordHdoc:
		streams.Stdin = f.Name + "\n"
		return f, false
	case syntax.RdrIn:
		f.Mode = Read
		streams.Stdin = p.open(f)
		return f, false
	case syntax.DplIn, syntax.DplOut:
		return f, strings.Trim(f.Name, "0123456789-") != ""
	case syntax.AppOut, syntax.AppAll:
		f.Mode = Append
	}
	return f, true
}

func (p *process) open(f File) string {
	if content, ok := Substituted(f.Name); ok {
		return content
	}
	return p.judge.Open(f)
}

func (p *process) command(c syntax.Command, streams Streams) string {
	var out strings.Builder
	run := func(stmts []*syntax.Stmt) { p.collect(&out, p.list(stmts, streams), streams) }
	switch c := c.(type) {
	case nil:
	case *syntax.CallExpr:
		p.each(func() { p.collect(&out, p.call(c, streams), streams) })
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return p.pipeline(c, streams)
		}
		return p.chain(c, streams)
	case *syntax.Block:
		run(c.Stmts)
	case *syntax.Subshell:
		p.subshell(func() { run(c.Stmts) })
	case *syntax.IfClause:
		p.ifClause(c, streams, run)
	case *syntax.CaseClause:
		p.caseClause(c, run)
	case *syntax.WhileClause:
		p.whileClause(c, streams, run)
	case *syntax.TestClause:
		p.each(func() { p.status = p.testClause(c.X) })
	case *syntax.ForClause:
		p.loop(c, func() { run(c.Do) })
	case *syntax.FuncDecl:
		p.declare(c)
	case *syntax.DeclClause:
		p.each(func() { p.collect(&out, p.declaration(c, streams), streams) })
	case *syntax.TimeClause:
		return p.statement(c.Stmt, streams)
	case *syntax.CoprocClause:
		p.subshell(func() { p.statement(c.Stmt, Streams{Stdin: word.Gap}) })
	default: // arithmetic
		p.each(func() { p.substitutions(c) })
	}
	return out.String()
}

// A link is a statement with the operator before it.
type link struct {
	op   syntax.BinCmdOperator
	stmt *syntax.Stmt
}

// links flattens a run of operators, which the parser nests to the left as deep as it is long.
func links(c *syntax.BinaryCmd) []link {
	piped := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	var all []link
	for {
		all = append(all, link{c.Op, c.Y})
		left, ok := c.X.Cmd.(*syntax.BinaryCmd)
		if !ok || piped(left) != piped(c) || len(c.X.Redirs) > 0 {
			all = append(all, link{syntax.AndStmt, c.X})
			slices.Reverse(all)
			return all
		}
		c = left
	}
}

func (p *process) pipeline(c *syntax.BinaryCmd, streams Streams) string {
	flow := streams.Stdin
	stages := links(c)
	for i, stage := range stages {
		p.subshell(func() {
			inner := Streams{Stdin: flow, Captured: streams.Captured || i < len(stages)-1}
			if len(stages) <= maxPlainStages && p.plain(stage.stmt) != nil {
				inner.Then = p.plainStages(stages[i+1:], streams.Then)
			}
			flow = p.statement(stage.stmt, inner)
		})
	}
	return flow
}

// maxPlainStages is the longest pipeline whose commands are told what follows them.
const maxPlainStages = 8

// plainStages returns the words of the stages up to the first that is not plain, or else all of them and then rest.
func (p *process) plainStages(stages []link, rest [][]string) (all [][]string) {
	for _, stage := range stages {
		words := p.plain(stage.stmt)
		if words == nil {
			return all
		}
		all = append(all, words)
	}
	return append(all, rest...)
}

// plain returns the words of s if it starts a program, expands nothing and leaves its output alone.
func (p *process) plain(s *syntax.Stmt) (words []string) {
	c, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || len(c.Args) == 0 || len(c.Assigns) > 0 || slices.ContainsFunc(s.Redirs, movesOutput) {
		return nil
	}
	for _, arg := range c.Args {
		text, ok := fixedText(arg.Parts)
		if !ok {
			return nil
		}
		words = append(words, text)
	}
	if p.functions[words[0]] != nil {
		return nil
	}
	return words
}

func movesOutput(r *syntax.Redirect) bool { return r.N == nil || r.N.Value != "2" }

// fixedText returns the text of a word that is the same whatever the shell's variables are.
func fixedText(parts []syntax.WordPart) (text string, ok bool) {
	for _, part := range parts {
		piece := ""
		switch part := part.(type) {
		case *syntax.Lit:
			piece, ok = part.Value, !strings.Contains(part.Value, `\`)
		case *syntax.SglQuoted:
			piece, ok = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			piece, ok = fixedText(part.Parts)
		default:
			ok = false
		}
		if text += piece; !ok {
			return "", false
		}
	}
	return text, true
}

// chain follows commands joined by && and ||.
func (p *process) chain(c *syntax.BinaryCmd, streams Streams) string {
	var out strings.Builder
	run := func(l link) { p.collect(&out, p.statement(l.stmt, streams), streams) }
	start, branches := len(p.journal), p.branches
	doubtful := -1 // where in the journal the chain may have stopped
	status := succeeds
	for _, l := range links(c) {
		runs := status
		if l.op == syntax.OrStmt {
			runs = -status
		}
		follow := func() { run(l) }
		if runs == fails {
			follow = func() { p.unreached(func() { run(l) }) }
		}
		result := unsure
		switch {
		case runs == fails && p.selective():
			continue
		case l.op == syntax.AndStmt || runs == succeeds && p.selective():
			follow()
			if result = p.status; runs != succeeds {
				p.jump = noJump
			}
			if doubtful < 0 && !callsOneOf(l.stmt, reliable) && (result == unsure || !p.selective()) {
				doubtful = len(p.journal)
				p.branches++
			}
		case callsOneOf(l.stmt, leaves):
			// The script goes on only if all before this succeeded.
			p.subshell(func() { p.doubt(start); follow() })
			start, doubtful, p.stranded = len(p.journal), -1, nil
		default:
			p.doubt(start)
			p.branch(func() { follow(); result = p.status })
			if start, doubtful = len(p.journal), len(p.journal); p.selective() {
				p.stranded = nil // in "cd x || die", the function ends the script
			}
		}
		if l.op == syntax.AndStmt {
			status = min(status, result)
		} else {
			status = max(status, result)
		}
	}
	p.branches, p.status = branches, status
	if doubtful >= 0 {
		p.doubt(doubtful)
	}
	return out.String()
}

const (
	// reliable commands are taken to succeed, so that "mkdir d && cd d" moves for certain.
	reliable word.List = "mkdir cd pushd rm cp touch echo printf set chmod"
	leaves   word.List = "exit return continue break die fatal abort"
)

// callsOneOf reports whether s ends by calling one of names. Assignments count as reliable.
func callsOneOf(s *syntax.Stmt, names word.List) bool {
	if block, ok := s.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 {
		s = block.Stmts[len(block.Stmts)-1]
	}
	switch c := s.Cmd.(type) {
	case *syntax.DeclClause:
		return !s.Negated && names == reliable
	case *syntax.CallExpr:
		return !s.Negated && (len(c.Args) == 0 && names == reliable || len(c.Args) > 0 && names.Has(c.Args[0].Lit()))
	}
	return false
}

// repeat follows a loop's body, and again if it changed what the next round would see.
func (p *process) repeat(body func()) {
	mark := len(p.journal)
	p.branch(body)
	if slices.ContainsFunc(p.journal[mark:], func(c change) bool { return len(p.vars[c.name]) > 1 }) {
		p.branch(body)
	}
}

func (p *process) loop(c *syntax.ForClause, body func()) {
	iter, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		p.each(func() { p.substitutions(c.Loop) })
		p.repeat(body)
		return
	}
	var items []string
	p.each(func() {
		if iter.InPos.IsValid() {
			items = append(items, p.fields(iter.Items...)...)
		} else {
			args, _ := p.get(positional)
			items = append(items, args...)
		}
	})
	if len(items) == 0 && !p.selective() {
		items = []string{word.Gap}
	}
	for _, item := range items {
		if p.Spend(0) {
			p.set(iter.Name.Value, item)
			p.branch(body)
		}
	}
}

// substitutions follows the commands inside a test or a sum, and notes the
// variables that a sum sets.
func (p *process) substitutions(root syntax.Node) {
	depth := 0
	syntax.Walk(root, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Word:
			p.fields(n)
			return false
		case *syntax.BinaryArithm:
			if name, ok := n.X.(*syntax.Word); ok && n.Op == syntax.Assgn && syntax.ValidName(name.Lit()) {
				p.set(name.Lit(), word.Number)
			}
		}
		if depth > maxFrames {
			p.Spend(p.work)
		}
		if !p.Spend(0) {
			return false
		}
		depth++
		return true
	})
}
