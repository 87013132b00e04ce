package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/internal/cli/load"
)

type benchOptions struct {
	clients  int
	duration time.Duration
	dir, db  string
}

type benchResult struct {
	Clients     int     `json:"clients"`
	Rate        float64 `json:"cycles_per_second"`
	RateAlone   float64 `json:"cycles_per_second_one_client"`
	WakeSeconds float64 `json:"wake_p50_seconds"`
}

func (a *app) benchCommand() *cobra.Command {
	var o benchOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure how fast a gate is on this machine",
		Long: `Start a server of its own and drive it over HTTP through propose, wait, decide,
claim and result, with 1 KB calls. Every step is durable and audited. Your own
gate is not touched, and no call is run.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.clients < 1 || o.clients > 1000 || o.duration <= 0 {
				return usageErrorf("--clients must be between 1 and 1000, and --duration positive")
			}
			r, err := bench(cmd.Context(), o)
			return printResult(a, r, err, asJSON, func(r benchResult) {
				fmt.Fprintf(a.stdout, "%.0f cycles a second with %d clients\n%.0f cycles a second with 1 client\n%.2f ms from a decision to its waiter (median)\n",
					r.Rate, r.Clients, r.RateAlone, r.WakeSeconds*1000)
			})
		},
	}
	f := cmd.Flags()
	f.IntVar(&o.clients, "clients", 64, "how many agents work at once")
	f.DurationVar(&o.duration, "duration", 5*time.Second, "how long to measure each rate")
	f.StringVar(&o.dir, "dir", "", "where to put the temporary data `folder`; choose the disk that your gate uses")
	f.StringVar(&o.db, "db", "", "the `URL` of an empty PostgreSQL database to measure instead of SQLite; drop it afterwards")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func bench(ctx context.Context, o benchOptions) (r benchResult, err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	binary, err := os.Executable()
	if err != nil {
		return r, err
	}
	dir, err := os.MkdirTemp(o.dir, "fermata-bench-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	// Its signing key is new, so it refuses a database that a gate has used.
	s, err := load.Serve(binary, dir, o.db)
	if err != nil {
		return r, err
	}
	defer s.Kill()
	clients, err := s.Connect(ctx, o.clients)
	if err != nil {
		return r, err
	}
	r.Clients = len(clients)
	if r.Rate, err = load.Rate(ctx, clients, o.duration); err != nil {
		return r, err
	}
	if r.RateAlone, err = load.Rate(ctx, clients[:1], o.duration); err != nil {
		return r, err
	}
	wake, err := load.Wake(ctx, clients[0], 101)
	r.WakeSeconds = wake.Seconds()
	return r, err
}
