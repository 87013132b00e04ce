package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func requestPage(id string) string { return "/requests/" + url.QueryEscape(id) }

type requestView struct {
	*approval.Request
	View   view.View
	Blocks []block
	// Opinions are the auto-reviews of the request.
	Opinions []approval.AutoReview
	// Mine is true if the request waits for the reader, and Voted if they have approved it.
	Mine, Voted bool
	// AgentWaits is true if the agent is waiting for the answer now.
	AgentWaits bool
	// PausedBy names who keeps an open request from running, if anyone does.
	PausedBy   string
	Colleagues []string
	// Withdrawable is true if the reader may take back a call that they, or others, have approved.
	Withdrawable bool
	// Draft and Scope are what the reader typed and chose before a refusal.
	Draft string
	Scope approval.Scope
}

// Name is how a question or a notice names the request.
func (r requestView) Name() string { return requestName(r.Request) }

func requestName(r *approval.Request) string { return r.ShortID() + " · " + view.Title(&r.Call) }

// aboutRequest makes the request that the path names the subject of the visit's notice.
func (v *visit) aboutRequest() (approval.Request, error) {
	r, err := v.c.Gate.Request(v.ctx, v.caller, v.id())
	if err == nil {
		v.subject = requestName(&r)
	}
	return r, err
}

// Critical reports whether an approval needs a confirmation.
func (r requestView) Critical() bool { return r.RiskLevel == approval.Critical }

// Editable reports whether the agent accepts edits.
func (r requestView) Editable() bool { return r.ModificationAllowed == nil || *r.ModificationAllowed }

// Reopenable reports whether the request can be put to people again.
func (r requestView) Reopenable() bool {
	return !r.Abridged && (r.State == approval.TimedOut || r.State == approval.Rejected || r.State == approval.Unknown)
}

// Awaited lists who can still decide.
func (r requestView) Awaited() []string {
	return slices.DeleteFunc(slices.Clone(r.Assignees), func(name string) bool { return !r.Awaits(name) })
}

// Ahead lists the steps of escalation that are still to come.
func (r requestView) Ahead() []string {
	return r.EscalationChain[min(r.EscalationLevel, len(r.EscalationChain)):]
}

func (c *console) request(v *visit) error {
	r, err := c.Gate.Request(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	me, shown := v.me().Name, view.Of(&r, v.locale, view.Page)
	page := requestView{
		Request: &r, View: shown, Blocks: blocksOf(shown, r.Effects), Draft: v.field("reason"),
		Mine: r.Awaits(me), Voted: slices.ContainsFunc(r.Approvals, func(vote approval.Vote) bool { return vote.By == me }),
	}
	if r.State != approval.Pending {
		v.section = "history"
	} else if page.AgentWaits, err = c.Gate.AgentWaiting(v.ctx, v.caller, &r); err != nil {
		return err
	} else if page.Colleagues, err = v.colleagues(me); err != nil {
		return err
	}
	if r.State.Open() {
		now, err := c.Gate.Circumstances(v.ctx, v.caller, r.ID)
		if err != nil {
			return err
		}
		page.PausedBy = now.PausedBy
	}
	if len(r.Scopes) > 0 {
		// A scope that is no longer offered must not fall back to the default, which may be a grant.
		if page.Scope = cmp.Or(approval.Scope(v.field("scope")), r.Scopes[0]); !slices.Contains(r.Scopes, page.Scope) {
			page.Scope = approval.Once
		}
	}
	if r.State == approval.Approved || r.State == approval.Pending && page.Voted {
		agents, err := v.members(func(m approval.Member) bool { return m.Name == r.Agent })
		if err != nil {
			return err
		}
		page.Withdrawable = len(agents) > 0 && lifecycle.MayIntervene(v.me(), agents[0].Owner, r.Assignees)
	}
	opinions, err := c.AutoReviews.AutoReviews(v.ctx, v.caller, store.AutoReviewFilter{RequestID: r.ID}, gate.Paging{Limit: pageSize})
	if err != nil {
		return err
	}
	page.Opinions = opinions.Items
	v.url = requestPage(r.ID)
	return v.render("request", "request.title", page, r.ShortID())
}

// shownRevision returns the revision that the form's page showed.
func (v *visit) shownRevision() (int, error) {
	n, err := strconv.Atoi(v.field("revision"))
	if err != nil || n < 1 {
		return 0, approval.ErrInvalid.Errorf("a decision must name the revision that was shown")
	}
	return n, nil
}

func (c *console) decide(v *visit) error {
	var d approval.Decision
	r, err := c.vote(v, &d)
	if err != nil {
		v.explain(err)
		return c.request(v) // as it is now, with what they typed
	}
	return v.tellDecision(d, &r)
}

// vote reads the form into d, and puts that to the gate.
func (c *console) vote(v *visit, d *approval.Decision) (approval.Request, error) {
	r, err := v.aboutRequest()
	if err != nil {
		return r, err
	}
	d.Reason = v.field("reason")
	d.Revision, err = v.shownRevision()
	if err = cmp.Or(err, choose(&d.Decision, v.field("decision"))); err != nil {
		return r, err
	}
	if d.Decision == approval.Approve {
		// A form that offered no scope must not get the default, which may be a grant.
		if err := choose(&d.Scope, cmp.Or(v.field("scope"), string(approval.Once))); err != nil {
			return r, err
		}
		if r.State == approval.Pending && r.Revision == d.Revision && r.RiskLevel == approval.Critical && v.field("confirm") == "" {
			return r, refusal{http.StatusBadRequest, "error.unconfirmed"}
		}
	}
	return c.Gate.Decide(v.ctx, v.caller, v.id(), *d)
}

func (c *console) handOver(v *visit) error {
	if _, err := v.aboutRequest(); err != nil {
		return err
	}
	_, err := c.Gate.HandOver(v.ctx, v.caller, v.id(), approval.HandOver{To: v.field("to"), Reason: v.field("why")})
	return v.finish(requestPage(v.id()), err, "done.handed_over", v.field("to"))
}

func (c *console) cancel(v *visit) error {
	if _, err := v.aboutRequest(); err != nil {
		return err
	}
	_, err := c.Gate.Cancel(v.ctx, v.caller, v.id())
	return v.finish(requestPage(v.id()), err, "done.cancelled")
}

func (c *console) reopen(v *visit) error {
	if _, err := v.aboutRequest(); err != nil {
		return err
	}
	r, err := c.Gate.Reopen(v.ctx, v.caller, v.id())
	if err != nil {
		return v.finish(requestPage(v.id()), err, "")
	}
	return v.tellReopened(&r)
}
