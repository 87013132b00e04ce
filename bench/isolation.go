package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/load"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A crowded is a new server with an agent that does something costly, and a bystander that only lists folders.
type crowded struct {
	*load.Server
	token     string
	heavy     *client.Client
	bystander *load.Client
}

// isolation measures what one agent's heaviest permitted work costs the server and the other agents.
func (r *run) isolation(ctx context.Context) error {
	for _, c := range []struct {
		name string
		// prepare returns the work to measure.
		prepare func(*crowded, context.Context) (func() error, error)
	}{
		{"Nothing", (*crowded).nothing},
		{"16 INSERTs of 3.5 MB at once", (*crowded).inserts},
		{"100 unread lists of large calls", (*crowded).unreadLists},
		{"Ten held write_file calls of 3 MB", (*crowded).writes},
		{"Ten edits of such a call", (*crowded).edits},
		{"2,000 idle event streams", (*crowded).streams},
		{"Resuming 10,000 requests", resuming(10_000, 0)},
		{"Resuming 5,000 of 40 KB", resuming(5000, 40_000)},
	} {
		err := errors.Join(
			r.disturb(ctx, c.name+", SQLite", "", c.prepare),
			withDatabase(ctx, func(url string) error { return r.disturb(ctx, c.name+", PostgreSQL", url, c.prepare) }),
		)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (r *run) disturb(ctx context.Context, name, db string, prepare func(*crowded, context.Context) (func() error, error)) error {
	dir := r.folder()
	defer os.RemoveAll(dir)
	s, err := load.Serve(r.binary, dir, db)
	if err != nil {
		return err
	}
	defer s.Kill()
	c := &crowded{Server: s}
	if c.token, err = s.AddAgent(ctx); err != nil {
		return err
	}
	c.heavy = client.New(s.URL, c.token, client.WithTimeout(time.Minute))
	work, err := prepare(c, ctx)
	if err != nil {
		return err
	}
	others, err := s.Connect(ctx, 1)
	if err != nil {
		return err
	}
	c.bystander = others[0]
	start, done := time.Now(), make(chan error, 1)
	go func() { done <- work() }()
	var waits []float64
	for ; len(done) == 0; time.Sleep(5 * time.Millisecond) {
		asked := time.Now()
		if _, err := c.bystander.Propose("ls", approval.Allowed); err != nil && !strings.Contains(err.Error(), `"state":"pending"`) { // as under a pause
			return err
		}
		waits = append(waits, ms(time.Since(asked)))
	}
	peak, err := megabytes(s.Process.Pid, "VmHWM")
	fmt.Printf("%-48s %4.1f s, peak %3.0f MB; another agent waits %.1f ms at the median, and %.0f ms at most\n",
		name, time.Since(start).Seconds(), peak, middle(waits), slices.Max(waits))
	return errors.Join(err, <-done)
}

func call(tool string, parameters map[string]string) approval.Call {
	data, _ := wire.Marshal(parameters) // strings always encode
	return approval.Call{Action: approval.Action{ToolName: tool}, Parameters: data, Workspace: approval.Workspace{Cwd: "/srv/app", Root: "/srv/app"}}
}

func write(n, size int) approval.Call {
	return call(approval.ToolWriteFile, map[string]string{"path": fmt.Sprint("/etc/app/", n), "content": strings.Repeat("total = price * 2\n", size/18)})
}

// times calls fn with 0 to n-1, up to parallel at once.
func times(n, parallel int, fn func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range n {
		group.Go(func() error { return fn(i) })
	}
	return group.Wait()
}

func (c *crowded) propose(ctx context.Context, call approval.Call) error {
	_, err := c.heavy.Propose(ctx, call)
	return err
}

func (*crowded) nothing(context.Context) (func() error, error) {
	return func() error { time.Sleep(2 * time.Second); return nil }, nil
}

func (c *crowded) inserts(ctx context.Context) (func() error, error) {
	insert := call(approval.ToolSQL, map[string]string{"query": "INSERT INTO t VALUES " + strings.Repeat("(1,'a'),", 3_500_000/8) + "(2,'b')"})
	return func() error { return times(16, 16, func(int) error { return c.propose(ctx, insert) }) }, nil
}

func (c *crowded) writes(ctx context.Context) (func() error, error) {
	return func() error { return times(10, 1, func(i int) error { return c.propose(ctx, write(i, 3e6)) }) }, nil
}

func (c *crowded) edits(ctx context.Context) (func() error, error) {
	held, err := c.heavy.Propose(ctx, write(0, 3e6))
	return func() error {
		return times(10, 1, func(i int) error {
			_, err := c.Admin.Decide(ctx, held.ID, approval.Decision{Decision: approval.Modify, Parameters: write(i+1, 3e6).Parameters})
			return err
		})
	}, err
}

// leaveUnread sends n requests and reads nothing. HangUp first waits a while.
func (c *crowded) leaveUnread(path string, n int) (hangUp func(), err error) {
	var conns []net.Conn
	for i := 0; i < n && err == nil; i++ {
		var conn net.Conn
		if conn, err = net.Dial("tcp", strings.TrimPrefix(c.URL, "http://")); err == nil {
			conns = append(conns, conn)
			_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", path, c.token)
		}
	}
	return func() {
		time.Sleep(6 * time.Second)
		for _, conn := range conns {
			conn.Close()
		}
	}, err
}

func (c *crowded) unreadLists(ctx context.Context) (func() error, error) {
	return func() error {
		hangUp, err := c.leaveUnread("/v1/requests", 100)
		hangUp()
		return err
	}, times(8, 1, func(i int) error { return c.propose(ctx, write(i, 3_500_000)) })
}

func (c *crowded) streams(context.Context) (func() error, error) {
	hangUp, err := c.leaveUnread("/v1/events", 2000)
	time.Sleep(time.Second)
	return func() error { hangUp(); return nil }, err
}

func resuming(n, size int) func(*crowded, context.Context) (func() error, error) {
	return func(c *crowded, ctx context.Context) (func() error, error) {
		if err := c.Admin.PauseAll(ctx); err != nil {
			return nil, err
		}
		resume := func() error {
			err := c.Admin.ResumeAll(ctx)
			for left := true; left && err == nil; time.Sleep(200 * time.Millisecond) {
				var page approval.Page[struct{}]
				err = c.Admin.Send(ctx, "GET", "/v1/requests?state=pending&limit=1", nil, &page)
				left = len(page.Items) > 0
			}
			return err
		}
		return resume, times(n/500, 8, func(int) error { // an agent may have 1,000 pending
			token, err := c.AddAgent(ctx)
			for i := 0; i < 500 && err == nil; i++ {
				_, err = client.New(c.URL, token).Propose(ctx, call(approval.ToolWriteFile,
					map[string]string{"path": fmt.Sprint("notes/", i), "content": strings.Repeat("word ", size/5)}))
			}
			return err
		})
	}
}

// kept measures the space that an allowed call takes, sent as a hook sends it, and what an archive gives back.
func (r *run) kept(ctx context.Context) error {
	const calls = 20_000
	dir := r.folder()
	s, err := load.Serve(r.binary, dir, "")
	if err != nil {
		return err
	}
	defer s.Kill()
	token, err := s.AddAgent(ctx)
	if err != nil {
		return err
	}
	agent, ls := client.New(s.URL, token), call(approval.ToolShell, map[string]string{"command": "ls"})
	ls.Action.Description, ls.ExecutionID, ls.CallID = "List files", "e3df62f7-cdd8-428a-8029-4c73239724ae", "toolu_01A09q90qw90lq917835lq9x"
	ls.Labels, ls.ProposedBy.AgentName = map[string]string{"host": "claude", "host_tool": "Bash"}, "Claude Code"
	ls.Workspace = approval.Workspace{Cwd: "/home/dev/work/shop", Root: "/home/dev/work/shop", Home: "/home/dev"}
	if err := times(calls, 2, func(int) error { _, err := agent.Propose(ctx, ls); return err }); err != nil {
		return err
	}
	if err := s.Process.Signal(os.Interrupt); err != nil { // which empties the write-ahead log
		return err
	}
	time.Sleep(2 * time.Second)
	before, err := os.Stat(filepath.Join(dir, "fermata.db"))
	_, err2 := output(dir, nil, r.binary, "archive", "old.zip", "--data", dir, "--older-than", "1s")
	after, err3 := os.Stat(filepath.Join(dir, "fermata.db"))
	if err := errors.Join(err, err2, err3); err != nil {
		return err
	}
	fmt.Printf("An allowed ls keeps %d bytes; an archive of all frees %d%%\n", before.Size()/calls, 100-100*after.Size()/before.Size())
	return nil
}
