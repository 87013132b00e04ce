package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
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
