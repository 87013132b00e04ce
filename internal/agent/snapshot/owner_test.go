package snapshot

import (
	"os"
	"testing"

	"github.com/fermata-gate/fermata/internal/core/policy"
)

const essay = "Hours of work, saved nowhere else, in a good many words.\n"

func TestOnlyContentThatExistsNowhereElseIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy.Snapshots{}, files{".gitignore": ".env\ndist/\ntmp/\nuploads/\nnode_modules/\n", "clean": "committed", "dirty": "committed too"})
	w.commit()
	w.write(files{
		"dirty": "uncommitted", "untracked": "new", ".env": "KEY=1", "uploads/a.png": "photo", "tmp/dev.db": "rows", "dist/app.js": "built",
		"node_modules/x/index.js": "installed", "edited": essay, "replaced": "Also " + essay, "moved": "on the move",
	})
	w.call(func() { w.write(files{"own": "the agent's"}) })
	r := w.call(func() {
		w.remove("clean", "dirty", "untracked", ".env", "uploads", "tmp", "dist", "node_modules", "own")
		w.write(files{"edited": essay + "One more line.\n", "replaced": "Something quite different, though just about as long as that.\n"})
		w.must(os.Rename(w.path("moved"), w.path("arrived")))
	})
	w.wantLost(r, ".env dirty replaced tmp/dev.db untracked uploads/a.png")
	for _, f := range r.Report().Files {
		if f.Path == "dist/app.js" || f.Path == "node_modules/x/index.js" {
			t.Errorf("%s is generated, and was kept", f.Path)
		}
	}
}

func TestWhoseAFileIs(t *testing.T) {
	t.Parallel()
	move := func(w *world) { w.must(os.Rename(w.path("mine"), w.path("x"))) }
	for name, c := range map[string]struct {
		calls []func(*world)
		file  string
		own   bool
	}{
		"made from nothing":         {[]func(*world){func(w *world) { w.write(files{"x": "1"}) }}, "x", true},
		"made and then edited":      {[]func(*world){func(w *world) { w.write(files{"x": "1"}) }, func(w *world) { w.write(files{"x": "2"}) }}, "x", true},
		"an edit of committed text": {[]func(*world){func(w *world) { w.write(files{"clean": "2"}) }}, "clean", true},
		"an edit of the person's":   {[]func(*world){func(w *world) { w.write(files{"mine": essay + "more"}) }}, "mine", false},
		"the person's, moved":       {[]func(*world){move}, "x", false},
		"moved and then edited":     {[]func(*world){move, func(w *world) { w.write(files{"x": essay + "more"}) }}, "x", false},
		"an archive of what went":   {[]func(*world){func(w *world) { w.remove("mine"); w.write(files{"x": "packed"}) }}, "x", false},
		"gone, and back later":      {[]func(*world){func(w *world) { w.remove("mine") }, func(w *world) { w.write(files{"x": essay}) }}, "x", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, policy.Snapshots{}, files{"clean": "1"})
			w.commit()
			w.write(files{"mine": essay})
			for _, change := range c.calls {
				w.call(func() { change(w) })
			}
			if got := w.History("run").Wrote(w.path(c.file)); got != c.own {
				t.Errorf("the agent's = %v, want %v", got, c.own)
			}
			if w.History("another").Wrote(w.path(c.file)) {
				t.Error("it is also another execution's")
			}
			w.write(files{c.file: "The person has now edited it."})
			if w.History("run").Wrote(w.path(c.file)) {
				t.Error("it is still the agent's after the person's edit")
			}
		})
	}
}
