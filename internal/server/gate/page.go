package gate

import (
	"cmp"
	"context"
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

// ReadPage is [Gate.Read] for a list. It also checks which page is wanted.
func (g *Gate) ReadPage(ctx context.Context, c Caller, who Audience, p Paging) (*View, store.Range, error) {
	v, err := g.Read(ctx, c, who)
	before, badCursor := strconv.ParseInt(cmp.Or(p.Cursor, "0"), 10, 64)
	switch {
	case err != nil:
	case p.Limit < 0 || p.Limit > MaxPage:
		err = approval.ErrInvalid.Errorf("limit must be between 1 and %d", MaxPage)
	case badCursor != nil || before < 0:
		err = approval.ErrInvalid.Errorf("cursor must be the `next` of an earlier page")
	}
	return v, store.Range{Before: before, Limit: cmp.Or(p.Limit, defaultPage)}, err
}

// PageOf turns stored items into a page that continues at the position next.
func PageOf[S, T any](items []S, next int64, show func(*S) T) approval.Page[T] {
	page := approval.Page[T]{Next: Cursor(next)}
	for i := range items {
		page.Items = append(page.Items, show(&items[i]))
	}
	return page
}

// Cursor names the position where a list continues, or is empty at its end.
func Cursor(next int64) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatInt(next, 10)
}
