package inline

import (
	"slices"
	"strings"
)

// A value is what is known of an expression. The zero value knows nothing.
type value struct {
	// texts are the strings that it may be.
	texts []string
	// ref names what it is, as in "os.path.join" or "sqlite3.connect().cursor".
	ref string
	// items are those of a list, a map or a call's arguments.
	items  []item
	isPath bool // an object with methods that act on the file
	// many is true for a collection whose members are each one of texts.
	many bool
}

type item struct {
	key string // empty in a list
	value
}

const (
	maxTexts  = 64      // alternatives that a value keeps
	maxItems  = 256     // items that a list keeps through joins
	maxLength = 1 << 14 // bytes of a string that is put together
)

func str(s string) value { return value{texts: []string{s}} }

func pathOf(v value) value { return value{texts: v.all(), isPath: true} }

// all returns the strings that v may be; there is at least one.
func (v value) all() []string {
	if len(v.texts) == 0 {
		return []string{unknown}
	}
	return v.texts
}

// exact returns the one string that v is, if that is known in full.
func (v value) exact() (string, bool) {
	if len(v.texts) != 1 || len(v.texts[0]) > maxLength || strings.Contains(v.texts[0], unknown) {
		return "", false
	}
	return v.texts[0], true
}

// named returns the item with one of these keys.
func (v value) named(keys ...string) (value, bool) {
	for _, it := range v.items[:min(len(v.items), maxItems)] {
		if slices.Contains(keys, it.key) {
			return it.value, true
		}
	}
	return value{}, false
}

// arg returns the argument at a position, or under one of these keywords.
func (v value) arg(i int, keys ...string) value {
	if i < len(v.items) && v.items[i].key == "" {
		return v.items[i].value
	}
	found, _ := v.named(keys...)
	return found
}

// option looks among keyword arguments, and in objects passed as arguments.
func (v value) option(keys ...string) (value, bool) {
	for _, it := range v.items[:min(len(v.items), 4)] {
		if found, ok := it.named(keys...); ok {
			return found, true
		}
	}
	return v.named(keys...)
}

// positional returns the arguments without keywords, with lists flattened.
func (v value) positional() []value {
	var values []value
	for _, it := range v.items {
		switch {
		case it.key != "":
		case len(values) >= maxItems, len(it.items) > maxItems:
			return append(values, value{})
		case len(it.items) == 0:
			values = append(values, it.value)
		default:
			for _, inner := range it.items {
				if inner.key == "" {
					values = append(values, inner.value)
				}
			}
		}
	}
	return values
}

// spend charges for work, and reports whether any budget is left.
func (r *reader) spend(n int) bool {
	r.budget -= n
	return r.budget >= 0
}

// either returns a value that may be a or b.
func (r *reader) either(a, b value) value {
	if !r.spend(1 + len(a.texts) + len(b.texts) + 4*(len(a.items)+len(b.items))) {
		return value{}
	}
	v := value{ref: a.ref, isPath: a.isPath || b.isPath, many: a.many || b.many}
	if b.ref != "" && (a.ref == "" || strings.Contains(b.ref, ".")) {
		v.ref = b.ref
	}
	if len(a.texts)+len(b.texts) > 0 {
		v.texts = slices.Clone(a.all())
		for _, s := range b.all() {
			if len(v.texts) >= maxTexts {
				s = unknown
			}
			if r.spend(len(s) / 8); !slices.Contains(v.texts, s) {
				v.texts = append(v.texts, s)
			}
		}
	}
	if len(a.items) < len(b.items) {
		a, b = b, a
	}
	v.items = slices.Clone(a.items)
	for i, it := range b.items {
		if it.key == v.items[i].key {
			v.items[i].value = r.nested(func() value { return r.either(v.items[i].value, it.value) })
		} else {
			v.items = append(v.items, it)
		}
	}
	return v
}

// member returns what a loop over v sees.
func (r *reader) member(v value) value {
	if len(v.items) == 0 {
		if v.many {
			return value{texts: v.texts, isPath: v.isPath}
		}
		return value{ref: v.ref}
	}
	var m value
	for i, it := range v.items {
		if it.key != "" {
			it.value = str(it.key)
		}
		if i == 0 {
			m = it.value
		} else {
			m = r.either(m, it.value)
		}
	}
	return m
}

// combine applies f to each pair of the strings that a and b may be.
func (r *reader) combine(a, b value, f func(a, b string) string) value {
	v := value{isPath: a.isPath || b.isPath}
	for _, x := range a.all() {
		for _, y := range b.all() {
			if len(v.texts) == maxTexts || len(x)+len(y) > maxLength || !r.spend(1+(len(x)+len(y))/8) {
				v.texts = append(v.texts, unknown)
				return v
			}
			s := f(x, y)
			if len(s) > maxLength {
				s = unknown
			}
			v.texts = append(v.texts, s)
		}
	}
	return v
}

func (r *reader) apply(v value, f func(string) string) value {
	return r.combine(v, str(""), func(s, _ string) string { return f(s) })
}

func concat(a, b string) string {
	if strings.HasSuffix(a, unknown) && !strings.HasPrefix(b, listed) {
		b = strings.TrimPrefix(b, unknown)
	}
	return a + b
}

// below joins paths as they are; within lets an absolute second one win.
func below(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(name, "/")
}

func within(dir, name string) string {
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~") {
		return name
	}
	return below(dir, name)
}

func parent(p string) string {
	dir, last := cutLast(strings.TrimSuffix(p, "/"), "/")
	switch {
	case p == unknown:
		return p
	case last == "" || last == "." || last == ".." || p == "~":
		return below(p, "..")
	case dir == "" && p[0] == '/':
		return "/"
	case dir == "":
		return "."
	}
	return dir
}

// cutLast is strings.Cut at the last sep. Without one, all of s is after it.
func cutLast(s, sep string) (before, after string) {
	if i := strings.LastIndex(s, sep); i >= 0 {
		return s[:i], s[i+len(sep):]
	}
	return "", s
}

// quote makes s one word of a shell command. A leading ~ stays live, since here
// it means the home folder.
func quote(s string) string {
	if rest, ok := strings.CutPrefix(s, "~/"); ok && rest != "" {
		return "~/" + quote(rest)
	}
	special := func(r rune) bool {
		return r < 0x80 && !isLetter(byte(r)) && !isDigit(byte(r)) && !strings.ContainsRune("-./=:,@%+", r)
	}
	if s == "~" || s == "~/" || s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
