package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// An Amount is an exact decimal, written without an exponent. The empty Amount is zero.
type Amount string

const (
	// maxDigits bounds the length and the exponent of a number, so that arithmetic on it is quick.
	maxDigits = 100
	// quotientPlaces is where a quotient that does not end is rounded.
	quotientPlaces = 18
)

// parseAmount reads a number in JSON's syntax.
func parseAmount(text string) (Amount, bool) { return parseUpTo(maxDigits, text) }

func parseUpTo(length int, text string) (Amount, bool) {
	if len(text) > length || !json.Valid([]byte(text)) {
		return "", false
	}
	if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found {
		if n, err := strconv.Atoi(exponent); err != nil || n < -maxDigits || n > maxDigits {
			return "", false
		}
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	return amountOfRat(r), true
}

func amountOfRat(r *big.Rat) Amount {
	places, exact := r.FloatPrec()
	if !exact {
		places = quotientPlaces
	}
	return Amount(r.FloatString(places))
}

// amountOf reads a value of the rule language, if it is a number.
func amountOf(v any) (Amount, bool) {
	switch v.(type) {
	case int, float64, json.Number:
		return parseAmount(fmt.Sprint(v))
	default:
		return "", false
	}
}

// UnmarshalJSON reads a number, with or without quotes.
func (a *Amount) UnmarshalJSON(data []byte) error {
	// A stored sum has no exponent, so it can have twice maxDigits on each side of its point.
	parsed, ok := parseUpTo(5*maxDigits, strings.Trim(string(data), `"`))
	if !ok {
		return fmt.Errorf("%.40s is not a number such as 500 or 99.95", data)
	}
	*a = parsed
	return nil
}

func (a Amount) rat() *big.Rat {
	if r, ok := new(big.Rat).SetString(string(a)); ok {
		return r
	}
	return new(big.Rat)
}

func (a Amount) plus(b Amount) Amount  { return amountOfRat(new(big.Rat).Add(a.rat(), b.rat())) }
func (a Amount) minus(b Amount) Amount { return amountOfRat(new(big.Rat).Sub(a.rat(), b.rat())) }
func (a Amount) exceeds(b Amount) bool { return a.rat().Cmp(b.rat()) > 0 }

// exactNumber is [nearestNumber] if that loses no digit. Otherwise it returns n
// itself, which an expression can add and multiply, but not compare.
func exactNumber(n json.Number) any {
	near := nearestNumber(n)
	want, ok := parseAmount(string(n))
	if got, _ := amountOf(near); !ok || got != want {
		return n
	}
	return near
}

// exactArithmetic returns the options that make an expression compute in
// decimals, so that 0.1 * 3 is 0.3.
func exactArithmetic() []expr.Option {
	return []expr.Option{
		expr.Patch(arithmeticPatcher{}),
		expr.Function("fold", func(args ...any) (any, error) {
			operator, _ := args[0].(string)
			operands, ok := args[1].([]any)
			if !ok {
				return nil, errNoNumber
			}
			return fold(operator, operands)
		}),
	}
}

// arithmeticPatcher turns the four operators and sum() into calls of [fold].
type arithmeticPatcher struct{}

// Visit implements [ast.Visitor].
func (arithmeticPatcher) Visit(node *ast.Node) {
	replace := func(operator string, operands ast.Node) {
		*node = &ast.CallNode{Callee: &ast.IdentifierNode{Value: "fold"}, Arguments: []ast.Node{&ast.StringNode{Value: operator}, operands}}
	}
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		switch n.Operator {
		case "+", "-", "*", "/":
			replace(n.Operator, &ast.ArrayNode{Nodes: []ast.Node{n.Left, n.Right}})
		}
	case *ast.BuiltinNode:
		if n.Name == "sum" && len(n.Arguments) == 1 {
			replace("+", n.Arguments[0])
		} else if n.Name == "sum" {
			replace("+", &ast.BuiltinNode{Name: "map", Arguments: n.Arguments})
		}
	}
}

var errNoNumber = errors.New("not a number")

// fold applies an operator to numbers, from left to right.
func fold(operator string, operands []any) (any, error) {
	result := new(big.Rat)
	for i, operand := range operands {
		a, ok := amountOf(operand)
		switch r := a.rat(); {
		case !ok:
			return nil, errNoNumber
		case i == 0 || operator == "+":
			result.Add(result, r)
		case operator == "-":
			result.Sub(result, r)
		case operator == "*":
			result.Mul(result, r)
		case r.Sign() == 0:
			return nil, errors.New("division by zero")
		default:
			result.Quo(result, r)
		}
	}
	return exactNumber(json.Number(amountOfRat(result))), nil
}
