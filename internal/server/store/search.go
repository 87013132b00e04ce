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
	return w
}

// A searchable is a table that people search by words: in some text, and in an execution's id.
type searchable struct{ table, text, executionID string }

var (
	searchRequests   = searchable{"requests", `summary || ' ' || tool || ' ' || agent || ' ' || id`, "execution_id"}
	searchExecutions = searchable{"executions e", `agent || ' ' || project || ' ' || task`, "id"}
)

// addWords narrows w to the rows that have each of the words. The masked part of an id must make no difference
// to the answer, not even to where a page ends. Otherwise a person could guess that secret letter by letter.
func (r Reader) addWords(ctx context.Context, w *where, in searchable, words []string) error {
	if len(words) == 0 {
		return nil
	}
	has := func(text string) string { return `lower(` + text + `) LIKE lower(?) ESCAPE '\'` }
	literal := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
	patterns := make([]any, len(words))
	for i, word := range words {
		patterns[i] = "%" + literal.Replace(word) + "%"
	}
	inID := where{slices.Clone(w.conditions), slices.Clone(w.args)}
	inID.add("("+strings.Join(slices.Repeat([]string{has(in.executionID)}, len(words)), " OR ")+")", patterns...)
	ids, err := all(ctx, r, plain[string], "SELECT DISTINCT "+in.executionID+" FROM "+in.table+inID.String(), inID.args...)
	ids = slices.DeleteFunc(ids, func(id string) bool { return redact.Name(id) == id })
	for i, word := range words {
		hidden := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return strings.Contains(strings.ToLower(redact.Name(id)), strings.ToLower(word)) })
		w.add("("+has(in.text)+" OR "+has(in.executionID)+" AND "+in.executionID+" NOT IN ("+jsonList(r.db.postgres, "?", "ids")+"))",
			patterns[i], patterns[i], doc{map[string][]string{"ids": hidden}})
	}
	return err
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
	addIf(&w, "seq < ?", span.Before) // so that the words are looked for no further
	if err := r.addWords(ctx, &w, searchRequests, q.Words); err != nil {
		return nil, 0, err
	}
	items, next, err := r.requestPage(ctx, w, Range{Limit: span.Limit})
	return items, cmp.Or(next, rest), err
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
	if err := r.addWords(ctx, &w, searchRequests, q.Words); err != nil {
		return false, err
	}
	query := "SELECT seq, " + wholeDoc + " FROM requests" + w.String() + " ORDER BY risk DESC, seq LIMIT " + w.arg(limit+1) + " OFFSET " + w.arg(skip)
	return eachDoc(ctx, r, limit, func(_ int64, request *lifecycle.Request) bool { return visit(request) }, query, w.args...)
}
