//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// A fleet is two server processes on one PostgreSQL database. Its clients make
// one attempt each, so that the test chooses where to try again.
type fleet struct {
	t          *testing.T
	ctx        context.Context
	servers    [2]*process
	bot, admin [2]*client.Client

	mu sync.Mutex
	// finished maps the key of each call that has run to its request.
	finished map[string]string
}

func newFleet(u *user, db string) *fleet {
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*time.Minute)
	u.t.Cleanup(cancel)
	f, token := &fleet{t: u.t, ctx: ctx, finished: map[string]string{}}, identity.NewToken()
	u.env = append(u.env, "FERMATA_DB="+db, "FERMATA_ADMIN_TOKEN="+token)
	for i := range f.servers {
		f.servers[i] = u.start("serve", "--quiet", "--listen", "127.0.0.1:0")
	}
	connect := func(i int, token string) *client.Client {
		return client.New(f.servers[i].says(`listening on (http://[\d.:]+),`), token, client.WithRetry(0), client.WithBreaker(0, 0))
	}
	f.admin = [2]*client.Client{connect(0, token), connect(1, token)}
	bot, err := f.admin[0].AddPrincipal(ctx, approval.Principal{Name: "bot", Role: approval.RoleAgent})
	f.must(err)
	f.bot = [2]*client.Client{connect(0, bot.Token), connect(1, bot.Token)}
	return f
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v\n%s\n%s", err, f.servers[0].text(), f.servers[1].text())
	}
}

// insist tries the replicas in turn, from the given one, until one answers.
func (f *fleet) insist(replica int, try func(replica int) (*approval.Request, error)) (*approval.Request, error) {
	for ; ; replica++ {
		r, err := try(replica % 2)
		if !errors.Is(err, client.ErrUnreachable) || f.ctx.Err() != nil {
			return r, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// run takes a call through its life: proposed on one replica, decided on the
// other, and claimed on both at once. Each step fails if what was acknowledged
// before it has been lost.
func (f *fleet) run(key string, first int) error {
	r, err := f.insist(first, func(i int) (*approval.Request, error) {
		return f.bot[i].Propose(f.ctx, gatetest.Ask(key, approval.High))
	})
	if err != nil {
		return fmt.Errorf("propose: %w", err)
	}
	if _, err := f.insist(first+1, func(i int) (*approval.Request, error) {
		return f.admin[i].Decide(f.ctx, r.ID, approval.Decision{Decision: approval.Approve})
	}); err != nil {
		return fmt.Errorf("decide: %w", err)
	}
	tokens, errs := []string{rand.Text(), rand.Text()}, make([]error, 2)
	var claims sync.WaitGroup
	for n, token := range tokens {
		claims.Go(func() {
			_, errs[n] = f.insist(n, func(i int) (*approval.Request, error) {
				return f.bot[i].Claim(f.ctx, r.ID, approval.Claim{ClaimToken: token})
			})
		})
	}
	claims.Wait()
	winner := slices.Index(errs, nil)
	if winner < 0 || !errors.Is(errs[1-winner], approval.ErrAlreadyClaimed) {
		return fmt.Errorf("want one claim to win; got %v", errs)
	}
	if _, err := f.insist(first, func(i int) (*approval.Request, error) {
		return f.bot[i].Report(f.ctx, r.ID, approval.Report{ClaimToken: tokens[winner], OK: new(true)})
	}); err != nil {
		return fmt.Errorf("report: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finished[key] = r.ID
	return nil
}

// survives keeps calls running before, during and after a disaster, and then
// checks all of them, and the log, through the second replica.
func (f *fleet) survives(disaster func()) {
	const workers, callsEachSide = 8, 40
	progress := make(chan struct{})
	loading, stop := context.WithCancel(f.ctx)
	defer stop()
	load, loading := errgroup.WithContext(loading)
	for worker := range workers {
		load.Go(func() error {
			for n := 0; loading.Err() == nil; n++ {
				if err := f.run(fmt.Sprintf("call %d of worker %d", n, worker), n+worker); err != nil {
					return err
				}
				select {
				case progress <- struct{}{}:
				default:
				}
			}
			return nil
		})
	}
	await := func() {
		for range callsEachSide {
			select {
			case <-progress:
			case <-loading.Done():
				f.must(errors.Join(load.Wait(), loading.Err()))
			}
		}
	}
	await()
	before := f.checkpoint()
	disaster()
	await()
	stop()
	f.must(load.Wait())

	for key, id := range f.finished {
		r, err := f.bot[1].Propose(f.ctx, gatetest.Ask(key, approval.High))
		if f.must(err); r.ID != id || r.State != approval.Completed {
			f.t.Errorf("%s was %s and completed; now it is %s and %s", key, id, r.ID, r.State)
		}
	}
	f.checkLog(before, f.checkpoint())
}

func (f *fleet) checkpoint() audit.Head {
	key, err := f.admin[1].AuditKey(f.ctx)
	f.must(err)
	note, err := f.admin[1].AuditCheckpoint(f.ctx)
	f.must(err)
	head, err := audit.OpenCheckpoint(note, key)
	f.must(err)
	return head
}

// checkLog wants the log to hold each checkpoint, and each step of each call once.
func (f *fleet) checkLog(checkpoints ...audit.Head) {
	var log strings.Builder
	f.must(f.admin[1].ExportAudit(f.ctx, &log))
	for _, head := range checkpoints {
		_, err := audit.Verify(strings.NewReader(log.String()), head)
		f.must(err)
	}
	stories := map[string][]string{}
	for line := range strings.Lines(log.String()) {
		var e approval.Event
		f.must(wire.Unmarshal([]byte(line), &e))
		if e.Type != approval.EventRenewed { // the winner's retry of its claim
			stories[e.Subject.RequestID] = append(stories[e.Subject.RequestID], e.Type)
		}
	}
	want := []string{approval.EventRequested, approval.EventDecided, approval.EventClaimed, approval.EventCompleted}
	for key, id := range f.finished {
		if !slices.Equal(stories[id], want) {
			f.t.Errorf("%s has the events %v", key, stories[id])
		}
	}
}

// hold proposes a call and waits for it on one replica. The function that it
// returns approves it on the other, and wants the waiter to hear of that.
func (f *fleet) hold(key string, replica int) (approve func()) {
	r, err := f.bot[replica].Propose(f.ctx, gatetest.Ask(key, approval.High))
	f.must(err)
	var waiter errgroup.Group
	waiter.Go(func() error {
		r, err := f.bot[replica].With(client.WithRetry(time.Minute)).Wait(f.ctx, r.ID)
		if err == nil && r.State != approval.Approved {
			return fmt.Errorf("the waiter saw %s", r.State)
		}
		return err
	})
	return func() {
		_, err := f.admin[1-replica].With(client.WithRetry(time.Minute)).Decide(f.ctx, r.ID, approval.Decision{Decision: approval.Approve})
		f.must(err)
		decided := time.Now()
		f.must(waiter.Wait())
		f.t.Logf("%s: woken %s after the decision's answer", key, time.Since(decided))
	}
}

func TestTwoReplicasActAsOneAndOutliveAKillUnderLoad(t *testing.T) {
	u := newUser(t)
	f := newFleet(u, pgtest.URL(t))
	approve := f.hold("waits on A", 0)
	f.survives(func() {
		approve()
		f.servers[0].signal(syscall.SIGKILL).exits(-1)
	})
}

func TestReplicasFollowAFailoverUnderLoadWithoutARestart(t *testing.T) {
	u := newUser(t)
	primary, standby, url := pgtest.Pair(t)
	f := newFleet(u, url)
	approveA, approveB := f.hold("waits on A", 0), f.hold("waits on B", 1)
	f.survives(func() {
		f.must(primary.Crash())
		f.must(standby.Promote())
	})
	approveA()
	approveB()
}

func TestAGateIsRestoredFromItsBackupAndThenMovedToPostgreSQL(t *testing.T) {
	u := newUser(t)
	db, saved, restored := pgtest.URL(t), filepath.Join(u.home, "saved"), filepath.Join(u.home, "restored")
	server, address := u.serve("127.0.0.1:0")
	agent := u.start("exec", "--risk", "high", "--", "touch", "done")
	id := agent.says(heldID)
	u.start("backup", saved).exits(0).says("The log verifies")
	server.signal(syscall.SIGKILL).exits(-1)

	u.start("restore", saved).exits(1).says("never overwritten")
	u.start("restore", saved, "--data", restored).exits(0).says("(?s)The gate is paused.*1 request pending or approved")
	u.run("migrate", "--data", restored, "--db", db)
	u.start("serve", "--listen", address, "--data", restored, "--db", db).says("fermata approve " + id)
	u.run("approve", id)
	u.wantFile("project/done", false)
	u.run("resume", "--all")
	agent.exits(0)
	u.wantFile("project/done", true)
}
