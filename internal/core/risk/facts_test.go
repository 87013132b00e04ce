package risk_test

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

// withEveryFile answers a call's questions as if every file held text.
func withEveryFile(a *risk.Analyzer, call *approval.Call, text string, env approval.Environment) risk.Assessment {
	got := a.Assess(call, env)
	for round := 0; round < 4 && len(got.Missing) > 0; round++ {
		for _, q := range got.Missing {
			call.Facts = append(call.Facts, approval.Fact{Question: q, Type: approval.EntryFile, Text: text})
		}
		got = a.Assess(call, env)
	}
	return got
}

// Whatever a file says, reading it must not fail, and outside dev must not lower the risk.
func FuzzFollowing(f *testing.F) {
	for _, seed := range []string{
		"case $1 in a|b*) rm -rf x;; *) exit;; esac; [[ $# -gt 1 && ! -f y ]] || . ./z",
		"while getopts a:b o; do shift; done; f() { return; }; if f; then cd q; elif [ -z $A ]; then rm -rf $A/*; fi",
		"import sys, u\n@c.command()\ndef a():\n    pass\nif sys.argv[1:] == 'a' or not p.parse_args().b:\n    a()\nelse:\n    b()\n",
		"const a = () => { require('./b') }; switch (process.argv[2]) { case 'a': a(); break; default: } if (x) y; else { z }",
		"def a\n  1\nend\ncase ARGV[0]\nwhen 'a', 'b'\n  a\nelse\n  b\nend\n", "sub a { 1 } if ($ARGV[0] eq 'a') { a() } elsif (1) { }",
		"./start-helper",
		"a: b\n\trm -rf $(X)\n", `{"workspaces": ["*"], "scripts": {"a": "npm run a -ws"}}`, "DROP TABLE a; -- b\nINSERT INTO c VALUES ('d');",
	} {
		f.Add(seed)
	}
	a := analyzer(f, risk.Settings{})
	f.Fuzz(func(t *testing.T, text string) {
		for _, command := range []string{
			"./purge a -b", "source x; f", "python3 x.py a", "node x.js a", "ruby x.rb a", "perl x.pl a", "make a", "just a", "task a", "npm run a", "psql -f x",
		} {
			without := a.Assess(shell(command), approval.Staging)
			with := withEveryFile(a, shell(command), text, approval.Staging)
			if with.Risk < without.Risk {
				t.Errorf("%s: fell from %s to %s", command, without.Risk, with.Risk)
			}
			for _, e := range with.All {
				if e.Opaque || strings.HasSuffix(e.Sentence.Key, ".failed") {
					t.Errorf("%s: %s", command, e.Sentence.Key)
				}
			}
		}
	})
}
