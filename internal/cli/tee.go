package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/tee"
)

func (a *app) teeCommand() *cobra.Command {
	var listen, upstream string
	cmd := &cobra.Command{
		Use:   "tee --upstream URL",
		Short: "Show what a coding agent's auto-reviewer saw and said",
		Long: `Stand between a coding agent and its model API, and change nothing. The calls of
known auto-reviewers appear in the console; no other traffic is recorded.`,
		Example: `  fermata tee --upstream https://api.deepseek.com/anthropic
  DEEPSEEK_BASE_URL=http://127.0.0.1:7421 dsh web`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.tee(cmd.Context(), listen, upstream) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:7421", "the `address` to serve on")
	cmd.Flags().StringVar(&upstream, "upstream", "", "the model API's base `URL`")
	return cmd
}

func (a *app) tee(ctx context.Context, listen, upstream string) error {
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	t, err := tee.New(tee.Options{Upstream: upstream, Report: a.reportTee, Log: log})
	if err != nil {
		return usageErrorf("--upstream %w", err)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // the agent's traffic must outlive whoever reads this output
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return fmt.Errorf("cannot listen (choose another address with --listen): %w", err)
	}
	fmt.Fprintf(a.stdout, "The tee is listening on http://%s, in front of %s\n", listener.Addr(), upstream)
	go t.Run(ctx)
	server := &http.Server{Handler: t, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// reportTee finds the gate anew each time, so that the tee can start before it.
func (a *app) reportTee(ctx context.Context, report approval.TeeReport) error {
	c, err := a.agentClient()
	if err != nil {
		return err
	}
	return c.TeeReport(ctx, report)
}
