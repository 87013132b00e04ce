package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fermata-gate/fermata/internal/cli/load"
)

// A project is a repository of small source files, and a gate for the hook that runs in it.
type project struct {
	binary, dir, home string
	env               []string
	files, edits      int
}

// A cost is what one process took, or the median of several.
type cost struct{ wall, cpu, megabytes float64 }

// snapshot times whole hook processes with and without snapshots, beside a
// checkpoint into a shadow Git repository, which is how coding agents keep their own.
func (r *run) snapshot(ctx context.Context) error {
	for _, files := range []int{r.files / 10, r.files} {
		if err := r.snapshotOf(ctx, files); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) snapshotOf(ctx context.Context, files int) error {
	p := &project{binary: r.binary, dir: r.folder(), files: files}
	if err := p.fill(); err != nil {
		return err
	}
	off := *p
	for settings, p := range map[string]*project{"{}": p, "snapshots: {enabled: false}": &off} {
		stop, err := p.connect(ctx, r, settings)
		if err != nil {
			return err
		}
		defer stop()
	}
	shadow := slices.Concat(p.env[:2], []string{"GIT_DIR=" + r.folder(), "GIT_WORK_TREE=" + p.dir})
	checkpoint := func() (cost, error) { return p.measure(shadow, "", "sh", "-c", "git add -A && git write-tree >&2") }
	if _, err := p.measure(shadow, "", "git", "init", "-q"); err != nil {
		return err
	}
	const program, read = `"Bash","tool_input":{"command":"cargo run"}`, `"Bash","tool_input":{"command":"git status --short"}`
	named := fmt.Sprintf(`"Edit","tool_input":{"file_path":%q,"old_string":"a","new_string":"b"}`, p.file(0))

	first, _, err := p.call(program)
	if err != nil {
		return err
	}
	fmt.Printf("%d files: the first snapshot took %.0f ms and %.0f MB\n", files, first.wall, first.megabytes)
	costs := map[string][]cost{}
	for round := range 46 {
		note := func(name string, c cost, failure error) {
			if err = errors.Join(err, failure); round >= 5 { // by then both stores are warm
				costs[name] = append(costs[name], c)
			}
		}
		if err := p.edit(); err != nil {
			return err
		}
		c, failure := checkpoint()
		note("git", c, failure)
		for _, call := range [][2]string{{"program", program}, {"named", named}, {"read", read}} {
			for p, suffix := range map[*project]string{p: "", &off: " off"} {
				before, after, failure := p.call(call[1])
				note(call[0]+suffix, before, failure)
				note(call[0]+" after"+suffix, after, nil)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, row := range [][4]string{
		{"Before an unknown program", "program", "git", "Git"},
		{"After it", "program after", "program after off", "snapshots off"},
		{"Before an edit of a named file", "named", "named off", "snapshots off"},
		{"After it", "named after", "named after off", "snapshots off"},
		{"Before a read", "read", "read off", "snapshots off"},
	} {
		ours, theirs := medianCost(costs[row[1]]), medianCost(costs[row[2]])
		compare(row[0]+", ms", "Fermata", ours.wall, row[3], theirs.wall)
		compare("  of processor time, ms", "Fermata", ours.cpu, row[3], theirs.cpu)
	}
	compare("Peak memory before an unknown program, MB", "Fermata", medianCost(costs["program"]).megabytes, "Git", medianCost(costs["git"]).megabytes)
	if files == r.files {
		return p.proveSnapshot(program)
	}
	return errors.Join(p.thousandCalls(program), p.proveSnapshot(program))
}

func (p *project) file(i int) string {
	return filepath.Join(p.dir, fmt.Sprintf("src/part%d/unit%d/file%d.rs", i/500, i/20, i))
}

// fill writes and commits the files: about 2 KB each, and 20 to a folder.
func (p *project) fill() error {
	for i := range p.files {
		text := strings.Repeat(fmt.Sprintf("pub fn function_%d() {}\n", i), 80)
		if err := errors.Join(os.MkdirAll(filepath.Dir(p.file(i)), 0o755), os.WriteFile(p.file(i), []byte(text), 0o644)); err != nil {
			return err
		}
	}
	_, err := output(p.dir, nil, "sh", "-c", "git init -q && git add -A && git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm First")
	syscall.Sync() // so that writing them out slows no measurement
	return err
}

// edit changes one file, a different one each time.
func (p *project) edit() error {
	p.edits++
	f, err := os.OpenFile(p.file(p.edits*7%p.files), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "// Edit %d.\n", p.edits)
	return errors.Join(err, f.Close())
}

// connect gives the project a gate with these settings, and a home folder that has cached them.
func (p *project) connect(ctx context.Context, r *run, settings string) (stop func(), err error) {
	dir := r.folder()
	if err := os.WriteFile(filepath.Join(dir, "fermata.yaml"), []byte(settings), 0o600); err != nil {
		return nil, err
	}
	s, err := load.Serve(r.binary, dir, "")
	if err != nil {
		return nil, err
	}
	token, err := s.AddAgent(ctx)
	p.home = r.folder()
	p.env = []string{"HOME=" + p.home, "PATH=" + os.Getenv("PATH"), "FERMATA_URL=" + s.URL, "FERMATA_TOKEN=" + token}
	if err == nil {
		_, _, err = p.call(`"Bash","tool_input":{"command":"ls"}`)
	}
	if err != nil {
		s.Kill()
	}
	return s.Kill, err
}

func (p *project) hook(event, call string, flags ...string) (cost, error) {
	input := fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":%s}`, p.dir, event, call)
	return p.measure(p.env, input, append([]string{p.binary, "hook", "claude"}, flags...)...)
}

// call runs the hooks before and after a call, with nothing in between.
func (p *project) call(call string) (before, after cost, err error) {
	if before, err = p.hook("PreToolUse", call, "--wait", "1m"); err == nil {
		after, err = p.hook("PostToolUse", call, "--after")
	}
	return before, after, err
}

// measure runs a process, which must succeed.
func (p *project) measure(env []string, input string, argv ...string) (cost, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = p.dir, env, strings.NewReader(input)
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	state := cmd.ProcessState
	return cost{ms(time.Since(start)), ms(state.UserTime() + state.SystemTime()), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}, nil
}

func medianCost(costs []cost) cost {
	var wall, cpu, megabytes []float64
	for _, c := range costs {
		wall, cpu, megabytes = append(wall, c.wall), append(cpu, c.cpu), append(megabytes, c.megabytes)
	}
	return cost{middle(wall), middle(cpu), middle(megabytes)}
}

// around runs change as a call.
func (p *project) around(call string, change func() error) error {
	_, err := p.hook("PreToolUse", call, "--wait", "1m")
	err = errors.Join(err, change())
	_, afterErr := p.hook("PostToolUse", call, "--after")
	return errors.Join(err, afterErr)
}

// thousandCalls measures the disk that calls take which change one file each.
func (p *project) thousandCalls(call string) error {
	kilobytes := func() (n float64) {
		out, _ := output(p.home, nil, "du", "-sk", ".local/share/fermata/snapshots")
		_, _ = fmt.Sscan(string(out), &n) // a failure shows as zero
		return n
	}
	before := kilobytes()
	for range 1000 {
		if err := p.around(call, p.edit); err != nil {
			return err
		}
	}
	compare("The store after and before 1,000 calls, MB", "after", kilobytes()/1024, "before", before/1024)
	return nil
}

// proveSnapshot checks that the hook really kept the files. One that did not would be quick too.
func (p *project) proveSnapshot(call string) error {
	victim := p.file(p.files / 2)
	if err := p.around(call, func() error { return os.Remove(victim) }); err != nil {
		return err
	}
	_, err := p.measure(p.env, "", p.binary, "undo", "--yes")
	_, missing := os.Stat(victim)
	return errors.Join(err, missing)
}
