package inline

import (
	"slices"
	"strings"
)

// listed stands for the names that listing a folder finds. It is unknown text,
// except where a file deletes all that it finds: there it is a wildcard.
const listed = unknown + "*"

// matches returns the paths that a glob finds.
func (r *reader) matches(glob value) value {
	r.listedAt = r.offset
	v := r.apply(glob, func(s string) string { return strings.ReplaceAll(s, "*", listed) })
	v.many = true
	return v
}

// withoutListings returns the text of an act of this kind, with each part that came from a listing settled.
func (r *reader) withoutListings(kind Kind, text string) string {
	if !strings.Contains(text, listed) {
		return text
	} else if (kind == Delete || kind == DeleteTree) && r.following() && !r.picksSome() {
		return strings.ReplaceAll(text, listed, "*")
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, listed+listed, listed), listed, unknown)
}

// picksSome reports whether the code from the latest listing to the end of the
// current line may choose among the files, by more than whether each is a file.
func (r *reader) picksSome() bool {
	from := min(r.listedAt, r.offset)
	if r.listedAt > r.offset+len(r.source) || !r.spend((r.offset-from)/8) {
		return true
	}
	rest, _, _ := strings.Cut(r.code[r.offset:min(len(r.code), r.offset+maxRef)], "\n")
	for line := range strings.Lines(r.code[from : r.offset+len(rest)]) {
		words := strings.FieldsFunc(line, func(c rune) bool { return c > 0x7f || !isLetter(byte(c)) })
		has := func(names ...string) bool {
			return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(names, w) })
		}
		byType := has("isfile", "is_file", "isFile", "isdir", "is_dir", "isDirectory", "exists") && !has("and") && !strings.Contains(line, "&&")
		if has("if", "unless", "filter", "select", "reject", "grep", "slice", "sorted") && !byType {
			return true
		}
	}
	return false
}
