// Package settings reads, checks and edits the settings file, fermata.yaml.
package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/oncall"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// File is the settings file. The zero value is the default settings.
type File struct {
	Policy    policy.Settings            `json:",embed"`
	Web       Web                        `json:",embed"`
	OnCall    map[string]oncall.Schedule `json:"oncall,omitempty"`
	Retention Retention                  `json:"retention,omitzero"`
	Metrics   Metrics                    `json:"metrics,omitzero"`
	Channels  []Channel                  `json:"channels,omitzero"`
	Targets   map[string]target.Settings `json:"targets,omitempty"`
	Lookups   []target.Lookup            `json:"lookups,omitempty"`

	AutoReview autoreview.Settings `json:"auto_review,omitzero"`

	// Unresolved is set if a ${…} reference had no value. The server refuses
	// such settings; commands that need only the policy can go on.
	Unresolved error `json:"-"`
	// Empty is set if the file has nothing in it but comments. That is what a
	// failed or unfinished write leaves, so it does not mean the defaults, as `{}` does.
	Empty error `json:"-"`
}

// Retention says how long finished requests keep their contents.
type Retention struct {
	// Parameters is for ever if zero.
	Parameters wire.Duration `json:"parameters,omitzero"`
}

// Load reads and checks the settings at path. An error names the line.
func Load(path string) (*File, error) {
	doc, err := ReadDocument(path)
	if err != nil {
		return nil, err
	}
	// Rules are left alone, because one may match the literal text ${HOME}.
	f := &File{Unresolved: doc.resolve("/rules")}
	if doc.value == nil {
		f.Empty = fmt.Errorf("%s is empty; to ask for the default settings, write {} in it", path)
	}
	if err := doc.Decode(f); err != nil {
		return nil, err
	}
	if err := f.validate(); err != nil {
		return nil, doc.Locate(err)
	}
	return f, nil
}

// validate returns a [*wire.FieldError], so that the fault can be located.
func (f *File) validate() error {
	if own := f.Policy.Own; own.Paths != nil || own.Addresses != nil {
		return wire.FieldErrorf("/own", "unknown key")
	}
	if _, err := policy.Compile(f.Policy); err != nil {
		return err
	}
	if token := f.Metrics.Token; token != "" && len(token) < minMetricsToken && f.Unresolved == nil {
		return wire.FieldErrorf("/metrics/token", "needs at least %d characters", minMetricsToken)
	}
	if age := f.Retention.Parameters.Or(time.Second); age < time.Second {
		return wire.FieldErrorf("/retention/parameters", "must be a second or more")
	}
	unresolved := f.Unresolved != nil
	if err := cmp.Or(
		f.AutoReview.Validate("/auto_review", unresolved),
		f.Web.validate(),
		target.Validate(f.Targets, unresolved),
		target.ValidateLookups(f.Lookups, unresolved),
	); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.OnCall)) {
		if err := f.OnCall[name].Validate("/oncall/" + name); err != nil {
			return err
		}
	}
	if len(f.OnCall) == 0 {
		return nil // with no schedules there is nothing to misspell, and doctor reports each such approver
	}
	return f.Policy.EachSelector(func(at, selector string) error {
		name, ok := policy.Schedule(selector)
		if _, defined := f.OnCall[name]; ok && !defined {
			return wire.FieldErrorf(at, "there is no schedule %q under `oncall`", name)
		}
		return nil
	})
}

// Metrics configures /metrics.
type Metrics struct {
	// Token opens /metrics and nothing else, so that a scraper need not hold a
	// token that can approve.
	Token string `json:"token,omitempty"`
}

const minMetricsToken = 16
