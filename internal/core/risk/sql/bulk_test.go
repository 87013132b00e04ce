package sql

import (
	"strings"
	"testing"
)

func TestALoadOfDataIsCheapAndHidesNothing(t *testing.T) {
	rows := strings.Repeat("(-1.5, 'a', NULL), ", manyTokens)
	text := "INSERT INTO t VALUES " + rows + "(wipe(), 'b', 1), " + rows + "(2, 'c', 3); DROP TABLE u"
	found := Read(text, PostgreSQL)
	if len(found) != 3 || found[1].Target != "wipe" || found[2].Target != "u" || found[0].Normal+"; DROP TABLE u" != text {
		t.Errorf("found %.100v", found)
	}
	var ts tokens
	for l := newLexer(text, PostgreSQL); l.pos < len(text); {
		ts = l.collect(ts, l.next(false))
	}
	if len(ts) > manyTokens+100 {
		t.Errorf("%d tokens are kept", len(ts))
	}
}
