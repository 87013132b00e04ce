package settings

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const programs = `programs:
  - names: shopctl
    valued: --region -r
    commands:
      - names: sql
        language: postgresql
        code: -c
        else: sql_client
    rules:
      - {when: orders list|show, does: inspects}
      - when: reindex --from-scratch
        does: destroys uses_database
    else: changes
  - names: tidy.sh
    else: builds
`

func TestProgramsMeanTheSameHoweverTheyAreTyped(t *testing.T) {
	want := load(t, write(t, programs)).Policy.Programs
	typed := strings.NewReplacer("--region -r", "[--region, -r]", "reindex --from", "reindex   --from", "postgresql", "PostgreSQL",
		"destroys uses_database", "USES_DATABASE  Destroys", "\n", "\r\n").Replace(programs)
	if diff := cmp.Diff(want, load(t, write(t, "\uFEFF"+typed)).Policy.Programs); diff != "" || len(want) != 2 {
		t.Errorf("%d rows: %s", len(want), diff)
	}
}

func TestAMistakeInAProgramNamesItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"tidy.sh", "bash", `:14: programs[1].names: "bash" cannot be redefined`},
		{"tidy.sh", "[tidy.sh, SUDO]", `:14: programs[1].names: "sudo" cannot be redefined`},
		{"tidy.sh", "python3.12", `:14: programs[1].names: "python3.12" cannot be redefined`},
		{"tidy.sh", "npx", `:14: programs[1].names: "npx" cannot be redefined`},
		{"tidy.sh", "fermata", `:14: programs[1].names: "fermata" cannot be redefined`},
		{"tidy.sh", "claude", `:14: programs[1].names: "claude" cannot be redefined`},
		{"tidy.sh", "shopctl", `:14: programs[1].names: "shopctl" already has a row`},
		{"tidy.sh", "./scripts/tidy.sh", `:14: programs[1].names: write "./scripts/tidy.sh" as "tidy.sh"`},
		{"tidy.sh", "a, b", ":14: programs[1].names: put spaces between"},
		{"tidy.sh", `"*"`, ":14: programs[1].names: \"*\": a * can only follow"},
		{"tidy.sh", "{a: b}", ":14: programs[1].names: must be words"},
		{"names: tidy.sh", "name: tidy.sh", ":14: programs[1].name: unknown key"},
		{"    else: builds\n", "", ":14: programs[1]: says nothing of what it does"},
		{"else: builds", "else: harmless", `:15: programs[1].else: unknown value "harmless": use one of inspects`},
		{"else: builds", "else: builds destroys", ":15: programs[1].else: \"builds destroys\" has more than one effect"},
		{"else: builds", "else: hosted", ":15: programs[1].else: needs an effect or a reader"},
		{"--region -r", "region", `:3: programs[0].valued: "region" is not an option`},
		{"postgresql", "cobol", `:6: programs[0].commands[0].language: unknown language "cobol"`},
		{"code: -c", "roles: query", `:7: programs[0].commands[0].roles: unknown role "query"`},
		{"list|show", "list | show", ":10: programs[0].rules[0].when: \"orders list | show\" has an empty alternative"},
		{"reindex --from-scratch", "reindex|--all", ":11: programs[0].rules[1].when: \"reindex|--all\": a term is either"},
		{"reindex --from-scratch", "[reindex, rebuild]", ":11: programs[0].rules[1].when: "},
		{"reindex --from-scratch", "!--keep reindex", `:11: YAML reads "!--keep" as a tag`},
		{"        does: destroys uses_database\n", "", ":11: programs[0].rules[1]: needs when, and does"},
	} {
		if _, err := Load(write(t, strings.Replace(programs, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}
