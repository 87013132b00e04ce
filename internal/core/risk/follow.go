package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file follows a call into the project's own files.
//
// Reading a file can only find harm. The command that runs it is still judged as
// it would be if the file were unread, and what the file does is added only where
// that is worse. One thing may be taken back: the guess from a name such as
// "deploy", once every line has been understood and none does harm.

// maxSteps is the longest way from a call to an effect that is followed.
const maxSteps = 48

// following is the state of reading beyond the call's own text.
type following struct {
	projectWalker *shell.Walker
	// followed says, for each script and task already read, whether it was understood.
	followed map[string]bool
	// doubts counts what was not understood in files, and what did more than work on files.
	doubts int
	// details describe the command being read in a file. See [state.distinguish].
	details []byte

	// rereading means that this part has been judged already, and is read again
	// only in case the facts reveal more harm.
	rereading bool
	variables variableUse
	// Reasons to read the whole call again.
	hasValues, hasUnset, loadsScript, deletesUnknown bool
	askedVariables                                   int
}

// A variableUse says what a variable stands for if the call does not set it.
type variableUse uint8

const (
	unknownValues variableUse = iota // a gap
	agentValues                      // its value in the agent's environment
	emptyValues                      // the same, or nothing if it is not set there
)

// follow calls read, which judges a file or a task of the project's, and reports
// whether all of it was understood and harmless. key identifies what is read, so
// that scripts which start each other are read once.
func (s *state) follow(key string, read func()) (understood bool) {
	if understood, seen := s.followed[key]; seen {
		return understood
	}
	defer s.leave(s.scope)
	if len(s.via) == 0 {
		if s.projectWalker == nil {
			s.projectWalker = shell.NewProjectWalker(judge{s})
		}
		defer func(walker *shell.Walker, blind bool, lastRead string) {
			s.walker, s.blind, s.lastRead, s.details = walker, blind, lastRead, s.details[:0]
		}(s.walker, s.blind, s.lastRead)
		s.walker, s.via, s.callEnv = s.projectWalker, []approval.Step{{Text: s.source}}, s.env
		s.outer = cmp.Or(s.outer, s.source)
	}
	if s.followed == nil { // a file that the call itself sources has a via, and the call's own walker
		s.followed = map[string]bool{}
	}
	s.followed[key] = true
	doubts := s.doubts
	if s.guessing, s.cleared = false, false; len(s.via) < maxSteps && s.walker.Spend(len(key)) {
		read()
	}
	s.followed[key] = s.doubts == doubts && len(s.via) < maxSteps && s.walker.Spend(0)
	return s.followed[key]
}

// at moves the scope to a line of a file. steps lead there from the start of the shell that runs it.
func (s *state) at(steps []approval.Step) {
	if len(steps) > 0 {
		s.via = slices.Concat(s.entered, steps)
	}
	if len(s.via) > 0 || s.rereading {
		s.details = s.details[:0]
	}
}

// text returns the content of a file of the project's, if the facts have it.
func (s *state) text(file string) (text string, ok bool) {
	file = cmp.Or(s.copies[file], file)
	if p := s.places.Resolve("/", file); p.Installed() || p.Secret() || p.Sensitive() || p.Gate() || place.Wild(path.Base(file)) ||
		p.Zone == place.Stream || p.Zone == place.Device {
		return "", false
	}
	if fact, known := s.look(approval.FactText, file); known && fact.Type == approval.EntryFile {
		text, ok = strings.ReplaceAll(fact.Text, redact.Mask, word.Gap), true
	}
	// The call may have written the file itself, or added to it.
	if written, was := s.written[s.host+":"+file]; was && s.walk().Spend(len(written)) {
		text, ok = strings.Replace(written, word.Stored, text+"\n", 1), true
	}
	if ok && s.changedEarlier(file, false) {
		s.doubts++
	}
	return text, ok
}

func (s *state) canRead(name string) bool {
	_, ok := s.text(s.resolve(name).Path)
	return ok
}

// localText is text for a file on this machine that is piped to a command, which may run on another.
func (s *state) localText(file string) (text string, ok bool) {
	defer s.leave(s.scope)
	s.host, s.places = "", s.here
	return s.text(file)
}

// matching returns the files that a name with wildcards stands for, or else the one that it names.
func (s *state) matching(name string) []string {
	file := s.resolve(name).Path
	if place.Wild(name) {
		if fact, ok := s.look(approval.FactMatches, file); ok && len(fact.Values) > 0 {
			return fact.Values
		}
	}
	return []string{file}
}

// changedEarlier reports whether an earlier part of the call may have changed or,
// with onlyDeleted, removed the file, so that the facts about it are out of date.
func (s *state) changedEarlier(file string, onlyDeleted bool) bool {
	return !s.walk().Spend(len(s.all)) || s.repo.changed.files && !onlyDeleted ||
		slices.ContainsFunc(s.moves, func(m move) bool { return place.Within(file, m.from.Path) || place.Within(file, m.to) }) ||
		slices.ContainsFunc(s.all, func(e approval.Effect) bool {
			dir, _ := place.Fixed(e.Target)
			return (e.Action == approval.Delete || e.Action != approval.Read && !onlyDeleted) && place.Within(file, dir)
		})
}

// clear withdraws the guess from a task's or script's name, if reading it has shown the guess to be wrong.
func (s *state) clear(understood bool) {
	s.cleared = understood && s.mayLower()
}

// plainWork lists the effects that leave no doubt about what a script is for.
const plainWork word.List = "effect.work effect.write_file effect.create_file effect.delete_file effect.delete_tree effect.tidy " +
	"effect.run_code effect.signal effect.git_clean effect.git_discard effect.git_reset_hard"

// counts reports whether an effect bears on the call's risk and likeness. All
// of those in the call's own text do.
func (s *state) counts(e *approval.Effect) bool {
	if len(s.via) == 0 && !s.rereading {
		return true
	}
	plain := e.Action == approval.Read || plainWork.Has(e.Sentence.Key)
	// Running any script is write_modify already, so everyday work in it adds nothing.
	everyday := plain && e.Action != approval.Delete && !e.Irreversible && !e.Opaque || e.Sentence.Key == "effect.run_unlisted"
	harmful := e.RiskLevel > approval.Low && !everyday && !s.dropsTestDatabase(e) || e.Action != approval.Read && e.Environment > max(s.callEnv, approval.Dev)
	if !plain || harmful {
		s.doubts++
	}
	if s.rereading {
		return harmful && s.isNews(e)
	}
	if !harmful && s.walker.Spend(64) {
		s.all = append(s.all, *e) // for the policy's rules
	}
	return harmful
}

// dropsTestDatabase reports whether a script drops a local database that is named as one for tests.
func (s *state) dropsTestDatabase(e *approval.Effect) bool {
	words := word.Split(e.Target)
	drops := e.Sentence.Key == "sql.drop" && e.BlastRadius == approval.Service && !strings.Contains(e.Target, ",") || strings.HasPrefix(e.Target, "dropdb ")
	return drops && len(s.via) > 0 && s.mayLower() && !s.far && !strings.Contains(e.Target, ".") && len(words) > 0 && words[len(words)-1] == "test"
}

// isNews reports whether harm found on reading again is worse than what is known, or loses other files.
func (s *state) isNews(e *approval.Effect) bool {
	if e.Opaque || s.variables == emptyValues && (e.Action != approval.Delete || e.Lost.IsZero() && e.BlastRadius < approval.Account) {
		return false
	}
	return s.walk().Spend(len(s.all)) && !slices.ContainsFunc(s.all, func(have approval.Effect) bool {
		return have.RiskLevel >= e.RiskLevel && have.Environment >= e.Environment && (e.Lost.IsZero() && len(s.via) == 0 || have.Target == e.Target)
	})
}

// ifHarmful calls judge, and keeps only the harm that it finds and that is new.
func (s *state) ifHarmful(judge func()) {
	defer func(was bool) { s.rereading, s.details = was, s.details[:0] }(s.rereading)
	s.rereading = true
	judge()
}

// reread reads the call again in the light of the agent's environment. The tool's
// shell may have another one, so this can only raise the risk.
//
// First, variables have the values that they have there, and the files that the
// call loads are followed. Then, if a script deletes a path that it builds from
// a variable, those that are not set are empty: rm -rf "$OUT/"* deletes /*.
func (s *state) reread(start scope) {
	for _, use := range [...]variableUse{agentValues, emptyValues} {
		if use == agentValues && (s.hasValues || s.loadsScript) || use == emptyValues && s.hasUnset && s.deletesUnknown {
			blind := s.blind
			s.scope, s.variables = start, use
			s.walker, s.projectWalker, s.followed = nil, nil, nil
			s.written, s.repo, s.moves, s.made, s.copies, s.envFiles = nil, repository{}, nil, nil, nil, nil
			s.ifHarmful(s.tool)
			s.blind = blind
		}
	}
}
