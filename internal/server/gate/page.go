package gate

import (
	"cmp"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	defaultPage = 100
	// MaxPage is the most items that one page or one batch may have.
	MaxPage = 1000
)

// Paging selects a page of a list. The zero value is the first, of the usual size.
type Paging struct {
	Limit  int
	Cursor string
}

func (p Paging) span() (store.Range, error) {
	before, err := strconv.ParseInt(cmp.Or(p.Cursor, "0"), 10, 64)
	switch {
	case p.Limit < 0 || p.Limit > MaxPage:
		return store.Range{}, approval.ErrInvalid.Errorf("limit must be between 1 and %d", MaxPage)
	case err != nil || before < 0:
		return store.Range{}, approval.ErrInvalid.Errorf("cursor must be the `next` of an earlier page")
	}
	return store.Range{Before: before, Limit: cmp.Or(p.Limit, defaultPage)}, nil
}

// pageOf shows stored items as a page that continues at the position next.
func pageOf[S, T any](items []S, next int64, show func(*S) T) approval.Page[T] {
	var page approval.Page[T]
	for i := range items {
		page.Items = append(page.Items, show(&items[i]))
	}
	page.Next = cursor(next)
	return page
}

// cursor names the position where a list continues, or is empty at its end.
func cursor(next int64) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatInt(next, 10)
}
