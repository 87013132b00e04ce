package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/fermata-gate/fermata/approval"
)

// enumChecker guards comparisons of a risk, environment, action, radius or time with
// a literal. A misspelt literal would make a deny rule silently false, and
// risk >= "high" would compare by the alphabet.
type enumChecker struct{ err error }

// Visit implements [ast.Visitor].
func (v *enumChecker) Visit(node *ast.Node) {
	b, ok := (*node).(*ast.BinaryNode)
	if !ok {
		return
	}
	field, other := fieldName(b.Left), b.Right
	if field == "" {
		field, other = fieldName(b.Right), b.Left
	}
	if field == "" {
		return
	}
	switch b.Operator {
	case "==", "!=", "in":
		v.normalise(field, other)
	case "<", "<=", ">", ">=":
		v.normalise(field, other)
		if field == "date" || field == "time" { // their standard spellings are in order
			return
		}
		for _, side := range []*ast.Node{&b.Left, &b.Right} {
			*side = &ast.CallNode{Callee: &ast.IdentifierNode{Value: "rank"}, Arguments: []ast.Node{*side}}
		}
	}
}

// normalise rewrites the literals in n to their standard spelling.
func (v *enumChecker) normalise(field string, n ast.Node) {
	switch n := n.(type) {
	case *ast.ArrayNode:
		for _, e := range n.Nodes {
			v.normalise(field, e)
		}
	case *ast.IntegerNode, *ast.BinaryNode:
		if field == "weekday" && v.err == nil { // people disagree on which day is 0, 1 or 7
			v.err = errors.New(`now.weekday is a name such as "monday", not a number`)
		}
	case *ast.StringNode:
		var e approval.Effect
		text := []byte(n.Value)
		var err error
		switch field {
		case "weekday", "date", "time":
			n.Value, err = clockLiteral(field, n.Value)
			v.err = cmp.Or(v.err, err)
			return
		case "risk":
			err = e.RiskLevel.UnmarshalText(text)
		case "environment":
			err = e.Environment.UnmarshalText(text)
		case "blast_radius":
			err = e.BlastRadius.UnmarshalText(text)
		default:
			err = e.Action.UnmarshalText(text)
		}
		n.Value = e.RiskLevel.String() + e.Environment.String() + e.BlastRadius.String() + string(e.Action)
		v.err = cmp.Or(v.err, err)
	}
}

// fieldName returns the name of the enumerated fact that n reads, if it is one.
func fieldName(n ast.Node) string {
	var name string
	switch n := n.(type) {
	case *ast.IdentifierNode:
		name = n.Value
	case *ast.MemberNode:
		property, ok := n.Property.(*ast.StringNode)
		if ok && (n.Node.Type() == reflect.TypeFor[effectEnv]() || n.Node.Type() == reflect.TypeFor[nowEnv]()) {
			name = property.Value
		}
	}
	switch name {
	case "risk", "environment", "blast_radius", "action", "weekday", "date", "time":
		return name
	}
	return ""
}

// rank orders the names of risks, of environments, of radii and of weekdays.
func rank(args ...any) (any, error) {
	text, _ := args[0].(string)
	if i := slices.Index(weekdays[:], text); i >= 0 {
		return i, nil
	}
	var e approval.Effect
	if e.RiskLevel.UnmarshalText([]byte(text)) != nil &&
		e.Environment.UnmarshalText([]byte(text)) != nil &&
		e.BlastRadius.UnmarshalText([]byte(text)) != nil {
		return nil, errors.New("only risks, environments, blast radii and weekdays have an order")
	}
	return int(e.RiskLevel) + int(e.Environment) + int(e.BlastRadius), nil
}
