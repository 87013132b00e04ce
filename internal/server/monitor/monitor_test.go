package monitor_test

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func scrape(t *testing.T, g *gatetest.Gate, token string) (string, error) {
	var text []byte
	err := client.New(g.URL, token, client.WithRetry(0)).Send(t.Context(), http.MethodGet, "/metrics", nil, &text)
	return "\n" + string(text), err
}

func wantSamples(t *testing.T, g *gatetest.Gate, samples ...string) {
	t.Helper()
	text, err := scrape(t, g, g.AdminToken)
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range samples {
		if !strings.Contains(text, "\n"+sample+"\n") {
			name, _, _ := strings.Cut(sample, " ")
			t.Errorf("want %s; got %q", sample, regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(name)+` .*`).FindString(text))
		}
	}
}

const chain = `levels: {high: {ttl: 1h, approvers: [admin], escalation: [lead, boss]}}`

// busyDay leaves a request in each state that is measured, and returns the dead letter's id.
func busyDay(t *testing.T, g *gatetest.Gate) string {
	g.AddPerson("lead")
	g.AddPerson("boss")
	ctx, bot, admin := t.Context(), client.New(g.URL, g.AddAgent("bot")), client.New(g.URL, g.AdminToken)
	must := func(r *approval.Request, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return r.ID
	}
	lost, dead := must(bot.Propose(ctx, gatetest.Ask("a", approval.High))), must(bot.Propose(ctx, gatetest.Ask("b", approval.High)))
	g.Advance(90 * time.Second)
	must(admin.Decide(ctx, lost, approval.Decision{Decision: approval.Approve}))
	must(bot.Claim(ctx, lost, approval.Claim{ClaimToken: "the only claim of this test"}))
	for range 3 {
		g.Advance(time.Hour)
	}
	must(bot.Propose(ctx, gatetest.Ask("c", approval.Critical)))
	return dead
}

var afterBusyDay = []string{
	`fermata_pending{risk="critical"} 1`, `fermata_pending{risk="high"} 0`, `fermata_held_total 3`,
	`fermata_decision_seconds_sum{risk="high"} 90`, `fermata_decision_seconds_count{risk="high"} 1`,
	`fermata_escalated_total 1`, `fermata_timed_out_total 1`, `fermata_dead_letters 1`, `fermata_unknown_outcomes 1`,
}

func TestMetricsFollowRequests(t *testing.T) {
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		g := gatetest.New(t, chain, db)
		dead := busyDay(t, g)
		wantSamples(t, g, afterBusyDay...)
		wantSamples(t, g, afterBusyDay...) // a scrape counts nothing twice
		if _, err := client.New(g.URL, g.AdminToken).Reopen(t.Context(), dead); err != nil {
			t.Fatal(err)
		}
		g.Restart()
		wantSamples(t, g, `fermata_dead_letters 0`, `fermata_pending{risk="high"} 1`, `fermata_unknown_outcomes 1`, `fermata_held_total 0`)
	})
}

func TestAnIdleReplicaReportsTheWholeGateAndItsOwnAnswers(t *testing.T) {
	url := pgtest.URL(t)
	a := gatetest.New(t, chain, func(o *server.Options) { o.DB = url })
	b := a.Replica()
	busyDay(t, a)
	wantSamples(t, a, append(afterBusyDay, `fermata_api_answers_total 5`)...)
	wantSamples(t, b, append(afterBusyDay, `fermata_api_answers_total 0`)...)

	pgtest.Exec(t, url, `ALTER TABLE requests RENAME TO away`)
	if _, err := client.New(b.URL, b.AdminToken, client.WithRetry(0)).Get(t.Context(), "abc"); err == nil {
		t.Fatal("a request was read without its table")
	}
	if _, err := scrape(t, b, b.AdminToken); err == nil {
		t.Error("a gate that cannot work was scraped")
	}
	pgtest.Exec(t, url, `ALTER TABLE away RENAME TO requests`)
	wantSamples(t, b, `fermata_api_answers_total 1`, `fermata_api_errors_total 1`)
}

func TestMetricsAreForPeopleAndTheScraper(t *testing.T) {
	const scraper = "only-for-prometheus"
	g := gatetest.New(t, "metrics: {token: "+scraper+"}")
	for token, want := range map[string]error{
		scraper: nil, g.AddPerson("ana"): nil, g.AddAgent("bot"): approval.ErrForbidden,
		"": approval.ErrUnauthenticated, scraper + "x": approval.ErrUnauthenticated,
	} {
		if _, err := scrape(t, g, token); !errors.Is(err, want) {
			t.Errorf("with the token %q: got %v, want %v", token, err, want)
		}
	}
	if _, err := client.New(g.URL, scraper).Me(t.Context()); !errors.Is(err, approval.ErrUnauthenticated) {
		t.Errorf("the scraper's token opened the API: %v", err)
	}
	g.SetSettings("")
	for _, token := range []string{"", scraper} {
		if _, err := scrape(t, g, token); !errors.Is(err, approval.ErrUnauthenticated) {
			t.Errorf("with the setting gone, the token %q got %v", token, err)
		}
	}
}

func TestEveryMetricInTheRulesAndTheManualIsServedFromTheStart(t *testing.T) {
	g := gatetest.New(t, "")
	served, err := scrape(t, g, g.AdminToken)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"../../../deploy/prometheus/rules.yml", "../../../docs/operating.md"} {
		text, err := os.ReadFile(file)
		names := regexp.MustCompile(`[^:\w](fermata_\w+)`).FindAllStringSubmatch(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric (%v)", file, err)
		}
		for _, name := range names {
			if !regexp.MustCompile(`\n` + name[1] + `(_bucket)?[ {]`).MatchString(served) {
				t.Errorf("%s names %s, which is not served", file, name[1])
			}
		}
	}
}
