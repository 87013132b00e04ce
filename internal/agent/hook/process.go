package hook

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/hook/orphan"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// Local returns the options that this machine gives. Program returns the path of the fermata command.
func Local(getenv func(string) string, program func() string) Options {
	dirs, _ := home.DefaultDirs() // if there are none, Connect says so
	return Options{
		Home: dirs, Orphaned: orphan.Watch(),
		Connect:    func() (*client.Client, string, error) { return guard.Connect(getenv) },
		Background: func() { guard.StartFlush(program()) },
		Installed: func(h host.Host) bool {
			w := guard.Workspace("")
			site := h.Site(setup.Machine{OS: runtime.GOOS, Home: w.Home, Project: w.Root, Getenv: getenv})
			argv, _, err := site.Store.Inspect(setup.Hook{Program: program(), Host: h.Name(), OS: runtime.GOOS})
			return w.Home != "" && err == nil && argv != nil
		},
	}
}

// Serve is [Run] for a whole process, in which a signal blocks the call.
func Serve(ctx context.Context, in io.Reader, out, errOut io.Writer, o Options) int {
	ctx, cancel := context.WithCancelCause(ctx)
	answered := make(chan struct{})
	defer close(answered)
	defer cancel(nil)
	go func() { // starting and stopping this would take a twentieth of the hook's time
		signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		defer stop()
		<-signalled.Done()
		cancel(context.Cause(signalled))
		<-answered // a second signal must not kill a hook that is answering the first
	}()
	if !o.After {
		go warmUp()
	}
	return Run(ctx, in, out, errOut, o)
}

// warmUp does, on another processor, what is slow only the first time in a process.
func warmUp() {
	_ = wire.Unmarshal([]byte(`{"settings":{"own":{}}}`), new(policy.Snapshot))
	program.Name("")
	_, _ = wire.Marshal(&approval.Call{})
	_ = wire.Unmarshal([]byte(`{"action":{},"workspace":{},"proposed_by":{},"effects":[{"sentence":{}}]}`), new(approval.Request))
}
