package console

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/review"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A page of a review ends after this many items or lines. One item with more
// lines than that is cut, and accepting it asks first.
const (
	maxPageItems = 200
	maxPageLines = 10_000
)

func reviewPage(id string) string { return "/reviews/" + id }

func (c *console) listReviews(v *visit) error {
	all := v.query("all") != ""
	page, err := c.Reviews.Reviews(v.ctx, v.caller, store.ReviewFilter{Unfinished: !all}, v.paging())
	if err != nil {
		return err
	}
	return v.render("reviews", "nav.reviews", struct {
		All   bool
		Items []approval.Review
		Pager pager
	}{all, page.Items, v.pager(page.Next)})
}

// A reviewView is one page of a review.
type reviewView struct {
	*approval.Review
	// Mine is true if the reader can decide now.
	Mine  bool
	Split bool
	Tree  []treeEntry
	Shown []fileView
	// From and To are the numbers of the page's first and last item.
	From, To int
	Pager    pager
	// Previous is the address of the page before, and Focus the id of the item to start at.
	Previous, Focus string
	// Unwritten are the accepted items that need someone to act.
	Unwritten []approval.ReviewItem
	// AwaitsAgent is true until the agent has tried to write what was accepted.
	AwaitsAgent bool
	// Live is true for an update of an open page, which needs no diffs, since those never change.
	Live bool
}

// A treeEntry is a file in the list beside the diffs.
type treeEntry struct {
	// Folder is set on the first file of each.
	Folder, Name, Link string
	Decided, Items     int
}

type fileView struct {
	approval.ReviewFile
	Items []itemView
}

// Undecided lists the ids of the file's items that this page shows whole and that are pending.
func (f fileView) Undecided() (ids []string) {
	for _, it := range f.Items {
		if it.State == approval.ItemPending && !it.Cut {
			ids = append(ids, it.ID)
		}
	}
	return ids
}

type itemView struct {
	approval.ReviewItem
	Rows []review.Row
	Cut  bool
}

// Pairs lays the item out side by side.
func (it itemView) Pairs() []review.Pair { return review.Pairs(it.Rows) }

func (c *console) review(v *visit) error {
	r, err := c.Reviews.Review(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	from, _ := strconv.Atoi(v.query("from")) // anything else is wherever there is most to do
	p := &reviewView{
		Review: &r, Mine: slices.Contains(r.Assignees, v.me().Name), From: min(max(from, 1), len(r.Items)),
		Split: cmp.Or(v.query("view"), preference(v.r, "diff")) == "split", Unwritten: review.Unwritten(&r), AwaitsAgent: review.AwaitsAgent(&r),
		Live: v.r.Header.Get("X-Live") != "",
	}
	if first := slices.IndexFunc(r.Items, pending) + 1; from < 1 && first > 1 && len(p.Unwritten) == 0 {
		for p.Focus = r.Items[first-1].ID; p.pageEnd(p.From) < first; {
			p.From = p.pageEnd(p.From) + 1
		}
	}
	v.url = p.pageFrom(p.From)
	p.layOut()
	p.plantTree()
	return v.render("review", "review.title", p, r.ShortID())
}

func pending(it approval.ReviewItem) bool { return it.State == approval.ItemPending }

// pageEnd returns the number of the last item on a page that starts with the item from.
func (p *reviewView) pageEnd(from int) int {
	lines := 0
	for i, it := range p.Items[from-1:] {
		if lines += strings.Count(it.Diff, "\n"); i == maxPageItems || i > 0 && lines > maxPageLines {
			return from + i - 1
		}
	}
	return len(p.Items)
}

// layOut fills the page with items.
func (p *reviewView) layOut() {
	p.To = p.pageEnd(p.From)
	for i, it := range p.Items[p.From-1 : p.To] {
		if i == 0 || p.Shown[len(p.Shown)-1].Path != it.Path {
			file := slices.IndexFunc(p.Files, func(f approval.ReviewFile) bool { return f.Path == it.Path })
			p.Shown = append(p.Shown, fileView{ReviewFile: p.Files[file]})
		}
		shown, cut := firstLines(it.Diff)
		if p.Live {
			shown = ""
		}
		f := &p.Shown[len(p.Shown)-1]
		f.Items = append(f.Items, itemView{it, review.Rows(shown), cut})
	}
	if p.To < len(p.Items) {
		p.Pager.Next = p.pageFrom(p.To+1) + "#item-" + p.Items[p.To].ID
	}
	for start := 1; start < p.From; start = p.pageEnd(start) + 1 {
		p.Pager.First, p.Previous = p.pageFrom(1), p.pageFrom(start)+"#item-"+p.Items[p.From-2].ID
	}
}

func (p *reviewView) pageFrom(item int) string {
	return reviewPage(p.ID) + "?from=" + strconv.Itoa(item)
}

// firstLines returns as much of text as a page holds.
func firstLines(text string) (shown string, cut bool) {
	lines := strings.SplitAfterN(text, "\n", maxPageLines+1)
	if len(lines) <= maxPageLines {
		return text, false
	}
	rest := lines[maxPageLines]
	return text[:len(text)-len(rest)], rest != ""
}

// plantTree lists every file under its folder, with a link to its first item.
func (p *reviewView) plantTree() {
	items := review.ByPath(p.Items)
	files := slices.SortedStableFunc(slices.Values(p.Files), func(a, b approval.ReviewFile) int {
		return strings.Compare(folderOf(a.Path), folderOf(b.Path))
	})
	last := ""
	for _, f := range files {
		own := items[f.Path]
		if len(own) == 0 {
			continue
		}
		e := treeEntry{Name: path.Base(f.Path), Link: "#item-" + own[0].ID, Items: len(own)}
		if n, _ := strconv.Atoi(own[0].ID); n < p.From || n > p.To {
			e.Link = p.pageFrom(n)
		}
		if folder := folderOf(f.Path); folder != last {
			e.Folder, last = folder, folder
		}
		for _, it := range own {
			if it.DecidedBy != "" {
				e.Decided++
			}
		}
		p.Tree = append(p.Tree, e)
	}
}

func folderOf(file string) string {
	folder, _ := path.Split(file)
	return folder
}

// decideReview takes the button that was pressed, which names items or the
// rest, and leads to the next item that is undecided.
func (c *console) decideReview(v *visit) error {
	verb, which, _ := strings.Cut(v.field("decide"), " ")
	var choice approval.ItemChoice
	if err := choose(&choice, verb); err != nil {
		return err
	}
	d, ids := approval.ReviewDecision{Comment: strings.TrimSpace(v.field("comment"))}, strings.Fields(which)
	feedback := func(id string) string { return strings.TrimSpace(v.field("feedback-" + id)) }
	if unsent := v.field("unsent") != "" && v.field("confirmed") == ""; unsent || which == "rest" {
		r, err := c.Reviews.Review(v.ctx, v.caller, v.id())
		if err != nil {
			return err
		} else if unsent && (which == "rest" || len(ids) >= r.Tally.Pending) {
			return v.confirm(v.locale.Label("review.unsent"))
		}
		if which == "rest" {
			// The form has the feedback that was typed on any page, for items that may be decided by now.
			d.Rest, ids = choice, nil
			for _, it := range r.Items {
				if pending(it) && feedback(it.ID) != "" {
					ids = append(ids, it.ID)
				}
			}
		}
	}
	for _, id := range ids {
		d.Items = append(d.Items, approval.ItemDecision{ID: id, Decision: choice, Feedback: feedback(id)})
	}
	from, _ := strconv.Atoi(v.field("from"))
	to, _ := strconv.Atoi(v.field("to"))
	here := reviewPage(url.PathEscape(v.id()))
	r, err := c.Reviews.DecideReview(v.ctx, v.caller, v.id(), d)
	if err != nil {
		return v.finish(here+"?from="+strconv.Itoa(from), err, "")
	}
	v.subject = changeNames(&r, strings.Fields(which))
	done := "review.done_" + cmp.Or(string(choice), "comment")
	if choice == approval.KeepMine || choice == approval.TakeTheirs {
		return v.finish(here, nil, done)
	} else if !r.State.Open() {
		return v.finish(here, nil, "review.finished", v.locale.Label(done))
	}
	last, _ := strconv.Atoi(append([]string{"0"}, ids...)[len(ids)])
	next := slices.IndexFunc(r.Items, pending) + 1
	if i := slices.IndexFunc(r.Items[last:], pending); i >= 0 {
		next = last + i + 1
	}
	if next < from || next > to {
		from = next
	} else if v.scripted() && len(ids) > 0 {
		// The page stays as it is, and then fetches what has changed.
		v.w.Header().Set("X-Focus", "item-"+strconv.Itoa(next))
		v.notice = &notice{Text: v.locale.Label(done), Subject: v.subject}
		return v.render("nothing", "review.title", nil)
	}
	return v.finish(here+"?from="+strconv.Itoa(from)+"#item-"+strconv.Itoa(next), nil, done)
}

// changeNames names some items of one file, as in "main.go · 2, 3". If ids names
// no item, as after "accept all", it gives the title of the review.
func changeNames(r *approval.Review, ids []string) string {
	i := slices.IndexFunc(r.Items, func(it approval.ReviewItem) bool { return slices.Contains(ids, it.ID) })
	if i < 0 {
		return r.Title
	}
	return r.Items[i].Path + " · " + strings.Join(ids, ", ")
}

func (c *console) releaseReview(v *visit) error {
	r, err := c.Reviews.Review(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	v.subject = r.Agent + " · " + r.ExecutionID
	e, err := c.Gate.PauseExecution(v.ctx, v.caller, r.ExecutionID, r.Agent, false)
	return v.tellResumed(reviewPage(r.ID), e, err, "review.released")
}

func (c *console) discardReview(v *visit) error {
	r, err := c.Reviews.DiscardReview(v.ctx, v.caller, v.id())
	v.subject = r.Title
	return v.finish(reviewPage(url.PathEscape(v.id())), err, "review.done_discard")
}

// previewReview shows a file as it is with the items accepted so far.
func (c *console) previewReview(v *visit) error {
	content, err := c.Reviews.ReviewResult(v.ctx, v.caller, v.id(), v.query("path"))
	if err != nil {
		return err
	}
	page := struct {
		ID, Path    string
		Binary, Cut bool
		Lines       []string
	}{ID: v.id(), Path: v.query("path"), Binary: content.Binary()}
	if !page.Binary {
		var text string
		if text, page.Cut = firstLines(content.Data); strings.Count(text, "\r\n") == strings.Count(text, "\n") {
			text = strings.ReplaceAll(text, "\r\n", "\n")
		}
		for line := range strings.Lines(text) {
			page.Lines = append(page.Lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return v.render("review-preview", "review.preview", page)
}
