package policy

import (
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// Bypasses points out the rules by which a critical call can run with nobody
// asked, because an allow rule beats the default for every risk.
func (p *Policy) Bypasses() (notes []approval.Message) {
	holds := func(r *rule) bool { return r.Then == approval.Ask || r.Then == approval.Deny }
	allows := func(r *rule) bool { return r.Then == approval.Allow }
	allHeld := slices.ContainsFunc(p.rules, func(r *rule) bool { return holds(r) && !r.ObserveOnly && r.ofCritical() == always })
	for _, r := range p.rules {
		switch {
		case allows(r) && (r.Risk == approval.Critical || !allHeld && r.ofCritical() != never):
			notes = append(notes, phrase.New("check.allows_critical", r.Name))
		case r.Risk == approval.Critical && !holds(r) && slices.ContainsFunc(p.rules, allows):
			notes = append(notes, phrase.New("check.raises_only", r.Name))
		}
	}
	return notes
}

// A truth is what is known of a condition. In this order, "and" is the least of
// two truths, "or" is the greatest, and "not" is the negative.
type truth int

const (
	never truth = iota - 1
	maybe
	always
)

// ofCritical says whether the rule matches a call of which only its critical risk is known.
func (r *rule) ofCritical() truth {
	tree, err := parser.Parse(r.When)
	if err != nil {
		return maybe
	}
	return truthOf(tree.Node, false)
}

// truthOf works out a condition for a critical call. With inEffect, n is the
// predicate of all() or any(), and is worked out for the call's critical effect.
func truthOf(n ast.Node, inEffect bool) truth {
	switch n := n.(type) {
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and":
			return min(truthOf(n.Left, inEffect), truthOf(n.Right, inEffect))
		case "||", "or":
			return max(truthOf(n.Left, inEffect), truthOf(n.Right, inEffect))
		}
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return -truthOf(n.Node, inEffect)
		}
	case *ast.PredicateNode:
		return truthOf(n.Node, true)
	case *ast.BuiltinNode:
		if len(n.Arguments) == 2 && n.Arguments[0].String() == "effects" {
			// The call's other effects are unknown.
			switch t := truthOf(n.Arguments[1], true); n.Name {
			case "all":
				return min(t, maybe)
			case "any":
				return max(t, maybe)
			case "none":
				return -max(t, maybe)
			}
		}
		return maybe
	}
	return truthOfComparison(n, inEffect)
}

// truthOfComparison runs a condition if it reads nothing but the risk.
func truthOfComparison(n ast.Node, inEffect bool) truth {
	readsMore := ast.Find(n, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IdentifierNode:
			return n.Value != "risk"
		case *ast.MemberNode:
			property, ok := n.Property.(*ast.StringNode)
			return !ok || property.Value != "risk"
		}
		return false
	}) != nil
	source := n.String()
	if inEffect {
		source = "all(effects, " + source + ")"
	}
	program, err := new(rule).compile("", source, expr.AsBool())
	if readsMore || err != nil {
		return maybe
	}
	critical := approval.Critical.String()
	switch out, _ := expr.Run(program, ruleEnv{Risk: critical, Effects: []effectEnv{{Risk: critical}}}); out {
	case true:
		return always
	case false:
		return never
	default:
		return maybe
	}
}
