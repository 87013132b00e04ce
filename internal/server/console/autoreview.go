package console

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// listAutoReviews shows two lists, which are paged apart. The unlinked one ignores
// the execution, since nobody knows which its records belong to.
func (c *console) listAutoReviews(v *visit) error {
	execution := v.query("execution")
	linked, err := c.AutoReviews.AutoReviews(v.ctx, v.caller, store.AutoReviewFilter{ExecutionID: execution, Linked: new(true)}, v.paging())
	if err != nil {
		return err
	}
	unlinked, err := c.AutoReviews.AutoReviews(v.ctx, v.caller, store.AutoReviewFilter{Linked: new(false)}, gate.Paging{Limit: pageSize, Cursor: v.query("unlinked")})
	if err != nil {
		return err
	}
	// Whether there is nothing to show depends on records of both kinds.
	status, err := c.AutoReviews.AutoReviews(v.ctx, v.caller, store.AutoReviewFilter{ExecutionID: execution}, gate.Paging{Limit: 1})
	if err != nil {
		return err
	}
	return v.render("auto-reviews", "nav.auto-reviews", struct {
		approval.AutoReviews
		Execution, OlderUnlinked string
		Linked, Unlinked         []approval.AutoReview
		Pager                    pager
	}{status, execution, unlinked.Next, linked.Items, unlinked.Items, v.pager(linked.Next)})
}

// A contextPart is one of the five parts of what a model saw.
type contextPart struct {
	Name  string
	Items []approval.ContextItem
}

func (c *console) autoReview(v *visit) error {
	r, err := c.AutoReviews.AutoReview(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	var parts []contextPart
	if seen := r.Context; seen != nil {
		parts = []contextPart{
			{"policy", []approval.ContextItem{{Text: seen.Policy}}}, {"environment", seen.Environment},
			{"instructions", seen.Instructions}, {"history", seen.History}, {"pending", seen.Pending},
		}
	}
	return v.render("auto-review", "auto.title", struct {
		approval.AutoReview
		Parts    []contextPart
		Captured bool
	}{r, parts, r.Reviewer != approval.OwnReviewer})
}
