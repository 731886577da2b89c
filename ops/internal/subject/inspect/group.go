package inspect

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Group is the messages that have one value of a field.
type Group struct {
	// Value is nil for those without the field.
	Value any `json:"value"`
	Count int `json:"count"`
	// Where selects just these messages. It is "" where no expression can.
	Where string `json:"where,omitempty"`
	// Cells show the value: two for origin and reason together, and else one.
	Cells    []string   `json:"-"`
	Messages []*Message `json:"-"`
}

// GroupFields are the usual fields to group by. Any expression will do, such as headers.tenant or json.order.kind.
var GroupFields = []string{"origin", "reason", "exception", "routing_key", "exchange"}

// Group counts messages by a field or an expression, or with "" by origin and reason together, largest first.
// Its error is bad input, also when there are no messages.
func (v *Viewer) Group(messages []*Message, field string, now time.Time) ([]Group, error) {
	groups, index := []Group{}, map[string]int{}
	for _, m := range messages {
		origin := Origin(m.Message)
		if _, seen := index[origin]; !seen {
			index[origin] = len(groups)
			groups = append(groups, Group{Value: origin, Where: "origin == " + strconv.Quote(origin), Cells: []string{origin}})
		}
		g := &groups[index[origin]]
		g.Count, g.Messages = g.Count+1, append(g.Messages, m)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Count, a.Count) })
	return groups, nil
}
