package risk

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
)

// following is the state of reading beyond the call's own text.
type following struct {
	// details describe the command being read in a file. See [state.distinguish].
	details []byte
	// rereading means that this part has been judged already, and is read again
	// only in case the facts reveal more harm.
	rereading bool
}

// ifHarmful calls judge, and keeps only the harm that it finds and that is new.
func (s *state) ifHarmful(judge func()) {
	defer func(was bool) { s.rereading, s.details = was, s.details[:0] }(s.rereading)
	s.rereading = true
	judge()
}

// counts reports whether an effect bears on the call's risk and likeness.
func (s *state) counts(e *approval.Effect) bool {
	if !s.rereading {
		return true
	}
	return !e.Opaque && e.RiskLevel > approval.Low && !slices.ContainsFunc(s.all, func(have approval.Effect) bool {
		return have.RiskLevel >= e.RiskLevel && have.Environment >= e.Environment && (e.Lost.IsZero() || have.Target == e.Target)
	})
}

func (s *state) reread() {}
