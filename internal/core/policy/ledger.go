package policy

import (
	"sort"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// An Account is one rule's budget for one agent, or for one value of `by`.
type Account struct{ Rule, Key string }

// A Usage is a number of calls and the sum of their amounts.
type Usage struct {
	Calls int    `json:"calls"`
	Sum   Amount `json:"sum,omitempty"`
}

// An Entry is one call in an account. It holds the account's running totals, so
// the first and last entries of a window tell what the window has used, however
// many lie between them, and older entries can be deleted.
type Entry struct {
	At     time.Time `json:"at"`
	Before Usage     `json:"before"`
	After  Usage     `json:"after"`
}

// A Window is the two ends of an account's recent entries.
type Window struct {
	// First is the oldest entry within the budget's time, or nil.
	First *Entry
	// Last is the account's newest entry, however old, or nil.
	Last *Entry
}

// Used returns what the window holds.
func (w Window) Used() Usage {
	if w.First == nil {
		return Usage{}
	}
	return Usage{w.Last.After.Calls - w.First.Before.Calls, w.Last.After.Sum.minus(w.First.Before.Sum)}
}

// next returns the entry for one more call. Entries stay in order of time even if the clock goes back.
func (w Window) next(amount Amount, now time.Time) Entry {
	e := Entry{At: now}
	if w.Last != nil {
		if e.Before = w.Last.After; w.Last.At.After(now) {
			e.At = w.Last.At
		}
	}
	e.After = Usage{e.Before.Calls + 1, e.Before.Sum.plus(amount)}
	return e
}

// A Spend is an entry that is to be added to an account.
type Spend struct {
	Account
	Entry
}

// A Ledger keeps accounts in memory, for trying a policy out. The gate keeps its own in the database.
type Ledger map[Account][]Entry

func (l Ledger) window(a Account, since time.Time) (w Window) {
	entries := l[a]
	if len(entries) > 0 {
		w.Last = &entries[len(entries)-1]
	}
	if i := sort.Search(len(entries), func(i int) bool { return entries[i].At.After(since) }); i < len(entries) {
		w.First = &entries[i]
	}
	return w
}

// Rehearse applies the budgets in l to a judgement as the gate would, and takes
// the call from them if it passes. No other history plays a part.
func (p *Policy) Rehearse(j Judgement, l Ledger, now time.Time) Judgement {
	history := History{Windows: map[Account]Window{}}
	for account, per := range j.Accounts() {
		history.Windows[account] = l.window(account, now.Add(-per))
	}
	j = j.adjusted(history, now, func(j Judgement) Judgement { return p.applyBudgets(j, history, now) })
	for _, s := range j.Spends {
		l[s.Account] = append(l[s.Account], s.Entry)
	}
	return j
}

// Try judges a call as if it were its agent's first, so with every budget unused.
func (p *Policy) Try(call *approval.Call, agent approval.Principal, now time.Time) Judgement {
	return p.Rehearse(p.Judge(call, agent, now), Ledger{}, now)
}
