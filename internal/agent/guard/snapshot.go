package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// Snapshots returns the store that this guard's calls are kept in, with the
// limits of the cached policy. It returns nil if the guard has no [Guard.Home].
func (g *Guard) Snapshots() *snapshot.Store {
	if g.Home == (home.Dirs{}) {
		return nil
	}
	return snapshot.Open(g.Home, g.snapshotLimits())
}

func (g *Guard) snapshotLimits() policy.Snapshots {
	var cached policy.Snapshot
	_ = readJSON(g.dir, policyFile, &cached) // without it, the defaults apply
	return cached.Settings.Snapshots
}

// A keeper takes the snapshot of one call. It implements [facts.History].
type keeper struct {
	// store is nil if snapshots are off.
	store *snapshot.Store
	call  *approval.Call
	// refused lists the files that an earlier attempt at this call failed to keep.
	refused []string
	// promised lists the files that the call was judged to have a snapshot of.
	promised []string
	// failureFile says why the last approved call got no whole snapshot. While it is there, none is promised to people.
	failureFile string

	project *snapshot.Project // nil until it is needed, so that a read costs nothing
	history *snapshot.History
}

func (g *Guard) newKeeper(call *approval.Call, limits policy.Snapshots, o Options) *keeper {
	k := &keeper{call: call, refused: o.unkept, failureFile: filepath.Join(g.dir, snapshotFailureFile)}
	if g.Home != (home.Dirs{}) && *limits.WithDefaults().Enabled && !o.Remote {
		k.store = snapshot.Open(g.Home, limits)
	}
	return k
}

func (k *keeper) open() bool {
	if w := k.call.Workspace; k.project == nil && k.store != nil && filepath.IsAbs(cmp.Or(w.Root, w.Cwd)) {
		k.project = k.store.Project(cmp.Or(w.Root, w.Cwd))
		k.history = k.project.History(k.call.ExecutionID)
	}
	return k.project != nil
}

func (k *keeper) Wrote(path string) bool { return k.open() && k.history.Wrote(path) }

func (k *keeper) Keeps(path string, size int64) bool {
	keeps := k.open() && !slices.Contains(k.refused, path) && k.history.Keeps(path, size)
	if keeps {
		k.promised = append(k.promised, path)
	}
	return keeps
}

// renewKeeper returns k with the limits that are now cached. It still owes what k promised.
func (g *Guard) renewKeeper(k *keeper, o Options) *keeper {
	renewed := g.newKeeper(k.call, g.snapshotLimits(), o)
	renewed.promised = k.promised
	return renewed
}

// scope turns a call's footprint into the paths to keep, and says what is left
// out. Temporary files outside the project are kept only for a call that needed
// a person.
func (k *keeper) scope(f risk.Footprint, held bool) (s snapshot.Scope, notCovered []approval.Message) {
	places := place.NewMap(k.call.Workspace, place.Guarded{})
	s.Whole, notCovered = f.Anywhere, slices.Clone(f.Beyond)
	for i, target := range slices.Concat(f.Files, f.Trees) {
		inProject := places.Root != "" && place.Within(target, places.Root)
		zone := places.Resolve(places.Cwd, target).Zone
		if !inProject && !held && (zone == place.Scratch || zone == place.SharedTemp || zone == place.Build) {
			continue
		}
		if strings.Contains(target+"/", "/.git/") {
			notCovered = append(notCovered, phrase.New("undo.gap_repository", redact.Line(strings.TrimPrefix(target, places.Root+"/"), 200)))
			continue
		}
		paths := []string{filepath.FromSlash(target)}
		if _, err := os.Lstat(paths[0]); err != nil && place.Wild(target) {
			if inProject {
				// The call may itself make what fits, so keep the folder in which that can be.
				dir, _ := place.Fixed(target)
				s.Paths = append(s.Paths, filepath.FromSlash(dir))
				continue
			}
			matches, _ := doublestar.FilepathGlob(paths[0], doublestar.WithNoFollow()) // a bad pattern is a plain name
			paths = append(paths, matches...)
		}
		for _, path := range paths {
			// Copying a file into ~/Documents is no reason to keep all that is there.
			if info, err := os.Stat(path); err == nil && info.IsDir() && !inProject && i < len(f.Files) {
				notCovered = append(notCovered, phrase.New("undo.beyond_folder", redact.Line(path, 200)))
			} else {
				s.Paths = append(s.Paths, path)
			}
		}
	}
	if s.Whole && places.Root == "" {
		s.Whole, notCovered = false, append(notCovered, phrase.New("undo.no_project"))
	}
	for _, dir := range f.Elsewhere {
		if root, ok := worktreeAt(filepath.FromSlash(dir), k.call.Workspace); ok && s.Whole {
			s.Paths = append(s.Paths, root)
		}
	}
	return s, notCovered
}

// previewTime bounds how long a request waits for the list of what is not covered.
const previewTime = time.Second

// coverage says how much of the call could be undone, for the people who are
// asked about it. It returns nil if the call changes nothing.
func (k *keeper) coverage(ctx context.Context, a *risk.Assessment) *approval.Coverage {
	f := a.Footprint(k.call.Action.ToolName)
	f.Anywhere = f.Unnamed // that a snapshot is taken before a push does not make the push any safer
	switch writes := f.Anywhere || len(f.Files)+len(f.Trees) > 0; {
	case !writes && len(f.Beyond) == 0:
		return nil
	case !writes:
		return &approval.Coverage{NotCovered: f.Beyond}
	case !k.open():
		return &approval.Coverage{NotCovered: append(f.Beyond, phrase.New("undo.off"))}
	}
	if err := k.doubt(); err != nil {
		return &approval.Coverage{NotCovered: append(f.Beyond, phrase.New("undo.broken", redact.Line(err.Error(), 200)))}
	}
	scope, notCovered := k.scope(f, true)
	preview := k.project.Preview(ctx, scope, previewTime)
	notCovered = append(notCovered, preview.NotCovered...)
	if len(preview.Generated) > 0 {
		notCovered = append(notCovered, phrase.New("undo.gap_generated", snapshot.Examples(preview.Generated)))
	}
	if scope.Whole {
		notCovered = append(notCovered, phrase.New("undo.beyond_project"))
	}
	return &approval.Coverage{Files: scope.Whole || len(scope.Paths) > 0, NotCovered: notCovered}
}

// defaultLease is the gate's lease for a claim that names none.
const defaultLease = 15 * time.Minute

// take keeps what a call that is about to run may change, and notes that in out.
//
// It returns the only copies that the call was judged to be allowed to replace
// because a snapshot would keep them, and that it then failed to keep. For an approved
// call, it returns an error if people were told of a snapshot and it has failed. Any
// other failure does not stop the call: on a full disk, it may be the one that makes room.
func (k *keeper) take(ctx context.Context, a *risk.Assessment, o Options, out *Outcome) (unkept []string, _ error) {
	call := k.call
	f := a.Footprint(call.Action.ToolName)
	if o.NoSnapshot || !f.Anywhere && len(f.Files)+len(f.Trees) == 0 {
		return nil, nil
	}
	if out.Status == Allowed || len(out.Request.Approvals) == 0 { // no person looked, as after a pause
		unkept = slices.Clone(k.promised)
	}
	if !k.open() {
		return unkept, k.checkPromise(out, nil, errors.New("snapshots were switched off"))
	}
	c := snapshot.Call{Execution: call.ExecutionID, Key: keyOf(call), Timeout: cmp.Or(o.Lease, defaultLease), Writing: writingOf(call)}
	held := out.Status == Claimed || out.Request != nil && (out.Request.LiftedBy != "" || out.Request.WhitelistHit)
	c.Scope, c.NotCovered = k.scope(f, held)
	c.Paths = append(c.Paths, k.promised...)
	c.Summary = redact.Line(view.Title(&approval.Call{Action: call.Action, Parameters: redact.JSON(call.Parameters)}), 200)
	if out.Request != nil {
		c.ID = out.Request.ID
	}
	// A hook sees the call that a proxy or "fermata exec" will see again inside it.
	const viaExec = "fermata exec"
	switch inner := parametersDigest(call); {
	case o.Hosted && strings.Contains(string(call.Parameters), viaExec):
		c.Contains = []string{viaExec}
	case o.Hosted:
		c.Contains = []string{inner}
	case call.Action.ToolName == approval.ToolShell:
		c.Key, c.Within = out.proposalID, viaExec
	default:
		c.Key, c.Within = out.proposalID, inner
	}

	taken, err := k.project.Begin(ctx, c)
	refusal := k.checkPromise(out, taken.NotCovered(), err)
	switch unkept = slices.DeleteFunc(unkept, taken.Keeps); {
	case len(unkept) > 0 || refusal != nil:
		taken.Drop()
	case err != nil:
		out.Warning = fmt.Sprintf("Fermata could not take a snapshot, so this call cannot be undone: %v.", err)
	default:
		out.snapshot, out.snapshotKey, out.timeout = taken, c.Key, c.Timeout
	}
	return unkept, refusal
}

// shortfall returns an error for files that a snapshot had no room or no time for, unless shown has a gap of that kind.
func shortfall(gaps, shown []approval.Message) error {
	const kinds word.List = "undo.gap_no_room undo.gap_no_time undo.gap_unlisted"
	for _, gap := range gaps {
		if kinds.Has(gap.Key) && !slices.ContainsFunc(shown, func(m approval.Message) bool { return m.Key == gap.Key }) {
			return errors.New(gap.Text)
		}
	}
	return nil
}

// checkPromise returns an error if people approved a call that could be undone, and its snapshot has
// failed or has more gaps than they were shown. It notes the cause, so that the next request promises nothing.
func (k *keeper) checkPromise(out *Outcome, gaps []approval.Message, failure error) error {
	if out.Status != Claimed {
		return nil
	} else if failure == nil && shortfall(gaps, nil) == nil {
		_ = os.Remove(k.failureFile) // there is usually none
	}
	shown := out.Request.Coverage
	if shown == nil || !shown.Files {
		return nil
	} else if failure = cmp.Or(failure, shortfall(gaps, shown.NotCovered)); failure == nil {
		return nil
	}
	_ = home.WriteFile(k.failureFile, []byte(failure.Error()), 0o600) // if the disk takes nothing, [keeper.doubt] finds that out
	return fmt.Errorf("it was approved as a call that can be undone, but its snapshot failed (%w). Propose it again, and people will be told so", failure)
}

// doubt returns a reason to promise no snapshot, or nil.
func (k *keeper) doubt() error {
	if cause, err := os.ReadFile(k.failureFile); err == nil {
		return errors.New(string(cause))
	}
	return k.project.Writable()
}

// DropSnapshot forgets the snapshot of a call that will not run after all.
func (o Outcome) DropSnapshot() { o.snapshot.Drop() }

func parametersDigest(call *approval.Call) string {
	canonical, err := wire.Canonical(call.Parameters)
	if err != nil {
		canonical = call.Parameters
	}
	return wire.Digest("parameters", string(canonical))
}

// keyOf is the same for a call before and after it runs. A host's own call id is
// not used, because hosts repeat it or give none.
func keyOf(call *approval.Call) string {
	return wire.Digest(call.ExecutionID, call.Action.ToolName, parametersDigest(call))
}

func writingOf(call *approval.Call) snapshot.Writing {
	switch tool := call.Action.ToolName; {
	case tool == approval.ToolEditFile:
		return snapshot.WritesEdits
	case tool == approval.ToolWriteFile:
		return snapshot.WritesWhole
	case tool == approval.ToolShell && strings.Contains(string(call.Parameters), "stash"):
		return snapshot.WritesOthers
	}
	return snapshot.WritesUnknown
}

// An Ending is what is known about a call's files once it has run.
type Ending struct {
	// Changes is nil if the call had no snapshot, or if its end could not be looked at.
	Changes *approval.Changes
	// Note is for the agent. It is empty unless something was lost or went wrong.
	Note string
}

// Finish looks at what a call changed that ran in a host. The call is the one
// that was given to [Guard.Gate], with the parameters that ran.
func (g *Guard) Finish(ctx context.Context, call approval.Call) Ending {
	return g.finish(ctx, keyOf(&call))
}

// finishTime bounds the look after a call, including the wait for other looks.
const finishTime = 40 * time.Second

// finish is the one place where a call's changed files become known.
func (g *Guard) finish(ctx context.Context, key string) (e Ending) {
	store := g.Snapshots()
	if store == nil {
		return e
	}
	ctx, stop := context.WithTimeout(ctx, finishTime)
	defer stop()
	record, err := store.End(ctx, key)
	if err != nil {
		e.Note = fmt.Sprintf("Fermata could not record what this call changed: %v.", err)
	}
	if record == nil {
		return e
	}
	e.Changes = new(record.Report())
	e.Note = strings.TrimSpace(e.Note + " " + lossNote(record, e.Changes))
	store.PruneDaily(ctx)
	return e
}

// lossNote tells of the only copies that a call deleted or replaced.
func lossNote(r *snapshot.Record, changes *approval.Changes) string {
	var lost, unkept []string
	for _, f := range changes.Files {
		if f.OnlyCopy {
			lost = append(lost, f.Path)
		}
		if f.OnlyCopy && f.NotKept {
			unkept = append(unkept, f.Path)
		}
	}
	if len(lost) == 0 {
		return ""
	}
	key := "undo.note_lost"
	if slices.ContainsFunc(r.Changes, func(c snapshot.Change) bool { return c.OnlyCopy && c.Doubt == snapshot.DoubtShared }) {
		key = "undo.note_lost_shared"
	}
	note := phrase.New(key, strconv.Itoa(changes.OnlyCopies), snapshot.Examples(lost)).Text
	if len(unkept) > 0 {
		note += fmt.Sprintf(" No snapshot has %s.", snapshot.Examples(unkept))
	}
	if len(unkept) == len(lost) {
		return note
	}
	return note + fmt.Sprintf(" If that was not meant, do not recreate them: the user can bring them back with `fermata undo %s`.", r.ShortID())
}

// watched wraps a call's function so that its snapshot stays open for as long as
// it runs, and is finished when it returns.
func (g *Guard) watched(out Outcome, run client.Func) client.Func {
	if out.snapshot == nil {
		return run
	}
	return func(ctx context.Context, parameters json.RawMessage) (any, error) {
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		extended := make(chan struct{})
		go func() {
			defer close(extended)
			for tick := time.Tick(out.timeout / 3); ; {
				select {
				case <-running.Done():
					return
				case <-tick:
					_ = out.snapshot.Extend(running, out.timeout) // the next tick tries again
				}
			}
		}()
		output, err := run(ctx, parameters)
		stop()
		<-extended
		if e := g.finish(context.WithoutCancel(ctx), out.snapshotKey); out.Ended != nil {
			out.Ended(e)
		}
		return output, err
	}
}
