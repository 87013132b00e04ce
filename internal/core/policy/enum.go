package policy

import (
	"errors"
	"reflect"

	"github.com/expr-lang/expr/ast"

	"github.com/fermata-gate/fermata/approval"
)

// enumChecker guards comparisons of a risk, environment, action or radius with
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
	case *ast.StringNode:
		var e approval.Effect
		text := []byte(n.Value)
		var err error
		switch field {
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
		if v.err == nil {
			v.err = err
		}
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
		if ok && n.Node.Type() == reflect.TypeFor[effectEnv]() {
			name = property.Value
		}
	}
	switch name {
	case "risk", "environment", "blast_radius", "action":
		return name
	}
	return ""
}

// rank orders the names of risks, of environments and of radii.
func rank(args ...any) (any, error) {
	text, _ := args[0].(string)
	var e approval.Effect
	if e.RiskLevel.UnmarshalText([]byte(text)) != nil &&
		e.Environment.UnmarshalText([]byte(text)) != nil &&
		e.BlastRadius.UnmarshalText([]byte(text)) != nil {
		return nil, errors.New("only risks, environments and blast radii have an order")
	}
	return int(e.RiskLevel) + int(e.Environment) + int(e.BlastRadius), nil
}
