package target

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/signature"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Lookup is one entry under `lookups`: a webhook that gives findings for the held calls of some tools.
type Lookup struct {
	// Name is shown with its findings.
	Name string `json:"name"`
	// Tools are names, with * for any text.
	Tools  []string `json:"tools"`
	URL    string   `json:"url"`
	Secret string   `json:"secret"`
}

// Covers reports whether the webhook is asked about a tool's calls.
func (l Lookup) Covers(tool string) bool {
	return slices.ContainsFunc(l.Tools, func(pattern string) bool { return word.Match(strings.ToLower(pattern), strings.ToLower(tool)) })
}

// ValidateLookups is [Validate] for the entries under `lookups`.
func ValidateLookups(lookups []Lookup, unresolved bool) error {
	for i, l := range lookups {
		at := "/lookups/" + strconv.Itoa(i)
		switch {
		case l.Name == "" || len(l.Tools) == 0 || l.URL == "" || l.Secret == "":
			return wire.FieldErrorf(at, "a look-up needs `name`, `tools`, `url` and `secret`")
		case slices.ContainsFunc(lookups[:i], func(other Lookup) bool { return other.Name == l.Name }):
			return wire.FieldErrorf(at+"/name", "another look-up is named %q", l.Name)
		case unresolved:
			continue
		}
		if err := checkURL(l.URL); err != nil {
			return &wire.FieldError{Pointer: at + "/url", Err: err}
		}
		if _, err := signature.Key(l.Secret); err != nil {
			return &wire.FieldError{Pointer: at + "/secret", Err: err}
		}
	}
	return nil
}
