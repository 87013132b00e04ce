package policy

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Snapshots are the settings for the copies that the agent's side keeps so that a
// call can be undone. They are part of the policy because agents cache that, and
// because what a snapshot keeps decides which calls need a person.
type Snapshots struct {
	// Enabled is true if nil.
	Enabled *bool `json:"enabled,omitzero"`
	// Keep is how long a call can be undone, and KeepLost how long an only copy
	// that it deleted or replaced can be brought back.
	Keep     wire.Duration `json:"keep,omitzero"`
	KeepLost wire.Duration `json:"keep_lost,omitzero"`
	// MaxSize bounds the contents that are kept for one project.
	MaxSize     Size `json:"max_size,omitzero"`
	MaxFileSize Size `json:"max_file_size,omitzero"`
	// MaxTime is how long one snapshot may delay a call.
	MaxTime wire.Duration `json:"max_time,omitzero"`
}

// longestSnapshot keeps a hook within the time that its host allows it.
const longestSnapshot = 15 * time.Second

// WithDefaults fills in the settings that were left out.
func (s Snapshots) WithDefaults() Snapshots {
	const day = wire.Duration(24 * time.Hour)
	s.Enabled = cmp.Or(s.Enabled, new(true))
	s.Keep = cmp.Or(s.Keep, 7*day)
	s.KeepLost = cmp.Or(s.KeepLost, max(30*day, s.Keep))
	s.MaxSize, s.MaxFileSize = cmp.Or(s.MaxSize, 2<<30), cmp.Or(s.MaxFileSize, 256<<20)
	s.MaxTime = cmp.Or(s.MaxTime, wire.Duration(10*time.Second))
	return s
}

func (s Snapshots) validate() error {
	switch s = s.WithDefaults(); {
	case s.KeepLost < s.Keep:
		return wire.FieldErrorf("/snapshots/keep_lost", "must not be shorter than keep, which is %s", s.Keep.Short())
	case time.Duration(s.MaxTime) > longestSnapshot:
		return wire.FieldErrorf("/snapshots/max_time", "must be at most %s, or an agent would give up on its hook", longestSnapshot)
	}
	return nil
}

// A Size is a number of bytes. It is written with a unit, as in 2GiB or "500 MB".
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// MarshalText implements [encoding.TextMarshaler]. Unlike String, it never rounds.
func (s Size) MarshalText() ([]byte, error) {
	n, units := int64(s), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; n != 0 && n%1024 == 0 && len(units) > 1; n /= 1024 {
		units = units[1:]
	}
	return []byte(strconv.FormatInt(n, 10) + units[0]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if _, bare := strconv.ParseFloat(string(text), 64); err != nil || bare == nil || n == 0 || n > math.MaxInt64/2 {
		return fmt.Errorf("%.40q is not a size: write it like 2GiB or 500MB", text)
	}
	*s = Size(n)
	return nil
}
