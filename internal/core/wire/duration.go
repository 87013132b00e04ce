package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Duration is a positive length of time, written like "90s", "4h" or "30d".
// Zero means that none was given.
type Duration time.Duration

// Or returns d, or fallback if none was given.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// Short returns d as a person would write it, such as "90s", "24h" or "7d".
func (d Duration) Short() string {
	const day = 24 * time.Hour
	switch t := time.Duration(d); {
	case t > day && t%day == 0:
		return fmt.Sprintf("%dd", t/day)
	case t%time.Hour == 0:
		return fmt.Sprintf("%dh", t/time.Hour)
	case t%time.Minute == 0:
		return fmt.Sprintf("%dm", t/time.Minute)
	default:
		return fmt.Sprintf("%gs", t.Seconds())
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ToLower(string(text))
	if days, ok := strings.CutSuffix(s, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			s = fmt.Sprintf("%dh", n*24)
		}
	}
	parsed, err := time.ParseDuration(s)
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%.40q is not a positive length of time such as 90s, 30m, 4h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}
