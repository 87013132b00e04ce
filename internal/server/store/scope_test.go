package store

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// A table that says neither whose its rows are nor what they belong to is shown whole to every caller who reads it.
func TestEveryTableIsScopedOrKnownToBeShared(t *testing.T) {
	shared := []string{
		"log_head", "policies", "principals", "passes", "identities", "waiters", "accounts", "memos", "retired_tokens",
		"deliveries", "posts", // only the channels' workers read these
		"calls", "large_calls", "call_parts", // read only through a row of requests
		"archives",
	}
	tables, err := tablesOf(t.Context(), newest)
	must(t, err)
	eachDatabase(t, func(t *testing.T, o Options) {
		s := open(t, o)
		for _, table := range tables {
			for _, scope := range []*Scope{{Agents: []string{"bot"}}, {Person: "ana"}} {
				n := narrowing{person: scope.Person != ""}
				if scoped := n.condition(table, "$1") != ""; scoped == slices.Contains(shared, table.name) {
					t.Errorf("%s is scoped: %v; give it the column agent, request_id or review_id, or list it here", table.name, scoped)
				}
				_, err := one(t.Context(), s.Within(scope), plain[int], "WITH counted AS (SELECT count(*) AS n FROM "+table.name+") SELECT n FROM counted")
				must(t, err)
			}
		}
	})
}

// BenchmarkScopedPage reads the first page of 100,000 requests, of which one agent made nearly all and another only the oldest.
func BenchmarkScopedPage(b *testing.B) {
	for name, o := range map[string]Options{"sqlite": {Path: b.TempDir() + "/db"}, "postgres": {URL: pgtest.URL(b)}} {
		s, err := Open(b.Context(), o)
		if err != nil {
			b.Fatal(err)
		}
		defer s.Close()
		for batch := range 100 {
			err := s.Update(b.Context(), func(ctx context.Context, tx *Tx) (err error) {
				for i := batch * 1000; err == nil && i < (batch+1)*1000; i++ {
					r := pending(fmt.Sprintf("%016d", i), "busy")
					if r.Named = []string{"dan"}; i == 0 {
						r.Agent = "quiet"
					}
					err = save(r)(ctx, tx)
				}
				return err
			})
			if err != nil {
				b.Fatal(err)
			}
		}
		for who, scope := range map[string]*Scope{
			"admin":       nil,
			"busy agent":  {Agents: []string{"busy"}},
			"quiet agent": {Agents: []string{"quiet"}},
			"busy team":   {Agents: []string{"busy"}, Person: "ana", Selectors: []string{"ana", "team:db"}},
			"quiet team":  {Agents: []string{"quiet"}, Person: "fay", Selectors: []string{"fay", "team:finance"}},
		} {
			b.Run(name+"/"+who, func(b *testing.B) {
				for b.Loop() {
					if page, _, err := s.Within(scope).Search(b.Context(), Query{}, Range{Limit: 50}); err != nil || len(page) == 0 {
						b.Fatal(len(page), err)
					}
				}
			})
		}
	}
}
