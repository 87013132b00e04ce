package approval

import "time"

// A BudgetUse is how one rule's budget stood when a call was judged. Sums are
// exact decimals, and empty if the budget counts only calls.
type BudgetUse struct {
	Rule string `json:"rule"`
	// By is the value that the budget is kept for, such as an order's id. It is
	// empty if the budget is the agent's own.
	By string `json:"by,omitempty"`
	// Per is the length of the sliding window, such as "24h".
	Per string `json:"per"`
	// Calls and Sum were used in the window before this call.
	Calls    int    `json:"calls"`
	MaxCalls int    `json:"max_calls,omitzero"`
	Sum      string `json:"sum,omitempty"`
	MaxSum   string `json:"max_sum,omitempty"`
	// Amount is what this call adds to the sum, if that could be read.
	Amount string `json:"amount,omitempty"`
	// CountedAt is when the call was taken from the budget. It is zero if it was not.
	CountedAt time.Time `json:"counted_at,omitzero"`
}

// A Trial is what a rule that is only observed would have made of a call.
type Trial struct {
	Rule    string  `json:"rule"`
	Verdict Verdict `json:"verdict"`
	// Quorum is how many people it would have asked.
	Quorum int     `json:"quorum,omitzero"`
	Why    Message `json:"why"`
}
