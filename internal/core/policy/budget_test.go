package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

func budgetRule(budget string) string {
	return `{"name":"refunds","when":"tool == 'issue_refund'","then":"allow","budget":` + budget + `}`
}

func withRules(t *testing.T, rules ...string) *Policy {
	t.Helper()
	return mustCompile(t, `{"rules":[`+strings.Join(rules, ",")+`]}`)
}

// spendAll makes one refund for each of the parameters, and returns a letter for each verdict: y if it passed.
func spendAll(p *Policy, parameters ...string) (verdicts string) {
	ledger := Ledger{}
	for _, text := range parameters {
		j := p.Rehearse(p.Judge(call("issue_refund", text), bot, noon), ledger, noon)
		verdicts += map[approval.Verdict]string{approval.Allow: "y", approval.Ask: "?", approval.Deny: "n"}[j.Verdict]
	}
	return verdicts
}

func TestSumsAreExact(t *testing.T) {
	for _, c := range []struct {
		sum, max, want string
		calls          []string
	}{
		{"parameters.n", "0.3", "yyy?", []string{`{"n":0.1}`, `{"n":0.1}`, `{"n":1e-1}`, `{"n":1e-30}`}},
		{"parameters.n", "1", "?y", []string{`{"n":1.00000000000000000001}`, `{"n":1.000}`}},
		{"parameters.n", `"9007199254740993"`, "yy?", []string{`{"n":9007199254740992}`, `{"n":1}`, `{"n":1}`}},
		{"parameters.n", "10", "y?yy", []string{`{"n":6}`, `{"n":5}`, `{"n":4}`, `{"n":0}`}},
		{"parameters.price * parameters.count", "0.3", "y?", []string{`{"price":0.1,"count":3}`, `{"price":0.01,"count":1}`}},
		{"parameters.n * 2", "4", "?y", []string{`{"n":9223372036854775807}`, `{"n":2}`}},
		{"parameters.cents / 100 + 0.2 - 0.1", "0.3", "y", []string{`{"cents":20}`}},
		{"1 / parameters.n", "1", "?yyy?", []string{`{"n":0}`, `{"n":3}`, `{"n":3}`, `{"n":3}`, `{"n":3}`}},
		{"sum(parameters.lines, .n * 1.1)", "0.33", "y?", []string{`{"lines":[{"n":0.1},{"n":0.2}]}`, `{"lines":[{"n":0.1}]}`}},
		{"sum(parameters.lines)", "0.3", "?y", []string{`{"lines":[0.1,"0.2"]}`, `{"lines":[0.1,0.2]}`}},
		{"parameters.n > 1 ? parameters.n : 1", "3.5", "yy?", []string{`{"n":0.5}`, `{"n":2.5}`, `{"n":0}`}},
		{"float(parameters.n)", "0.3", "yy??", []string{`{"n":"0.1"}`, `{"n":"0.2"}`, `{"n":"NaN"}`, `{"n":"-Inf"}`}},
		{"parameters.n", "10", "????????y", []string{
			`{"n":-1}`, `{"n":-1e-400}`, `{}`, `{"n":null}`, `{"n":"5"}`, `{"n":[5]}`, `{"n":true}`, `{"n":1e999999999}`, `{"n":10}`,
		}},
	} {
		p := withRules(t, budgetRule(fmt.Sprintf(`{"per":"1h","sum":%q,"max":%s}`, c.sum, c.max)))
		if got := spendAll(p, c.calls...); got != c.want {
			t.Errorf("%s up to %s over %v: got %s, want %s", c.sum, c.max, c.calls, got, c.want)
		}
	}
}

func TestAnotherSpellingOfByGetsNoFreshBudget(t *testing.T) {
	p := withRules(t, budgetRule(`{"per":"1h","calls":1,"by":"parameters.order"}`))
	var calls []string
	for _, order := range []string{
		`42`, `"42"`, `42.0`, `4.2e1`, `[42]`, `"A-1"`, `" a-1 "`, `90071992547409930001`, `90071992547409930002`,
		`null`, `""`, `{"id":7}`, `[]`, `"` + strings.Repeat("x", maxBy+1) + `"`,
	} {
		calls = append(calls, `{"order":`+order+`}`)
	}
	if got, want := spendAll(p, calls...), "y????y?yy?????"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryMatchingBudgetMustHaveRoom(t *testing.T) {
	p := withRules(t,
		`{"name":"free","when":"true","then":"allow"}`,
		`{"name":"order","when":"true","then":"allow","budget":{"per":"1h","calls":1,"by":"parameters.order"}}`,
		budgetRule(`{"per":"1h","calls":2}`))
	// The second call is held, so it takes nothing from the agent's two.
	if got, want := spendAll(p, `{"order":1}`, `{"order":1}`, `{"order":2}`, `{"order":3}`), "y?y?"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheWindowSlides(t *testing.T) {
	p := withRules(t, budgetRule(`{"per":"1h","calls":4,"sum":"parameters.n / 100","max":2}`))
	type passed struct {
		at    time.Time
		cents int
	}
	var recent []passed
	random, ledger, now := rand.New(rand.NewPCG(1, 2)), Ledger{}, noon
	for range 2000 {
		now = now.Add(time.Duration(random.IntN(5)) * 5 * time.Minute)
		recent = slices.DeleteFunc(recent, func(p passed) bool { return now.Sub(p.at) >= time.Hour })
		cents := random.IntN(120)
		total := cents
		for _, p := range recent {
			total += p.cents
		}
		want := len(recent) < 4 && total <= 200
		j := p.Rehearse(p.Judge(call("issue_refund", fmt.Sprintf(`{"n":%d}`, cents)), bot, now), ledger, now)
		if (j.Verdict == approval.Allow) != want || j.Budgets[0].Calls != len(recent) {
			t.Fatalf("%d cents after %v: %s, with %+v", cents, recent, j.Verdict, j.Budgets)
		}
		if want {
			recent = append(recent, passed{now, cents})
		}
	}
}

func TestWithoutTheGateABudgetDoesNotAllow(t *testing.T) {
	p := mustCompile(t, `{"fail_open":true,"rules":[{"name":"a","when":"true","then":"allow","budget":{"per":"1h","calls":5}}]}`)
	for _, c := range []*approval.Call{list, clean, destroy} {
		if j, run, _ := p.Offline(c, bot, noon); run || p.ApplyHistory(j, History{}, noon).Verdict != approval.Ask {
			t.Errorf("%s runs", c.Parameters)
		}
	}
}

func TestFaultsInBudgetsTimesAndRollout(t *testing.T) {
	rule := func(text string) string { return `{"rules":[` + text + `]}` }
	when := func(text string) string { return rule(fmt.Sprintf(`{"name":"a","then":"deny","when":%q}`, text)) }
	for settings, want := range map[string]string{
		rule(budgetRule(`{"calls":1}`)):                             "needs `per`",
		rule(budgetRule(`{"per":"1h"}`)):                            "needs `calls`",
		rule(budgetRule(`{"per":"1h","calls":0}`)):                  "at least 1",
		rule(budgetRule(`{"per":"1h","calls":1,"max":5}`)):          "go together",
		rule(budgetRule(`{"per":"1h","sum":"parameters.n"}`)):       "go together",
		rule(budgetRule(`{"per":"1h","sum":"1","max":-5}`)):         "more than 0",
		rule(budgetRule(`{"per":"1h","sum":"1","max":"1,000"}`)):    "not a number",
		rule(budgetRule(`{"per":"1h","sum":"amount","max":5}`)):     "unknown name amount",
		rule(budgetRule(`{"per":"1h","calls":1,"by":"agent.nam"}`)): "nam",
		rule(`{"name":"a","when":"true","budget":{"per":"1h"}}`):    "then: allow",
		`{"timezone":"Beijing"}`:                                    "not the name of a time zone",
		`{"timezone":"Local"}`:                                      "not the name of a time zone",
		`{"observe_agents":["oncall:sre"]}`:                         "not an agent's name",
		when(`now.weekday == "caturday"`):                           "not a day of the week",
		when(`now.weekday in [0, 6]`):                               "not a number",
		when(`now.weekday in 1..5`):                                 "not a number",
		when(`now.weekday >= 6`):                                    "not a number",
		when(`now.date >= "24/12/2027"`):                            "not a date",
		when(`now.time < "25:00"`):                                  "not a time of day",
		when(`now.date >= 2027-12-24`):                              "mismatched types",
		when(`now.day == 1`):                                        "day",
	} {
		if _, err := compile(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
