package view

import (
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// Used words how much of a budget is used, as in "3 of 20 calls, 297 of 500".
func Used(use approval.BudgetUse, locale phrase.Locale) string {
	var calls, sum string
	if use.MaxCalls > 0 {
		calls = locale.Label("view.budget_calls", strconv.Itoa(use.Calls), strconv.Itoa(use.MaxCalls))
	}
	if use.MaxSum != "" {
		sum = locale.Label("view.budget_sum", use.Sum, use.MaxSum)
	}
	return JoinSome(locale.Label("view.budget_and"), calls, sum)
}

func (b builder) budgets() (lines []Line) {
	for _, use := range b.r.Budgets {
		// The agent chose the value of `by`, so it comes last and in quotes.
		text := b.locale.Label("view.budget_used", use.Rule, Used(use, b.locale), use.Per)
		if use.Amount != "" {
			text += b.locale.Label("view.budget_adds", use.Amount)
		}
		if use.By != "" {
			text += b.locale.Label("view.budget_by", strconv.Quote(use.By))
		}
		lines = append(lines, b.line(Card, "view.budget", text))
	}
	return lines
}

func (b builder) trials() (lines []Line) {
	for _, t := range b.r.Trials {
		lines = append(lines, b.line(Page, "view.trial", b.locale.Label("view.trial_"+string(t.Verdict), t.Rule, b.locale.Say(t.Why), strconv.Itoa(t.Quorum))))
	}
	return lines
}
