package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// answering works out a list's filter and groups in the background, since that may take inflating every body.
type answering struct {
	rows     *resource.List
	question resource.Question
	stop     context.CancelFunc
}

// refresh starts on the list's question, if it is a new one, and takes the answer at once if that comes soon.
func (a *answering) refresh(c *console, l *views.List, rows *resource.List) {
	question, waits := l.Question()
	if a.stop != nil && waits && a.rows == rows && a.question == question {
		return
	}
	if a.end(); !waits {
		return
	}
	ctx, stop := context.WithCancel(c.visit)
	*a = answering{rows, question, stop}
	done := make(chan func(), 1)
	c.spawn(func() {
		found, err := rows.Query.Answer(ctx, question)
		take := func() {
			if now, waits := l.Question(); ctx.Err() == nil && waits && now == question {
				l.Answer(found, err)
				a.end()
			}
		}
		done <- take
		c.post(take)
	})
	select {
	case take := <-done:
		take()
	case <-time.After(c.patience):
	}
}

func (a *answering) end() {
	if a.stop != nil {
		a.stop()
	}
	*a = answering{}
}

// queryKeys are those of a list that has groups. They come first, in the order in which hints matter here.
func (c *console) queryKeys(l *views.List, r *resource.Report) []key {
	query := r.List.Query
	linked, _ := c.selectionKeys(selection{links: r.Links})
	toRows, toGroups := func() { l.FocusGroups(false) }, func() { l.FocusGroups(true) }
	keys := []key{
		{keymap.Actions, "actions", c.openActions},
		{keymap.Filter, "where", func() { toRows(); c.openFilter(l, query.Example) }},
	}
	groupBy := key{keymap.GroupBy, "group by", func() { c.openGroupings(l, query) }}
	if l.OnGroups() {
		return slices.Concat([]key{{keymap.Open, "open", toRows}}, keys,
			[]key{groupBy, {keymap.NextPane, "", toRows}, {keymap.PreviousPane, "", toRows}}, linked)
	}
	return slices.Concat(keys, []key{{keymap.Mark, "mark", l.Mark}}, linked,
		[]key{{keymap.PreviousPane, "groups", toGroups}, {keymap.NextPane, "", toGroups}, groupBy})
}

// openGroupings shows what each field would give, so that the telling one can be seen.
func (c *console) openGroupings(l *views.List, query *resource.Query) {
	m := &menu{title: "Group by"}
	for _, field := range query.Fields {
		found, err := query.Answer(c.visit, resource.Question{Field: field})
		values := slice.Map(found.Groups, func(g resource.Group) string { return text.JoinWith(" ", g.Values...).String() })
		m.items = append(m.items, item{
			label: field, state: text.Dim.Text(text.Count(len(found.Groups), "group")),
			help:        strings.Join(values[:min(len(values), 8)], ", "),
			unavailable: text.Error(err), do: func() { _ = l.GroupBy(field) },
		})
	}
	m.items = append(m.items, item{label: "another field…", help: "Type any field or expression", do: func() {
		c.prompt = &prompt{sign: "group by ", field: newField(""), cancel: func() {}, submit: l.GroupBy}
	}})
	c.openDialog(m)
}
