// Bench measures Fermata beside DBOS, cc-safety-net, Git and PgBouncer, in one run
// on one Linux machine. docs/benchmarks.md has the method and the figures.
//
//	pg_virtualenv -o fsync=on go run .
//
// It finds PostgreSQL through the usual PG variables, and makes and drops
// databases of its own there.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const clients = 64

// A run holds what the measurements share.
type run struct {
	dir, binary string
	duration    time.Duration
	rounds      int
	history     int
	files       int
}

func main() {
	var r run
	flag.DurationVar(&r.duration, "duration", 4*time.Second, "how long to measure each rate")
	flag.IntVar(&r.rounds, "rounds", 3, "how many times to measure each rate; the median counts")
	flag.IntVar(&r.history, "history", 1_000_000, "past requests to compare with a tenth as many")
	flag.IntVar(&r.files, "files", 100_000, "files in the project for snapshots, to compare with a tenth as many")
	parts := flag.String("parts", "cycle,hook,snapshot,door,pending,history,isolation,kept", "what to measure")
	flag.Parse()
	if err := r.measure(context.Background(), strings.Split(*parts, ",")); err != nil {
		log.Fatal(err)
	}
}

func (r *run) measure(ctx context.Context, parts []string) (err error) {
	if r.dir, err = os.MkdirTemp("", "fermata-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	r.binary = filepath.Join(r.dir, "fermata")
	if _, err := output("..", []string{"CGO_ENABLED=0"}, "go", "build", "-o", r.dir, "./cmd/..."); err != nil {
		return err
	}
	known := map[string]func(context.Context) error{
		"cycle": r.cycle, "hook": r.hook, "snapshot": r.snapshot, "door": r.door, "pending": r.pending, "history": r.past,
		"isolation": r.isolation, "kept": r.kept,
	}
	for _, name := range parts {
		part, ok := known[name]
		if !ok {
			return fmt.Errorf("there is no part %q", name)
		}
		if err := part(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// folder returns a new folder, which goes when the run ends.
func (r *run) folder() string {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

// output runs a program in dir, with env added to the environment.
func output(dir string, env []string, program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

// compare prints one measure of two things, and their ratio.
func compare(measure, a string, x float64, b string, y float64) {
	fmt.Printf("%-44s %s %.4g, %s %.4g, ratio %.2f\n", measure, a, x, b, y, x/y)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
