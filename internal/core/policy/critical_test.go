package policy

import (
	"fmt"
	"slices"
	"testing"
)

func TestRulesThatCanAllowACriticalCallArePointedOut(t *testing.T) {
	allow := func(when string) string { return fmt.Sprintf(`{"name":"a","when":%q,"then":"allow"}`, when) }
	pointedOut := func(rules ...string) (names []string) {
		for _, note := range withRules(t, rules...).Bypasses() {
			names = append(names, note.Args[0])
		}
		return names
	}
	for when, can := range map[string]bool{
		`true`:                                                  true,
		`tool == "shell"`:                                       true,
		`risk >= "high"`:                                        true,
		`tool == "x" || risk < "critical"`:                      true,
		`any(effects, .risk == "low")`:                          true,
		`parameters.risk == "low"`:                              true,
		`all(parameters.lines, .risk == "low")`:                 true,
		`tool == "x" && risk < "critical"`:                      false,
		`(tool == "x" or tool == "y") and risk != "CRITICAL"`:   false,
		`risk in ["auto", "low"] || risk == "medium"`:           false,
		`risk not in ["critical"]`:                              false,
		`!(tool == "x" || risk > "high")`:                       false,
		`all(effects, .target == "x" && .risk <= "high")`:       false,
		`none(effects, .risk == "critical") && tool == "shell"`: false,
		`not any(effects, #.risk >= "high")`:                    false,
	} {
		if got := len(pointedOut(allow(when))) > 0; got != can {
			t.Errorf("%s: pointed out is %v", when, got)
		}
	}
	for rule, want := range map[string][]string{
		`{"name":"b","when":"risk == 'critical'","then":"ask"}`:                     nil,
		`{"name":"b","when":"risk == 'critical'","then":"ask","observe_only":true}`: {"a"},
		`{"name":"b","when":"risk == 'critical' && tool == 'sql'","then":"ask"}`:    {"a"},
		`{"name":"b","when":"tool == 'pay'","risk":"critical"}`:                     {"a", "b"},
	} {
		if got := pointedOut(allow("true"), rule); !slices.Equal(got, want) {
			t.Errorf("beside %s: got %v, want %v", rule, got, want)
		}
	}
}
