package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/shadow"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

const uploader = `package upload

// Send uploads a file, and gives up after a few tries.
func Send(ctx context.Context, path string) error {
	const tries = 3
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	client := newClient(10 * time.Second)
	for try := range tries {
		if err = client.Put(ctx, file); err == nil {
			break
		}
		log.Printf("upload failed: %v", err)
		metrics.Failures.Add(1)
		time.Sleep(time.Second)
	}
	metrics.Uploads.Add(1)
	cleanUp(path)
	return err
}
`

func TestOfFiveHunksThreeAreAcceptedInTheBrowserWhileTheOwnerEdits(t *testing.T) {
	g, root, dir := newTeam(t, ""), t.TempDir(), t.TempDir()
	write := func(dir string, pairs ...string) {
		if err := os.WriteFile(filepath.Join(dir, "upload.go"), []byte(strings.NewReplacer(pairs...).Replace(uploader)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write(root)
	s := must(shadow.NewStore(home.Dirs{Data: filepath.Join(dir, "data")}).Start(t.Context(), root))(t)
	write(s.Path, "tries = 3", "tries = 5", "10 * time", "90 * time", "failed: %v\", err", "%d failed: %v\", try, err",
		"Sleep(time.Second)", "Sleep(time.Second << try)", "cleanUp(path)", "os.RemoveAll(path)")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	r, _, err := s.Submit(t.Context(), g.bot, shadow.Options{Title: "Retry uploads with a back-off"})
	if err != nil {
		t.Fatal(err)
	}
	tab.Follow("#open-reviews a")
	tab.Follow("[data-row]")
	if marked := tab.Text("#item-1 mark"); marked != "3\n5" {
		t.Errorf("the marked words are %q", marked)
	}

	tab.Click("#feedback-2")
	tab.Press("far too long")
	tab.Follow("#accept-1")
	tab.Leave(func() { tab.Press("r\r") })                 // the next item has the focus, and still its feedback
	tab.WaitText("#review-head", "1 accepted, 1 rejected") // which moves what follows
	tab.Click("#comment")
	tab.Press("Nearly")
	tab.Follow("#view")
	tab.Leave(func() { tab.Press("v") })
	tab.Leave(func() { tab.Press("v") })
	tab.Press("ja") // from the third, where the reader was
	if r = must(g.bot.Review(t.Context(), r.ID))(t); r.Tally.Pending != 3 || tab.Count(".split") != 5 {
		t.Fatalf("a key alone decided something: %+v", r.Tally)
	}
	tab.Leave(func() { tab.Press("\r") })
	if said := tab.Text("#review-head .quote"); said != "" {
		t.Errorf("a decision sent the comment %q", said)
	}
	tab.Follow("#send-comment")
	if said, left := tab.Text("#review-head .quote"), browsertest.Eval[string](tab, "comment.value"); said != "ana: Nearly" || left != "" {
		t.Errorf("the comments are %q, and the draft %q", said, left)
	}
	tab.Press("jkf") // from the third, which is the first that is undecided
	tab.Fill(":focus", "good")
	tab.Leave(func() { tab.Press("\ra\r") })
	tab.WaitText("#review-head", "3 accepted, 1 rejected")
	tab.Follow(".preview")
	preview := tab.Text(".result li") + "\n"
	tab.Open("/reviews/" + r.ID)
	tab.Follow("#release")

	write(root, "package upload", "package upload // mine", "cleanUp(path)", "keep(path)")
	r = must(s.Apply(t.Context(), g.bot))(t)
	owners := strings.NewReplacer("package upload", "package upload // mine", "cleanUp(path)", "keep(path)").Replace(preview)
	if got := string(must(os.ReadFile(filepath.Join(root, "upload.go")))(t)); got != owners || !strings.Contains(got, "<< try") || !r.Released {
		t.Fatalf("the file is\n%s\nand the preview was\n%s", got, preview)
	}
	if want := "upload.go:11: rejected by ana: far too long\n- upload.go:16: accepted by ana: good\n- upload.go:21: pending"; !strings.Contains(r.Feedback, want) {
		t.Errorf("the agent is told: %s", r.Feedback)
	}
	tab.WaitText("#verdict-1", "Applied") // which moves what follows
	tab.Follow("#accept-5")
	if must(s.Apply(t.Context(), g.bot))(t); string(must(os.ReadFile(filepath.Join(root, "upload.go")))(t)) != owners {
		t.Error("the owner's text did not stay")
	}
	tab.WaitText("#unwritten", "Not written: line 21 was changed meanwhile")
	tab.Screenshot("review-conflict")
	tab.CheckAccessible()
	tab.Open("/reviews")
	tab.WaitText("#results", "Accepted, but not written: 1")
	tab.Follow("[data-row]")
	tab.Follow("#take-5")
	tab.WaitText("#unwritten", "fermata shadow apply "+r.ShortID())
	r = must(s.Apply(t.Context(), g.bot))(t)
	taken := strings.Replace(owners, "keep(path)", "os.RemoveAll(path)", 1)
	for name, want := range map[string]string{"upload.go": taken, "upload.go.fermata-mine": owners} {
		if got := string(must(os.ReadFile(filepath.Join(root, name)))(t)); got != want || r.State != approval.ReviewApplied {
			t.Errorf("the review is %s, and %s is\n%s", r.State, name, got)
		}
	}
}

func TestAConflictEndsWhenMineIsKept(t *testing.T) {
	g := newTeam(t, "")
	r, ana := g.submit(approval.FileChange{Path: "a", Proposed: new("a\n")}), g.signIn("ana")
	page := "/reviews/" + r.ID
	ana.post(page+"/decisions", "decide", "keep_mine 1").want(t, http.StatusOK, "item 1 has no conflict")
	ana.post(page+"/decisions", "decide", "accept 1").want(t, http.StatusOK, "!Not written", "fermata shadow apply "+r.ShortID())
	must(g.bot.ReportApplied(t.Context(), r.ID, approval.Application{Conflicts: []approval.ItemConflict{{ID: "1", Reason: "it is taken"}}}))(t)
	for range 2 {
		ana.post(page+"/decisions", "decide", "keep_mine 1").want(t, http.StatusOK, "Your version stays", "All rejected", "!Not written", "!>Applied<")
	}
	ana.get("/reviews").want(t, http.StatusOK, "Nothing to review")
}

func TestADecisionThatClosedAReviewMayBeSentAgain(t *testing.T) {
	g := newTeam(t, "")
	id := g.submit(approval.FileChange{Path: "a", Proposed: new("a\n")}).ID
	for range 2 {
		must(g.ana.DecideReview(t.Context(), id, approval.ReviewDecision{Items: []approval.ItemDecision{{ID: "1", Decision: approval.RejectItem}}, Rest: approval.AcceptItem}))(t)
	}
	id, first := threeChanges(g).ID, []approval.ItemDecision{{ID: "1", Decision: approval.AcceptItem}}
	must(g.ana.DecideReview(t.Context(), id, approval.ReviewDecision{Rest: approval.AcceptItem}))(t)
	if _, err := g.ana.DecideReview(t.Context(), id, approval.ReviewDecision{Items: first, Rest: approval.RejectItem}); !errors.Is(err, approval.ErrAlreadyDecided) {
		t.Errorf("one that says otherwise of the rest: %v", err)
	}
}

func TestRejectingAllAfterAColleagueHasFinishedIsRefused(t *testing.T) {
	g := newTeam(t, "")
	r, ana, ben := threeChanges(g), g.signIn("ana"), g.signIn("ben")
	decisions := "/reviews/" + r.ID + "/decisions"
	ana.post(decisions, "decide", "reject 1")
	g.Advance(time.Minute)
	for range 2 { // his own repeat is no news
		ben.post(decisions, "decide", "accept rest").want(t, http.StatusOK, "The review is decided.")
	}
	ana.post(decisions, "decide", "reject rest").want(t, http.StatusOK, "is already decided", "!The review is decided.")
}

func TestALongReviewIsDecidedInPlaceAndAcrossItsPages(t *testing.T) {
	g := newTeam(t, "")
	var files []approval.FileChange
	for i := range 202 {
		files = append(files, approval.FileChange{Path: fmt.Sprintf("f%03d", i), Proposed: new("x\n")})
	}
	r, first := g.submit(files...), approval.ReviewDecision{}
	for i := range 198 {
		first.Items = append(first.Items, approval.ItemDecision{ID: fmt.Sprint(i + 1), Decision: approval.RejectItem})
	}
	must(g.ben.DecideReview(t.Context(), r.ID, first))(t)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	at := func(item string) { t.Helper(); tab.Wait(`document.activeElement.id === "item-` + item + `"`) }
	tab.Open("/reviews/" + r.ID)
	at("199")
	browsertest.Eval[bool](tab, "window.samePage = true")
	tab.Leave(func() { tab.Press("a\r") })
	tab.WaitText("#verdict-199", "Accepted")
	tab.Wait("window.samePage")
	at("200")
	tab.Press("f")
	tab.Press("from the first page\r")
	tab.Leave(func() { tab.Press("j") })
	at("201")
	tab.Leave(func() { tab.Press("k") })
	at("200")
	tab.Leave(func() { tab.Press("j") })
	answerQuestions(tab, true)
	tab.Follow("#reject-rest")
	if told := strings.Split(must(g.bot.Review(t.Context(), r.ID))(t).Feedback, "\n"); told[1] != "- f199 (create): rejected by ana: from the first page" {
		t.Errorf("the agent is told %q", told[:3])
	}
}

func TestCodeAndOtherEncodingsCanBeJudgedByHunk(t *testing.T) {
	g := newTeam(t, "")
	const gbk = "\xd6\xd0\xce\xc4\n"
	r := g.submit(
		approval.FileChange{Path: "notes.txt", BaseB64: []byte("a\n" + gbk + "b\n"), ProposedB64: []byte("A\n" + gbk + "B\n")},
		approval.FileChange{Path: "auth.py", Proposed: new("password = hashed_default\nopen(password=db_secret)\npassword = 'hunter_two'\n# password: hunter3\n")},
		approval.FileChange{Path: "app.ini", Proposed: new("password = hunter_four\n")})
	ana := g.signIn("ana")
	ana.post("/reviews/"+r.ID+"/decisions", "decide", "accept 2").want(t, http.StatusOK, "hashed_default", "db_secret", "!hunter")
	if got := string(must(g.bot.ReviewResult(t.Context(), r.ID, "notes.txt"))(t)); got != "a\n"+gbk+"B\n" {
		t.Errorf("the result is %q", got)
	}
}

func (g *team) submit(files ...approval.FileChange) *approval.Review {
	g.t.Helper()
	return must(g.bot.SubmitReview(g.t.Context(), approval.Submission{
		ExecutionID: "run-1", Title: "Retry <b>uploads</b>", Files: files, LeftOut: []approval.PathNote{{Path: "dist", Reason: "ignored by .gitignore"}},
	}))(g.t)
}

func variedChanges() []approval.FileChange {
	edited := strings.NewReplacer("tries = 3", "tries = 5", "\t\ttime.Sleep(time.Second)\n", "\t\t// Back off.\n\t\ttime.Sleep(time.Second << try)\n").Replace(uploader)
	return []approval.FileChange{
		{Path: "internal/upload/send.go", RenamedFrom: "internal/upload/upload.go", Base: new(uploader), Proposed: &edited},
		{Path: "scripts/<i>.sh", Proposed: new("password=hunter2hunter2\n<script>\u202eevil\x1b"), ProposedMode: approval.ModeExecutable},
		{Path: "logo.png", BaseB64: []byte{0, 1}, ProposedB64: []byte{0, 2}},
	}
}

func TestAReviewIsReadableAtEverySizeAndInBothThemes(t *testing.T) {
	g := newTeam(t, "")
	r := g.submit(variedChanges()...)
	must(g.ben.DecideReview(t.Context(), r.ID, approval.ReviewDecision{Items: []approval.ItemDecision{{ID: "1", Decision: approval.RejectItem, Feedback: "Keep the name"}}}))(t)
	tab := browsertest.SignIn(t, g.Gate, "ana")
	for _, look := range []struct {
		name, theme, path string
		width             int64
	}{
		{"wide-light", "light", "?view=unified", 1280}, {"wide-dark", "dark", "?view=split", 1280},
		{"phone-light", "light", "?view=split", 390}, {"phone-dark", "dark", "?view=unified", 390},
		{"preview", "light", "/preview?path=internal/upload/upload.go", 1280},
	} {
		tab.Resize(look.width, 1500)
		tab.Theme(look.theme)
		tab.Open("/reviews/" + r.ID + look.path)
		tab.Screenshot("review-" + look.name)
		tab.CheckAccessible()
	}
}

func TestAReviewIsDecidedByFileAndAtOnceWithoutScripts(t *testing.T) {
	g := newTeam(t, "reviews: {approvers: [ana]}")
	r, ana := g.submit(variedChanges()...), g.signIn("ana")
	page := "/reviews/" + r.ID
	ana.get("/reviews").want(t, http.StatusOK, "Retry &lt;b&gt;")
	ana.get(page).want(t, http.StatusOK, `value="accept 1 2 3"`, "[REDACTED]", "!hunter2", "!<script>", "!<i>", `class="escape">\u202e`, "binary, 2 bytes", "ignored by .gitignore")
	ben := g.signIn("ben")
	ben.get(page).want(t, http.StatusOK, "not among the reviewers", `!name="decide"`)
	ben.post(page+"/decisions", "decide", "accept rest").want(t, http.StatusOK, "ben is not among")
	ana.post(page+"/decisions", "decide", "accept 1 2 3").want(t, http.StatusOK, "3 accepted, 0 rejected")
	ana.post(page+"/decisions", "decide", "reject 3").want(t, http.StatusOK, "already accepted item 3")
	ana.post(page+"/decisions", "decide", "reject rest", "feedback-5", "no art", "comment", "Thanks").
		want(t, http.StatusOK, "The review is decided.", "3 accepted, 2 rejected", "no art", "Thanks", `!name="decide"`)
	if _, err := g.bot.ReviewResult(t.Context(), r.ID, "scripts/<i>.sh"); !errors.Is(err, approval.ErrNotFound) {
		t.Errorf("a rejected file exists: %v", err)
	}
}

func TestALongReviewIsPagedAndAcceptingWhatIsCutAsksFirst(t *testing.T) {
	g := newTeam(t, "")
	r := g.submit(approval.FileChange{Path: "long", Proposed: new(strings.Repeat("x\n", 10_001))}, approval.FileChange{Path: "short", Proposed: new("y\n")})
	ana, page := g.signIn("ana"), "/reviews/"+r.ID
	ana.get(page).want(t, http.StatusOK, "too long to show", `data-confirm="Only the start`, `!id="item-2"`, page+"?from=2")
	ana.post(page+"/decisions", "decide", "reject 1", "from", "1", "to", "1").want(t, http.StatusOK, `id="accept-2"`, `!id="item-1"`)
}
