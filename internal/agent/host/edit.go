package host

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Rewrite returns the complete argument object that makes the host run params,
// as a person edited them.
func (e Event) Rewrite(params json.RawMessage) (Args, error) {
	if e.Final {
		return nil, fmt.Errorf("%s takes no edits here", e.Name)
	}
	if n := roundedInteger(params); n != "" && !e.ExactNumbers {
		return nil, fmt.Errorf("this agent would round the number %.40s in the edited parameters", n)
	}
	var args Args
	if err := wire.Unmarshal(params, &args); err != nil {
		return nil, err
	}
	for name := range e.Tool.Add {
		delete(args, name)
	}
	for theirs, ours := range e.Tool.Rename {
		if value, ok := args[ours]; ok {
			delete(args, ours)
			args[theirs] = value
		}
	}
	for _, name := range e.Tool.nonParameters() {
		if value, ok := e.Args[name]; ok {
			args[name] = value
		}
	}

	// What runs must be what was approved. So work out what the host would
	// run, and check that it translates back into the approved parameters.
	runs := args
	if e.Tool.Apply != nil {
		runs = e.Tool.Apply(e.Args, args)
	}
	back, err := e.Tool.parameters(runs)
	want, _ := wire.Canonical(params)
	if err != nil || !bytes.Equal(back, want) {
		return nil, fmt.Errorf("%s cannot be given the edited parameters", e.Name)
	}
	return args, nil
}

// onlyStrings is the [Tool.Apply] of a host that takes only the named arguments
// from an edit, and only if they are strings.
func onlyStrings(names ...string) func(original, edited Args) Args {
	return func(original, edited Args) Args {
		taken := Args{}
		for _, name := range names {
			if jsontext.Value(edited[name]).Kind() == '"' {
				taken[name] = edited[name]
			}
		}
		return merge(original, taken)
	}
}

// merge is the [Tool.Apply] of a host that keeps the arguments that an edit leaves out.
func merge(original, edited Args) Args {
	merged := Args{}
	maps.Copy(merged, original)
	maps.Copy(merged, edited)
	return merged
}

// roundedInteger returns an integer in params that JavaScript would change, such
// as 9007199254740993, or "" if there is none.
func roundedInteger(params json.RawMessage) string {
	for dec := jsontext.NewDecoder(bytes.NewReader(params)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return ""
		}
		if text := token.String(); token.Kind() == '0' && !strings.ContainsAny(text, ".eE") {
			if f, _ := strconv.ParseFloat(text, 64); strconv.FormatFloat(f, 'f', -1, 64) != text {
				return text
			}
		}
	}
}
