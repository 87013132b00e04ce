package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A hook judges by the same zone as the gate, on a machine that may have no zone files.

	"github.com/expr-lang/expr/ast"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// nowEnv is the time as a rule sees it, in the policy's time zone.
type nowEnv struct {
	Hour    int    `expr:"hour"`
	Minute  int    `expr:"minute"`
	Time    string `expr:"time"`
	Weekday string `expr:"weekday"`
	Date    string `expr:"date"`
}

// hourAndMinute is the layout of now.time.
const hourAndMinute = "15:04"

var weekdays = [...]string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}

func (p *Policy) clock(now time.Time) nowEnv {
	t := now.In(p.zone)
	return nowEnv{t.Hour(), t.Minute(), t.Format(hourAndMinute), weekdays[(t.Weekday()+6)%7], t.Format(time.DateOnly)}
}

// Period names the stretch of time around now in which no rule's answer
// changes. It is empty if no rule reads the time.
func (p *Policy) Period(now time.Time) string {
	switch {
	case slices.ContainsFunc(p.rules, func(r *rule) bool { return r.readsMinute }):
		return now.In(p.zone).Format("2006-01-02T15:04")
	case slices.ContainsFunc(p.rules, func(r *rule) bool { return r.readsTime }):
		return now.In(p.zone).Format("2006-01-02T15")
	default:
		return ""
	}
}

// ParseTime reads a time that a person wrote. Without an offset, it is in the policy's zone.
func (p *Policy) ParseTime(text string) (time.Time, error) {
	spelt := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, time.DateOnly, "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05Z07:00"} {
		if t, err := time.ParseInLocation(layout, spelt, p.zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2027-03-15 14:30, or 2027-03-15T14:30:00+08:00", text)
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // replicas and agents would each have their own
		return nil, wire.FieldErrorf("/timezone", "%.40q is not the name of a time zone, such as Asia/Shanghai, Europe/Berlin or UTC; letter case matters", name)
	}
	return zone, nil
}

// clockFinder notes how finely an expression reads the time.
type clockFinder struct {
	// uses counts the mentions of now, and coarse those that read its hour, weekday or date.
	uses, coarse int
}

// Visit implements [ast.Visitor].
func (v *clockFinder) Visit(node *ast.Node) {
	if n, ok := (*node).(*ast.IdentifierNode); ok && (n.Value == "now" || n.Value == "$env") {
		v.uses++
	}
	if n, ok := (*node).(*ast.MemberNode); ok && n.Node.String() == "now" {
		if property, ok := n.Property.(*ast.StringNode); ok && slices.Contains([]string{"hour", "weekday", "date"}, property.Value) {
			v.coarse++
		}
	}
}

// clockLiteral returns the standard spelling of a text that is compared with a field of now.
func clockLiteral(field, text string) (string, error) {
	switch field {
	case "weekday":
		for _, day := range weekdays {
			if len(text) >= 3 && strings.HasPrefix(day, strings.ToLower(text)) {
				return day, nil
			}
		}
		return "", fmt.Errorf("%.40q is not a day of the week, such as \"monday\" or \"mon\"", text)
	case "date":
		t, err := time.Parse("2006-1-2", text)
		if err != nil {
			return "", fmt.Errorf("%.40q is not a date such as \"2027-12-24\"", text)
		}
		return t.Format(time.DateOnly), nil
	default:
		t, err := time.Parse(hourAndMinute, text)
		if err != nil {
			return "", fmt.Errorf("%.40q is not a time of day from \"00:00\" to \"23:59\"", text)
		}
		return t.Format(hourAndMinute), nil
	}
}
