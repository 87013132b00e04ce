package wire

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// ParsePeriod reads the two ends of a period, either of which may be empty. Each is an RFC 3339
// time or a date. A date is a whole day in zone, so until is then the start of the next.
func ParsePeriod(first, last string, zone *time.Location) (since, until time.Time, err error) {
	parse := func(name, text string, days int) (t time.Time, err error) {
		if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
			return day.AddDate(0, 0, days), nil
		}
		if text != "" && t.UnmarshalText([]byte(text)) != nil {
			return t, fmt.Errorf("%s is %.40q: write a date such as 2027-01-05, or a time such as 2027-01-05T10:00:00Z", name, text)
		}
		return t, nil
	}
	since, errSince := parse("since", first, 0)
	until, errUntil := parse("until", last, 1)
	if err = cmp.Or(errSince, errUntil); err == nil && !until.IsZero() && !since.Before(until) {
		err = errors.New("since must come before until")
	}
	return since, until, err
}
