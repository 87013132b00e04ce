package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// TestMain puts this binary on the PATH as fermata.
func TestMain(m *testing.M) {
	// This also runs in each fermata, and a resident must keep the environment of its relay.
	if race := os.Getenv("GORACE"); !strings.Contains(race, "atexit_sleep_ms") {
		os.Setenv("GORACE", race+" atexit_sleep_ms=0")
	}
	testscript.Main(m, map[string]func(){"fermata": main})
}

// TestScripts runs the stories in testdata/script. Beside testscript's own
// commands they have:
//
//	gate [SETTINGS]   start a real gate, and save the credentials of admin and bot
//	gate stop         stop it; "gate start" brings it back
//	advance D         move its clock on
//	person NAME       add an approver, whose token is then $NAME
//	propose FILE      propose a call as bot; the request's id is then $ID
//	held              wait for a pending request; its id is then $ID
//	exits N CMD...    run a command that must exit with N
//	capture NAME      keep the last standard output as $NAME
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		// A call that is held by mistake would wait for hours.
		Deadline: time.Now().Add(2 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", t.TempDir())
			env.Values[stageKey{}] = &stage{t: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"gate":    onStage((*stage).gate),
			"advance": onStage((*stage).advance),
			"person":  onStage((*stage).addPerson),
			"propose": onStage((*stage).propose),
			"held":    onStage((*stage).held),
			"exits":   exits,
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
		},
	})
}

type stageKey struct{}

// A stage is one script's gate.
type stage struct {
	*gatetest.Gate
	t     testing.TB
	agent *client.Client
}

func onStage(f func(*stage, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) { f(ts.Value(stageKey{}).(*stage), ts, args) }
}

func (s *stage) gate(ts *testscript.TestScript, args []string) {
	settings := ""
	switch arg := strings.Join(args, " "); arg {
	case "stop":
		s.Stop()
		return
	case "start":
		s.Restart()
		return
	case "":
	default:
		settings = ts.ReadFile(arg)
	}
	s.Gate = gatetest.New(s.t, settings)
	creds := home.Credentials{URL: s.URL, PersonToken: s.AdminToken, AgentToken: s.AddAgent("bot")}
	s.agent = client.New(s.URL, creds.AgentToken)
	ts.Setenv("BOT", creds.AgentToken)
	for _, dir := range []string{".config", "Library/Application Support"} { // Linux, macOS
		ts.Check(home.Dirs{Config: filepath.Join(ts.Getenv("HOME"), dir, "fermata")}.SaveCredentials(creds))
	}
}

func (s *stage) advance(ts *testscript.TestScript, args []string) {
	d, err := time.ParseDuration(args[0])
	ts.Check(err)
	s.Advance(d)
}

func (s *stage) addPerson(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], s.AddPerson(args[0]))
}

func (s *stage) propose(ts *testscript.TestScript, args []string) {
	var call approval.Call
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "PADDING", strings.Repeat("x", 10_000))
	ts.Check(wire.Strict([]byte(text), &call))
	r, err := s.agent.Propose(s.t.Context(), call)
	ts.Check(err)
	ts.Setenv("ID", r.ID)
}

func (s *stage) held(ts *testscript.TestScript, _ []string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for e, err := range s.agent.Events(ctx, 0) {
		ts.Check(err)
		if e.Type != approval.EventRequested {
			continue
		}
		r, err := s.agent.Get(ctx, e.Subject.RequestID)
		if ts.Check(err); r.State == approval.Pending {
			ts.Setenv("ID", r.ID)
			return
		}
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if e, ok := errors.AsType[*exec.ExitError](err); ok {
		got = e.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}
