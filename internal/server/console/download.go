package console

import (
	"bufio"
	"encoding/csv"
	"io"
	"net/http"
	"regexp"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// download answers with a file that the browser saves.
func (v *visit) download(name string, write func(io.Writer) error) error {
	file := &attachment{v: v, name: name}
	w := bufio.NewWriterSize(file, 64<<10)
	err := write(w)
	if err == nil {
		err = w.Flush()
	}
	if err != nil && file.started {
		v.c.Log.Warn("a download was cut short", "file", name, "error", err)
		panic(http.ErrAbortHandler) // or part of the file would pass for all of it
	}
	return err
}

// An attachment sends its headers with its first bytes, so that an early error can still be a page.
type attachment struct {
	v       *visit
	name    string
	started bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.started {
		a.started = true
		a.v.w.Header().Set("Content-Type", "application/octet-stream")
		a.v.w.Header().Set("Content-Disposition", `attachment; filename="`+a.name+`"`)
	}
	return a.v.Write(p)
}

// downloadCSV answers with every page of a list, a row for each item.
func downloadCSV[T any](v *visit, name, header string, list func(gate.Paging) (approval.Page[T], error), row func(*T) []string) error {
	return v.download(name, func(w io.Writer) error {
		_, _ = io.WriteString(w, "\uFEFF"+header+"\n") // without a BOM, Excel guesses another encoding
		rows := csv.NewWriter(w)
		for p := (gate.Paging{Limit: gate.MaxPage}); ; {
			page, err := list(p)
			if err != nil {
				return err
			}
			for i := range page.Items {
				_ = rows.Write(asText(row(&page.Items[i]))) // an error stays, and is checked below
			}
			if rows.Flush(); rows.Error() != nil || page.Next == "" {
				return rows.Error()
			}
			p.Cursor = page.Next
		}
	})
}

// formulaStarts puts an apostrophe wherever a spreadsheet could take text for a formula. In some
// countries it splits cells at semicolons, and then ignores the quotes around ours.
var formulaStarts = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[;\t\n])([\s"]*[=+@-])`) })

func asText(cells []string) []string {
	for i, cell := range cells {
		cells[i] = formulaStarts().ReplaceAllString(redact.Visible(cell), "$1'$2")
	}
	return cells
}
