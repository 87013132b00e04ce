package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

// BenchmarkPages times whole pages, fetched over HTTP by a signed-in person,
// beside 10,000 pending requests and many past ones, all of them from today.
func BenchmarkPages(b *testing.B) {
	for _, past := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(past, "-past"), func(b *testing.B) {
			g := newTeam(b, "")
			fill(b, g, 10_000, past)
			u := g.signIn("ana")
			b.Run("overview-first-after-a-start", func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					g.Restart()
					u.http.CloseIdleConnections()
					b.StartTimer()
					u.get("/overview").want(b, http.StatusOK, "10000")
				}
			})
			for _, page := range [][3]string{
				{"inbox", "/", "10000 waiting"},
				{"inbox-last-page", "/?cursor=9950", "data-row"},
				{"inbox-search", "/?q=no-such-thing", "Nothing here matches"},
				{"history", "/history", "data-row"},
				{"history-search", "/history?q=no-such-thing", "Nothing here matches"},
				{"overview", "/overview", fmt.Sprintf(`"calls">%d<`, past+10_000)},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						u.get(page[1]).want(b, http.StatusOK, page[2])
					}
				})
			}
		})
	}
}

// fill proposes a few real calls and multiplies their rows, with the pending ones
// spread evenly. One past request in twenty was held.
func fill(b *testing.B, g *team, pending, past int) {
	held := func(risk approval.Risk) string {
		c := shell(fmt.Sprint("npm test && rm -rf /srv/cache-", risk), risk)
		c.ContextWindow.Reasoning = "The cache is stale, and the build fails until it has been cleared."
		return g.propose(c).ID
	}
	high, critical, rejected := held(approval.High), held(approval.Critical), held(approval.Medium)
	must(g.ana.Decide(b.Context(), rejected, approval.Decision{Decision: approval.Reject}))(b)
	allowed := g.propose(approval.Call{Action: approval.Action{ToolName: "shell"}, Parameters: []byte(`{"command":"git status"}`)}).ID

	g.Stop()
	total := pending + past
	db := database(b, g)
	db.SetMaxOpenConns(1)
	exec := func(query string, args ...any) { must(db.ExecContext(b.Context(), query, args...))(b) }
	exec(`PRAGMA synchronous = OFF`)
	exec(`CREATE TEMP TABLE models AS SELECT * FROM requests`)
	exec(`DELETE FROM requests`)
	exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO requests (seq, last_seq, id, agent, execution_id, state, risk, like_key, due, created_at, doc, summary)
		SELECT head.seq + i, head.seq + i, printf('%016d', i), agent, execution_id, state, risk, like_key, due, created_at,
			replace(doc, m.id, printf('%016d', i)), summary
		FROM n, log_head head JOIN models m ON m.id = CASE
			WHEN i % ($2 * 50) = 0 THEN $3 WHEN i % $2 = 0 THEN $4 WHEN i % 20 = 1 THEN $5 ELSE $6 END`,
		total, total/pending, critical, high, rejected, allowed)
	exec(`INSERT INTO calls SELECT r.seq, c.doc FROM requests r JOIN models m ON m.state = r.state AND m.risk = r.risk JOIN calls c ON c.seq = m.seq`)
	exec(`INSERT INTO events SELECT r.seq, r.id, r.agent, e.line FROM requests r, events e WHERE e.seq = (SELECT seq FROM log_head)`)
	exec(`UPDATE log_head SET seq = seq + $1`, total)
	exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	g.Restart()
}
