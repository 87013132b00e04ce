package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Terms says who decides a held call, how many of them, and by when. The lists
// hold selectors: a name, an e-mail address, group:NAME or oncall:NAME.
type Terms struct {
	Quorum    int           `json:"quorum"`
	TTL       wire.Duration `json:"ttl"`
	OnTimeout OnTimeout     `json:"on_timeout"`
	// Approvers are asked first. With neither Approvers nor Seats, every person is.
	Approvers []string `json:"approvers,omitempty"`
	// Seats each need the approval of a different person.
	Seats      []string `json:"seats,omitempty"`
	Escalation []string `json:"escalation,omitempty"`
	// KeepEarlier lets people go on deciding after the request escalates past them.
	KeepEarlier  bool `json:"keep_earlier,omitzero"`
	ExcludeOwner bool `json:"exclude_owner,omitzero"`
}

// ApproversKey is a digest of whose approval the terms require. A grant applies only while it is unchanged.
func (t Terms) ApproversKey() string {
	set := func(s []string) string { return strings.Join(slices.Sorted(slices.Values(s)), "\n") }
	return wire.Digest(strconv.Itoa(t.Quorum), set(t.Approvers), set(t.Seats), strconv.FormatBool(t.ExcludeOwner))[:32]
}

// NoLooserThan returns t, tightened wherever old demanded more.
func (t Terms) NoLooserThan(old Terms) Terms {
	t.Seats = addSeats(t.Seats, old.Seats)
	t.Quorum = max(t.Quorum, old.Quorum, len(t.Seats))
	t.ExcludeOwner = t.ExcludeOwner || old.ExcludeOwner
	if t.OnTimeout == TimeoutApprove {
		t.OnTimeout = old.OnTimeout
	}
	return t
}

// WithoutTimeoutApproval returns t, changed so that a timeout never approves.
func (t Terms) WithoutTimeoutApproval() Terms {
	if t.OnTimeout == TimeoutApprove {
		t.OnTimeout = TimeoutDeny
	}
	return t
}

// terms returns the defaults for a risk, overridden by its level in the settings and then by the matching rules.
func (p *Policy) terms(r approval.Risk, rules []*rule) Terms {
	t := p.settings.Levels.Terms(r)
	var ruled Level
	for _, rule := range rules {
		ruled = stricter(ruled, rule.Level)
	}
	t = t.with(ruled)
	t.Quorum = max(t.Quorum, len(t.Seats))
	if r > approval.Low || t.Quorum > 1 {
		t = t.WithoutTimeoutApproval()
	}
	return t
}

// Terms returns those of a risk, before any rule.
func (l *Levels) Terms(r approval.Risk) Terms {
	level, t := l.of(r)
	return t.with(level)
}

func (t Terms) with(l Level) Terms {
	t.TTL = cmp.Or(l.TTL, t.TTL)
	t.Quorum = *cmp.Or(l.Quorum, &t.Quorum)
	t.KeepEarlier = *cmp.Or(l.KeepEarlier, &t.KeepEarlier)
	t.ExcludeOwner = *cmp.Or(l.ExcludeOwner, &t.ExcludeOwner)
	t.Seats = addSeats(t.Seats, l.Seats)
	if l.Approvers != nil {
		t.Approvers = l.Approvers
	}
	if l.Escalation != nil {
		// Whoever writes a chain means it to be used.
		t.Escalation, t.OnTimeout = l.Escalation, TimeoutEscalate
	}
	t.OnTimeout = cmp.Or(l.OnTimeout, t.OnTimeout)
	return t
}

// stricter joins what two matching rules say. Where neither is stricter, as
// with two lists of approvers, the one written first wins.
func stricter(first, second Level) Level {
	l := first
	l.Seats = addSeats(first.Seats, second.Seats)
	l.KeepEarlier = cmp.Or(first.KeepEarlier, second.KeepEarlier)
	if l.TTL == 0 || second.TTL != 0 && second.TTL < l.TTL {
		l.TTL = second.TTL
	}
	if l.OnTimeout == "" || l.OnTimeout == TimeoutApprove {
		l.OnTimeout = cmp.Or(second.OnTimeout, l.OnTimeout)
	}
	if l.Quorum == nil || second.Quorum != nil && *second.Quorum > *l.Quorum {
		l.Quorum = second.Quorum
	}
	if l.ExcludeOwner == nil || second.ExcludeOwner != nil && *second.ExcludeOwner {
		l.ExcludeOwner = second.ExcludeOwner
	}
	if l.Approvers == nil {
		l.Approvers = second.Approvers
	}
	if l.Escalation == nil {
		l.Escalation = second.Escalation
	}
	return l
}

// addSeats returns the fewest seats that include both lists. A selector that
// one list repeats stays repeated: it asks for two people from that group.
func addSeats(seats, more []string) []string {
	unmatched := slices.Clone(seats)
	for _, seat := range more {
		if i := slices.Index(unmatched, seat); i >= 0 {
			unmatched = slices.Delete(unmatched, i, i+1)
		} else {
			seats = append(slices.Clip(seats), seat)
		}
	}
	return seats
}
