package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/backup"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

const diskSize = 16 << 20

// smallDisk returns a folder on a file system of its own. Mounting one takes
// namespaces of its own and so a new process: in the first process it runs the
// test again there, and returns "".
func smallDisk(t *testing.T) string {
	const variable = "FERMATA_TEST_SMALL_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", diskSize)); err != nil {
			t.Fatal("mount a small disk: ", err)
		}
		return dir
	}
	unshare := []string{"--user", "--map-root-user", "--mount"}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("no private mount namespace: %v: %s", err, out))
	}
	cmd := exec.CommandContext(t.Context(), "unshare", append(unshare, must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
	return ""
}

func TestAFullDiskRefusesChangesAndThenRecovers(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	g := gatetest.New(t, "", quiet, func(o *server.Options) { o.DataDir = filepath.Join(disk, "data") })
	ctx, h, ballast := t.Context(), newHistory(), filepath.Join(disk, "ballast")
	cast := newTeam(g.URL, enrol(ctx, once(g.URL, g.AdminToken)))
	held, approved, fresh := call{key: "held", risk: approval.High}, call{key: "approved", risk: approval.High}, call{key: "fresh", risk: approval.High}
	for _, s := range []step{{held, propose, ""}, {approved, propose, ""}, {approved, approve, approvers[0]}} {
		h.do(ctx, cast, s)
	}
	before := cast.checkpoint(ctx)

	if err := os.WriteFile(ballast, make([]byte, diskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	changes := []step{{fresh, propose, ""}, {held, approve, approvers[0]}, {approved, claim, "token"}}
	for _, s := range changes {
		_, err := h.record(s, func() (*approval.Request, error) { return cast.send(ctx, s, h.id(s.call)) })
		if !errors.Is(err, approval.ErrUnavailable) {
			t.Errorf("%v on a full disk: got %v, want a 503", s, err)
		}
	}
	harmless := approval.Call{Action: approval.Action{ToolName: approval.ToolShell}, Parameters: []byte(`{"command":"ls"}`)}
	if r, err := cast[agent].Propose(ctx, harmless); !errors.Is(err, approval.ErrUnavailable) {
		t.Errorf("a call that cannot be logged got %+v, %v", r, err)
	}
	if a := h.do(ctx, cast, step{call: held, verb: get}); a.state != approval.Pending || cast.checkpoint(ctx) != before {
		t.Errorf("on a full disk, the held call reads as %v, and the log ends at %v, not %v", a, cast.checkpoint(ctx), before)
	}

	must(0, os.Remove(ballast))
	for _, s := range changes {
		if a := h.do(ctx, cast, s); a.id == "" {
			t.Errorf("%v with room again: %v", s, a)
		}
	}
	g.Restart()
	h.check(t, cast, before)
}

// fill uses up whatever room a disk has left.
func fill(t *testing.T, disk string) (ballast string) {
	f := must(os.CreateTemp(disk, "ballast"))
	defer f.Close()
	if _, err := f.Write(make([]byte, diskSize)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return f.Name()
}

// fermata runs a command as the holder of a token, and returns what it printed and its exit code.
func fermata(t *testing.T, url, token string, args ...string) (string, int) {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "FERMATA_URL=" + url, "FERMATA_TOKEN=" + token}
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestAFullDiskIsNamedAndTheKillSwitchWorks(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	g := gatetest.New(t, "", quiet, func(o *server.Options) { o.DataDir = filepath.Join(disk, "data") })
	ctx, botToken := t.Context(), g.AddAgent("bot")
	bot, admin := once(g.URL, botToken), once(g.URL, g.AdminToken)
	ready := func() error { return once(g.URL, "").Send(ctx, "GET", "/readyz", nil, nil) }
	ballast := fill(t, disk)

	if err := ready(); !errors.Is(err, approval.ErrUnavailable) || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("/readyz says %v", err)
	}
	if out, code := fermata(t, g.URL, botToken, "doctor"); code != 1 || !strings.Contains(out, "disk is full") || strings.Contains(out, "fermata serve") {
		t.Errorf("doctor exits %d with %s", code, out)
	}
	if out, code := fermata(t, g.URL, g.AdminToken, "principal", "add", "ana"); code != 69 || !strings.Contains(out, "disk is full") || strings.Contains(out, "fermata serve") {
		t.Errorf("a change exits %d with %s", code, out)
	}
	if out, code := fermata(t, g.URL, g.AdminToken, "pause", "--all"); code != 0 {
		t.Fatalf("pause --all exits %d with %s", code, out)
	}
	// A 503 would let the agent's hook go by its cached policy.
	write := approval.Call{Action: approval.Action{ToolName: approval.ToolShell}, Parameters: []byte(`{"command":"touch a"}`)}
	for range 2 {
		fill(t, disk)
		if r, err := bot.Propose(ctx, write); !errors.Is(err, approval.ErrPaused) {
			t.Errorf("a paused agent got %+v, %v", r, err)
		}
		if out, code := fermata(t, g.URL, botToken, "exec", "--", "true"); code == 0 || !strings.Contains(out, "paused") {
			t.Errorf("exec exits %d with %s", code, out)
		}
		g.Stop()
		fill(t, disk)
		g.Restart()
	}
	must(backup.Create(ctx, backup.Site{DataDir: g.Options.DataDir}, t.TempDir()))

	must(0, os.Remove(ballast))
	if err := errors.Join(ready(), admin.ResumeAll(ctx)); err != nil {
		t.Errorf("with room again: %v", err)
	}
}

func TestBackupWorksFromAReadOnlyFolder(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	g := gatetest.New(t, "", quiet, func(o *server.Options) { o.DataDir = filepath.Join(disk, "data") })
	g.AddAgent("bot")
	want := must(backup.Create(t.Context(), backup.Site{DataDir: g.Options.DataDir}, t.TempDir()))
	// A snapshot of the disk may have a write-ahead log without its index.
	must(0, os.CopyFS(filepath.Join(disk, "crashed"), os.DirFS(g.Options.DataDir)))
	must(0, os.Remove(filepath.Join(disk, "crashed", server.DatabaseFile+"-shm")))
	readOnly := t.TempDir()
	must(0, syscall.Mount(disk, readOnly, "", syscall.MS_BIND, ""))
	defer syscall.Unmount(readOnly, syscall.MNT_DETACH) //nolint:errcheck // the namespace ends with the test
	must(0, syscall.Mount("", readOnly, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

	check := func(state, folder string) {
		to := t.TempDir()
		out, code := fermata(t, "", "", "backup", to, "--data", filepath.Join(readOnly, folder))
		if files := must(os.ReadDir(to)); code != 0 || len(files) != 2 || !strings.Contains(out, fmt.Sprint(want.Events, " events")) {
			t.Errorf("a %s gate: backup exits %d with %s, and leaves %v", state, code, out, files)
		}
	}
	check("running", "data")
	check("crashed", "crashed")
	g.Stop()
	check("stopped", "data")
}
