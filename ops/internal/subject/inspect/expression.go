package inspect

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	maxSource = 4 << 10
	maxNodes  = 2000
)

// expression is an expr-lang expression over a message.
type expression struct {
	source  string
	rules   rules
	program *vm.Program
	uses    map[string]bool
	// names are those of the fields that it reads by name.
	names []string
	// operand is true if it needs no brackets before an operator.
	operand bool
}

// mistake is one in an expression, at a character counted from 0.
type mistake struct {
	at            int
	cause, remedy string
}

// compile checks the expression as it is written, against the types of the variables, and then compiles its rewritten
// form. Its error is bad input, about the flag.
func compile(flag, source string, r rules, condition bool) (*expression, error) {
	if len(source) > maxSource {
		return nil, plan.BadInput("%s has %s, and the limit is %s; shorten it", flag,
			text.Count(len(source), "byte"), text.Number(maxSource))
	}
	e := &expression{source: source, rules: r, uses: map[string]bool{}}
	wrong := e.check(condition)
	if wrong == nil {
		var err error
		e.program, err = expr.Compile(source, rewritten(r)...)
		wrong = e.explain(err)
	}
	if wrong != nil {
		return nil, plan.BadInput("%s, %s: %s; %s", flag, e.place(wrong.at), wrong.cause, wrong.remedy)
	}
	return e, nil
}

func (e *expression) place(at int) string {
	before := string([]rune(e.source)[:min(at, utf8.RuneCountInString(e.source))])
	lines := strings.Split(before, "\n")
	column := fmt.Sprint("column ", utf8.RuneCountInString(lines[len(lines)-1])+1)
	if len(lines) > 1 {
		return fmt.Sprintf("line %d, %s", len(lines), column)
	}
	return column
}

func (e *expression) check(condition bool) *mistake {
	tree, err := parser.Parse(e.source)
	if err != nil {
		return e.explain(err)
	}
	if wrong := e.survey(tree.Node); wrong != nil {
		return wrong
	}
	env := types.Map{}
	for _, v := range variables {
		env[v.name] = v.typ
	}
	program, err := expr.Compile(e.source, append(language(), expr.Env(env), expr.Optimize(false))...)
	if err != nil {
		return e.explain(err)
	}
	if gives := program.Node().Type().Kind(); condition && gives != reflect.Bool && gives != reflect.Interface {
		return &mistake{0, "this is a value, and not true or false", `compare it with something, as in origin == "billing"`}
	}
	switch tree.Node.(type) {
	case *ast.IdentifierNode, *ast.MemberNode, *ast.ChainNode, *ast.BuiltinNode:
		e.operand = true
	}
	return nil
}

type visitor func(node *ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// survey notes what the expression reads, and finds what no message could make right.
func (e *expression) survey(root ast.Node) (wrong *mistake) {
	// A walk cannot be ended otherwise, and one of 1 < (1 < … < 2) < 2 doubles with each bracket.
	defer func() {
		if stopped := recover(); stopped != nil {
			wrong = stopped.(*mistake)
		}
	}()
	nodes := 0
	ast.Walk(&root, visitor(func(node *ast.Node) {
		if nodes++; nodes > maxNodes {
			panic(&mistake{0, fmt.Sprintf("it has more than %s parts", text.Number(maxNodes)), "shorten it"})
		}
		if wrong := e.note(*node); wrong != nil {
			panic(wrong)
		}
	}))
	return nil
}

func (e *expression) note(node ast.Node) *mistake {
	at := node.Location().From
	switch node := node.(type) {
	case *ast.IdentifierNode:
		if e.uses[node.Value] = true; e.rules.hideBodies && (node.Value == "body" || node.Value == "json") {
			return &mistake{at, errHidden.Error() + ", and so " + node.Value, "go by headers, properties or the routing key"}
		}
	case *ast.MemberNode:
		if name, ok := node.Property.(*ast.StringNode); ok {
			e.names = append(e.names, name.Value)
		}
		if node.Method {
			return &mistake{at, "a value has no methods", `use a function or an operator, as in lower(body) contains "x"`}
		}
	case *ast.BuiltinNode:
		if read := timeFunctions[node.Name]; read != nil && len(node.Arguments) == 1 {
			if written, ok := node.Arguments[0].(*ast.StringNode); ok {
				if _, err := read(written.Value); err != nil {
					return &mistake{written.Location().From, "that is no " + node.Name, err.Error()}
				}
			}
		}
	}
	return nil
}

var (
	unknownName  = regexp.MustCompile(`^unknown (name|field) (\S+)`)
	singleEquals = regexp.MustCompile(`(^|[^=!<>])=([^=]|$)`)
)

func (e *expression) explain(err error) *mistake {
	if err == nil {
		return nil
	}
	wrong := &mistake{cause: err.Error(), remedy: `write it like origin == "billing" && headers.n > 3`}
	if located, ok := errors.AsType[*file.Error](err); ok {
		wrong.at, wrong.cause = located.From, located.Message
	}
	runes := []rune(e.source)
	at := min(wrong.at, len(runes))
	switch unknown := unknownName.FindStringSubmatch(wrong.cause); {
	case unknown != nil && unknown[1] == "field":
		wrong.cause = "there is no property " + unknown[2]
		wrong.remedy = text.Suggest(unknown[2], slice.Keys(propertyTypes()))
	case unknown != nil:
		wrong.cause, wrong.remedy = "there is no variable or function "+unknown[2], forName(unknown[2], string(runes[:at]))
	case strings.Contains(wrong.cause, "mismatched types"):
		wrong.remedy = `compare text with "text", and a number with a number, such as duration("2h")`
	case strings.Contains(wrong.cause, "EOF"), strings.Contains(wrong.cause, "not terminated"):
		wrong.cause, wrong.remedy = "it ends too soon", "complete it, and close every quote and bracket"
	case singleEquals.MatchString(string(runes[max(at-1, 0):min(at+2, len(runes))])):
		wrong.remedy = "write == to compare"
	}
	return wrong
}

// forName is the remedy for an unknown name that follows the text before.
func forName(name, before string) string {
	switch {
	case strings.HasSuffix(before, "-"):
		return `write a name with a hyphen as headers["x-name"]`
	case slices.ContainsFunc([]string{"==", "!=", "contains", "With", "matches"}, func(operator string) bool {
		return strings.HasSuffix(strings.TrimSpace(before), operator)
	}):
		return fmt.Sprintf("put text in quotes, as %q, and the whole expression in single quotes for the shell", name)
	case propertyTypes()[name] != nil:
		return "write properties." + name
	}
	return fmt.Sprintf("for a header write headers.%s, and for a field of the body json.%[1]s; or else %s", name,
		text.Suggest(name, slice.Map(variables, func(v variable) string { return v.name })))
}

// run gives a plain value, or why there is none.
func (e *expression) run(m *Message, now time.Time) (any, error) {
	if m.Unreadable != "" {
		return nil, errors.New(m.Unreadable)
	}
	result, err := expr.Run(e.program, environment{&evaluation{m: m, now: now, rules: e.rules}})
	if err == nil {
		return result, nil
	}
	if reason, ok := errors.AsType[undecided](err); ok {
		return nil, reason.error
	}
	located, _ := errors.AsType[*file.Error](err)
	if located == nil || strings.Contains(located.Message, "memory budget") {
		return nil, errTooMuchWork
	}
	return nil, fmt.Errorf("at %s the expression meets a value of a kind that does not fit, such as text for a number",
		e.place(located.From))
}
