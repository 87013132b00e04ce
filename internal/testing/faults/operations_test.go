package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/store"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// An operation sets the scene for one change, with a name that is new each time. It returns
// the change, and the path at which an admin can see whether that was made.
type operation func(s *stage, name string) (change func() error, shownAt string)

type stage struct {
	*gatetest.Gate
	ctx        context.Context
	admin, bot *client.Client
}

func errorOf[T any](_ T, err error) error { return err }

func (s *stage) held(name string) *approval.Request {
	return must(s.bot.Propose(s.ctx, call{key: name, risk: approval.Medium}.proposal()))
}

func (s *stage) decided(name string, d approval.Decision) *approval.Request {
	return must(s.admin.Decide(s.ctx, s.held(name).ID, d))
}

func submission(name string) approval.Submission {
	return approval.Submission{ExecutionID: name, Title: name, Files: []approval.FileChange{{Path: "a", Proposed: &name}}}
}

func onRequest(change func(s *stage, id string) error) operation {
	return func(s *stage, name string) (func() error, string) {
		id := s.held(name).ID
		return func() error { return change(s, id) }, "/v1/requests/" + id
	}
}

func onPerson(change func(s *stage, name string) error) operation {
	return func(s *stage, name string) (func() error, string) {
		s.AddPerson(name)
		return func() error { return change(s, name) }, "/v1/principals?limit=1000"
	}
}

func onReview(accepted bool, change func(s *stage, id string) error) operation {
	return func(s *stage, name string) (func() error, string) {
		id := must(s.bot.SubmitReview(s.ctx, submission(name))).ID
		if accepted {
			must(s.admin.DecideReview(s.ctx, id, approval.ReviewDecision{Rest: approval.AcceptItem}))
		}
		return func() error { return change(s, id) }, "/v1/reviews/" + id
	}
}

// operations has the changes that are not part of a [scenario], each under the type of its event.
var operations = map[string]operation{
	approval.EventEdited: onRequest(func(s *stage, id string) error {
		return errorOf(s.admin.Decide(s.ctx, id, approval.Decision{Decision: approval.Modify, Revision: 1, Parameters: []byte(`{"action":"` + id + `"}`)}))
	}),
	approval.EventHandedOver: onRequest(func(s *stage, id string) error {
		return errorOf(s.admin.HandOver(s.ctx, id, approval.HandOver{To: "deputy"}))
	}),
	approval.EventCancelled: onRequest(func(s *stage, id string) error { return errorOf(s.bot.Cancel(s.ctx, id)) }),
	approval.EventRequested: func(s *stage, name string) (func() error, string) {
		r := s.decided(name, approval.Decision{Decision: approval.Reject})
		return func() error { return errorOf(s.admin.Reopen(s.ctx, r.ID)) }, "/v1/requests?limit=1"
	},
	approval.EventOffline: func(s *stage, name string) (func() error, string) {
		run := approval.OfflineRun{ID: name, Time: s.Now(), Call: approval.Call{Action: approval.Action{ToolName: "list_orders"}, Parameters: []byte("{}")}}
		return func() error { return errorOf(s.bot.ReportOffline(s.ctx, run)) }, "/v1/requests?limit=1"
	},
	approval.EventGrantCreated: func(s *stage, name string) (func() error, string) {
		id := s.held(name).ID
		return func() error {
			return errorOf(s.admin.Decide(s.ctx, id, approval.Decision{Decision: approval.Approve, Scope: approval.Remember}))
		}, "/v1/grants?limit=1"
	},
	approval.EventGrantRevoked: func(s *stage, name string) (func() error, string) {
		s.decided(name, approval.Decision{Decision: approval.Approve, Scope: approval.Remember})
		id := must(s.admin.Grants(s.ctx))[0].ID
		return func() error { return s.admin.RevokeGrant(s.ctx, id) }, "/v1/grants?limit=1"
	},
	approval.EventPruned: func(s *stage, name string) (func() error, string) {
		must(s.admin.Prune(s.ctx, time.Second))
		r := s.decided(name, approval.Decision{Decision: approval.Skip})
		s.Skip(2 * time.Second)
		return func() error { return errorOf(s.admin.Prune(s.ctx, time.Second)) }, "/v1/requests/" + r.ID
	},
	approval.EventPolicyLoaded: func(s *stage, name string) (func() error, string) {
		must(0, os.WriteFile(s.Options.ConfigFile, []byte("observe_agents: ["+name+"]"), 0o600))
		return func() error { return s.Server.Reload(s.ctx) }, "/v1/policy"
	},

	approval.EventPrincipalCreated: func(s *stage, name string) (func() error, string) {
		return func() error {
			return errorOf(s.admin.AddPrincipal(s.ctx, approval.Principal{Name: name, Role: approval.RoleAgent}))
		}, "/v1/principals?limit=1000"
	},
	approval.EventPrincipalUpdated: onPerson(func(s *stage, name string) error {
		return errorOf(s.admin.UpdatePrincipal(s.ctx, approval.Principal{Name: name, Role: approval.RoleApprover, Groups: []string{"ops"}}))
	}),
	approval.EventPrincipalRevoked: onPerson(func(s *stage, name string) error { return errorOf(s.admin.RevokePrincipal(s.ctx, name)) }),
	approval.EventPrincipalOffboarded: onPerson(func(s *stage, name string) error {
		return errorOf(s.admin.Offboard(s.ctx, name, approval.Offboarding{Successor: "deputy"}))
	}),

	approval.EventReviewRequested: func(s *stage, name string) (func() error, string) {
		return func() error { return errorOf(s.bot.SubmitReview(s.ctx, submission(name))) }, "/v1/reviews?limit=1"
	},
	approval.EventReviewDecided: onReview(false, func(s *stage, id string) error {
		return errorOf(s.admin.DecideReview(s.ctx, id, approval.ReviewDecision{Rest: approval.AcceptItem}))
	}),
	approval.EventReviewDiscarded: onReview(false, func(s *stage, id string) error { return errorOf(s.bot.DiscardReview(s.ctx, id)) }),
	approval.EventReviewApplied: onReview(true, func(s *stage, id string) error {
		return errorOf(s.bot.ReportApplied(s.ctx, id, approval.Application{Items: []string{"1"}}))
	}),
}

// try makes a change under a plan. It must be made together with its event or not at all, and succeed when it is tried again.
func (s *stage) try(event, name string, saboteur *saboteur, plan failure) (seen []point, struck bool, err error) {
	change, shownAt := operations[event](s, name)
	look := func() (shown json.RawMessage, logged int) {
		var log bytes.Buffer
		must(0, errors.Join(s.admin.Send(s.ctx, http.MethodGet, shownAt, nil, &shown), s.admin.ExportAudit(s.ctx, &log)))
		return shown, bytes.Count(log.Bytes(), []byte(`"type":"`+event+`"`))
	}
	before, earlier := look()
	var answer error
	seen, struck = saboteur.during(plan, func() { answer = change() })
	after, logged := look()
	if made := !bytes.Equal(before, after); made != (logged > earlier) || answer == nil && !made {
		return seen, struck, fmt.Errorf("the answer was %w, with %d events, and before and after it\n%s\n%s", answer, logged-earlier, before, after)
	} else if !made {
		answer = change()
		if after, logged = look(); answer != nil || bytes.Equal(before, after) {
			return seen, struck, fmt.Errorf("tried again: %w", cmp.Or(answer, errors.New("nothing changed")))
		}
	}
	if logged != earlier+1 {
		return seen, struck, fmt.Errorf("it was logged %d times", logged-earlier)
	}
	return seen, struck, nil
}

func TestEveryOtherChangeIsMadeWholeOrNotAtAll(t *testing.T) {
	if testing.Short() {
		t.Skip("it has one client, and so no race to find")
	}
	t.Parallel()
	for event := range operations {
		t.Run(event, func(t *testing.T) {
			saboteur, dir := &saboteur{files: true}, t.TempDir()
			faultyFolders.Store(dir, store.Fault(saboteur.fault))
			g := gatetest.New(t, "", quiet, func(o *server.Options) { o.DataDir = dir })
			g.AddPerson("deputy")
			s := &stage{g, t.Context(), once(g.URL, g.AdminToken), once(g.URL, g.AddAgent("bot"))}
			points, _, err := s.try(event, "undisturbed", saboteur, failure{})
			if err != nil {
				t.Fatal(err)
			}
			failures := 0
			for i, p := range slices.DeleteFunc(points, func(p point) bool { return !*long && p.statement == fileWrite && p.n != 2 }) {
				for _, ran := range []bool{false, true} {
					if _, struck, err := s.try(event, fmt.Sprintf("case-%d-%t", i, ran), saboteur, failure{point: p, ran: ran}); err != nil {
						t.Fatalf("when %s failed, number %d (ran %t): %v", p.statement, p.n, ran, err)
					} else if struck {
						failures++
					}
				}
			}
			if t.Logf("%d failures", failures); failures == 0 {
				t.Error("nothing was failed")
			}
			checkpoint := team{sceptic: s.admin}.checkpoint(s.ctx)
			g.Restart()
			readLog(t, team{sceptic: s.admin}, []audit.Head{checkpoint})
		})
	}
}
