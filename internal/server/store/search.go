package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// A Query is a [Filter] with what people search by.
type Query struct {
	Filter
	// Words must each occur in the summary, the tool, the agent, the execution or the id.
	Words []string
	Risk  approval.Risk
	Like  string
	// Held leaves out what the policy settled by itself.
	Held bool
}

const heldStates = `state IN ('pending', 'approved', 'rejected', 'skipped', 'cancelled', 'timed_out', 'executing', 'completed', 'failed', 'unknown')`

func (q Query) where() where {
	w := q.Filter.where()
	addIf(&w, "risk = ?", int64(q.Risk))
	addIf(&w, "like_key = ?", q.Like)
	if q.Held {
		w.add(heldStates)
	}
	literal := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
	for _, word := range q.Words {
		w.add(`lower(summary || ' ' || tool || ' ' || agent || ' ' || execution_id || ' ' || id) LIKE lower(?) ESCAPE '\'`, "%"+literal.Replace(word)+"%")
	}
	return w
}

// FoundBySecret reports whether r matches the words only by the masked part of
// its execution id. Showing it would let a person guess that secret letter by letter.
func (q Query) FoundBySecret(r *lifecycle.Request) bool {
	shown := redact.Name(r.ExecutionID)
	return shown != r.ExecutionID && slices.ContainsFunc(q.Words, func(word string) bool {
		return !strings.Contains(strings.ToLower(r.Summary+" "+redact.Name(r.Action.ToolName)+" "+r.Agent+" "+shown+" "+r.ID), strings.ToLower(word))
	})
}

// Search returns a page of requests, newest first, and where the next one
// starts. A page may be short, or empty, and still have a next.
func (r Reader) Search(ctx context.Context, q Query, span Range) (_ []lifecycle.Request, next int64, err error) {
	if q.ExecutionID, err = r.ExecutionID(ctx, q.ExecutionID); err != nil {
		return nil, 0, err
	}
	w := q.where()
	addIf(&w, "created_at >= ?", micros(q.Since))
	addIf(&w, "created_at < ?", micros(q.Until))
	rest, err := r.window(ctx, q.Criteria, len(q.Words) > 0 || q.Risk != 0 || q.Like != "" || q.Held || q.unindexed(), &w, &span)
	if err != nil {
		return nil, 0, err
	}
	items, next, err := r.requestPage(ctx, w, span)
	return slices.DeleteFunc(items, func(r lifecycle.Request) bool { return q.FoundBySecret(&r) }), cmp.Or(next, rest), err
}

// VisitPending visits up to limit pending requests, the riskiest and then the oldest
// first, after passing over skip of them. It stops when visit returns false, or
// when it has read as much as one page may hold, and reports whether any are left.
func (r Reader) VisitPending(ctx context.Context, q Query, skip int64, limit int, visit func(*lifecycle.Request) bool) (more bool, err error) {
	if q.ExecutionID, err = r.ExecutionID(ctx, q.ExecutionID); err != nil {
		return false, err
	}
	q.State = approval.Pending
	w := q.where()
	query := "SELECT seq, " + wholeDoc + " FROM requests" + w.String() + " ORDER BY risk DESC, seq LIMIT " + w.arg(limit+1) + " OFFSET " + w.arg(skip)
	return eachDoc(ctx, r, limit, func(_ int64, request *lifecycle.Request) bool { return visit(request) }, query, w.args...)
}
