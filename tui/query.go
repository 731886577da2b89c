package tui

import (
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// queryKeys are those of a list that has groups. They come first, in the order in which hints matter here.
func (c *console) queryKeys(l *views.List, query *resource.Query) []key {
	toRows, toGroups := func() { l.FocusGroups(false) }, func() { l.FocusGroups(true) }
	keys := []key{
		{keymap.Actions, "actions", c.openActions},
		{keymap.Filter, "where", func() { toRows(); c.openFilter(l, query.Example) }},
	}
	groupBy := key{keymap.GroupBy, "group by", func() { c.openGroupings(l, query) }}
	if l.OnGroups() {
		return slices.Concat([]key{{keymap.Open, "open", toRows}}, keys,
			[]key{groupBy, {keymap.NextPane, "", toRows}, {keymap.PreviousPane, "", toRows}})
	}
	return append(keys, key{keymap.Mark, "mark", l.Mark}, key{keymap.PreviousPane, "groups", toGroups},
		key{keymap.NextPane, "", toGroups}, groupBy)
}

// openGroupings shows what each field would give, so that the telling one can be seen.
func (c *console) openGroupings(l *views.List, query *resource.Query) {
	m := &menu{title: "Group by"}
	for _, field := range query.Fields {
		groups, err := query.Groups(field)
		values := slice.Map(groups, func(g resource.Group) string { return text.JoinWith(" ", g.Values...).String() })
		m.items = append(m.items, item{
			label: field, state: text.Dim.Text(text.Count(len(groups), "group")), help: text.List(values, 3),
			unavailable: text.Error(err), do: func() { _ = l.GroupBy(field) },
		})
	}
	m.items = append(m.items, item{label: "another field…", help: "Type any field or expression", do: func() {
		c.prompt = &prompt{sign: "group by ", field: newField(""), cancel: func() {}, submit: l.GroupBy}
	}})
	c.openDialog(m)
}
