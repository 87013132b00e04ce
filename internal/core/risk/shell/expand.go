package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// substitutedPrefix starts the name of the pipe that <(…) stands for. The rest
// of the name is what would flow through it.
const substitutedPrefix = "/dev/fd/\uF8F2"

// Substituted returns the content of a file that is really a <(…).
func Substituted(name string) (content string, ok bool) {
	return strings.CutPrefix(name, substitutedPrefix)
}

// A fieldList gathers the arguments that words expand to. Wildcards are left as they are.
type fieldList struct {
	done    []string
	current strings.Builder
	open    bool // there is a current field, even if it is empty
	whole   bool // nothing is split, as in an assignment
}

func (f *fieldList) write(s string) {
	f.current.WriteString(s)
	f.open = true
}

func (f *fieldList) end() {
	if f.open {
		f.done = append(f.done, f.current.String())
		f.current.Reset()
		f.open = false
	}
}

func (p *process) fields(words ...*syntax.Word) []string {
	f := fieldList{done: make([]string, 0, len(words))}
	for _, w := range words {
		if w == nil || !p.Spend(0) {
			continue
		}
		if lit, ok := w.Parts[0].(*syntax.Lit); ok && len(w.Parts) == 1 && !strings.ContainsAny(lit.Value, `\~{`) {
			p.work -= len(lit.Value) - workPerStep
			f.done = append(f.done, lit.Value)
			continue
		}
		for _, parts := range p.braces(w) {
			p.parts(&f, parts, false)
			f.end()
		}
	}
	if p.stopped {
		return nil
	}
	return f.done
}

// unsplit expands a word to one string, without splitting it.
func (p *process) unsplit(w *syntax.Word) string {
	if w == nil {
		return ""
	}
	f := fieldList{whole: true}
	p.parts(&f, w.Parts, false)
	return f.current.String()
}

func (p *process) heredoc(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return "\n"
	}
	delimiter := r.Word.Lit()
	literal := delimiter == "" || strings.Contains(delimiter, `\`)
	f := fieldList{whole: true}
	for _, part := range r.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			p.parts(&f, []syntax.WordPart{part}, true)
		case !p.Spend(len(lit.Value)):
		case literal:
			f.write(lit.Value)
		default:
			f.write(unescape(lit.Value, "$`\\"))
		}
	}
	return f.current.String()
}

func (p *process) parts(f *fieldList, parts []syntax.WordPart, quoted bool) {
	p.depth++
	defer func() { p.depth-- }()
	for i, part := range parts {
		before := f.current.Len()
		switch part := part.(type) {
		case *syntax.Lit:
			if quoted {
				f.write(unescape(part.Value, "$`\\\""))
			} else if text := p.tilde(part.Value, i == 0); text != "" {
				f.write(unescape(text, ""))
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				text, _, _ := strings.Cut(Unescape(part.Value), "\x00")
				f.write(text)
			} else {
				f.write(part.Value)
			}
		case *syntax.DblQuoted:
			f.open = f.open || len(part.Parts) == 0
			p.parts(f, part.Parts, true)
		case *syntax.ParamExp:
			p.insert(f, p.parameter(part), quoted)
		case *syntax.CmdSubst:
			p.insert(f, value{strings.TrimRight(p.capture(part.Stmts, ""), "\n")}, quoted)
		case *syntax.ProcSubst:
			if part.Op == syntax.CmdOut {
				p.capture(part.Stmts, word.Gap)
				f.write(substitutedPrefix)
			} else {
				f.write(substitutedPrefix + p.capture(part.Stmts, ""))
			}
		case *syntax.ArithmExp:
			p.substitutions(part.X)
			f.write(word.Number)
		case *syntax.ExtGlob:
			if strings.ContainsAny(part.Pattern.Value, "$`") { // the parser leaves commands in it as text
				p.judge.GiveUp(part.Pattern.Value, ErrLimit)
			}
			f.write("*")
		default:
			f.write(word.Gap)
		}
		if !p.Spend(max(0, f.current.Len()-before)) {
			return
		}
	}
}

func (p *process) capture(stmts []*syntax.Stmt, stdin string) (out string) {
	streams := Streams{Stdin: stdin, Captured: true}
	if p.exporting && len(stmts) == 1 {
		if c, piped := stmts[0].Cmd.(*syntax.BinaryCmd); piped && c.Op == syntax.Pipe && len(stmts[0].Redirs) == 0 || p.plain(stmts[0]) != nil {
			streams.Then = [][]string{{"export"}}
		}
	}
	p.exporting = false
	p.subshell(func() { out = p.list(stmts, streams) })
	return out
}

func (p *process) tilde(text string, first bool) string {
	if rest, ok := strings.CutPrefix(text, "~"); ok && first && (rest == "" || rest[0] == '/') {
		home, _ := p.get("HOME")
		return strings.ReplaceAll(strings.Join(home, " "), `\`, `\\`) + rest
	}
	return text
}

// insert adds the result of an expansion, splitting it unless it is quoted.
func (p *process) insert(f *fieldList, v value, quoted bool) {
	for i, element := range v {
		if !p.Spend(len(element)) {
			return
		}
		switch {
		case i > 0 && f.whole:
			f.write(" ")
		case i > 0:
			f.end()
		}
		if quoted || f.whole {
			f.write(element)
			continue
		}
		pieces := p.split(element)
		if element != "" && (len(pieces) == 0 || !strings.HasPrefix(element, pieces[0])) {
			f.end()
		}
		for j, piece := range pieces {
			if f.write(piece); j < len(pieces)-1 || !strings.HasSuffix(element, piece) {
				f.end()
			}
		}
	}
}

func (p *process) split(text string) []string {
	separators := " \t\n"
	if ifs, ok := p.lookup("IFS"); ok && len(ifs) == 1 {
		separators += ifs[0][:min(len(ifs[0]), 8)]
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r < 0x80 && strings.ContainsRune(separators, r) })
}

// unescape drops each backslash that comes before one of special, or before anything if there are none.
func unescape(s, special string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (special == "" || strings.IndexByte(special, s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// Unescape reads the backslash escapes of $'…' and printf.
func Unescape(s string) string {
	text, _, err := expand.Format(&expand.Config{}, s, nil)
	if err != nil {
		return word.Gap
	}
	return text
}

// maxBraces bounds how many braces in one word are expanded.
const maxBraces = 16

// braces returns the words that a{b,c} stands for. A range stands for a number.
func (p *process) braces(w *syntax.Word) [][]syntax.WordPart {
	count, lists := 0, false
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			count += strings.Count(lit.Value, "{")
			lists = lists || strings.Contains(lit.Value, ",") || strings.Contains(lit.Value, "..")
		}
	}
	if count == 0 || !lists {
		return [][]syntax.WordPart{w.Parts}
	}
	if count > maxBraces {
		p.Spend(p.work)
		return nil
	}
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	syntax.SplitBraces(split)
	return p.alternatives(split.Parts)
}

func (p *process) alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		endings := [][]syntax.WordPart{{part}}
		switch brace, ok := part.(*syntax.BraceExp); {
		case !ok:
			if lit, ok := part.(*syntax.Lit); ok && lit.Value == "" {
				continue
			}
		case !brace.Sequence:
			endings = nil
			for _, element := range brace.Elems {
				endings = append(endings, p.alternatives(element.Parts)...)
			}
		default:
			endings[0][0] = &syntax.Lit{Value: word.Number}
			if _, err := strconv.Atoi(brace.Elems[0].Lit()); err != nil {
				endings[0][0] = &syntax.Lit{Value: "?"}
			}
		}
		var longer [][]syntax.WordPart
		for _, start := range words {
			for _, ending := range endings {
				if !p.Spend(len(start) + len(ending)) {
					return nil
				}
				longer = append(longer, slices.Concat(start, ending))
			}
		}
		words = longer
	}
	return words
}

// parameter expands $name or ${…}.
func (p *process) parameter(e *syntax.ParamExp) value {
	if e.Param == nil {
		return value{word.Gap}
	}
	v, set := p.get(e.Param.Value)
	switch index, _ := e.Index.(*syntax.Word); {
	case e.Index == nil && e.Param.Value != "@" && e.Param.Value != "*":
		v = append(slices.Clip(v), "")[:1]
	case e.Index == nil, index != nil && word.List("@ *").Has(index.Lit()):
	default:
		// Any element may be meant, so the one that is picked is tried in turn.
		if p.substitutions(e.Index); len(v) > 1 {
			v = p.anyOf(e.Param.Value, v)
		}
	}
	switch {
	case e.Length:
		return value{word.Number}
	case e.Excl && len(v) == 1 && syntax.ValidName(v[0]):
		v, _ = p.get(v[0])
		return v
	case e.Excl:
		return value{word.Gap}
	case e.Exp != nil:
		return p.operate(e, v, set)
	case e.Slice != nil:
		return p.slice(e, v)
	case e.Repl != nil:
		old, with := p.unsplit(e.Repl.Orig), p.unsplit(e.Repl.With)
		return mapKnown(v, func(s string) string {
			if old == "" || strings.ContainsAny(old, "*?[#%") || !p.Spend(strings.Count(s, old)*len(with)) {
				return word.Gap
			}
			if e.Repl.All {
				return strings.ReplaceAll(s, old, with)
			}
			return strings.Replace(s, old, with, 1)
		})
	}
	return v
}

func (p *process) anyOf(name string, elements value) value {
	if len(elements) > maxValues {
		return value{word.Gap}
	}
	var each variable
	for _, element := range elements {
		each = append(each, value{element})
	}
	p.vars[name+"[]"] = each
	v, _ := p.lookup(name + "[]")
	return v
}

func (p *process) slice(e *syntax.ParamExp, v value) value {
	for _, bound := range []syntax.ArithmExpr{e.Slice.Offset, e.Slice.Length} {
		if bound != nil {
			p.substitutions(bound)
		}
	}
	if offset, ok := e.Slice.Offset.(*syntax.Word); ok && e.Param.Value == "@" && e.Slice.Length == nil {
		if n, err := strconv.Atoi(offset.Lit()); err == nil && n > 0 && n <= len(v) {
			return v[n-1:]
		}
	}
	return mapKnown(v, func(string) string { return word.Gap })
}

func (p *process) operate(e *syntax.ParamExp, v value, set bool) value {
	operand := p.unsplit(e.Exp.Word)
	empty := strings.Join(v, "") == ""
	switch op := e.Exp.Op; op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		// A default is taken at its word, unless that would hide a secret being read.
		if set && empty || !set && operand != "" && !word.SecretVariable(e.Param.Value) {
			v = value{operand}
		}
		if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
			p.assign(e.Param.Value, v...)
		}
		return v
	case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		if empty && op == syntax.AlternateUnsetOrNull {
			return value{""}
		}
		return value{operand}
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		if empty && p.selective() { // the script stops here, and never uses the empty value
			p.guarded = true
			return value{word.Gap}
		}
		return v
	case syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		return mapKnown(v, func(s string) string { return p.trim(s, operand, op) })
	case syntax.UpperAll:
		return mapKnown(v, strings.ToUpper)
	case syntax.LowerAll:
		return mapKnown(v, strings.ToLower)
	}
	return mapKnown(v, func(string) string { return word.Gap })
}

// mapKnown changes each element. One that starts unknown stays as it is, which
// keeps the name of the variable that it came from.
func mapKnown(v value, f func(string) string) value {
	out := slices.Clone(v)
	for i, s := range out {
		if !word.StartsUnknown(s) {
			out[i] = f(s)
		}
	}
	return out
}

// trim removes the start or end of s that fits pattern.
func (p *process) trim(s, pattern string, op syntax.ParExpOperator) string {
	if !word.Known(pattern) || len(s) > 256 || len(pattern) > 256 {
		return word.Gap
	}
	// Here, unlike in a path, * also matches a slash.
	flat, pattern := strings.ReplaceAll(s, "/", "\x00"), strings.ReplaceAll(pattern, "/", "\x00")
	for n := 0; n <= len(s) && p.Spend(len(pattern)); n++ {
		i := n
		if op == syntax.RemLargePrefix || op == syntax.RemSmallSuffix {
			i = len(s) - n
		}
		removed, kept := flat[:i], s[i:]
		if op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix {
			removed, kept = flat[i:], s[:i]
		}
		if ok, _ := path.Match(pattern, removed); ok {
			return kept
		}
	}
	return s
}
