package word

import "strings"

// A gap stands for text that cannot be known without running something. It is
// written with private-use characters, so it survives being joined to other
// text, quoted and parsed again. Input that forges one only hides its own text,
// and hidden text is never trusted.
const (
	gapStart = "\uF8F0"
	gapEnd   = "\uF8F1"

	// Gap is any text at all, such as the output of a program.
	Gap = gapStart + gapEnd
	// Number is a count, process id or date: unknown, but never a path.
	Number = gapStart + "%" + gapEnd
	// Stored is the content of a file that was there before the call.
	Stored = gapStart + "+" + gapEnd
)

// Variable returns the gap for a variable that the call does not set.
func Variable(name string) string { return gapStart + name + gapEnd }

// Known reports whether s has no gap.
func Known(s string) bool { return !strings.Contains(s, gapStart) }

// StartsUnknown reports whether s starts with a gap that could be a path.
func StartsUnknown(s string) bool {
	return strings.HasPrefix(s, gapStart) && !strings.HasPrefix(s, Number)
}

// Pattern returns s with a wildcard for each gap, and a digit for each number.
func Pattern(s string) string {
	return Fill(strings.ReplaceAll(s, Number, "0"), func(string) string { return "*" })
}

// Fill replaces each gap of s by with(name). Only a variable's gap has a name.
func Fill(s string, with func(name string) string) string {
	if Known(s) {
		return s
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(s, gapStart)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		name, after, closed := strings.Cut(rest, gapEnd)
		if !closed {
			return b.String() + with("") + rest
		}
		b.WriteString(with(strings.Trim(name, "%+")))
		s = after
	}
}

// Show returns s as people should see it.
func Show(s string) string {
	return Fill(s, func(name string) string {
		if name == "" {
			return "…"
		}
		return "${" + name + "}"
	})
}

// Variables returns the names of the variables that s depends on.
func Variables(s string) []string {
	var names []string
	Fill(s, func(name string) string {
		if name != "" {
			names = append(names, name)
		}
		return ""
	})
	return names
}

// AfterGap returns what follows the gap that s lies within.
func AfterGap(s string) string {
	_, after, _ := strings.Cut(s, gapEnd)
	return after
}
