package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

// A refund past its budget is left to time out, so that a long run stays under the limit of pending requests.
const budgetSettings = `
limits: {pending_per_agent: 100000}
rules:
  - name: refunds
    when: tool == "issue_refund"
    then: allow
    ttl: 5s
    budget: {per: 30d, calls: 3, sum: parameters.amount, max: 0.9, by: parameters.order}
`

const (
	budgetCalls, budgetTenths = 3, 9
	// The clients race for one order at a time. With more attempts than refunds, many are retries.
	refundsPerOrder, attemptsPerOrder = 6, 12
)

// A refund is an order's nth, and is for n+1 tenths.
type refund struct {
	order int64
	n     int
}

func randomRefund(random *rand.Rand, attempt int64) refund {
	return refund{attempt / attemptsPerOrder, random.IntN(refundsPerOrder)}
}

// A payment is the answer to a refund. The zero payment is one that never came.
type payment struct {
	id     string
	passed bool
}

// refund makes one attempt at a refund.
func (h *history) refund(ctx context.Context, t team, r refund) {
	op := porcupine.Operation{Input: r, Output: payment{}, Call: int64(time.Since(h.start)), Return: math.MaxInt64}
	request, err := t[agent].Propose(ctx, approval.Call{
		Action: approval.Action{ToolName: "issue_refund"}, IdempotencyKey: fmt.Sprint(r),
		Parameters: fmt.Appendf(nil, `{"order":%d,"amount":0.%d}`, r.order, r.n+1),
	})
	if err == nil {
		op.Output, op.Return = payment{request.ID, request.State == approval.Allowed}, int64(time.Since(h.start))
	} else if !errors.Is(err, client.ErrUnreachable) {
		op.Output = payment{id: "refused: " + err.Error()}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.orders[r.order] = append(h.orders[r.order], op)
}

// A purse is one order's budget as the docs promise it. It shares no code with the gate's.
type purse struct {
	calls, tenths int
	judged        [refundsPerOrder]bool
	payments      [refundsPerOrder]payment
}

func (p purse) allows(r refund, got payment) (bool, purse) {
	want := &p.payments[r.n]
	if !p.judged[r.n] {
		p.judged[r.n] = true
		if want.passed = p.calls < budgetCalls && p.tenths+r.n+1 <= budgetTenths; want.passed {
			p.calls, p.tenths = p.calls+1, p.tenths+r.n+1
		}
	}
	if got == (payment{}) {
		return true, p
	}
	if want.id == "" {
		want.id = got.id
	}
	return got == *want, p
}

var lifeOfABudget = porcupine.Model{
	Init: func() any { return purse{} },
	Step: func(p, r, got any) (bool, any) { return p.(purse).allows(r.(refund), got.(payment)) },
}

// retryRefunds repeats each refund whose answer was lost, to learn what became of it.
func (h *history) retryRefunds(ctx context.Context, cast team) {
	for _, attempts := range slices.Collect(maps.Values(h.orders)) {
		for _, op := range attempts {
			if op.Output == (payment{}) {
				h.refund(ctx, cast, op.Input.(refund))
			}
		}
	}
}

// checkBudgets wants each order's answers to fit the model, and the log to have
// each of them. It takes their requests out of stories.
func (h *history) checkBudgets(t *testing.T, stories map[string][]approval.Event) {
	t.Helper()
	passed := map[string]bool{}
	for order, attempts := range h.orders {
		if err := linearizable(lifeOfABudget, attempts); err != nil {
			t.Fatalf("the budget of order %d: %v\n%s", order, err, transcript(attempts, nil))
		}
		for _, op := range attempts {
			if p := op.Output.(payment); p.id != "" {
				passed[p.id] = p.passed
			}
		}
	}
	held := 0
	for id, ok := range passed {
		want := approval.EventAllowed
		if !ok {
			want, held = approval.EventRequested, held+1
		}
		if story := stories[id]; len(story) == 0 || story[0].Type != want {
			t.Fatalf("the log lacks the acknowledged %s of the refund %s\n%s", want, id, transcript(nil, story))
		}
		delete(stories, id)
	}
	if len(passed) > 0 {
		t.Logf("%d budgets let %d refunds pass, and held %d", len(h.orders), len(passed)-held, held)
	}
}
