package inspect

import (
	"errors"
	"time"

	"github.com/warren/warren/ops/config"
)

var errNotBoolean = errors.New("the expression gives neither true nor false")

// Where is a compiled --where. A nil one matches every message.
type Where struct{ *expression }

// Compile gives nil for no expression. Its error is bad input, with the column.
func Compile(source string, access config.Access) (*Where, error) {
	if source == "" {
		return nil, nil
	}
	e, err := compile("--where", source, rulesOf(access), true)
	if err != nil {
		return nil, err
	}
	return &Where{e}, nil
}

// Uses reports whether the expression reads a variable, such as "position".
func (w *Where) Uses(variable string) bool { return w != nil && w.uses[variable] }

// Match is false, with the reason, for a message on which the expression cannot be decided.
// The reason holds nothing of the message, and is the same for the same cause. Match is safe for concurrent use.
func (w *Where) Match(m *Message, now time.Time) (bool, error) {
	if w == nil {
		return true, nil
	}
	result, err := w.run(m, now)
	matches, decided := result.(bool)
	if err == nil && !decided && result != nil {
		err = errNotBoolean
	}
	return matches, err
}
