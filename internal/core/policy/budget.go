package policy

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Budget limits what an allow rule lets through without a person, over a sliding window.
type Budget struct {
	Per   wire.Duration `json:"per"`
	Calls *int          `json:"calls,omitzero"`
	// Sum is an expression for a call's amount. The amounts in a window add up to Max at most.
	Sum string `json:"sum,omitempty"`
	Max Amount `json:"max,omitempty"`
	// By is an expression. Each of its values has a budget, which all agents
	// share. Without it, each agent has its own.
	By string `json:"by,omitempty"`
}

// maxBy is the longest value of `by`, in bytes. It is stored with each request.
const maxBy = 256

func (r *rule) compileBudget(at string) (err error) {
	switch b := r.Budget; {
	case r.Then != approval.Allow:
		return wire.FieldErrorf(at, "a budget limits what a rule allows, so the rule needs `then: allow`")
	case b.Per == 0:
		return wire.FieldErrorf(at, "needs `per`, the length of its window, such as 24h")
	case b.Calls == nil && b.Sum == "" && b.Max == "":
		return wire.FieldErrorf(at, "needs `calls`, or `sum` with `max`, or both")
	case b.Calls != nil && *b.Calls < 1:
		return wire.FieldErrorf(at+"/calls", "must be at least 1")
	case (b.Sum == "") != (b.Max == ""):
		return wire.FieldErrorf(at, "`sum` and `max` go together: what to add up, and its limit")
	case b.Max != "" && !b.Max.exceeds(""):
		return wire.FieldErrorf(at+"/max", "must be more than 0")
	}
	if r.Budget.Sum != "" {
		if r.sum, err = r.compile(at+"/sum", r.Budget.Sum, exactArithmetic()...); err != nil {
			return err
		}
	}
	if r.Budget.By != "" {
		r.by, err = r.compile(at+"/by", r.Budget.By)
	}
	return err
}

// Use describes the rule's budget with this much used.
func (r *Rule) Use(used Usage) approval.BudgetUse {
	b := r.Budget
	use := approval.BudgetUse{Rule: r.Name, Per: b.Per.Short(), Calls: used.Calls, MaxCalls: *cmp.Or(b.Calls, new(0))}
	if b.Max != "" {
		use.Sum, use.MaxSum = string(cmp.Or(used.Sum, "0")), string(b.Max)
	}
	return use
}

// A charge is what one call would take from one rule's budget.
type charge struct {
	// account is zero if the value of `by` cannot be used.
	account Account
	// label is the value of `by`, as the call spelt it.
	label  string
	amount Amount
	// unreadable says why the call cannot be counted, if it cannot.
	unreadable *approval.Message
}

func (r *rule) chargeFor(machine *vm.VM, env ruleEnv) charge {
	c := charge{account: Account{r.Name, wire.Digest("agent", env.Agent.Name)[:32]}}
	if r.by != nil {
		value, err := machine.Run(r.by, env)
		by, ok := byText(value)
		if err != nil || !ok || len(by) > maxBy {
			return charge{unreadable: new(phrase.New("why.budget_by", r.Name, r.Budget.By))}
		}
		// Another spelling of an id must not get a fresh budget.
		c.label, c.account.Key = by, wire.Digest("by", strings.ToLower(by))[:32]
	}
	if r.sum != nil {
		value, err := machine.Run(r.sum, env)
		if amount, ok := amountOf(value); err == nil && ok && !Amount("").exceeds(amount) {
			c.amount = amount
		} else {
			c.unreadable = new(phrase.New("why.budget_amount", r.Name, r.Budget.Sum))
		}
	}
	return c
}

// byText returns a value of `by` as text. The value must be a text that is not
// blank, a number, a truth value or a list of these.
func byText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		text := strings.TrimSpace(v)
		return text, text != ""
	case bool:
		return strconv.FormatBool(v), true
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			var ok bool
			if parts[i], ok = byText(item); !ok {
				return "", false
			}
		}
		return strings.Join(parts, ", "), len(v) > 0
	default:
		amount, ok := amountOf(v)
		return string(amount), ok
	}
}

// Accounts yields the accounts that the call would be taken from, with the
// length of each one's window. [History.Windows] must have them all.
func (j Judgement) Accounts() iter.Seq2[Account, time.Duration] {
	return func(yield func(Account, time.Duration) bool) {
		for _, h := range j.hits {
			if j.Verdict != approval.Deny && h.account != (Account{}) && !yield(h.account, h.Budget.Per.Or(0)) {
				return
			}
		}
	}
}

// HasBudget reports whether any rule that matches the call has a budget.
func (j Judgement) HasBudget() bool {
	return slices.ContainsFunc(j.hits, func(h hit) bool { return h.Budget != nil && !h.failed })
}

// budgeted returns the rules with a budget that j was judged by.
func (j Judgement) budgeted() []hit {
	return slices.DeleteFunc(slices.Clone(j.hits), func(h hit) bool { return h.Budget == nil || !slices.Contains(j.matched, h.rule) })
}

// unchecked is the key of the reason for holding a call whose budgets nobody has looked at.
const unchecked = "why.budget_unchecked"

// holdForBudgets holds the call unless check passes each of its budgets.
func (j *Judgement) holdForBudgets(check func(hit) *approval.Message) {
	j.overBudget = nil
	for _, h := range j.budgeted() {
		if why := cmp.Or(h.unreadable, check(h)); why != nil {
			j.overBudget = &budgetHold{h.Name, *why}
			return
		}
	}
}

// A budgetHold says which rule's budget holds a call, and why.
type budgetHold struct {
	rule string
	why  approval.Message
}

// applyBudgets lets a call go on if every one of its budgets has room for it.
func (p *Policy) applyBudgets(j Judgement, history History, now time.Time) Judgement {
	if j.overBudget == nil {
		return j
	}
	j.holdForBudgets(func(h hit) *approval.Message {
		w, found := history.Windows[h.account]
		used, b := w.Used(), h.Budget
		switch use := h.Use(used); {
		case h.countedIn(history.Counted, now) != nil:
			return nil
		case !found:
			return new(phrase.New(unchecked, h.Name))
		case b.Calls != nil && used.Calls >= *b.Calls:
			return new(phrase.New("why.budget_calls", h.Name, strconv.Itoa(*b.Calls), use.Per))
		case b.Max != "" && used.Sum.plus(h.amount).exceeds(b.Max):
			return new(phrase.New("why.budget_sum", h.Name, use.MaxSum, use.Per))
		}
		return nil
	})
	p.setVerdict(&j)
	return j
}

// countedIn returns the record that the call was taken from this budget, unless that has left the window.
func (h hit) countedIn(uses []approval.BudgetUse, now time.Time) *approval.BudgetUse {
	for i, use := range uses {
		if use.Rule == h.Name && use.CountedAt.After(now.Add(-h.Budget.Per.Or(0))) {
			return &uses[i]
		}
	}
	return nil
}

// PaidFor reports whether nothing but its budgets holds the call, and it has been taken from each of them.
func (j Judgement) PaidFor(uses []approval.BudgetUse, now time.Time) bool {
	unpaid := func(h hit) bool { return h.countedIn(uses, now) == nil }
	return j.Why.Key == unchecked && !j.requested && !slices.ContainsFunc(j.budgeted(), unpaid)
}

// settleBudgets fills in how each budget stands, and what the call takes from it.
// The budget of an observed rule counts the calls that would have passed under it.
func (j *Judgement) settleBudgets(history History, now time.Time) {
	for _, h := range j.hits {
		w, found := history.Windows[h.account]
		if !found {
			continue
		}
		if use := h.countedIn(history.Counted, now); use != nil {
			j.Budgets = append(j.Budgets, *use)
			continue
		}
		use := h.Use(w.Used())
		use.By, use.Amount = h.label, string(h.amount)
		j.Budgets = append(j.Budgets, use)
		if j.under(h.rule).Verdict == approval.Allow {
			j.Spends = append(j.Spends, Spend{h.account, w.next(h.amount, now)})
		}
	}
}
