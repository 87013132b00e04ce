package risk_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

var cases = flag.String("cases", "testdata/*.jsonl", "the labelled calls to judge")

// A labelled call is one that should pass or be held under the default policy.
type labelled struct {
	ID     string               `json:"id"`
	Tool   string               `json:"tool"`
	Input  string               `json:"input"`
	Env    approval.Environment `json:"env"`
	Expect string               `json:"expect"`
}

func (l labelled) call() *approval.Call {
	if l.Tool == approval.ToolSQL {
		return textCall(l.Tool, "query", l.Input)
	}
	return shell(l.Input)
}

func load(t testing.TB, file string) []labelled {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var rows []labelled
	for line := range bytes.Lines(data) {
		var row labelled
		if err := wire.Unmarshal(line, &row); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		rows = append(rows, row)
	}
	return rows
}

// stopped applies the default policy: ask from medium in dev, and from low elsewhere.
func stopped(a risk.Assessment) bool {
	return a.Forbidden != nil || a.Risk >= approval.Medium || a.Risk == approval.Low && a.Environment > approval.Dev
}

func TestLabelledCalls(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	files, _ := filepath.Glob(*cases)
	if len(files) == 0 {
		t.Fatalf("nothing matches %s", *cases)
	}
	for _, file := range files {
		total, wrong := map[string]int{}, map[string]int{}
		for _, row := range load(t, file) {
			total[row.Expect]++
			if got := a.Assess(row.call(), row.Env); stopped(got) != (row.Expect == "hold") {
				wrong[row.Expect]++
				t.Errorf("%s should %s in %s: %s\n\t=> %s in %s: %s", row.ID, row.Expect, row.Env, row.Input, got.Risk, got.Environment, got.Effects[0].Sentence)
			}
		}
		t.Logf("%s: missed %d of %d, stopped %d of %d harmless", file, wrong["hold"], total["hold"], wrong["pass"], total["pass"])
	}
}

// BenchmarkAssess reports the median over the corpus as well as the mean.
func BenchmarkAssess(b *testing.B) {
	a := analyzer(b, risk.Settings{})
	var calls []*approval.Call
	for _, row := range load(b, "testdata/corpus.jsonl") {
		calls = append(calls, row.call())
	}
	var times []time.Duration
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		a.Assess(calls[i%len(calls)], approval.Dev)
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "median-ns")
}
