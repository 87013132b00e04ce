package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A door is a gate with one unruly agent beside the usual cast. Its tests weigh
// the heap, so they do not run in parallel.
type door struct {
	*gatetest.Gate
	t      *testing.T
	cast   team
	token  string
	unruly *client.Client
	conns  []net.Conn
	heap   int64
	served int
}

func newDoor(t *testing.T, settings string) *door {
	if testing.Short() {
		t.Skip("moves too many bytes for the race detector")
	}
	g := gatetest.New(t, settings)
	d := &door{Gate: g, t: t, token: g.AddAgent("unruly"), cast: newTeam(g.URL, enrol(t.Context(), once(g.URL, g.AdminToken))), heap: liveHeap()}
	d.unruly = once(g.URL, d.token, client.WithTimeout(time.Minute))
	t.Cleanup(d.vanish)
	return d
}

// liveHeap returns the bytes that are held. A collection spares whatever is
// allocated while it runs, garbage or not, so that much is left out.
func liveHeap() int64 {
	var before, after runtime.MemStats
	runtime.GC() // the first only ages what pools hold
	runtime.ReadMemStats(&before)
	runtime.GC()
	runtime.ReadMemStats(&after)
	return int64(after.HeapAlloc) - int64(after.TotalAlloc-before.TotalAlloc)
}

// wantWell wants another agent's call to get all the way through, with the heap
// (the test's own included) grown by no more than a number of MiB.
func (d *door) wantWell(mib int64) {
	d.t.Helper()
	d.served++
	c, id := call{key: fmt.Sprint("bystander ", d.served), risk: approval.High}, ""
	for _, s := range []step{{c, propose, ""}, {c, approve, approvers[0]}, {c, claim, "token"}, {c, report, "token"}} {
		r, err := d.cast.send(d.t.Context(), s, id)
		if err != nil {
			d.t.Fatalf("a bystander's %v: %v", s, err)
		}
		id = r.ID
	}
	grown := (liveHeap() - d.heap) >> 20
	if d.t.Logf("the heap has grown by %d MiB", grown); grown > mib {
		d.t.Errorf("want at most %d MiB", mib)
	}
}

// dial opens a connection, sends text, and then neither sends nor reads.
func (d *door) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", d.Options.Listen))
	d.conns = append(d.conns, conn)
	must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
	must(io.WriteString(conn, text))
	return conn
}

// head returns the start of a request from the unruly agent.
func (d *door) head(request string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", request, d.token, length)
}

// vanish resets every dialled connection, as the death of a client does.
func (d *door) vanish() {
	for _, conn := range d.conns {
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}
	d.conns = nil
}

// status reads the head of an answer, and leaves most of its body unread.
func status(conn net.Conn) (code int, retryAfter string) {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing would read it
	if err != nil {
		return 0, ""
	}
	return resp.StatusCode, resp.Header.Get("Retry-After")
}

// overfill sends a request that the gate holds, once more than the limit. Its
// refusal of one shows that it is holding all the others.
func (d *door) overfill(limit int, text string) {
	d.t.Helper()
	first := make(chan string, limit+1)
	for range limit + 1 {
		conn := d.dial(text)
		go func() { first <- fmt.Sprintln(status(conn)) }()
	}
	if got := <-first; got != "429 1\n" {
		d.t.Fatalf("one past the limit of %d got the status and Retry-After %s", limit, got)
	}
}

func (d *door) hold(key string, padding int) string {
	return must(d.unruly.Propose(d.t.Context(), call{key, approval.High, padding}.proposal())).ID
}

func TestStalledUploadsHoldUpOnlyTheirSender(t *testing.T) {
	d := newDoor(t, "")
	id := d.hold("held", 0)
	d.overfill(16, d.head("POST /v1/requests", wire.MaxBody)+`{"parameters":`)
	d.wantWell(8)

	// Were it taken for an outage, an agent could flood its way into failing open.
	if _, err := d.unruly.Get(t.Context(), id); !errors.Is(err, approval.ErrTooMany) || errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a call with the share used up got %v", err)
	}
	patient := d.unruly.With(client.WithRetry(time.Minute), client.WithRetryNotice(func(error) { d.vanish() }))
	if _, err := patient.Get(t.Context(), id); err != nil || len(d.conns) > 0 {
		t.Errorf("a client that retries until the stalled ones have gone got %v", err)
	}
}

func TestParkedWaitsAreBoundedAndLeaveRoomForWork(t *testing.T) {
	d := newDoor(t, "")
	ctx, id := t.Context(), d.hold("held", 64<<10)
	wait := d.head("GET /v1/requests/"+id+"?wait=60s", 0)
	d.overfill(2000, wait)
	if code, _ := status(d.dial(d.head("GET /v1/events", 0))); code != http.StatusTooManyRequests {
		t.Errorf("an event stream past the limit got %d", code)
	}

	var work errgroup.Group
	work.Go(func() error {
		half := make([]byte, (approval.MaxReviewBody-1024)/2/4*3)
		review := approval.Submission{ExecutionID: "run", Title: "The largest review", Files: []approval.FileChange{
			{Path: "a.bin", ProposedB64: half}, {Path: "b.bin", ProposedB64: half},
		}}
		return d.unruly.Send(ctx, http.MethodPost, "/v1/reviews", review, nil)
	})
	for n := range 64 {
		work.Go(func() error {
			_, err := d.unruly.Propose(ctx, gatetest.Ask(fmt.Sprint("call ", n), approval.High))
			return err
		})
	}
	if err := work.Wait(); err != nil {
		t.Errorf("beside its waits, the agent's work got %v", err)
	}
	d.wantWell(80) // a copy of the request for each wait would be 125

	d.vanish()
	patient := d.unruly.With(client.WithRetry(time.Minute))
	var r approval.Request
	if err := patient.Send(ctx, http.MethodGet, "/v1/requests/"+id+"?wait=1ms", nil, &r); err != nil || r.State != approval.Pending {
		t.Errorf("after its waiters vanished, the request is %q: %v", r.State, err)
	}
}

func TestUnreadAnswersAreBounded(t *testing.T) {
	d := newDoor(t, "")
	for n := range 3 {
		d.hold(fmt.Sprint("large ", n), wire.MaxBody-1024)
	}
	// Each list is 12 MiB, more than the system will buffer.
	for unread := 0; ; unread++ {
		code, _ := status(d.dial(d.head("GET /v1/requests", 0)))
		if code == http.StatusTooManyRequests && unread >= 10 {
			break
		} else if code != http.StatusOK || unread == 20 {
			t.Fatalf("with %d answers unread, the next got %d", unread, code)
		}
	}
	d.wantWell(192)
}

func TestAFloodFromOneAgentStopsAtItsLimits(t *testing.T) {
	const pending = 100
	d := newDoor(t, fmt.Sprintf("limits: {pending_per_agent: %d}", pending))
	pool := &http.Transport{MaxIdleConnsPerHost: 256}
	defer pool.CloseIdleConnections()
	flooder := d.unruly.With(client.WithHTTPClient(&http.Client{Transport: pool}))
	flooding, stop := context.WithCancel(t.Context())
	defer stop()
	flood, flooding := errgroup.WithContext(flooding)
	full, refused := context.WithCancel(flooding)
	defer refused()
	for worker := range pool.MaxIdleConnsPerHost {
		flood.Go(func() error {
			for n := 0; flooding.Err() == nil; n++ {
				_, err := flooder.Propose(t.Context(), gatetest.Ask(fmt.Sprint(worker, " ", n), approval.High))
				if err != nil && !errors.Is(err, approval.ErrTooMany) {
					return err
				} else if err != nil && strings.Contains(err.Error(), "pending") {
					refused()
				}
			}
			return nil
		})
	}
	<-full.Done()
	d.wantWell(64)
	stop()
	must(0, flood.Wait())
	var page approval.Page[approval.Request]
	if must(0, d.unruly.Send(t.Context(), http.MethodGet, "/v1/requests?limit=1000", nil, &page)); len(page.Items) != pending {
		t.Errorf("the agent has %d requests", len(page.Items))
	}
}

func TestInputPastEachLimitIsRefusedAndKeptNowhere(t *testing.T) {
	d := newDoor(t, "")
	proposal := func(fields string) string {
		body := `{"action":{"tool_name":"t"},` + fields + `}`
		return d.head("POST /v1/requests", len(body)) + body
	}
	chunked := strings.Replace(d.head("POST /v1/requests", 0), "Content-Length: 0", "Transfer-Encoding: chunked", 1)
	before := d.cast.checkpoint(t.Context())
	var senders sync.WaitGroup
	for _, c := range []struct {
		limit, text string
		want        int
	}{
		{"a body, as announced", d.head("POST /v1/requests", wire.MaxBody+1), 413},
		{"a body, as sent", chunked + "fffffff\r\n" + strings.Repeat(" ", wire.MaxBody+1<<20), 413},
		{"a review", d.head("POST /v1/reviews", approval.MaxReviewBody+1), 413},
		{"nesting", proposal(`"parameters":{"a":` + strings.Repeat("[", 1<<20)), 400},
		{"an identifier", proposal(`"parameters":{},"execution_id":"` + strings.Repeat("x", 1<<20) + `"`), 400},
		{"headers", "GET /healthz HTTP/1.1\r\nHost: gate\r\nX: " + strings.Repeat("x", 128<<10) + "\r\n\r\n", 431},
		{"a wait", d.head("GET /v1/requests/a?wait=61s", 0), 400},
		{"a page", d.head("GET /v1/requests?limit=1001", 0), 400},
	} {
		for range 8 {
			conn := d.dial("")
			senders.Go(func() { _, _ = io.WriteString(conn, c.text) }) // the gate need not read it all
			senders.Go(func() {
				if code, _ := status(conn); code != c.want {
					t.Errorf("past the limit on %s: got %d, want %d", c.limit, code, c.want)
				}
			})
		}
	}
	senders.Wait()
	if after := d.cast.checkpoint(t.Context()); after != before {
		t.Errorf("the log moved from %d to %d", before.Position, after.Position)
	}
	d.wantWell(16)
}

// wantClosed reads until the gate hangs up.
func wantClosed(t *testing.T, what string, conn net.Conn, within time.Duration) {
	t.Helper()
	must(0, conn.SetDeadline(time.Now().Add(within)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s is still open after %v", what, within)
	}
}

func TestSilentStrangersMakeWayForOthers(t *testing.T) {
	d := newDoor(t, "")
	// An idle connection would otherwise last two minutes.
	oldest := d.dial("GET /healthz HTTP/1.1\r\nHost: gate\r\n\r\n")
	status(oldest)
	for range 4200 {
		d.dial("GET /healthz HTTP/1.1\r\n")
	}
	wantClosed(t, "the oldest connection", oldest, 30*time.Second)
	d.wantWell(80)
}

func TestStalledConnectionsAreClosedButWaitsAreNot(t *testing.T) {
	if !*long {
		t.Skip("takes 35 seconds; run with -long")
	}
	d := newDoor(t, "")
	waiter := d.dial(d.head("GET /v1/requests/"+d.hold("held", 0)+"?wait=35s", 0))
	for what, conn := range map[string]net.Conn{
		"a connection with half its headers": d.dial("GET /healthz HTTP/1.1\r\n"),
		"an agent's, with half a body":       d.dial(d.head("POST /v1/requests", 100) + "{"),
		"a stranger's, with half a body":     d.dial("POST /v1/requests HTTP/1.1\r\nHost: gate\r\nContent-Length: 100\r\n\r\n{"),
	} {
		wantClosed(t, what, conn, 45*time.Second)
	}
	resp, err := http.ReadResponse(bufio.NewReader(waiter), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body := must(io.ReadAll(resp.Body)); !strings.Contains(string(body), `"state":"pending"`) {
		t.Errorf("a wait that outlasts the timeouts got %s: %s", resp.Status, body)
	}
}
