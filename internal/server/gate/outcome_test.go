package gate_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

// changed builds changes from entries such as "deleted! .env", where ! marks an only copy.
func changed(entries ...string) *approval.Changes {
	c := &approval.Changes{}
	for _, entry := range entries {
		kind, path, _ := strings.Cut(entry, " ")
		kind, onlyCopy := strings.CutSuffix(kind, "!")
		c.Files = append(c.Files, approval.ChangedFile{Path: path, Change: approval.ChangeKind(kind), OnlyCopy: onlyCopy})
	}
	return c
}

func (s *story) ran(c approval.Call, ok bool, changes *approval.Changes) *approval.Request {
	s.t.Helper()
	return s.must(s.as("bot").Report(s.t.Context(), s.propose(c, approval.Allowed).ID, approval.Report{OK: &ok, Changes: changes}))
}

func (s *story) morning() *approval.ExecutionReport {
	s.t.Helper()
	r, err := s.as("admin").ExecutionReport(s.t.Context(), "", "run-1")
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (s *story) wantLines(what string, got []approval.ReportedCall, want ...*approval.Request) {
	s.t.Helper()
	if !slices.EqualFunc(got, want, func(c approval.ReportedCall, r *approval.Request) bool { return c.RequestID == r.ID }) {
		s.t.Errorf("%s: got %+v, want %d others", what, got, len(want))
	}
}

func TestAReportSaysWhatHappenedLastNight(t *testing.T) {
	tell(t, "rules: [{name: no-mail, when: 'tool == \"send_email\"', then: deny}]", func(t *testing.T, s *story) {
		s.propose(shell("ls"), approval.Allowed)
		s.Advance(time.Minute)
		s.ran(with(shell("touch a b"), func(c *approval.Call) {
			c.ContextWindow.OriginalUserRequest = "Fix the build.\nPASSWORD=hunter2hunter2"
		}),
			true, changed("created a", "created b"))
		wipe := s.ran(with(shell("cargo test"), func(c *approval.Call) { c.ContextWindow.OriginalUserRequest = "Go on" }),
			false, changed("deleted! .env", "deleted b", "changed a"))
		s.ran(shell("cargo build"), true, changed("created .env"))
		denied := s.propose(call("send_email", `{}`), approval.Denied)
		late := s.hold(medium())
		s.Advance(9 * time.Hour)
		approved := s.approve("ana", s.hold(high()))
		s.must(s.claim(approved, "t"))
		s.must(s.as("bot").Report(t.Context(), approved.ID, approval.Report{ClaimToken: "t", OK: new(true), Changes: changed("deleted! /home/dev/old/x")}))
		rejected := s.must(s.decide("ben", s.hold(shell("rm -rf ../new")), approval.Decision{Decision: approval.Reject, Reason: "keep it"}))
		pending := s.hold(shell("rm -rf ../other"))

		r := s.morning()
		if r.Project != "/home/dev/project" || !strings.HasPrefix(r.Task, "Fix the build. PASSWORD=") || strings.Contains(r.Task, "hunter2") ||
			r.Calls != 9 || r.LastCallAt.Sub(r.StartedAt) != 9*time.Hour+time.Minute {
			t.Errorf("got %+v with %d calls", r.Execution, r.Calls)
		}
		s.wantLines("waiting", r.Waiting, late, pending)
		s.wantLines("failed", r.Failed, wipe)
		s.wantLines("approved", r.Approved, approved)
		s.wantLines("refused", r.Refused, denied, rejected)
		s.mentions(r.Waiting[0].Command+r.Waiting[1].Command+r.Lost[0].Command,
			"fermata reopen "+late.ShortID(), "fermata approve "+pending.ShortID(), "fermata undo "+wipe.ShortID())
		var files []string
		for _, f := range r.Files {
			files = append(files, fmt.Sprint(f.Change, " ", f.Path, " ", f.OnlyCopy, " ", f.RequestID))
		}
		want := []string{"changed .env true " + wipe.ID, "deleted /home/dev/old/x true " + approved.ID, "created a false " + wipe.ID}
		if diff := cmp.Diff(want, files); diff != "" {
			t.Errorf("files (-want +got):\n%s", diff)
		}
		// A person saw the other call that lost a file.
		if lost := s.wantEvents(approval.EventFilesLost, 1); lost[0].Subject.RequestID != wipe.ID {
			t.Errorf("got %+v", lost)
		}

		s.Advance(time.Second)
		again := s.must(s.as("admin").Reopen(t.Context(), late.ID))
		s.wantLines("waiting after a reopen", s.morning().Waiting, pending, again)

		s.know("other", s.AddAgent("other"))
		s.refused(approval.ErrNotFound)(s.as("other").ExecutionReport(t.Context(), "bot", "run-1"))
	})
}

func TestAnAllowedCallsOutcomeIsAppendedOnce(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		r := s.propose(shell("cargo test"), approval.Allowed)
		s.Advance(time.Minute)
		for range 2 {
			s.must(s.as("bot").Report(t.Context(), r.ID, approval.Report{OK: new(false), Changes: changed("deleted! .env")}))
		}
		s.refused(approval.ErrAlreadyDecided)(s.report(r, "", true))
		s.wantEvents(approval.EventFailed, 1)
		s.wantEvents(approval.EventFilesLost, 1)
		s.Restart()
		if got := s.is(r, approval.Allowed); got.Result == nil || got.Result.OK || !got.UpdatedAt.Equal(r.UpdatedAt) {
			t.Errorf("result %+v, updated at %v: want a failure, and the call as it was stored", got.Result, got.UpdatedAt)
		}
		for listed, err := range s.as("admin").List(t.Context(), client.Filter{}) {
			if err != nil || listed.Result == nil {
				t.Errorf("the list has no result: %v", err)
			}
		}
	})
}

func TestBadChangesAreRefused(t *testing.T) {
	s := newStory(t, "{}")
	r := s.propose(shell("cargo test"), approval.Allowed)
	for words, changes := range map[string]*approval.Changes{
		"snapshot_id":  {SnapshotID: "x; rm -r y"},
		"needs a path": changed("deleted "),
		"at most":      changed(slices.Repeat([]string{"created a"}, approval.MaxChangedFiles+1)...),
	} {
		s.refused(approval.ErrInvalid, words)(s.as("bot").Report(t.Context(), r.ID, approval.Report{OK: new(true), Changes: changes}))
	}
	s.must(s.report(r, "", true))
}

func TestAnUndoIsLoggedOnceAndShowsInTheReport(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		wipe := s.ran(shell("cargo test"), true, changed("deleted! .env", "deleted! app.db"))
		undo := func(who, id, undone string, files ...string) {
			t.Helper()
			s.Advance(time.Second)
			u := approval.Undo{ID: id, Time: s.Now(), Project: "/home/dev/project", User: "dev", Undone: []string{undone}, Changes: *changed(files...)}
			if err := s.as(who).RecordUndo(t.Context(), u); err != nil {
				t.Fatal(err)
			}
		}
		want := func(env, db, command bool) {
			t.Helper()
			if lost := s.morning().Lost[0]; lost.Files[0].Undone != env || lost.Files[1].Undone != db || (lost.Command != "") != command {
				t.Errorf("got %+v", lost)
			}
		}
		s.know("other", s.AddAgent("other"))
		undo("other", "u0", wipe.ID, "created .env") // another agent cannot hide this one's loss
		want(false, false, true)
		undo("bot", "u1", wipe.ID, "created .env")
		undo("bot", "u1", wipe.ID, "created .env")
		want(true, false, true)
		undo("admin", "u2", wipe.ID, "created app.db")
		want(true, true, false)
		undo("bot", "u3", "u1", "deleted .env")
		want(false, true, true)
		if e := s.wantEvents(approval.EventFilesRestored, 4)[2]; e.Actor.Name != "admin" || e.Subject.ExecutionID != "run-1" || e.Detail["undone"] != wipe.ID {
			t.Errorf("got %+v", e)
		}
		s.refused(approval.ErrInvalid)(nil, s.as("bot").RecordUndo(t.Context(), approval.Undo{ID: "u4"}))
	})
}

func TestPruningRemovesAReportsFilesAndTask(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		r := s.ran(with(shell("cargo test"), func(c *approval.Call) { c.ContextWindow.OriginalUserRequest = "Tidy up" }), false, changed("deleted! .env"))
		undo := approval.Undo{ID: "u1", Time: s.Now(), Undone: []string{r.ID}, Changes: *changed("created .env")}
		if err := s.as("bot").RecordUndo(t.Context(), undo); err != nil {
			t.Fatal(err)
		}
		s.Advance(time.Hour)
		if err := s.as("admin").Send(t.Context(), http.MethodPost, "/v1/prune", approval.Pruning{OlderThanSecs: 60}, nil); err != nil {
			t.Fatal(err)
		}
		if got := s.morning(); got.Task != "" || len(got.Files)+len(got.Undos) > 0 || len(got.Failed) != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestExecutionsAreFoundByTaskProjectAndPause(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		const token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
		for id, task := range map[string]string{"one": "Migrate 100% of Billing", "two": "Write docs", "job-" + token: "Deploy"} {
			s.propose(with(shell("ls"), func(c *approval.Call) {
				c.ExecutionID, c.ContextWindow.OriginalUserRequest, c.Workspace.Root = id, task, "/srv/"+id[:3]
			}), approval.Allowed)
		}
		if _, err := s.as("admin").Pause(t.Context(), "", "two"); err != nil {
			t.Fatal(err)
		}
		for filter, want := range map[client.ExecutionFilter]string{
			{Search: "billing migrate"}: "one", {Search: "%"}: "one", {Search: "/srv/two"}: "two", {Project: "/srv/one"}: "one", {Paused: true}: "two",
			{Search: token[:20]}: "", {Search: strings.Repeat("长", 3000)}: "",
		} {
			got := ""
			for e, err := range s.as("admin").SearchExecutions(t.Context(), filter) {
				if got += e.ID; err != nil {
					t.Fatal(err)
				}
			}
			if got != want {
				t.Errorf("%.60v: got %q, want %q", filter, got, want)
			}
		}
	})
}

func TestApprovingSaysWhenTheAgentHasGone(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		gone := s.hold(with(high(), func(c *approval.Call) {
			c.Labels, c.Workspace.Root = map[string]string{"host": "claude"}, "/home/dev/my project"
		}))
		s.Advance(time.Minute)
		const resume = "cd '/home/dev/my project' && claude --resume run-1"
		if away := s.approve("ana", gone).AgentAway; away == nil || !strings.HasSuffix(away.Text, resume) {
			t.Fatalf("got %+v", away)
		}
		s.Advance(time.Minute)
		if r := s.must(s.as("ana").Get(t.Context(), gone.ID)); r.AgentAway == nil || s.morning().Waiting[0].Command != resume {
			t.Errorf("a minute later, the request or the report does not say so: %+v", r.AgentAway)
		}
		s.must(s.claim(gone, "t"))
		if away := s.must(s.as("ana").Get(t.Context(), gone.ID)).AgentAway; away != nil {
			t.Errorf("once it is claimed: %+v", away)
		}

		attended := s.hold(medium())
		s.Advance(time.Minute)
		woken := make(chan error)
		go func() {
			woken <- s.as("bot").Send(t.Context(), http.MethodGet, "/v1/requests/"+attended.ID+"?wait=60s", nil, nil)
		}()
		ana, err := s.Server.Gate.CallerFor(t.Context(), "ana", "test", "")
		for waits := false; err == nil && !waits; time.Sleep(time.Millisecond) {
			waits, err = s.Server.Gate.AgentWaiting(t.Context(), ana, attended)
		}
		if away := s.approve("ana", attended).AgentAway; away != nil || err != nil || <-woken != nil {
			t.Errorf("while the agent waits: %+v, %v", away, err)
		}
	})
}
