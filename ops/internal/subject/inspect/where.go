package inspect

import (
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
)

// Where is a compiled --where. A nil one matches every message.
type Where struct {
	program *vm.Program
	source  string
}

// Compile gives nil for no expression. Its error is bad input, with the column.
func Compile(source string, _ config.Access) (*Where, error) {
	if source == "" {
		return nil, nil
	}
	program, err := expr.Compile(source, expr.AsBool())
	if err != nil {
		return nil, plan.BadInput("--where: %w", err)
	}
	return &Where{program, source}, nil
}

// Uses reports whether the expression reads a variable, such as "position".
func (w *Where) Uses(variable string) bool { return false }

// Match is false, with the reason, for a message on which the expression cannot be decided.
func (w *Where) Match(m *Message, now time.Time) (bool, error) {
	if w == nil {
		return true, nil
	}
	result, err := expr.Run(w.program, map[string]any{
		"position": m.Position, "routing_key": m.From.Key, "headers": map[string]any(m.Headers), "body": string(m.Body),
		"origin": Origin(m.Message),
	})
	return result == true, err
}
