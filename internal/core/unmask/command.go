package unmask

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A script is a shell command, taken apart into what an edit may not change.
type script struct {
	text string
	// words are in the order of the text, and none is inside another.
	words []word
	// wiring has all that decides which programs run and where their output
	// goes. An edit may drop any of it, and add none. The values are for messages.
	wiring map[string]string

	// While the text is read, routes ends in a digest of the pipes and redirections around the current node, and
	// exported is true once a secret is in a variable, which every later command may read.
	routes   []string
	exported bool
}

type word struct {
	text       string
	start, end int
	// anchor is a digest of all that gives the word its meaning and its destination.
	anchor string
}

// maxCommand bounds the work of taking a command apart, which is done under the gate's lock.
const maxCommand = 16 << 10

// restoreCommand returns typed with the secrets of original, which was shown masked.
func restoreCommand(typed, shown, original string) (string, error) {
	if max(len(typed), len(original)) > maxCommand {
		return "", fmt.Errorf("a command of more than %d KiB keeps a masked secret only if it is unchanged", maxCommand>>10)
	}
	now, err := parse(typed)
	if err != nil {
		return "", fmt.Errorf("a command that keeps a masked secret must be valid shell: %w", err)
	}
	before, shownErr := parse(shown)
	secrets, realErr := parse(original)
	// A mask covers no space, quote or operator, so the two have the same words.
	if shownErr != nil || realErr != nil || len(before.words) != len(secrets.words) {
		return "", errors.New("this command cannot be taken apart, so its secret cannot be kept; write that out in full")
	}
	maps.DeleteFunc(now.wiring, func(part, _ string) bool { return before.wiring[part] != "" })
	if len(now.wiring) > 0 {
		return "", wayOut(slices.Min(slices.Collect(maps.Values(now.wiring))))
	}
	var b strings.Builder
	done, i := 0, -1
	for _, w := range now.words {
		if !w.masked() {
			continue
		}
		next := slices.IndexFunc(before.words[i+1:], word.masked)
		if i += 1 + next; next < 0 || before.words[i].text != w.text || before.words[i].anchor != w.anchor {
			return "", wayOut(w.text)
		}
		b.WriteString(typed[done:w.start] + secrets.words[i].text)
		done = w.end
	}
	b.WriteString(typed[done:])
	// Masks look alike, so with one gone there is no telling which secrets are meant.
	if left := slices.IndexFunc(before.words[i+1:], word.masked); left >= 0 {
		return "", errors.New("keep all of the command's masked secrets, or write out those that remain")
	}
	// People must see afterwards what was typed: no secret unmasked, and no mask that would run.
	if restored := b.String(); !strings.Contains(restored, redact.Mask) && redact.String(restored) == redact.String(typed) {
		return restored, nil
	}
	return "", wayOut(typed)
}

func (w word) masked() bool { return strings.Contains(w.text, redact.Mask) }

func parse(text string) (*script, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	s := &script{text: text, wiring: map[string]string{}, routes: []string{""}}
	syntax.Walk(file, s.visit)
	slices.SortFunc(s.words, func(a, b word) int { return a.start - b.start })
	return s, nil
}

func (s *script) visit(node syntax.Node) bool {
	var route string
	switch n := node.(type) {
	case nil:
		s.routes = s.routes[:len(s.routes)-1]
		return false
	case *syntax.File, *syntax.Block, *syntax.Subshell, *syntax.IfClause, *syntax.ForClause, *syntax.WhileClause:
	case *syntax.Stmt:
		for _, r := range n.Redirs {
			route += s.redirection(r)
		}
		if n.Cmd != nil && strings.Contains(route, redact.Mask) { // the command reads a secret as its input
			route += s.source(n.Cmd)
		}
		if n.Background { // it could watch the commands that follow
			s.wiring["& "+s.source(n)] = "&"
		}
	case *syntax.BinaryCmd:
		if (n.Op == syntax.Pipe || n.Op == syntax.PipeAll) && s.reaches(n.X) {
			route = n.Op.String() + " " + s.source(n.Y)
			s.wiring[route] = route
		}
	case *syntax.CallExpr:
		s.exported = s.exported || len(n.Args) == 0 && s.reaches(n)
		s.addCall(n)
		return false
	case *syntax.Redirect:
		s.wiring[s.redirection(n)] = s.redirection(n)
		if s.addWord(n.Word, ""); n.Hdoc != nil {
			s.addWord(n.Hdoc, "")
		}
		return false
	default: // a function, `export`, and whatever else is not taken apart
		s.wiring[s.source(n)], s.exported = s.source(n), s.reaches(n)
		s.addWord(n, "")
		return false
	}
	if around := s.routes[len(s.routes)-1]; route == "" {
		s.routes = append(s.routes, around)
	} else {
		s.routes = append(s.routes, wire.Digest(around, route))
	}
	return true
}

func (s *script) source(n syntax.Node) string { return s.text[n.Pos().Offset():n.End().Offset()] }

func (s *script) redirection(r *syntax.Redirect) string {
	text := s.text[r.Pos().Offset():r.Word.End().Offset()]
	if r.Hdoc != nil {
		text += "\n" + s.source(r.Hdoc)
	}
	return text
}

// reaches reports whether a secret is known to a part of the command.
func (s *script) reaches(n syntax.Node) bool {
	return s.exported || strings.Contains(s.source(n), redact.Mask)
}

func (s *script) addWord(n syntax.Node, anchor string) {
	s.words = append(s.words, word{s.source(n), int(n.Pos().Offset()), int(n.End().Offset()), wire.Digest(anchor, s.routes[len(s.routes)-1])})
}

// addCall adds one simple command. If a secret reaches it, so much of it is
// wiring that its other arguments can only say what to do, and not where.
func (s *script) addCall(call *syntax.CallExpr) {
	args := make([]string, len(call.Args))
	for i, arg := range call.Args {
		args[i] = strings.ReplaceAll(strings.ReplaceAll(s.source(arg), `"`, ""), "'", "")
	}
	var places []string
	for _, assign := range call.Assigns {
		places = append(places, s.source(assign))
	}
	reached := s.reaches(call)
	for i, arg := range args {
		if i == 0 || reached && (isPlaceOption(args[i-1]) || isPlaceOption(arg) || isAssignment(arg) || isAssignment(args[i-1])) {
			places = append(places, arg)
		} else if host := hostOf(arg); reached && host != "" {
			places = append(places, host)
		}
	}
	anchor := wire.Digest(places...)
	s.wiring[anchor] = strings.Join(places, " ")
	for _, assign := range call.Assigns {
		s.addWord(assign, anchor)
	}
	for i, arg := range call.Args {
		var option string
		if i > 0 && strings.HasPrefix(args[i-1], "-") {
			option = args[i-1]
		}
		s.addWord(arg, anchor+option)
		w := s.words[len(s.words)-1]
		if strings.ContainsAny(w.text, "$`\\") || slices.ContainsFunc(arg.Parts, isProcess) {
			s.wiring[w.anchor+w.text] = w.text
		} else if reached && isShortOption(args[i]) { // one letter does not tell what it does
			s.wiring[anchor+args[i]] = args[i]
		}
	}
}

func isProcess(part syntax.WordPart) bool {
	_, ok := part.(*syntax.ProcSubst)
	return ok
}

func isShortOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' }

// isAssignment reports whether arg is like NAME=value after `env` or `sudo`, where the next word is a program.
func isAssignment(arg string) bool {
	name, _, ok := strings.Cut(arg, "=")
	return ok && syntax.ValidName(name) && name == strings.ToUpper(name)
}

// isPlaceOption reports whether an option may say where a program connects, or where it writes what it sends.
func isPlaceOption(arg string) bool {
	if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") {
		return containsAny(name, "host", "url", "server", "proxy", "endpoint", "addr", "registry", "resolve", "connect", "socket", "-port", "remote", "config", "location", "insecure", "trace", "log", "output", "dump", "libcurl", "socks", "next", "exec")
	}
	return slices.Contains([]string{"-h", "-x", "-o", "-S", "-K", "-J"}, arg)
}

// hostOf returns the host that a word would name if it were an address: a URL, a name with a dot, a port or a user.
func hostOf(arg string) string {
	if strings.HasPrefix(arg, "-") { // as in --option=value
		_, arg, _ = strings.Cut(arg, "=")
	}
	if scheme, rest, ok := strings.Cut(arg, "://"); ok {
		host, _, _ := strings.Cut(rest, "/")
		return scheme + "://" + host
	}
	host, _, _ := strings.Cut(arg, "/")
	name, port, hasPort := strings.Cut(host, ":")
	labels := strings.Split(strings.Trim(name, "."), ".")
	switch last := labels[len(labels)-1]; {
	case strings.ContainsAny(host, " \t\n={,"):
		return ""
	case strings.ContainsAny(host, "@["), hasPort && strings.Trim(port, digits) == "", len(labels) > 3, len(labels) > 1 && strings.Trim(last, digits) != "":
		return host
	}
	return ""
}

const digits = "0123456789"

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
