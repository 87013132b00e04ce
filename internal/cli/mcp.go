package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/mcpproxy"
	"github.com/fermata-gate/fermata/internal/home"
)

func (a *app) mcpCommand() *cobra.Command {
	var (
		o                mcpproxy.Options
		listen, upstream string
	)
	cmd := &cobra.Command{
		Use:   "mcp [flags] {-- SERVER [ARG...] | --listen ADDR --upstream URL}",
		Short: "Gate the tools of an MCP server",
		Long: `Stand between an MCP client and its server, on stdio or streamable HTTP, and
put each tool call to the gate. All other traffic passes as it is.

A call that is still held after --wait is answered "pending, not run", and the
same call made again joins its request.`,
		Example: `  fermata mcp --name files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  fermata mcp --name crm --listen 127.0.0.1:7421 --upstream https://crm.example.com/mcp`,
		RunE: func(cmd *cobra.Command, argv []string) error {
			target, err := url.Parse(upstream)
			switch {
			case (len(argv) == 0) == (listen == ""):
				return usageErrorf("give either a server's command, or --listen and --upstream")
			case listen != "" && (err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https"):
				return usageErrorf("--upstream must be an http:// or https:// URL")
			case o.Name != "" && !mcpproxy.ValidName(o.Name):
				return usageErrorf("--name takes up to 64 letters, digits, dots and hyphens, with single underscores between them")
			case o.Wait < 0:
				return usageErrorf("--wait cannot be negative")
			}
			if o.Client, o.Dir, err = guard.Connect(a.getenv); err != nil {
				return err
			}
			if o.Home, err = home.DefaultDirs(); err != nil {
				return err
			}
			o.Background = flushInBackground
			o.Name = cmp.Or(o.Name, mcpproxy.NameOf(append(argv, target.Hostname())...))
			o.Execution = cmp.Or(o.Execution, a.getenv("FERMATA_EXECUTION_ID"))
			o.Remote = listen != "" && target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback()
			o.Workspace, o.Log = guard.Workspace(""), slog.New(slog.NewTextHandler(a.stderr, nil))

			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if listen == "" {
				return a.proxyStdio(ctx, mcpproxy.New(o), argv)
			}
			l, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "fermata: gating %s as %q at http://%s/mcp\n", target.Host, o.Name, l.Addr())
			return mcpproxy.New(o).ListenHTTP(ctx, l, target)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Name, "name", "", "the server's `NAME`; rules see its tools as mcp__NAME__tool (default: from its command or host)")
	f.DurationVar(&o.Wait, "wait", mcpproxy.DefaultWait, "how long to hold a call; keep it below the client's timeout")
	enumFlag(cmd, &o.Environment, "env", "the least environment to judge calls in")
	f.StringVar(&o.Execution, "execution", "", "the `ID` of the run that calls are part of (default $FERMATA_EXECUTION_ID, or one for each session)")
	f.StringVar(&listen, "listen", "", "serve streamable HTTP at `ADDR`")
	f.StringVar(&upstream, "upstream", "", "the `URL` of the server's streamable HTTP endpoint")
	cmd.MarkFlagsRequiredTogether("listen", "upstream")
	f.SetInterspersed(false)
	return cmd
}

// proxyStdio runs a server behind the proxy, and exits as it did.
func (a *app) proxyStdio(ctx context.Context, p *mcpproxy.Proxy, argv []string) error {
	// Without this, writing to a client that has died would end the proxy
	// before it has withdrawn that client's requests.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)

	server := exec.Command(argv[0], argv[1:]...)
	output, sink := io.Pipe()
	server.Env, server.Stdout, server.Stderr, server.WaitDelay = childEnv(), sink, a.stderr, mcpDrain
	input, err := server.StdinPipe()
	if err != nil {
		return err
	}
	var code int
	go func() {
		defer sink.Close()
		code, err = a.supervise(ctx, server)
	}()
	p.ServeStdio(ctx, a.stdin, a.stdout, output, input)
	if code == 0 {
		return nil
	}
	return &exitError{code, err}
}

// mcpDrain is how long the output of a server that has ended is still read. A
// process that it left behind could keep the pipe open for ever.
const mcpDrain = 5 * time.Second
