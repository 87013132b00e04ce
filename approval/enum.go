package approval

import (
	"fmt"
	"slices"
	"strings"
)

// pick finds text among the names of an enumeration, in any letter case.
// Aliases are pairs: another spelling, then the name it stands for.
func pick(what string, text []byte, names []string, aliases ...string) (int, error) {
	name := strings.ToLower(string(text))
	for pair := range slices.Chunk(aliases, 2) {
		if pair[0] == name {
			name = pair[1]
		}
	}
	i := slices.Index(names, name)
	if i < 0 {
		return 0, fmt.Errorf("unknown %s %.40q: use one of %s", what, text, strings.Join(names, ", "))
	}
	return i, nil
}

// readName reads an enumeration whose values are their own names.
func readName[T ~string](v *T, what string, text []byte, names []string, aliases ...string) error {
	i, err := pick(what, text, names, aliases...)
	if err == nil {
		*v = T(names[i])
	}
	return err
}

// readRank reads an ordered enumeration, whose values count from 1.
func readRank[T ~uint8](v *T, what string, text []byte, names []string, aliases ...string) error {
	i, err := pick(what, text, names, aliases...)
	if err == nil {
		*v = T(i + 1)
	}
	return err
}

// rankName names a value of an ordered enumeration; zero has no name.
func rankName[T ~uint8](v T, names []string) string {
	if v == 0 || int(v) > len(names) {
		return ""
	}
	return names[v-1]
}
