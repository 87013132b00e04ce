package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

const (
	maxFacts    = 12
	maxExamples = 5
	maxText     = 200 // of one name or commit subject
)

// A preview looks up what a call would destroy, as things stand now. It lists
// folders and asks git; it opens no file and runs no part of the call. What it
// cannot find out, it leaves unsaid.
type preview struct {
	facts chan<- approval.Message
	done  <-chan struct{} // closed when nobody is listening
}

// impact returns the facts that can be had about effects within budget.
func impact(ctx context.Context, effects []approval.Effect, budget time.Duration) []approval.Message {
	ctx, stop := context.WithTimeout(ctx, budget)
	defer stop()
	// The lookups stop a little early, to hand in what they have. One that is
	// stuck on a dead mount is left behind.
	work, stopWork := context.WithTimeout(ctx, budget*9/10)
	defer stopWork()
	found := make(chan approval.Message)
	go func() {
		defer close(found)
		p := preview{facts: found, done: ctx.Done()}
		for _, e := range effects {
			if work.Err() == nil {
				p.effect(work, e)
			}
		}
	}()

	var facts []approval.Message
	for len(facts) <= maxFacts && ctx.Err() == nil {
		select {
		case fact, more := <-found:
			switch {
			case !more && work.Err() == nil:
				return facts
			case !more:
				stop()
			case !slices.ContainsFunc(facts, func(m approval.Message) bool { return m.Text == fact.Text }):
				facts = append(facts, fact)
			}
		case <-ctx.Done():
		}
	}
	return append(facts[:min(len(facts), maxFacts)], phrase.New("impact.partial"))
}

func (p preview) say(key string, args ...string) {
	select {
	case p.facts <- phrase.New(key, args...):
	case <-p.done:
	}
}

func (p preview) effect(ctx context.Context, e approval.Effect) {
	place := filepath.FromSlash(e.Target)
	if !filepath.IsAbs(place) || strings.Contains(place, "…") || strings.Contains(place, "${") || strings.Contains(place, "**") {
		return
	}
	switch key, args := e.Sentence.Key, e.Sentence.Args; {
	case key == risk.KeyDeleteFile || key == risk.KeyDeleteTree:
		p.deletion(ctx, place, key == risk.KeyDeleteTree)
	case key == risk.KeyGitResetHard && len(args) > 0:
		p.reset(ctx, repository(place), args[0])
	case key == risk.KeyGitForcePush && len(args) > 2:
		p.forcePush(ctx, repository(place), args[0], args[1], args[2])
	case key == risk.KeyGitClean && len(args) > 0:
		p.list("impact.untracked", repository(place).untracked(ctx, args[0]))
	case key == risk.KeyGitDiscard && len(args) > 0:
		p.list("impact.uncommitted", repository(place).changed(ctx, false, args[0]))
	}
}

// list says how many names there are and gives the first few, if there are any.
func (p preview) list(key string, names []string) {
	if len(names) > 0 {
		p.say(key, strconv.Itoa(len(names)), examples(names, len(names)))
	}
}

func examples(names []string, total int) string {
	var shown []string
	for _, name := range names[:min(len(names), maxExamples)] {
		shown = append(shown, redact.Line(name, maxText))
	}
	if total > len(shown) {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}

func (p preview) reset(ctx context.Context, repo repository, revision string) {
	p.list("impact.uncommitted", repo.changed(ctx, false, ":/"))
	if target, ok := repo.commit(ctx, revision); ok {
		if n, subjects, ok := repo.commits(ctx, "HEAD", "^"+target); ok && n > 0 {
			p.say("impact.reset", strconv.Itoa(n), examples(subjects, n))
		}
	}
}

// forcePush asks the remote nothing: that would use the network and credentials.
func (p preview) forcePush(ctx context.Context, repo repository, remote, branch, local string) {
	if branch == "HEAD" {
		branch, _ = repo.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	}
	name := remote + "/" + strings.TrimPrefix(strings.TrimSpace(branch), "refs/heads/")
	theirs, known := repo.commit(ctx, "refs/remotes/"+name)
	ours, ok := repo.commit(ctx, local)
	if !known || !ok {
		return
	}
	if n, subjects, ok := repo.commits(ctx, theirs, "^"+ours); ok && n > 0 {
		p.say("impact.force_push", name, strconv.Itoa(n), examples(subjects, n))
	} else if ok {
		p.say("impact.force_push_ok", name)
	}
}

func (p preview) deletion(ctx context.Context, pattern string, recursive bool) {
	paths, err := expand(pattern)
	if err != nil {
		return
	}
	if len(paths) == 0 {
		p.say("impact.absent", pattern)
		return
	}
	if target, err := os.Readlink(paths[0]); err == nil && len(paths) == 1 {
		p.say("impact.link", paths[0], target)
		return
	}
	// Counting a huge tree must leave time for the questions that matter more.
	deadline, _ := ctx.Deadline()
	t := tally{recursive: recursive, until: time.Now().Add(time.Until(deadline) / 2)}
	doomed := map[string]bool{}
	for _, path := range paths {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		doomed[path] = true
		if root, ok := enclosingRepository(filepath.Dir(path), ""); ok && !slices.Contains(t.around, root) {
			t.around = append(t.around, root)
		}
		t.add(path)
	}
	key := "impact.files"
	if t.partial {
		key = "impact.files_at_least"
	}
	p.say(key, pattern, strconv.Itoa(t.files), humanize.IBytes(t.bytes))

	var lost []string
	for _, root := range slices.Concat(t.around, t.inside) {
		for _, name := range repository(root).changed(ctx, true, ".") {
			if path := filepath.Join(root, name); doomed[path] || recursive && under(doomed, path) {
				lost = append(lost, name)
			}
		}
	}
	p.list("impact.uncommitted", lost)
	for _, root := range t.inside {
		if n, subjects, ok := repository(root).commits(ctx, "--branches", "--not", "--remotes"); ok && n > 0 {
			p.say("impact.unpushed", root, strconv.Itoa(n), examples(subjects, n))
		}
	}
}

// expand returns the paths that a shell would make of pattern.
func expand(pattern string) ([]string, error) {
	if _, err := os.Lstat(pattern); err == nil {
		return []string{pattern}, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths, err := filepath.Glob(pattern)
	return slices.DeleteFunc(paths, func(path string) bool {
		return filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
	}), err
}

func under(dirs map[string]bool, path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if dirs[filepath.Dir(path)] {
			return true
		}
	}
	return false
}

// A tally counts files without following links.
type tally struct {
	recursive bool
	until     time.Time

	files   int
	bytes   uint64
	partial bool
	// The repositories that hold what was counted, and those that it holds.
	around, inside []string
}

func (t *tally) add(root string) {
	// The function returns no error: what cannot be read makes the count partial.
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case time.Now().After(t.until):
			t.partial = true
			return fs.SkipAll
		case err != nil:
			t.partial = true
		case d.IsDir() && !t.recursive:
			return fs.SkipDir
		case d.IsDir() && d.Name() == ".git":
			t.inside = append(t.inside, filepath.Dir(path))
		case !d.IsDir():
			t.files++
			if info, err := d.Info(); err == nil {
				t.bytes += uint64(max(info.Size(), 0))
			}
		}
		return nil
	})
}
