package faults

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// BenchmarkLargestCall measures how long a call of nearly 4 MiB holds the log's
// lock, which is how long every other change waits for it.
func BenchmarkLargestCall(b *testing.B) {
	var since, locked atomic.Int64
	g := gatetest.New(b, `rules: [{name: allowed, when: tool == "allowed", then: allow}]`, func(o *server.Options) {
		o.Fault = func(statement string, ran bool) error {
			if now := time.Now().UnixNano(); ran && strings.HasPrefix(statement, "BEGIN") {
				since.Store(now)
			} else if ran && statement == "COMMIT" {
				locked.Add(now - since.Load())
			}
			return nil
		}
	})
	bot, n := once(g.URL, g.AddAgent(agent)), 0
	const line = "\tif err := send(ctx, key, 42); err != nil {\n"
	content := strings.Repeat(line, wire.MaxBody/(len(line)+4))
	for tool, want := range map[string]approval.State{"allowed": approval.Allowed, "held": approval.Pending} {
		b.Run(tool, func(b *testing.B) {
			locked.Store(0)
			for b.Loop() {
				n++
				parameters := must(wire.Marshal(map[string]string{"n": fmt.Sprint(n), "content": content}))
				if r := must(bot.Propose(b.Context(), approval.Call{Action: approval.Action{ToolName: tool}, Parameters: parameters})); r.State != want {
					b.Fatalf("the call is %s", r.State)
				}
			}
			b.ReportMetric(float64(locked.Load())/1e6/float64(b.N), "ms-locked/op")
		})
	}
}
