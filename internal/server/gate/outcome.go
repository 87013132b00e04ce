package gate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Report records the result of a call, and what it did to files. One that asks
// for a review goes through package reviews.
func (g *Gate) Report(ctx context.Context, c Caller, id string, result approval.Report) (approval.Request, error) {
	if err := lifecycle.CheckReport(result); err != nil {
		return approval.Request{}, err
	} else if lifecycle.AsksForReview(result) {
		return approval.Request{}, approval.ErrInvalid.Errorf("a result that is reported this way cannot open a review")
	}
	var changes *approval.Changes
	if result.Changes != nil {
		clean, err := report.CleanChanges(*result.Changes)
		if err != nil {
			return approval.Request{}, err
		} else if clean.Count+len(clean.NotCovered) > 0 {
			changes = &clean
		}
	}
	finish := &step{
		fn:        func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Report(result, w) },
		inputSize: len(result.Output),
	}
	g.prepare(c, Agents, id, finish)
	return g.update(ctx, c, Agents, id, func(ctx context.Context, t *Txn, r store.Request) (_ store.Request, err error) {
		if err := t.DB.FillResults(ctx, &r.Request); err != nil {
			return r, err
		}
		switch {
		case r.Result != nil: // a repeat, which changes nothing
			return t.apply(ctx, r, finish)
		case r.AppendsResult(result):
			return t.appendResult(ctx, r, result, changes)
		}
		if r, err = t.apply(ctx, r, finish); err != nil || changes == nil {
			return r, err
		}
		return r, t.addOutcome(ctx, &r.Request, r.Version, changes)
	})
}

// appendResult records the result of an allowed call without rewriting the call.
// Its event is short too: the call's own event has the digest and the summary.
func (t *Txn) appendResult(ctx context.Context, r store.Request, result approval.Report, changes *approval.Changes) (store.Request, error) {
	change, err := r.Report(result, t.World(r.Agent, r.ExecutionID))
	if err != nil {
		return r, err
	}
	r.Result = change.Result
	position, err := t.Append(ctx, approval.Event{
		Type:    change.Events[len(change.Events)-1].Type,
		Subject: approval.Subject{RequestID: r.ID, ExecutionID: r.ExecutionID, Agent: r.Agent, Environment: r.Environment, State: r.State},
	})
	if err != nil {
		return r, err
	}
	return r, t.addOutcome(ctx, &r.Request, position, changes)
}

// addOutcome stores how r's call went, and tells people of only copies that it lost unseen.
func (t *Txn) addOutcome(ctx context.Context, r *lifecycle.Request, position int64, changes *approval.Changes) error {
	if changes != nil && changes.SnapshotID == r.ID {
		shorter := *changes
		shorter.SnapshotID, changes = "", &shorter // readers take the request's id for a missing one
	}
	if err := t.Tx.AddOutcome(ctx, r.ID, position, r.Result.OK, changes); err != nil || changes == nil || !report.Surprising(&r.Request, changes) {
		return err
	}
	_, err := t.Notify(ctx, approval.Event{Type: approval.EventFilesLost, Subject: r.Subject(), Detail: map[string]string{
		"only_copies": strconv.Itoa(changes.OnlyCopies), "snapshot": cmp.Or(changes.SnapshotID, r.ID),
	}}, notice.FilesLost(&r.Request, r.Summary, t.World(r.Agent, r.ExecutionID).Owner, changes))
	return err
}

// RecordUndo logs a run of "fermata undo". It needs no gate, so this may be long afterwards.
func (g *Gate) RecordUndo(ctx context.Context, c Caller, undo approval.Undo) (approval.Undo, error) {
	undo, err := report.CleanUndo(undo)
	if err = cmp.Or(refuseAuditor(c.principal), err, lifecycle.CheckIdentifier("execution_id", undo.ExecutionID)); err != nil {
		return undo, err
	}
	return undo, g.Write(ctx, c, Anyone, func(ctx context.Context, t *Txn) error {
		earlier, err := t.DB.Undo(ctx, undo.ID)
		if seen, err := store.Found(err); seen && !t.Sees(earlier.Agent) {
			return approval.ErrConflict.Errorf("the id %s is that of another undo", undo.ID)
		} else if seen || err != nil {
			return err
		}
		stored, err := t.placeUndo(ctx, undo)
		if err != nil {
			return err
		}
		const listed = 50 // the stored undo has them all
		e := approval.Event{Type: approval.EventFilesRestored, Subject: approval.Subject{Agent: stored.Agent, ExecutionID: stored.ExecutionID}, Detail: map[string]string{
			"undo": undo.ID, "undone": strings.Join(undo.Undone[:min(len(undo.Undone), listed)], ","),
			"files": strconv.Itoa(undo.Changes.Count), "left_alone": strconv.Itoa(undo.LeftAlone),
			"project": undo.Project, "user": undo.User, "ran_at": undo.Time.UTC().Format(time.RFC3339),
		}}
		e.Subject.Summary = "fermata undo " + strings.Join(undo.Undone[:min(len(undo.Undone), 3)], " ")
		position, err := t.Append(ctx, e)
		if err != nil {
			return err
		}
		return t.Tx.AddUndo(ctx, stored, position)
	})
}

// placeUndo works out whose execution an undo belongs to: that of the first thing
// that it took back, if the caller may see that, or else the one that it names.
func (t *Txn) placeUndo(ctx context.Context, undo approval.Undo) (store.Undo, error) {
	placed := store.Undo{Undo: undo}
	if !t.Me.Person() {
		placed.Agent = t.Me.Name
	}
	r, err := t.DB.Request(ctx, undo.Undone[0])
	if found, err := store.Found(err); err != nil {
		return placed, err
	} else if found && t.Sees(r.Agent) {
		placed.Agent, placed.ExecutionID = r.Agent, r.ExecutionID
		return placed, nil
	}
	earlier, err := t.DB.Undo(ctx, undo.Undone[0])
	if found, err := store.Found(err); err != nil {
		return placed, err
	} else if found && t.Sees(earlier.Agent) {
		placed.Agent, placed.ExecutionID = earlier.Agent, earlier.ExecutionID
		return placed, nil
	}
	agents, err := t.DB.ExecutionAgents(ctx, undo.ExecutionID)
	if agents = slices.DeleteFunc(agents, func(agent string) bool { return !t.Sees(agent) }); len(agents) == 1 {
		placed.Agent = agents[0]
	}
	return placed, err
}

// ExecutionReport says what an execution did. A person must name the agent if several use the id.
func (g *Gate) ExecutionReport(ctx context.Context, c Caller, id, agent string) (none approval.ExecutionReport, _ error) {
	v, err := g.Read(ctx, c, Anyone)
	if err != nil {
		return none, err
	}
	e, err := v.findExecution(ctx, id, agent)
	if err != nil {
		return none, err
	}
	_ = g.Sweep(ctx, System) // as for a list of requests
	id, agent = e.ID, e.Agent
	undos, err := v.DB.Undos(ctx, agent, id)
	if err = cmp.Or(err, v.fillState(ctx, &e)); err != nil {
		return none, err
	}
	for i := range undos {
		undos[i].ExecutionID = e.ID // as the caller may see it
	}
	slices.SortStableFunc(undos, func(a, b approval.Undo) int { return a.Time.Compare(b.Time) }) // one may have waited in a spool
	b := report.NewBuilder(e, undos)
	calls, err := v.DB.CountRequests(ctx, store.Filter{Agent: agent, ExecutionID: id})
	err = cmp.Or(err, v.DB.EachNotable(ctx, agent, id, func(r *lifecycle.Request) {
		b.AddRequest(new(redact.Request(r.Request)), r.Summary, r.Origin)
	}), v.DB.EachOutcome(ctx, agent, id, b.AddOutcome))
	latest, _, latestErr := v.DB.Search(ctx, store.Query{Filter: store.Filter{Agent: agent, ExecutionID: id}}, store.Range{Limit: 1})
	whole := b.Report(calls)
	if len(latest) > 0 {
		whole.Resume = report.Resume(&latest[0].Call)
	}
	return whole, cmp.Or(err, latestErr)
}
