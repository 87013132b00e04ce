package console

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/internal/server/dashboard"
)

type overviewView struct {
	dashboard.Overview
	Calls, Held int
	// The figures are worded, and a dash if there is nothing to work them out from.
	HeldShare, Median, Slow, EscalatedShare, TimedOutShare string

	Columns []column
	// Peak is the number of calls at the top of the chart.
	Peak     int
	WaitBars []bar
}

// A column is a day in the chart. Its heights are percentages, stacked from the bottom.
type column struct {
	dashboard.Day
	DeniedTop, HeldTop, AllowedTop float64
}

// A bar is a row of the template "bars".
type bar struct {
	Label     string
	Count, Of int
}

func (c *console) overview(v *visit) error {
	o, err := c.Dashboard.Overview(v.ctx, v.caller)
	if err != nil {
		return err
	}
	page := overviewView{
		Overview: o, Median: v.quantile(o.Waits, 0.5), Slow: v.quantile(o.Waits, 0.9), WaitBars: v.waitBars(o.Waits),
		EscalatedShare: share(o.Escalated, o.Sample), TimedOutShare: share(o.TimedOut, o.Sample),
	}
	for _, d := range o.Days {
		calls := d.Allowed + d.Held + d.Denied
		page.Calls, page.Held, page.Peak = page.Calls+calls, page.Held+d.Held, max(page.Peak, calls)
	}
	page.HeldShare = share(page.Held, page.Calls)
	height := func(n int) float64 { return math.Ceil(1000*float64(n)/float64(max(page.Peak, 1))) / 10 }
	for _, d := range o.Days {
		page.Columns = append(page.Columns, column{d, height(d.Denied), height(d.Denied + d.Held), height(d.Denied + d.Held + d.Allowed)})
	}
	return v.render("overview", "nav.overview", page)
}

func share(n, of int) string {
	if of == 0 {
		return "–"
	}
	return fmt.Sprintf("%.3g%%", math.Round(1000*float64(n)/float64(of))/10)
}

// quantile words the time within which a share of sorted waits ended.
func (v *visit) quantile(waits []time.Duration, share float64) string {
	if len(waits) == 0 {
		return "–"
	}
	return v.duration(waits[int(math.Ceil(share*float64(len(waits))))-1])
}

func (v *visit) duration(d time.Duration) string {
	key, unit := "time.hours", time.Hour
	switch {
	case d < time.Minute:
		key, unit = "time.seconds", time.Second
	case d < time.Hour:
		key, unit = "time.minutes", time.Minute
	}
	return v.locale.Label(key, strconv.FormatFloat(math.Round(10*float64(d)/float64(unit))/10, 'f', -1, 64))
}

func (v *visit) waitBars(waits []time.Duration) (bars []bar) {
	before := 0
	for _, limit := range []time.Duration{30 * time.Second, 2 * time.Minute, 10 * time.Minute, time.Hour} {
		n, _ := slices.BinarySearch(waits, limit)
		bars, before = append(bars, bar{v.locale.Label("overview.under", v.duration(limit)), n - before, len(waits)}), n
	}
	return append(bars, bar{v.locale.Label("overview.longer"), len(waits) - before, len(waits)})
}
