// Package risk works out what a call would do and how much harm that could be.
//
// Analysis is a pure function of the call, its workspace and its facts: it reads
// no clock, opens no file and runs nothing. What it would like to know about the
// agent's machine, it lists in [Assessment.Missing]; package facts looks that up
// and asks again. What it cannot understand in a call is opaque, and so at least high.
package risk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// Settings adapt the analysis to a team's systems. The zero value is the default.
type Settings struct {
	Environments Patterns  `json:"environments,omitzero" yaml:"environments,omitempty"`
	Sensitive    Sensitive `json:"sensitive,omitzero" yaml:"sensitive,omitempty"`
	// InternalHosts are host names, with * for any text, that may be sent
	// anything but a destructive call.
	InternalHosts []string `json:"internal_hosts,omitempty" yaml:"internal_hosts,omitempty"`
	// TrustedMCPServers names the MCP servers whose annotations may lower risk.
	TrustedMCPServers []string `json:"trusted_mcp_servers,omitempty" yaml:"trusted_mcp_servers,omitempty"`
	// Programs are a team's own rows for the table of command-line programs.
	Programs []program.Program `json:"programs,omitempty" yaml:"-"`
	// Own is filled in by the server.
	Own Own `json:"own,omitzero" yaml:"-"`
}

// Patterns say which names belong to an environment. A pattern matches a whole
// name or whole words of it, in any letter case; * stands for any text. A list
// that is given replaces the default one.
type Patterns struct {
	Staging []string `json:"staging,omitempty" yaml:"staging,omitempty"`
	Prod    []string `json:"prod,omitempty" yaml:"prod,omitempty"`
}

// Sensitive lists users' data, which is as risky to read as a secret.
type Sensitive struct {
	Tables []string `json:"tables,omitempty" yaml:"tables,omitempty"`
	Paths  []string `json:"paths,omitempty" yaml:"paths,omitempty"`
	Tools  []string `json:"tools,omitempty" yaml:"tools,omitempty"`
}

// Own says where the gate itself is. The default places are protected as well.
type Own struct {
	// Paths are its data folder and its settings, key and credential files.
	Paths []string `json:"paths,omitempty"`
	// Addresses are the host:port pairs or URLs at which it answers.
	Addresses []string `json:"addresses,omitempty"`
}

// An Assessment is what analysis found out about a call.
type Assessment struct {
	// Effects is never empty and has the highest risk first. It is capped in
	// number and length; Risk and Like cover what was left out.
	Effects []approval.Effect
	// All is every effect as found, with its whole target and no sentence. It
	// is for judging; Effects is for showing.
	All         []approval.Effect
	Risk        approval.Risk
	Environment approval.Environment
	// Like is the same for calls that a grant may treat alike, given the same agent.
	Like string
	// Forbidden is set if a built-in denial applies.
	Forbidden *approval.Message
	// Queries is the SQL that the call might send to PostgreSQL, wherever analysis found it.
	Queries []Query
	// Elsewhere lists the folders outside the project in which the call runs something that does more than read.
	Elsewhere []string
	// Missing lists what analysis would like to know, and the call's facts do not say.
	Missing []approval.Question
	// Evidence is a digest of the effects that only the facts revealed, such as
	// a script's. It is empty if there are none. It leaves out which files would
	// be lost, since an approval still holds if fewer are.
	Evidence string
}

// A Query is SQL that a call would send to a database.
type Query struct {
	Text string
	// Client is the command line that sends it, if a program such as psql does.
	Client []string
	// Guessed is true if Text has placeholders for values that the shell fills in.
	Guessed bool
}

// An Analyzer assesses calls. It is safe for concurrent use.
type Analyzer struct {
	staging, prod patterns
	tables, tools patterns
	internalHosts patterns
	trusted       patterns
	guarded       place.Guarded
	addresses     []address
	programs      program.Table
}

// New returns an analyzer, or an error that names the setting at fault.
func New(s Settings) (*Analyzer, error) {
	a := &Analyzer{
		staging: patterns{"staging", "stage", "stg", "preprod", "uat"},
		prod:    patterns{"prod", "production", "prd", "live"},
		guarded: place.Guarded{Sensitive: slices.Clone(s.Sensitive.Paths)},
	}
	for _, list := range []struct {
		key   string
		given []string
		into  *patterns
	}{
		{"environments.staging", s.Environments.Staging, &a.staging},
		{"environments.prod", s.Environments.Prod, &a.prod},
		{"sensitive.tables", s.Sensitive.Tables, &a.tables},
		{"sensitive.tools", s.Sensitive.Tools, &a.tools},
		{"sensitive.paths", s.Sensitive.Paths, new(patterns)},
		{"internal_hosts", s.InternalHosts, &a.internalHosts},
		{"trusted_mcp_servers", s.TrustedMCPServers, &a.trusted},
	} {
		if len(list.given) > 0 {
			*list.into = nil
		}
		for i, pattern := range list.given {
			if pattern = strings.TrimSpace(pattern); pattern == "" {
				return nil, fmt.Errorf("%s: entry %d is empty", list.key, i+1)
			}
			*list.into = append(*list.into, strings.ToLower(pattern))
		}
	}
	for _, host := range a.internalHosts {
		if strings.ContainsAny(host, "/ @") {
			return nil, fmt.Errorf("internal_hosts: %q is not a host name; write it like api.example.com or *.example.com", host)
		}
	}
	a.guarded.Gate = slices.DeleteFunc(slices.Clone(s.Own.Paths), func(p string) bool { return p == "" })
	for _, own := range s.Own.Addresses {
		if own != "" {
			a.addresses = append(a.addresses, parseAddress(own))
		}
	}
	var err error
	if a.programs, err = program.NewTable("/programs", s.Programs); err != nil {
		return nil, err
	}
	return a, nil
}

// Assess analyses a call made by an agent whose environment is floor.
func (a *Analyzer) Assess(call *approval.Call, floor approval.Environment) Assessment {
	s := &state{
		Analyzer: a,
		call:     call,
		scope:    scope{places: place.NewMap(call.Workspace, a.guarded), env: max(approval.Dev, floor, call.Environment)},
	}
	s.dir, s.here = s.places.Cwd, s.places
	start := s.scope
	s.safely(s.tool)
	s.safely(func() { s.reread(start) })
	return s.conclude()
}

// level applies the matrix, and then what raises it.
func level(e *approval.Effect) approval.Risk {
	const auto, low, high, critical = approval.Auto, approval.Low, approval.High, approval.Critical
	var row [3]approval.Risk // dev, staging, prod
	switch e.Action {
	case approval.Read:
		row = [...]approval.Risk{auto, auto, auto}
	case approval.WriteNew:
		row = [...]approval.Risk{auto, low, low}
	case approval.WriteModify:
		row = [...]approval.Risk{low, low, high}
	case approval.Delete:
		row = [...]approval.Risk{low, high, critical}
	case approval.ExternalAPI:
		row = [...]approval.Risk{low, high, high}
	default: // financial and credentials
		row = [...]approval.Risk{high, critical, critical}
	}
	r := row[min(e.Environment, approval.Prod)-approval.Dev]
	if e.BlastRadius >= approval.Account && e.Action != approval.Read || e.BlastRadius == approval.Service && r == high {
		r = critical
	}
	if e.Irreversible || e.Opaque {
		r = max(r, high)
	}
	return r
}

// patterns are in lower case, with * for any text.
type patterns []string

func (ps patterns) match(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(ps, func(p string) bool { return word.Match(p, name) })
}

// within reports whether a pattern matches name or a run of its words.
func (ps patterns) within(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc(ps, func(p string) bool {
		if strings.Contains(p, "*") {
			return word.Match(p, lower) || slices.ContainsFunc(strings.FieldsFunc(lower, separatesNames), func(part string) bool {
				return word.Match(p, part)
			})
		}
		for from := 0; ; {
			i := strings.Index(lower[from:], p)
			if i < 0 {
				return false
			}
			start := from + i
			from = start + len(p)
			negated := strings.HasSuffix(lower[:start], "non-") || strings.HasSuffix(lower[:start], "pre-") && p == "prod"
			if !negated && !letterAt(lower, start-1) && !letterAt(lower, from) {
				return true
			}
		}
	})
}

func separatesNames(r rune) bool { return strings.ContainsRune("/:=@, ?", r) }

func letterAt(s string, i int) bool { return i >= 0 && i < len(s) && 'a' <= s[i] && s[i] <= 'z' }

// environmentOf returns the environment that a host, context or other name points to.
func (a *Analyzer) environmentOf(name string) approval.Environment {
	name = word.Show(name)
	switch {
	case a.prod.within(name):
		return approval.Prod
	case a.staging.within(name):
		return approval.Staging
	}
	return approval.Dev
}
