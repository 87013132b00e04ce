package shadow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

// The first release wrote testdata/format1, for a folder inside a repository. Only
// the two paths in it were replaced, by ROOT and COPY. It must never change.
func TestAWorkingCopyOfTheFirstReleaseStillOpens(t *testing.T) {
	s, root, workingCopy := newFixture(t), t.TempDir(), t.TempDir()
	start := files{"a.txt": "one\n", "b.txt": "two\n"}
	start.writeTo(t, root)
	start.writeTo(t, workingCopy)
	record := readTree(t, "testdata/format1")
	record[recordFile] = strings.NewReplacer("ROOT", root, "COPY", workingCopy).Replace(record[recordFile])
	store := NewStore(dirsIn(s.home))
	dir := filepath.Join(store.records, "yhcqcm3g7b")
	must(t, os.MkdirAll(dir, 0o700))
	record.writeTo(t, dir)

	var err error
	s.Shadow, err = store.Open("yhc")
	must(t, err)
	if r := s.propose(files{"b.txt": "two\nthree\n", "new.log": "", "secret.txt": ""}); len(r.Files) != 1 || len(r.LeftOut) != 2 {
		t.Fatalf("the stored ignore rules should leave two files out: submitted %+v without %+v", r.Files, r.LeftOut)
	}
	s.decide(approval.AcceptItem)
	s.applies(start.with(files{"b.txt": "two\nthree\n"}))
}
