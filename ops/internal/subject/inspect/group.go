package inspect

import (
	"cmp"
	"crypto/sha256"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Group is the messages that have one value of a field.
type Group struct {
	// Value is nil for those without the field. For origin and reason together it is an object of the two.
	Value any `json:"value"`
	Count int `json:"count"`
	// Where selects just these messages. It is "" where no expression can.
	Where string `json:"where,omitempty"`
	// Undecided says why the field could not be read of these messages.
	Undecided string `json:"undecided,omitempty"`
	// Cells show the value: two for origin and reason together, and else one. That of a missing value is "".
	Cells    []string   `json:"-"`
	Messages []*Message `json:"-"`
}

// Group counts messages by a field or an expression, or with "" by origin and reason together, largest first.
// Its error is bad input, also when there are no messages.
func (v *Viewer) Group(messages []*Message, field string, now time.Time) ([]Group, error) {
	g, err := v.grouper(field)
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		g.add(m, now)
	}
	return g.sorted(), nil
}

// grouper is Group for messages that come one at a time.
type grouper struct {
	viewer *Viewer
	by     []*expression
	groups []Group
	index  map[[sha256.Size]byte]int
}

func (v *Viewer) grouper(field string) (*grouper, error) {
	fields := []string{strings.TrimSpace(field)}
	if field == "" {
		fields = []string{"origin", "reason"}
	}
	var by []*expression
	for _, source := range fields {
		e, err := compile("--group-by", source, v.rules, false)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(e.names, text.SecretName); i >= 0 {
			return nil, plan.BadInput("--group-by: %s is a secret, which warren does not show; group by another field",
				e.names[i])
		}
		by = append(by, e)
	}
	return &grouper{v, by, []Group{}, map[[sha256.Size]byte]int{}}, nil
}

func (g *grouper) add(m *Message, now time.Time) {
	values, err := valuesOf(m, g.by, now)
	key := sha256.Sum256([]byte(literal(values) + text.Error(err))) // a value can be a whole body
	if _, seen := g.index[key]; !seen {
		group := g.viewer.newGroup(g.by, values, err)
		if !g.viewer.selects(group.Where, m, now) {
			group.Where = ""
		}
		g.index[key], g.groups = len(g.groups), append(g.groups, group)
	}
	group := &g.groups[g.index[key]]
	group.Count, group.Messages = group.Count+1, append(group.Messages, m)
}

func (g *grouper) sorted() []Group {
	slices.SortStableFunc(g.groups, func(a, b Group) int { return cmp.Compare(b.Count, a.Count) })
	labels := map[string]int{}
	for _, group := range g.groups {
		labels[group.Cells[0]]++
	}
	for _, group := range g.groups {
		if value, isText := group.Value.(string); isText && labels[value] > 1 { // such as "1" beside 1
			group.Cells[0] = literal(value)
		}
	}
	return g.groups
}

func valuesOf(m *Message, by []*expression, now time.Time) ([]any, error) {
	values := make([]any, len(by))
	for i, e := range by {
		value, err := e.run(m, now)
		if err != nil {
			return nil, err
		}
		values[i] = plain(value, 0)
	}
	return values, nil
}

func (v *Viewer) newGroup(by []*expression, values []any, problem error) Group {
	if problem != nil {
		return Group{Undecided: problem.Error(), Cells: []string{"(undecided: " + problem.Error() + ")"}}
	}
	var g Group
	var conditions []string
	named := map[string]any{}
	for i, e := range by {
		value, exact := showable(values[i])
		if exact && !e.uses["age"] { // which has moved on by the time it is used
			conditions = append(conditions, e.equals(value))
		}
		cell, isText := value.(string)
		if isText && emptyIfUnknown(e.source) {
			value = orNil(cell)
		} else if value != nil && cell == "" {
			cell = literal(value)
		}
		g.Value, g.Cells = encodable(value), append(g.Cells, cell)
		named[e.source] = g.Value
	}
	if len(by) > 1 {
		g.Value = named
	}
	if len(conditions) == len(by) {
		g.Where = strings.Join(conditions, " && ")
	}
	return g
}

// showable is a value of modest size and without secrets, and whether that is the value still.
func showable(value any) (shown any, exact bool) {
	const longest = 1000
	if s, ok := value.(string); ok {
		shown = strings.Clone(text.Redact(shorten(s, longest)))
	} else if shown = secrets.value(nil, value, 0); len(literal(shown)) > longest {
		shown = strings.Clone(shorten(literal(shown), longest))
	}
	return shown, reflect.DeepEqual(shown, value)
}

func (e *expression) equals(value any) string {
	operand := e.source
	if strings.Contains(operand, "//") { // perhaps a comment, to the end of its line
		operand = "(" + operand + "\n)"
	} else if !e.operand {
		operand = "(" + operand + ")"
	}
	return operand + " == " + literal(value)
}

// selects tries an expression out, as it will be printed. Some values, such as NaN, equal nothing that can be written.
func (v *Viewer) selects(where string, m *Message, now time.Time) bool {
	if where == "" || text.Redact(where) != where {
		return false
	}
	e, err := compile("", where, v.rules, true)
	if err != nil {
		return false
	}
	matches, _ := (&Where{e}).Match(m, now)
	return matches
}
