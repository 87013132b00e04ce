package faults

import (
	"flag"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli"
	"github.com/fermata-gate/fermata/internal/server"
)

var (
	kills   = flag.Int("kills", 8, "how many times to kill the server, on each database")
	between = flag.Int("between", 600, "the most answers between two kills")
	seed    = flag.Uint64("seed", 1, "the seed of the clients' choices and of when the kills come")
	long    = flag.Bool("long", false, "fail more statements in more ways, and sit out the server's timeouts")
)

// TestMain lets this binary stand in for `fermata`, so that the process
// that gets killed is built from the same code as the tests, mutated or not.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(cli.Main(os.Args[1:]))
	}
	interceptFiles()
	home, err := os.MkdirTemp("", "faults")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"} {
		os.Setenv(name, home)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// once returns a client that makes one attempt, so that a test sees every failure.
func once(url, token string, options ...client.Option) *client.Client {
	return client.New(url, token, client.WithRetry(0), client.WithBreaker(0, 0)).With(options...)
}

// quiet drops the server's log, for tests that make it fail on purpose.
func quiet(o *server.Options) { o.Log = slog.New(slog.DiscardHandler) }
