package risk

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Limits on what an assessment shows.
const (
	maxEffects = 24
	maxText    = 400
)

// state is what the analysis of one call has found so far.
type state struct {
	*Analyzer
	scope
	call *approval.Call
	here *place.Map // of the machine that the call is made on

	walker *shell.Walker
	// written holds what the call has put in files, in case it goes on to run them.
	written map[string]string
	// lastRead is the file whose content a [word.Stored] stands for.
	lastRead string
	reads    []string // the paths of the last few such files, in order; empty for one on another machine
	repo     repository
	inquiry
	following

	effects   []approval.Effect // the riskiest so far, in falling order
	all       []approval.Effect
	secret    *approval.Effect // the first that reads credentials, which is always shown
	queries   []Query
	elsewhere []string
	highest   approval.Environment
	like      []byte // all that sets this call apart from others
	evidence  []byte // the part of like that only the facts revealed
	blind     bool   // analysis could not see some part, so the parameters set it apart too
	forbidden *approval.Message
	// alsoPowerShell means that a POSIX command is being read a second time, as PowerShell would.
	alsoPowerShell bool
}

// A scope is where the part of the call now being read takes effect.
type scope struct {
	places *place.Map
	dir    string
	env    approval.Environment
	source string
	outer  string // the outermost piece around source, which alone is sure to be in the call as written
	host   string // another machine or a container; empty for this one
	far    bool   // changes are made on another machine, and so cannot be undone from here

	// via leads from the call's own text to the line being read, if that is in a file.
	via []approval.Step
	// entered is the part of via that leads to the shell now being followed.
	entered []approval.Step
	callEnv approval.Environment // where the call's own text left for the file
	sqlFile *sqlFile
	// guessing means that the command runs code of the project's, and is judged by its name.
	// cleared means that this code has been read, and does no harm whatever it is called.
	guessing, cleared bool
	// captured means that what the command reads is not shown to the agent.
	captured bool
	testing  bool // the file is a test
	// learned means that only the facts tell of this part, as when a link leads here.
	learned bool
	// lost and replaces describe the next effect on a file.
	lost     approval.Loss
	replaces bool
}

func (s *state) leave(outer scope) { s.scope = outer }

// An effectKind is what an effect does, apart from where and to what.
type effectKind struct {
	action       approval.ActionType
	radius       approval.Radius
	irreversible bool
	opaque       bool
	atLeast      approval.Risk
}

// The common kinds of effect.
var (
	reads      = effectKind{action: approval.Read}
	creates    = effectKind{action: approval.WriteNew}
	modifies   = effectKind{action: approval.WriteModify}
	overwrites = effectKind{action: approval.WriteModify, irreversible: true}
	tidies     = effectKind{action: approval.Delete}
	destroys   = effectKind{action: approval.Delete, irreversible: true}
	calls      = effectKind{action: approval.ExternalAPI}
	sends      = effectKind{action: approval.ExternalAPI, irreversible: true}
	pays       = effectKind{action: approval.Financial, irreversible: true}
	discloses  = effectKind{action: approval.Credentials}
	hides      = effectKind{action: approval.WriteModify, opaque: true}
)

func (f effectKind) across(r approval.Radius) effectKind {
	f.radius = r
	return f
}

// add records an effect on target. The sentence's argument is the target,
// unless others are given.
func (s *state) add(f effectKind, key, target string, args ...string) {
	if len(args) == 0 {
		args = []string{target}
	}
	s.record(f, target, approval.Message{Key: key, Args: args})
}

func (s *state) record(f effectKind, target string, sentence approval.Message) {
	key, args := sentence.Key, sentence.Args
	if s.walker != nil {
		s.walker.Spend(len(target))
	}
	if len(s.via) > 0 && f.opaque {
		// Reading a file can only find harm. Otherwise every ./configure would ask.
		f, key, args = modifies, "effect.run_unlisted", []string{s.via[len(s.via)-1].Text}
	}
	if s.cleared && (key == "effect.verb_delete" || key == "effect.verb_send" || key == "effect.run_unlisted" && len(s.via) > 0) {
		f, key = modifies, "effect.work"
	} else if s.guessing && !s.cleared {
		s.doubts++
	}
	if s.far && f.action != approval.Read && f.action != approval.WriteNew {
		f.irreversible = true
	}
	e := approval.Effect{
		Action:       f.action,
		Target:       word.Show(target),
		Environment:  s.env,
		BlastRadius:  max(approval.Single, f.radius, s.call.BlastRadius),
		Irreversible: f.irreversible,
		Opaque:       f.opaque,
		Sentence:     approval.Message{Key: key},
		Replaces:     s.replaces,
		Lost:         s.lost,
	}
	e.RiskLevel = max(level(&e), f.atLeast)
	if !s.counts(&e) {
		return
	}
	s.all = append(s.all, e)
	if f.action != approval.Read && s.host == "" && len(s.elsewhere) < maxEffects && !place.Within(s.dir, s.here.Root) && !slices.Contains(s.elsewhere, s.dir) {
		s.elsewhere = append(s.elsewhere, s.dir)
	}
	s.highest = max(s.highest, s.env)
	s.identify(key, string(e.Action), e.RiskLevel.String(), s.host, target)
	s.identify(args...)
	if len(s.via) == 0 && (f.opaque || !word.Known(target)) {
		s.blind = true
	}

	at, _ := slices.BinarySearchFunc(s.effects, e.RiskLevel, func(have approval.Effect, r approval.Risk) int {
		return cmp.Or(cmp.Compare(r, have.RiskLevel), -1)
	})
	firstSecret := e.Action == approval.Credentials && s.secret == nil
	if at == maxEffects && !firstSecret {
		return
	}
	e.Target, e.Source = shown(target), sourceOf(s.source)
	if s.outer != "" && !strings.Contains(redact.Head(s.outer, 16*maxText), e.Source) {
		e.Source = sourceOf(s.outer)
	}
	for _, step := range s.via {
		step.Text = shown(step.Text)
		e.Via = append(e.Via, step)
	}
	for _, arg := range args {
		e.Sentence.Args = append(e.Sentence.Args, shown(arg))
	}
	if firstSecret {
		s.secret = new(e)
	}
	if at == maxEffects || slices.ContainsFunc(s.effects[:at], func(have approval.Effect) bool {
		return have.Target == e.Target && have.Sentence.Key == key && slices.Equal(have.Sentence.Args, e.Sentence.Args)
	}) {
		return
	}
	s.effects = slices.Insert(s.effects[:min(len(s.effects), maxEffects-1)], at, e)
}

// shown returns s as short, valid text. A decoded URL or a file's name may hold any byte.
func shown(s string) string {
	return redact.Clip(strings.ToValidUTF8(word.Show(redact.Clip(s, 2*maxText)), "\uFFFD"), maxText)
}

// sourceOf returns the start of text, unmarked, so that it can be found in the call.
func sourceOf(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.TrimSuffix(redact.Clip(text, maxText), redact.Ellipsis)
}

// distinguish makes calls that differ in parts unlike. Inside a file, the parts
// count only if their command turns out to do harm, so that a harmless change to
// a script leaves its approvals and grants standing.
func (s *state) distinguish(parts ...string) {
	if len(s.via) > 0 || s.rereading {
		s.details = appendParts(s.details, parts)
	} else {
		s.like = appendParts(s.like, parts)
	}
}

// identify makes calls unlike if they differ in these parts of an effect.
func (s *state) identify(parts ...string) {
	start := len(s.like)
	s.like, s.details = appendParts(append(s.like, s.details...), parts), s.details[:0]
	if s.learned || s.rereading || len(s.via) > 0 {
		s.evidence = append(s.evidence, s.like[start:]...)
	}
}

func appendParts(to []byte, parts []string) []byte {
	for _, p := range parts {
		to = append(strconv.AppendInt(to, int64(len(p)), 10), ':')
		to = append(to, p...)
	}
	return append(to, ';')
}

// forbid records an effect that no rule or person may allow.
func (s *state) forbid(key, target string) {
	s.add(effectKind{action: approval.Credentials, atLeast: approval.Critical}, key, target)
	if s.forbidden == nil {
		s.forbidden = new(phrase.New("forbidden" + key[len("effect"):]))
	}
}

// name raises the scope's environment to the one that a target's name points to.
func (s *state) name(target string) {
	if s.env < approval.Prod && !s.cleared {
		s.env = max(s.env, s.environmentOf(target))
	}
}

// safely makes a fault in the analysis an opaque effect. A hook that crashed
// instead would be ignored by some hosts, and the call would run.
func (s *state) safely(analyse func()) {
	defer func() {
		if recover() != nil {
			s.via, s.rereading = nil, false
			s.add(hides, "effect.failed", "")
		}
	}()
	analyse()
}

func (s *state) conclude() Assessment {
	if len(s.effects) == 0 {
		s.add(reads, "effect.nothing", "")
	}
	s.applyDeclared()
	// Whether the call's output is kept from people depends on this effect, so
	// riskier ones must not crowd it out.
	if s.secret != nil && !slices.ContainsFunc(s.effects, func(e approval.Effect) bool { return e.Action == approval.Credentials }) {
		s.effects[len(s.effects)-1] = *s.secret
	}
	if s.blind {
		s.distinguishParameters()
	}
	for i := range s.effects {
		m := &s.effects[i].Sentence
		*m = phrase.New(m.Key, m.Args...)
	}
	evidence := ""
	if len(s.evidence) > 0 {
		evidence = wire.Digest(string(s.evidence))
	}
	return Assessment{
		Queries:     s.queries,
		Elsewhere:   s.elsewhere,
		Missing:     s.missing,
		Evidence:    evidence,
		Effects:     s.effects,
		All:         s.all,
		Risk:        s.effects[0].RiskLevel,
		Environment: s.highest,
		Like:        wire.Digest(s.call.Action.ToolName, s.highest.String(), s.effects[0].RiskLevel.String(), string(s.like)),
		Forbidden:   s.forbidden,
	}
}

// applyDeclared lets what the call says of itself raise the result. The effect
// that analysis found stays first, since it tells an approver more.
func (s *state) applyDeclared() {
	top := s.effects[0]
	s.scope = scope{env: s.highest}
	declared := top
	declared.Environment = s.highest
	declared.Action = cmp.Or(s.call.ActionType, top.Action)
	if s.call.ActionType != "" && level(&declared) > top.RiskLevel {
		s.effects[0].RiskLevel = level(&declared)
		s.add(effectKind{action: declared.Action, radius: top.BlastRadius, atLeast: level(&declared)},
			"effect.declared_action", top.Target, string(declared.Action))
	}
	s.effects[0].RiskLevel = max(s.effects[0].RiskLevel, min(s.call.RiskLevel, approval.Critical))
}

// distinguishParameters makes the call like no other with different parameters.
func (s *state) distinguishParameters() {
	canonical, err := wire.Canonical(s.call.Parameters)
	if err != nil {
		canonical = s.call.Parameters
	}
	s.distinguish(s.call.Workspace.Cwd, string(canonical))
}
