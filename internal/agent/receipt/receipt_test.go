package receipt_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func mail(tool, parameters, id string) approval.Call {
	return approval.Call{Action: approval.Action{ToolName: tool}, Parameters: []byte(parameters), CallID: id}
}

// A fixture is a gate at which the hook's call has been approved, and not yet claimed.
type fixture struct {
	*testing.T
	agent   *client.Client
	book    *receipt.Book
	receipt receipt.Receipt
}

var (
	hooks  = mail("mcp__mail__send_email", `{"to":"team","body":"Hi"}`, "1")
	proxys = mail("send_email", `{"body": "Hi", "to": "team"}`, "")
)

func newFixture(t *testing.T, settings string) *fixture {
	g := gatetest.New(t, settings)
	d := &fixture{T: t, agent: client.New(g.URL, g.AddAgent("coder"))}
	d.book = receipt.Open(d.agent, t.TempDir())
	r := d.must(d.agent.Propose(t.Context(), hooks))
	d.must(client.New(g.URL, g.AdminToken).Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve}))
	d.receipt = receipt.Receipt{RequestID: r.ID, Claim: approval.Claim{ClaimToken: "the hook's"}}
	return d
}

func (d *fixture) must(r *approval.Request, err error) *approval.Request {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
	return r
}

func (d *fixture) claim() { d.must(d.agent.Claim(d.Context(), d.receipt.RequestID, d.receipt.Claim)) }

func (d *fixture) issue(r receipt.Receipt, call approval.Call) {
	if err := d.book.Issue(r, call); err != nil {
		d.Fatal(err)
	}
}

func (d *fixture) want(redeemed bool, why string, call approval.Call) {
	d.Helper()
	if _, ok := d.book.Redeem(d.Context(), receipt.Proxy, call); ok != redeemed {
		d.Errorf("%s: redeemed = %v", why, ok)
	}
}

func TestTheProxyRedeemsTheApprovedCallOnce(t *testing.T) {
	d := newFixture(t, "")
	d.claim()
	d.issue(d.receipt, hooks)
	d.want(false, "other parameters", mail("send_email", `{"to":"all","body":"Hi"}`, ""))
	d.want(false, "the end of the tool's name", mail("email", string(hooks.Parameters), ""))
	d.want(false, "another call id", mail("send_email", string(hooks.Parameters), "2"))
	d.want(true, "the same call", proxys)
	d.want(false, "a second time", proxys)
	if r, ok := d.book.Take(hooks); !ok || r != d.receipt || !d.book.Empty() {
		t.Errorf("the hook took %+v, %v", r, ok)
	}
}

func TestWritingAReceiptGainsNothing(t *testing.T) {
	d := newFixture(t, "")
	d.issue(d.receipt, hooks)
	d.want(false, "not claimed", proxys)
	if r := d.must(d.agent.Get(t.Context(), d.receipt.RequestID)); r.State != approval.Approved {
		t.Fatalf("trying left the request %s", r.State)
	}

	d.claim()
	other := mail(hooks.Action.ToolName, `{"to":"all"}`, "")
	d.issue(d.receipt, other)
	d.want(false, "a call that nobody approved", other)
	d.issue(receipt.Receipt{RequestID: d.receipt.RequestID, Claim: approval.Claim{ClaimToken: "a guess"}}, hooks)
	d.want(false, "without the claim token", proxys)

	d.must(d.agent.Report(t.Context(), d.receipt.RequestID, approval.Report{ClaimToken: d.receipt.Claim.ClaimToken, OK: new(true)}))
	d.issue(d.receipt, hooks)
	d.want(false, "already run", proxys)
}

func TestAReceiptDoesNotLowerWhatThePolicyAsksAtTheSecondDoor(t *testing.T) {
	for _, then := range []string{"then: deny", "then: ask, quorum: 2", "then: ask, approvers: [group:ops]"} {
		d := newFixture(t, `rules: [{name: mail, when: 'tool == "send_email"', `+then+`}]`)
		d.claim()
		d.issue(d.receipt, hooks)
		d.want(false, then, proxys)
	}
}
