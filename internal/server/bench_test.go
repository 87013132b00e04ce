package server

import (
	"testing"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/load"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// BenchmarkCycle is `fermata bench` in one process, for profiling.
func BenchmarkCycle(b *testing.B) {
	for name, db := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": pgtest.URL} {
		b.Run(name, func(b *testing.B) {
			s := start(b, Options{DataDir: b.TempDir(), DB: db(b)})
			target := load.Server{URL: s.URL, AdminToken: s.AdminToken, Admin: client.New(s.URL, s.AdminToken)}
			clients, err := target.Connect(b.Context(), 64)
			var rate float64
			for err == nil && b.Loop() {
				rate, err = load.Rate(b.Context(), clients, 4*time.Second)
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(rate, "cycles/s")
		})
	}
}
