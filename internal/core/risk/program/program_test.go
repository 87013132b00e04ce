package program

import (
	"slices"
	"strings"
	"testing"
)

func TestEachProgramHasOneRow(t *testing.T) {
	seen := map[string]bool{}
	for _, family := range Families() {
		for _, p := range family {
			for name := range strings.SplitSeq(string(p.Names), " ") {
				if seen[name] || name == "" || name != strings.ToLower(name) {
					t.Errorf("%q is repeated, empty or not in lower case", name)
				}
				seen[name] = true
			}
			for _, rule := range p.Rules {
				if slices.Contains(strings.Split(string(rule.When), " "), "") {
					t.Errorf("%s: the pattern %q has an empty term", p.Names, rule.When)
				}
			}
		}
	}
	t.Logf("%d names", len(seen))
}

func TestRead(t *testing.T) {
	for line, want := range map[string]struct {
		does      Does
		tail      string
		rehearses bool
	}{
		"/usr/bin/Python3.12 -u run.py -c":                {Interprets, "run.py -c", false},
		"sudo -Eu root rm -e x":                           {Runs, "rm -e x", false},
		"ssh host rm -G x":                                {RunsOver, "rm -G x", false},
		"timeout -s KILL 5 make -j":                       {Runs, "make -j", false},
		"kubectl -n get delete pod":                       {Destroys, "pod", false},
		"kubectl get secret a -oyaml":                     {Reveals, "a -oyaml", false},
		"kubectl get secret -o name":                      {Inspects, "secret -o name", false},
		"kubectl apply --dry-run=client":                  {Changes, "", true},
		"kubectl apply --dry-run=client --dry-run=none":   {Changes, "", false},
		"gcloud compute instances add-iam-policy-binding": {Grants, "", false},
		"dropdb --help":                                   {DestroysService, "", true},
		"dropdb --unknown --help":                         {DestroysService, "", false},
	} {
		u := Table{}.Read(strings.Fields(line))
		if tail := strings.Join(u.Tail, " "); u.Effect|u.Reader != want.does || tail != want.tail || u.Rehearses() != want.rehearses {
			t.Errorf("%s: got %d, %q, %v", line, u.Does(), tail, u.Rehearses())
		}
	}
}
