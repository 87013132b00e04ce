package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/cli/load"
)

// filled starts a server and proposes n calls of command to it.
func (r *run) filled(ctx context.Context, dir string, n int, command string, want approval.State) (*load.Server, error) {
	s, err := load.Serve(r.binary, dir, "")
	if err != nil {
		return nil, err
	}
	agents, err := s.Connect(ctx, 100)
	var group errgroup.Group
	for _, agent := range agents {
		group.Go(func() (err error) {
			for i := 0; i < n/len(agents) && err == nil; i++ {
				_, err = agent.Propose(command, want)
			}
			return errors.Join(err, agent.Close())
		})
	}
	if err = errors.Join(err, group.Wait()); err != nil {
		s.Kill()
	}
	return s, err
}

// pending measures a server that has just taken 10,000 requests and now waits.
func (r *run) pending(ctx context.Context) error {
	s, err := r.filled(ctx, r.folder(), 10_000, "rm -rf", approval.Pending)
	if err != nil {
		return err
	}
	defer s.Kill()
	const idle = 20 * time.Second
	before, err := cpuTime(s.Process.Pid)
	time.Sleep(idle)
	after, err2 := cpuTime(s.Process.Pid)
	resident, err3 := megabytes(s.Process.Pid, "VmRSS")
	fmt.Printf("%-44s %.0f MB resident, %.2f%% of a core\n", "10,000 pending requests", resident, 100*(after-before).Seconds()/idle.Seconds())
	return errors.Join(err, err2, err3)
}

// An aged server has a history.
type aged struct {
	*load.Server
	rates, inboxes []float64
	// The peaks of memory, in MB, while the log was exported and verified.
	export, verify float64
}

// past compares servers with a long and a short history, taking turns.
func (r *run) past(ctx context.Context) error {
	long, err := r.age(ctx, r.history)
	if err != nil {
		return err
	}
	defer long.Kill()
	short, err := r.age(ctx, r.history/10)
	if err != nil {
		return err
	}
	defer short.Kill()
	for range r.rounds {
		for _, s := range []*aged{long, short} {
			rate, err := s.rate(ctx, r.duration)
			inbox, err2 := s.inbox(ctx)
			if err := errors.Join(err, err2); err != nil {
				return err
			}
			s.rates, s.inboxes = append(s.rates, rate), append(s.inboxes, ms(inbox))
		}
	}
	a, b := "after "+strconv.Itoa(r.history), "after "+strconv.Itoa(r.history/10)
	compare("Cycles a second, 64 clients", a, middle(long.rates), b, middle(short.rates))
	compare("Inbox of 100 pending, p50 in ms", a, middle(long.inboxes), b, middle(short.inboxes))
	compare("Server's peak during an export, MB", a, long.export, b, short.export)
	compare("Peak of audit verify, MB", a, long.verify, b, short.verify)
	return nil
}

// age makes a server with n past requests and 100 pending, and audits it.
func (r *run) age(ctx context.Context, n int) (*aged, error) {
	dir := r.folder()
	first, err := r.filled(ctx, dir, n, "ls", approval.Allowed)
	if err != nil {
		return nil, err
	}
	first.Kill() // so that the next process's peak is the export's
	s := &aged{}
	if s.Server, err = r.filled(ctx, dir, 100, "rm -rf", approval.Pending); err != nil {
		return nil, err
	}
	if err = r.audit(s); err != nil {
		s.Kill()
	}
	return s, err
}

func (r *run) audit(s *aged) (err error) {
	dir := r.folder()
	env := []string{"FERMATA_URL=" + s.URL, "FERMATA_TOKEN=" + s.AdminToken}
	if _, err := output(dir, env, "sh", "-ec", `for part in key checkpoint export; do "$0" audit $part >$part; done`, r.binary); err != nil {
		return err
	}
	if s.export, err = megabytes(s.Process.Pid, "VmHWM"); err != nil {
		return err
	}
	verify := exec.Command(r.binary, "audit", "verify", "export", "--key", "key", "--checkpoint", "checkpoint")
	verify.Dir = dir
	if out, err := verify.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	s.verify = float64(verify.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	return os.RemoveAll(dir)
}

// rate connects afresh, because the server closes connections that lie idle.
func (s *aged) rate(ctx context.Context, d time.Duration) (float64, error) {
	connected, err := s.Connect(ctx, clients)
	if err != nil {
		return 0, err
	}
	for _, c := range connected {
		defer c.Close()
	}
	return load.Rate(ctx, connected, d)
}

func (s *aged) inbox(ctx context.Context) (time.Duration, error) {
	return load.Median(51, func() (time.Duration, error) {
		var page approval.Page[struct{}]
		start := time.Now()
		err := s.Admin.Send(ctx, "GET", "/v1/requests?state=pending", nil, &page)
		if err == nil && len(page.Items) != 100 {
			err = fmt.Errorf("the inbox has %d requests", len(page.Items))
		}
		return time.Since(start), err
	})
}

func procFile(pid int, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(data), err
}

func megabytes(pid int, field string) (float64, error) {
	status, err := procFile(pid, "status")
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(status, field+":")
	var kB float64
	_, err = fmt.Sscan(value, &kB)
	return kB / 1024, err
}

func cpuTime(pid int) (time.Duration, error) {
	stat, err := procFile(pid, "stat")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(stat, ") ")
	var user, system time.Duration // in hundredths of a second
	_, err = fmt.Sscan(strings.Join(strings.Fields(rest)[11:13], " "), &user, &system)
	return (user + system) * 10 * time.Millisecond, err
}
