package inspect

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/warren/warren/ops/text"
)

// timeFunctions replace expr-lang's own, so that all times and durations are seconds, as age and timestamps are.
var timeFunctions = map[string]func(string) (any, error){
	"duration": func(written string) (any, error) {
		d, err := text.ParseDuration(written)
		if err != nil {
			return nil, errors.New(`write one such as "90s", "2h30m" or "7d"`)
		}
		return number(d.Seconds()), nil
	},
	"date": func(written string) (any, error) {
		for _, layout := range []string{time.RFC3339Nano, time.DateTime, "2006-01-02T15:04:05", time.DateOnly} {
			if at, err := time.ParseInLocation(layout, written, time.Local); err == nil {
				return seconds(at), nil
			}
		}
		return nil, errors.New(`write one such as "2030-01-31 03:00:00" or "2030-01-31T03:00:00Z"`)
	},
}

func seconds(at time.Time) any { return number(float64(at.UnixMilli()) / 1000) }

// language is what the user may write.
func language() []expr.Option {
	options := []expr.Option{
		expr.DisableBuiltin("$env"), expr.DisableBuiltin("timezone"),
		expr.Function("now", func(arguments ...any) (any, error) {
			return seconds(arguments[0].(*evaluation).now), nil
		}, new(func() float64), new(func(*evaluation) float64)),
	}
	for name, read := range timeFunctions {
		options = append(options, expr.Function(name, func(arguments ...any) (any, error) {
			if arguments[0] == nil {
				return nil, nil
			}
			return read(arguments[0].(string))
		}, new(func(string) float64)))
	}
	return options
}

type environment struct {
	Evaluation *evaluation `expr:"$"`
}

// rewritten is the language in which variables are read only when they are reached, and what is missing is no error.
func rewritten(r rules) []expr.Option {
	return append(language(), expr.Env(environment{}), expr.Patch(&rewriter{}),
		expr.Function("$read", func(arguments ...any) (any, error) {
			value := variables[arguments[1].(int)].read(arguments[0].(*evaluation))
			if reason, ok := value.(undecided); ok {
				return nil, reason
			}
			return value, nil
		}),
		expr.Function("$member", func(arguments ...any) (any, error) {
			if r.hides() && (arguments[0] == text.Hidden || arguments[0] == rawJSON(quote(text.Hidden))) {
				return nil, undecided{errMasked}
			}
			return member(arguments[0], arguments[1]), nil
		}),
		expr.Function("$build", func(arguments ...any) (any, error) {
			value, err := arguments[0], error(nil)
			if raw, ok := value.(rawJSON); ok {
				value, err = raw.build()
			}
			if err == nil && r.hides() && holdsMask(value) {
				err = errMasked
			}
			if err != nil {
				return nil, undecided{err}
			}
			return value, nil
		}),
		expr.Function("$step", func(arguments ...any) (any, error) { return nil, arguments[0].(*evaluation).step() }),
		expr.Function("$any", func(arguments ...any) (any, error) { return arguments[0], nil }),
	)
}

// member is nil for whatever is not there.
func member(of, key any) any {
	name, named := key.(string)
	index, indexed := key.(int)
	switch of := of.(type) {
	case rawJSON:
		if named {
			return of.field(name)
		} else if indexed {
			return of.item(index)
		}
	case map[string]any:
		if named {
			return of[name]
		}
	case []any:
		if indexed {
			return nth(of, index)
		}
	case []string:
		if indexed {
			return nth(of, index)
		}
	case []int:
		if indexed {
			return nth(of, index)
		}
	case map[any][]any: // of groupBy
		if named || indexed {
			return of[key]
		}
	}
	return nil
}

func nth[T any](items []T, index int) any {
	if index < 0 {
		index += len(items)
	}
	if index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}

// rewriter sees each node after those within it. One in the middle of a < b < c is shared, and seen twice,
// so it replaces a node and never changes its meaning in place.
type rewriter struct {
	at    ast.Node // the one in hand, whose place in the source the new ones take
	names int
}

func (r *rewriter) Visit(node *ast.Node) {
	r.at = *node
	if replacement := r.rewrite(*node); replacement != nil {
		ast.Patch(node, replacement)
	}
}

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if i := slices.IndexFunc(variables, func(v variable) bool { return v.name == n.Value }); i >= 0 {
			return r.call("$build", r.call("$read", r.name("$"), &ast.IntegerNode{Value: i}))
		}
	case *ast.MemberNode: // json.a.b builds only b
		return r.call("$build", r.call("$member", unbuilt(n.Node), n.Property))
	case *ast.ChainNode:
		return n.Node
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == "now" {
			return r.call("now", r.name("$"))
		}
	case *ast.SliceNode:
		return r.unlessNil(&ast.NilNode{}, func(of ...ast.Node) ast.Node {
			return &ast.SliceNode{Node: of[0], From: n.From, To: n.To}
		}, n.Node)
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return &ast.UnaryNode{Operator: n.Operator, Node: r.truth(n.Node)}
		}
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Ternary: n.Ternary, Cond: r.truth(n.Cond), Exp1: n.Exp1, Exp2: n.Exp2}
	case *ast.BinaryNode:
		return r.binary(n)
	case *ast.BuiltinNode:
		return r.builtin(n)
	}
	return nil
}

func (r *rewriter) binary(n *ast.BinaryNode) ast.Node {
	apply := func(of ...ast.Node) ast.Node { return &ast.BinaryNode{Operator: n.Operator, Left: of[0], Right: of[1]} }
	switch n.Operator {
	case "&&", "and", "||", "or":
		return apply(r.truth(n.Left), r.truth(n.Right))
	case "<", "<=", ">", ">=":
		return r.unlessNil(&ast.BoolNode{}, apply, n.Left, n.Right)
	case "+", "-", "*", "/", "%", "**", "^":
		return r.unlessNil(&ast.NilNode{}, apply, n.Left, n.Right)
	case "==", "!=":
		for _, sides := range [][]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
			if _, isNil := sides[1].(*ast.NilNode); isNil && emptyIfUnknown(variableIn(sides[0])) {
				return apply(sides[0], &ast.StringNode{})
			}
		}
	}
	return nil
}

func (r *rewriter) builtin(n *ast.BuiltinNode) ast.Node {
	if len(n.Arguments) == 0 || n.Name == "type" || n.Name == "toJSON" {
		return nil
	}
	rest := slices.Clone(n.Arguments[1:])
	for i, argument := range rest {
		if predicate, ok := argument.(*ast.PredicateNode); ok {
			turn := predicate.Node
			if !slices.Contains([]string{"map", "sum", "groupBy", "sortBy", "reduce"}, n.Name) {
				turn = r.truth(turn)
			}
			rest[i] = &ast.PredicateNode{Node: &ast.SequenceNode{Nodes: []ast.Node{r.call("$step", r.name("$")), turn}}}
		}
	}
	var missing ast.Node = &ast.NilNode{}
	if n.Name == "none" { // as "not any" is
		missing = &ast.BoolNode{Value: true}
	}
	return r.unlessNil(missing, func(of ...ast.Node) ast.Node {
		return &ast.BuiltinNode{Name: n.Name, Arguments: append(of, rest...)}
	}, n.Arguments[0])
}

// unlessNil is `let a = …; let b = …; a == nil || b == nil ? missing : apply(a, b)`.
func (r *rewriter) unlessNil(missing ast.Node, apply func(...ast.Node) ast.Node, operands ...ast.Node) ast.Node {
	names, held := make([]string, len(operands)), make([]ast.Node, len(operands))
	for i := range operands {
		r.names++
		names[i] = fmt.Sprint("$ ", r.names) // which nobody can write
		held[i] = r.name(names[i])
	}
	result := r.placed(apply(held...))
	for _, name := range names {
		isNil := &ast.BinaryNode{Operator: "==", Left: r.name(name), Right: &ast.NilNode{}}
		result = r.placed(&ast.ConditionalNode{Ternary: true, Cond: isNil, Exp1: r.call("$any", missing), Exp2: result})
	}
	for i, name := range slices.Backward(names) {
		result = &ast.VariableDeclaratorNode{Name: name, Value: operands[i], Expr: result}
	}
	return r.call("$any", result) // whose type is then not taken for known
}

// truth takes nil for false.
func (r *rewriter) truth(node ast.Node) ast.Node {
	return r.placed(&ast.BinaryNode{Operator: "??", Left: r.call("$any", node), Right: &ast.BoolNode{}})
}

func (r *rewriter) placed(node ast.Node) ast.Node {
	node.SetLocation(r.at.Location())
	return node
}

func (r *rewriter) name(name string) ast.Node { return r.placed(&ast.IdentifierNode{Value: name}) }

func (r *rewriter) call(function string, arguments ...ast.Node) ast.Node {
	return r.placed(&ast.CallNode{Callee: r.name(function), Arguments: arguments})
}

// argumentsOf gives those of a call of the function, and nil for any other node.
func argumentsOf(function string, node ast.Node) []ast.Node {
	if call, ok := node.(*ast.CallNode); ok {
		if callee, ok := call.Callee.(*ast.IdentifierNode); ok && callee.Value == function {
			return call.Arguments
		}
	}
	return nil
}

func unbuilt(node ast.Node) ast.Node {
	if arguments := argumentsOf("$build", node); arguments != nil {
		return arguments[0]
	}
	return node
}

// variableIn names the variable that a rewritten node reads, if that is all it does.
func variableIn(node ast.Node) string {
	if arguments := argumentsOf("$read", unbuilt(node)); arguments != nil {
		return variables[arguments[1].(*ast.IntegerNode).Value].name
	}
	return ""
}
