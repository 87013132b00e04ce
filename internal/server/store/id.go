package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
)

// ErrAmbiguous is the error of a shortened id that fits several records.
var ErrAmbiguous = errors.New("ambiguous")

// IDLength counts lower-case letters and digits of five random bits each.
const IDLength = 16

// NewID returns a random id. Any start of it is random too, so people can
// shorten it.
func NewID() string { return strings.ToLower(rand.Text()[:IDLength]) }

// completeID returns the id in a table that starts with prefix, in any letter
// case. A whole id is returned unchecked.
func (r Reader) completeID(ctx context.Context, table, prefix string) (string, error) {
	prefix = strings.ToLower(prefix)
	if prefix == "" || len(prefix) > IDLength || strings.Trim(prefix, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return "", ErrNotFound
	}
	if len(prefix) == IDLength {
		return prefix, nil
	}
	var w where
	w.add("id >= ? AND id <= ?", prefix, prefix+strings.Repeat("z", IDLength-len(prefix)))
	ids, err := all(ctx, r, plain[string], "SELECT id FROM "+table+w.String()+" ORDER BY id LIMIT 2", w.args...)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", ErrNotFound
	case len(ids) > 1:
		return "", ErrAmbiguous
	}
	return ids[0], nil
}
