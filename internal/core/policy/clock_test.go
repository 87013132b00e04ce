package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

func TestRulesSeeTheTimeInThePolicysZone(t *testing.T) {
	for _, c := range []struct{ zone, at, when string }{
		{"", "2027-03-19T23:30:00Z", `now.hour == 23 && now.minute == 30 && now.weekday == "Friday" && now.date == "2027-03-19"`},
		{"Asia/Shanghai", "2027-03-19T23:30:00Z", `now.hour == 7 && now.weekday in ["sat", "SUN"] && now.date > "2027-3-19"`},
		{"Asia/Kathmandu", "2027-03-19T03:20:00Z", `now.time >= "9:05" && now.time < "10:00"`},
		{"America/New_York", "2027-03-13T14:00:00Z", `now.hour == 9 && now.weekday > "fri" && now.weekday not in ["sunday"]`},
		{"America/New_York", "2027-03-14T13:00:00Z", `now.hour == 9 && now.weekday > "saturday"`}, // summer time began that night
	} {
		p := mustCompile(t, fmt.Sprintf(`{"timezone":%q,"rules":[{"name":"a","when":%q,"then":"deny"}]}`, c.zone, c.when))
		at, err := p.ParseTime(c.at)
		if err != nil {
			t.Fatal(err)
		}
		if then, later := p.Judge(list, bot, at), p.Judge(list, bot, at.Add(25*time.Hour)); then.Verdict != approval.Deny || later.Verdict != approval.Allow {
			t.Errorf("%s in %s: %s, and 25 hours later %s", c.when, c.zone, then.Why.Text, later.Why.Text)
		}
	}
}

func TestTheVerdictIsTheSameWithinAPeriod(t *testing.T) {
	for when, periods := range map[string]int{
		`tool == "now"`: 1, `now.hour < 13`: 3, `now.minute < 20`: 120, `now.hour < 20 && now.time < "18:10"`: 120,
		`let t = now; t.minute < 5`: 120, `$env.now.minute < 5`: 120,
	} {
		p := mustCompile(t, fmt.Sprintf(`{"timezone":"Asia/Kolkata","rules":[{"name":"a","when":%q,"then":"deny"}]}`, when))
		verdicts := map[string]approval.Verdict{}
		for at := noon; at.Before(noon.Add(2 * time.Hour)); at = at.Add(30 * time.Second) {
			v := p.Judge(list, bot, at).Verdict
			if earlier, ok := verdicts[p.Period(at)]; ok && earlier != v {
				t.Fatalf("%s changes within %s", when, p.Period(at))
			}
			verdicts[p.Period(at)] = v
		}
		if len(verdicts) != periods {
			t.Errorf("%s: two hours have %d periods, want %d", when, len(verdicts), periods)
		}
	}
}
