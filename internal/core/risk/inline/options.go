package inline

import (
	"slices"
	"strings"
)

// declareOption notes what a Python script's add_argument makes of its arguments,
// so that args.folder is what was given for --folder, or else its default.
func (r *reader) declareOption(args value) {
	var names []string
	for _, v := range args.positional() {
		if name, ok := v.exact(); ok {
			names = append(names, name)
		}
	}
	rt := r.route
	if _, acts := args.named("action"); len(names) == 0 || !r.spend(len(rt.Args)*len(names)) {
		return
	} else if acts {
		rt.switches = append(rt.switches, names...)
		return
	}
	v, _ := args.named("default")
	position := 0
	for i, arg := range rt.Args {
		name, joined, hasValue := strings.Cut(arg, "=")
		switch {
		case hasValue && slices.Contains(names, name):
			v = str(joined)
		case i > 0 && slices.Contains(names, rt.Args[i-1]):
			v = str(arg)
		case strings.HasPrefix(arg, "-"), i > 0 && strings.HasPrefix(rt.Args[i-1], "-") && !slices.Contains(rt.switches, rt.Args[i-1]):
		case !strings.HasPrefix(names[0], "-"):
			if position++; position == rt.positionals+1 {
				v = str(arg)
			}
		}
	}
	if !strings.HasPrefix(names[0], "-") {
		rt.positionals++
	}
	if kind, _ := args.named("type"); strings.HasSuffix(kind.ref, "Path") {
		v.isPath = true
	}
	longest := slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) })
	rt.options[strings.ReplaceAll(strings.TrimLeft(longest, "-"), "-", "_")] = v
}
