package facts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const work = "Work that is saved nowhere else.\n"

var notes = files{"notes/a.md": work}

// lost lists what a command would lose, from the project's root and without commit ids.
func (p *project) lost(command string) string {
	p.Helper()
	var all []string
	for _, e := range p.judge(p.shell(command)).Effects {
		all = slices.Concat(all, e.Lost.Files, e.Lost.Commits)
	}
	return regexp.MustCompile(`\b[0-9a-f]{7,} `).ReplaceAllString(strings.ReplaceAll(strings.Join(all, ", "), p.root+"/", ""), "")
}

func TestAnEffectNamesTheOnlyCopiesThatItWouldLose(t *testing.T) {
	t.Parallel()
	p := situation{
		Branch:    "main",
		Files:     files{"src/a.go": "a\n", "src/b.go": "b\n", "local.ini": "1\n", "staged.txt": "1\n", ".gitignore": ".env\ndata/\ndist/\nnode_modules/\n"},
		Modified:  files{"src/a.go": work, "local.ini": work, "staged.txt": work},
		Untracked: files{"src/new é.go": work, "src/.hidden": work, ".env": work, "data/dev.db": work, "dist/a.js": "built\n", "node_modules/a/b.js": "b\n"},
	}.layOut(t)
	p.git("commit", "-qm", "Theirs", "--allow-empty")
	p.git("update-ref", "refs/remotes/origin/main", "HEAD")
	p.git("commit", "-qm", "Ours", "--allow-empty", "--amend")
	p.git("update-index", "--skip-worktree", "local.ini")
	p.git("add", "staged.txt")
	for command, want := range map[string]string{
		"rm -rf src":                    "src/.hidden, src/a.go, src/new é.go",
		"rm -rf src/*":                  "src/a.go, src/new é.go",
		"rm src/b.go":                   "",
		"rm local.ini":                  "local.ini",
		"rm -rf gone dist node_modules": "",
		"ssh host rm -rf " + p.root:     "",
		"rm -rf .git":                   "Ours",
		"git reset --hard HEAD~1":       "local.ini, src/a.go, staged.txt, Ours",
		"git restore staged.txt":        "",
		"git checkout HEAD staged.txt":  "staged.txt",
		"git push --force":              "Theirs",
		"git push -f origin main:main":  "Theirs",
		"git clean -fd":                 "src/.hidden, src/new é.go",
		"git clean -fdx":                ".env, data/dev.db, src/.hidden, src/new é.go",
		"git clean -fdX":                ".env, data/dev.db",
		"echo A=1 > .env":               ".env",
	} {
		if got := p.lost(command); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", command, got, want)
		}
	}
}

func TestAnEffectCarriesTheWayToItsLine(t *testing.T) {
	t.Parallel()
	p := situation{Untracked: notes, Files: files{
		"package.json": "{\n  \"name\": \"shop\",\n  \"private\": true,\n  \"scripts\": {\n    \"setup\": \"make fresh\"\n  }\n}\n",
		"Makefile":     "# Tasks.\nfresh: scrub\nscrub:\n\t@sh tidy.sh\n",
		"tidy.sh":      "echo tidying\n. ./lib.sh\nwipe\n",
		"lib.sh":       "\nwipe() {\n  python3 wipe.py\n}\n",
		"wipe.py":      "import shutil\n\nshutil.rmtree('notes')\n",
		"b.sql":        "-- Tidy up.\nSELECT 1;\n\nDROP TABLE orders;\n",
	}}.layOut(t)
	step := func(file string, line int, text string) approval.Step {
		return approval.Step{File: filepath.Join(p.root, file), Line: line, Text: text}
	}
	for command, want := range map[string][]approval.Step{
		"ls && npm run setup": {
			{Text: "npm run setup"}, step("package.json", 5, "make fresh"), step("Makefile", 2, "fresh: scrub"), step("Makefile", 4, "@sh tidy.sh"),
			step("tidy.sh", 2, ". ./lib.sh"), step("lib.sh", 3, "python3 wipe.py"), step("wipe.py", 3, "shutil.rmtree('notes')"),
		},
		"psql -f b.sql": {{Text: "psql -f b.sql"}, step("b.sql", 4, "DROP TABLE orders")},
	} {
		e := p.judge(p.shell(command)).Effects[0]
		if diff := cmp.Diff(want, e.Via); diff != "" || e.Source != want[0].Text {
			t.Errorf("%s: the source is %q, and the way differs:\n%s", command, e.Source, diff)
		}
	}
}

func TestFactsLowerARiskOnlyInDev(t *testing.T) {
	t.Parallel()
	p := situation{Branch: "fix/a", Worktree: "../wt", Files: files{"src/a.go": "a\n", "purge.sh": "ls\n", "drop.sql": "SELECT 1;\n"}}.layOut(t)
	for _, command := range []string{"rm -rf src", "git reset --hard", "git push", "./purge.sh", "psql -f drop.sql", "echo > ../wt/src/a.go"} {
		for env := approval.Dev; env <= approval.Prod; env++ {
			call := p.shell(command)
			call.Environment = env
			without := judge(t, call)
			with := p.judge(call)
			if lowered := with.Risk < without.Risk || with.Effects[0].Irreversible != without.Effects[0].Irreversible; lowered != (env == approval.Dev) {
				t.Errorf("%s in %s: %s without facts, and %s with them", command, env, without.Risk, with.Risk)
			}
		}
	}
}

func TestAnotherProgramsCommandMayRunAnywhere(t *testing.T) {
	t.Parallel()
	p := situation{Files: files{"src/a.go": "a\n"}, Untracked: notes}.layOut(t)
	for _, row := range []struct {
		tool, key, value string
		want             approval.Verdict
	}{
		{"mcp__ssh__exec", "command", "rm -rf src", approval.Ask},
		{"mcp__files__delete_directory", "path", "src", approval.Ask},
		{"mcp__files__delete_directory", "path", p.root + "/src", approval.Allow},
		{"mcp__files__delete_file", "path", p.root + "/notes/a.md", approval.Ask},
	} {
		if got := p.judge(p.call(row.tool, wire.Member(row.key, row.value))).Verdict; got != row.want {
			t.Errorf("%s %s: got %s", row.tool, row.value, got)
		}
	}
}

// A grant that was stored without facts has the likeness that the call has without them.
func TestFactsChangeLikenessOnlyWithTheEffects(t *testing.T) {
	t.Parallel()
	p := situation{
		Files:     files{"package.json": `{"scripts": {"test": "./t.sh"}}`, "t.sh": "mktemp\nrm -rf dist\ngo test ./...\n", "a.go": "a\n", "q.sql": "SELECT 1;\n"},
		Untracked: files{"notes/a.md": work, "docs/a.md": work}, Modified: files{"a.go": work}, Environ: files{"OUT": "dist"},
	}.layOut(t)
	for _, command := range []string{
		"npm test", "sh t.sh; d=$(mktemp -d); rm -rf $d", "rm -rf notes", "git reset --hard", "git clean -fd", "psql -f q.sql", `cd notes; cat a.md; ls "$OUT"`,
	} {
		call := p.shell(command)
		without := judge(t, call)
		if with := p.judge(call); with.Like != without.Like || with.Evidence != "" || len(call.Facts) == 0 {
			t.Errorf("%s: with %d facts, %v became %v", command, len(call.Facts), without.Effects, with.Effects)
		}
	}
	judged := func(script string) [2]string {
		p.write(files{"t.sh": script})
		j := p.judge(p.shell("npm test"))
		return [2]string{j.Like, j.Evidence}
	}
	first := judged("rm -rf notes\n")
	p.write(files{"notes/b.md": work})
	if judged("# Tidy up.\necho tidying\nrm  -rf \"notes\"\ngo vet\n") != first {
		t.Error("a harmless change to the script made the call unlike itself")
	}
	for _, script := range []string{"rm -rf notes docs\n", "rm -rf docs\n", "rm -rf notes\ndropdb shop\n"} {
		if got := judged(script); got[0] == first[0] || got[1] == first[1] {
			t.Errorf("%q is taken for the script that was approved", script)
		}
	}
}

func TestAnEditIsJudgedFromTheSameFacts(t *testing.T) {
	t.Parallel()
	p := situation{Files: files{"Makefile": "a:\n\tgit push -f origin main\nb:\n\tkubectl --context prod delete ns shop\n"}}.layOut(t)
	call := p.shell("make a")
	p.judge(call)
	if call.Parameters = wire.Member("command", "make b"); judge(t, call).Risk != approval.Critical {
		t.Errorf("got %v", judge(t, call).Effects)
	}
}

func TestNoSecretTravels(t *testing.T) {
	t.Parallel()
	p := situation{
		Environ: files{"DEPLOY_TOKEN": "s3cret-of-agent", "PLAIN": "s3cret-unnamed", "DATABASE_URL": "postgres://u:s3cret-in-url@db.prod.example.com/a?k=s3cret"},
		Untracked: files{
			".env": "DATABASE_URL=postgres://u:s3cret/in@env@db.prod.example.com/a\nMAIL_PASSWORD=s3cret-of-env\nOTHER=s3cret-other\n",
		},
		Symlinks: files{"settings.sh": ".env"},
		Files: files{
			"package.json": `{"config": {"k": "s3cret-setting"}, "scripts": {"go": "API_TOKEN=s3cret-task ./r.sh"}}`,
			"r.sh": "# the way in is s3cret-comment\n. ./.env\n. ./settings.sh\nPASSWORD='s3cret with spaces'\nexport API_KEY=s3cret/slash\n" +
				"tool s3cret-of-agent s3cret-of-env \"$PLAIN\" $DEPLOY_TOKEN\nmysql -ps3cret-flag -e 'drop table a'\n" +
				"curl -H 'Authorization: Bearer s3cret-header-0123456789' https://u:s3cret-url@example.com\n" +
				"psql $DATABASE_URL -f a.sql\nnpx prisma db push\npython3 a.py\n",
			"a.py":  "client(password=\"s3cret phrase\", api_key='s3cret two')\nSECRET_KEY = 's3cret three'\n",
			"a.sql": "CREATE ROLE a PASSWORD 's3cret-role';\nINSERT INTO users VALUES (1, 's3cret-row');\n",
		},
	}.layOut(t)
	call := p.shell("npm run go")
	j := p.judge(call)
	data, _ := wire.Marshal([]any{call, j.Effects})
	if leaks := regexp.MustCompile(`s3cret[^"\\]{0,12}`).FindAllString(string(data), -1); leaks != nil {
		t.Errorf("these travel: %q", leaks)
	}
	for _, want := range []string{"db.prod.example.com", "client(password=", "INSERT INTO users"} {
		if !strings.Contains(string(data), want) {
			t.Errorf("%s was not read, so this test shows too little", want)
		}
	}
}

func TestLookingRunsNothingThatTheProjectOrTheCallNames(t *testing.T) {
	t.Parallel()
	marks := t.TempDir()
	mark := func(name string) string { return "touch " + filepath.Join(marks, name) }
	p := situation{Branch: "main", Files: files{
		"src/b.go": "text\n", "docs/c.md": "text\n", "Makefile": "A := $(shell " + mark("make") + ")\nall:\n\t+" + mark("recipe") + "\n",
	}}.layOut(t)
	for key, value := range map[string]string{
		"core.fsmonitor":        mark("monitor") + "; false",
		"core.pager":            mark("pager"),
		"filter.One.clean":      mark("clean") + "; cat",
		"filter.One.required":   "true",
		"filter.t.w.o.process":  mark("process"),
		"filter.t.w.o.required": "false",
	} {
		p.git("config", key, value)
	}
	p.write(files{
		".git/info/attributes":         "*.go filter=One\n*.md filter=t.w.o\n",
		".git/hooks/post-index-change": "#!/bin/sh\n" + mark("hook") + "\n",
		// The same size as before, so that Git must read them to compare.
		"src/b.go": "TEXT\n", "docs/c.md": "TEXT\n",
	})
	got := p.lost("git reset --hard HEAD~0; make; git clean -fdx; git push -f; rm -rf src $(" + mark("call") + ")")
	if !strings.Contains(got, "docs/c.md, src/b.go") {
		t.Errorf("it would lose %q", got)
	}
	if ran, _ := os.ReadDir(marks); len(ran) > 0 {
		t.Errorf("looking ran %v", ran)
	}
	_ = exec.Command("git", "-C", p.root, "status").Run() // fails, since the filters are no filters
	if ran, _ := os.ReadDir(marks); len(ran) == 0 {
		t.Error("a plain git status ran nothing either, so this test shows nothing")
	}
}

func TestPastALimitACallIsJudgedNoMoreLooselyThanWithoutFacts(t *testing.T) {
	t.Parallel()
	awkward := files{
		"src/a.go":        "a\n",
		"purge-huge.sh":   strings.Repeat("ls\n", 100_000),
		"purge-binary.sh": "ls\n\x00\x01",
		"purge-utf16.sh":  "\xff\xfel\x00s\x00",
		"purge-grows.sh":  "./purge-grows.sh x$1\n./purge-grows.sh y$1\n",
		"purge-nests.sh":  strings.Repeat("(", 50_000),
		"purge-wide.sh":   "for i in " + strings.Repeat("a ", 2000) + "; do for j in " + strings.Repeat("a ", 2000) + "; do ls; done; done\n",
		"Makefile":        "A0 = xx\n",
	}
	for i := range 200 {
		awkward[fmt.Sprintf("deep/%d.sh", i)] = fmt.Sprintf("./deep/%d.sh\n", i+1)
		awkward[fmt.Sprintf("many/%d.sh", i)] = "ls\n"
		awkward["purge-many.sh"] += fmt.Sprintf("./many/%d.sh\n", i)
		awkward["Makefile"] += fmt.Sprintf("A%d := $(A%d)$(A%d)\n", i+1, i, i)
	}
	awkward["purge-deep.sh"], awkward["deep/200.sh"] = "./deep/0.sh\n", "ls\n"
	awkward["Makefile"] += "include Makefile\npurge:\n\techo $(A200)\n"
	p := situation{Files: awkward, Symlinks: files{"purge-loop.sh": "purge-loop.sh", "purge-device.sh": "/dev/zero"}}.layOut(t)
	commands := []string{"make purge", "./purge-loop.sh", "./purge-device.sh"}
	if exec.Command("mkfifo", filepath.Join(p.root, "purge-pipe.sh")).Run() == nil {
		commands = append(commands, "sh purge-pipe.sh")
	}
	for name := range awkward {
		if strings.HasPrefix(name, "purge-") {
			commands = append(commands, "./"+name)
		}
	}
	for _, command := range commands {
		if j := p.judge(p.shell(command)); j.Verdict != approval.Ask {
			t.Errorf("%s passes: %v", command, j.Effects)
		}
	}
	// What a script spends is not taken from the rest of the call.
	if j := p.judge(p.shell("sh < purge-wide.sh; rm -rf ~")); j.Risk != approval.Critical {
		t.Errorf("got %v", j.Effects)
	}
	p.options.Timeout = time.Nanosecond
	if j := p.judge(p.shell("rm -rf src")); j.Verdict != approval.Ask {
		t.Errorf("out of time, got %v", j.Effects)
	}
}

// history is a [facts.History] in which the agent wrote one file, and snapshots keep small ones.
type history struct{ wrote string }

func (h history) Wrote(path string) bool        { return path == h.wrote }
func (history) Keeps(_ string, size int64) bool { return size < 100 }

func TestHistoryTellsTheAgentsFilesAndWhatASnapshotKeeps(t *testing.T) {
	t.Parallel()
	p := situation{Untracked: files{"mine.md": work, "yours.md": work, "big.md": strings.Repeat(work, 9), "app.db": work}}.layOut(t)
	p.options.History = history{filepath.Join(p.root, "mine.md")}
	for command, want := range map[string]approval.Verdict{
		"rm mine.md": approval.Allow, "rm yours.md": approval.Ask,
		"echo > yours.md": approval.Allow, "echo > big.md": approval.Ask, "echo > app.db": approval.Ask,
	} {
		if got := p.judge(p.shell(command)).Verdict; got != want {
			t.Errorf("%s: got %s", command, got)
		}
	}
}

func TestAProjectBehindALinkIsStillTheProject(t *testing.T) {
	t.Parallel()
	p := situation{Files: files{"src/a.go": "a\n"}, Untracked: notes, Symlinks: files{"../alias": "project"}}.layOut(t)
	p.root = filepath.Join(p.home, "alias")
	if j := p.judge(p.shell("rm -rf src/")); j.Verdict != approval.Allow {
		t.Errorf("got %v", j.Effects)
	}
	if got := p.lost("rm -rf notes/*"); got != "notes/a.md" {
		t.Errorf("it would lose %q", got)
	}
}

func TestACallThatNeedsNoFactsIsAssessedOnce(t *testing.T) {
	t.Parallel()
	p := situation{}.layOut(t)
	for _, command := range []string{"ls -la", "git status", "cat README.md", "go vet ./..."} {
		call, times := p.shell(command), 0
		facts.Gather(t.Context(), call, func(call *approval.Call) risk.Assessment {
			times++
			return judge(t, call).Assessment
		}, p.options)
		if times != 1 || call.Facts != nil {
			t.Errorf("%s: assessed %d times, with the facts %v", command, times, call.Facts)
		}
	}
}

// BenchmarkGather measures all the asking and looking for one call.
func BenchmarkGather(b *testing.B) {
	p := situation{Untracked: files{"dist/a.js": "built\n", "notes/a.md": work}, Files: files{
		".gitignore":   "dist/\n",
		"package.json": `{"scripts": {"pretest": "make gen", "test": "./check.sh"}}`,
		"Makefile":     "GO ?= go\ngen:\n\t$(GO) generate ./...\nclean:\n\trm -rf dist\n",
		"check.sh":     "#!/bin/bash\nset -euo pipefail\ncd \"$(dirname \"$0\")\"\n. ./lib.sh\nrun vitest\n",
		"lib.sh":       "run() { echo \"$1\"; \"$@\"; }\n",
	}}.layOut(b)
	analyzer, err := risk.New(risk.Settings{})
	if err != nil {
		b.Fatal(err)
	}
	assess := func(call *approval.Call) risk.Assessment { return analyzer.Assess(call, approval.Dev) }
	for _, row := range [][2]string{
		{"no-facts", "git status"}, {"one-path", "cat README.md"}, {"four-files", "npm test"}, {"asks-git", "rm -rf notes"}, {"file-and-git", "make clean"},
	} {
		b.Run(row[0], func(b *testing.B) {
			call := p.shell(row[1])
			b.ReportAllocs()
			for b.Loop() {
				facts.Gather(b.Context(), call, assess, p.options)
			}
		})
	}
}
