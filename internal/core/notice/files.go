package notice

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
)

// FilesLost returns the notice that a call destroyed only copies. It goes to the
// agent's owner, if it has one. The command comes first, since some channels cut the rest.
func FilesLost(r *approval.Request, summary, owner string, c *approval.Changes) *Notice {
	const named = 5
	var paths []string
	unkept := 0
	for _, f := range c.Files {
		if f.OnlyCopy && len(paths) < named {
			paths = append(paths, redact.Clip(f.Path, 80))
		}
		if f.OnlyCopy && f.NotKept {
			unkept++
		}
	}
	if c.OnlyCopies > len(paths) {
		paths = append(paths, redact.Ellipsis)
	}
	n := &Notice{
		ID: r.ID, ExecutionID: redact.Name(r.ExecutionID), Path: "/requests/" + r.ID, Risk: max(r.RiskLevel, approval.High),
		Title: phrase.New("notice.files.lost", strconv.Itoa(c.OnlyCopies)),
	}
	if n.ExecutionID != "" {
		n.Path = "/executions/report?" + url.Values{"agent": {r.Agent}, "id": {n.ExecutionID}}.Encode()
	}
	if owner != "" {
		n.People = []string{owner}
	}
	if command := report.UndoCommand(r.ID, c); command != "" {
		n.Lines = append(n.Lines, phrase.New("notice.files.undo", command))
	}
	if unkept > 0 {
		n.Lines = append(n.Lines, phrase.New("notice.files.unkept", strconv.Itoa(unkept)))
	}
	n.Lines = append(n.Lines, phrase.New("notice.files.paths", strings.Join(paths, ", ")), phrase.New("notice.files.call", summary), phrase.New("card.agent", r.Agent))
	if project := report.Project(&r.Call); project != "" {
		n.Lines = append(n.Lines, phrase.New("notice.files.project", project))
	}
	return n
}
