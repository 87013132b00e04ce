// Package inline reads short programs in Python, JavaScript, Ruby and Perl for
// what they delete, write, read, run and send.
//
// It follows names, imports and the strings that can be worked out from the
// text alone, and in code from a call takes every branch as if it ran. A string is data until a
// call consumes it. What a library does is known only for the calls listed
// here, so this finds what agents plainly write and is no sandbox.
package inline

import "strings"

// A Language is one that [Read] knows.
type Language uint8

// The values of [Language].
const (
	Python Language = iota
	JavaScript
	Ruby
	Perl
)

// Unknown stands in an act's text for a part that is only known at run time.
const Unknown = '\uFFFC'

const unknown = string(Unknown)

// A Kind is what an [Act] does.
type Kind uint8

// The values of [Kind], and what an act's Text then holds.
const (
	ReadFile   Kind = iota + 1 // a path
	WriteFile                  // a path
	Delete                     // the path of a file or an empty folder
	DeleteTree                 // a path
	Run                        // a shell command
	SQL                        // a query
	HTTP                       // a URL
	Eval                       // code that could not be read, as far as it is known
)

// An Act is one thing that a program does.
type Act struct {
	Kind Kind
	// Text starts with ~ for the home folder and /tmp for a temporary one.
	// Calls that have a plain equivalent, such as a rename or a cache flush,
	// are given as that command or query.
	Text string
	// Method is that of an HTTP act, in capitals.
	Method string
	// Source is the call as written.
	Source string
	// Offset is where Source starts in the code.
	Offset int
	// Keeps is set for a WriteFile that leaves what the file holds, as appending does.
	Keeps bool
}

const (
	maxDepth = 100 // levels of nesting
	maxEvals = 3   // levels of code inside strings
	// maxPasses bounds how many helper functions an argument is followed through.
	maxPasses = 3
)

// Read returns what code does, each act once. Code that is malformed, nested
// too deeply or too costly to follow in linear time also gives an [Eval].
func Read(code string, l Language) []Act {
	code = strings.ReplaceAll(strings.TrimPrefix(code, "\uFEFF"), "\r\n", "\n")
	tokens, ok := lex(code, l)
	// A function is defined before its arguments are seen, so each pass hands
	// the next the arguments that it found.
	var r *reader
	var known map[string]value
	for range maxPasses {
		r = newReader(code, l, known)
		r.sequence(tokens)
		if known = r.calls; len(known) == 0 || r.budget < 0 {
			break
		}
	}
	if !ok || r.budget < 0 {
		r.acts = append(r.acts, Act{Kind: Eval, Text: unknown, Source: code})
	}
	return r.acts
}
