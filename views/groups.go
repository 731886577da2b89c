package views

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// groups filters a List that has a Query, and narrows it to the rows of one group.
type groups struct {
	field string
	// found is the answer to a question. While that is not the present one, no row is shown.
	found    resource.Found
	answered resource.Question
	problem  error

	// all begins with the group of every row, which has no Rows.
	all     []resource.Group
	list    List
	focused bool
	// passed are the rows that pass the filter, in order.
	passed []int32
}

// regroup takes up new rows, with the question that was asked of the old ones.
func (l *List) regroup() {
	switch query := l.rows.Query; {
	case query == nil:
		l.groups = nil
	case l.groups == nil:
		l.filter = cmp.Or(l.filter, query.First)
		l.groups = &groups{field: query.Fields[0], focused: l.filter == ""}
	default:
		l.groups.answered, l.groups.found = resource.Question{}, resource.Found{}
	}
}

// Question is what the list's Query must answer, if the list waits for that.
func (l *List) Question() (_ resource.Question, waits bool) {
	if l.groups == nil {
		return resource.Question{}, false
	}
	question := resource.Question{Filter: l.filter, Field: l.groups.field}
	return question, question != l.groups.answered
}

// Answer takes the answer to the present Question.
func (l *List) Answer(found resource.Found, problem error) {
	l.groups.take(l.filter, found, problem)
	l.sift()
}

func (g *groups) take(filter string, found resource.Found, problem error) {
	if g.answered.Field != g.field {
		g.focused = g.focused && len(found.Groups) > 1
	}
	g.answered, g.found, g.problem = resource.Question{Filter: filter, Field: g.field}, found, problem
}

// GroupBy groups the rows by another field, and shows them all.
func (l *List) GroupBy(field string) error {
	if err := l.rows.Query.Check(resource.Question{Field: field}); err != nil {
		return err
	}
	l.groups.field, l.groups.list, l.groups.all, l.groups.focused = field, List{}, nil, true
	l.sift()
	return nil
}

// siftGroups keeps the rows that the answer passes, and none while there is no answer.
func (l *List) siftGroups() {
	g, query := l.groups, l.rows.Query
	question, waits := l.Question()
	if waits && l.filter == "" && slices.Contains(query.Fields, g.field) {
		found, err := query.Answer(context.Background(), question)
		g.take("", found, err)
		waits = false
	}
	if waits || g.problem != nil {
		g.passed, l.shown = nil, nil
		return
	}
	g.passed = slices.DeleteFunc(slices.Clone(l.sorted), func(row int32) bool { return !g.found.Passes[row] })
	g.all = append([]resource.Group{{Values: []text.Line{text.Strong.Text("all")}}}, g.found.Groups...)
	g.count()
	l.narrow()
}

// count lists the groups. One of which no row passes stays, so that the pane keeps still.
func (g *groups) count() {
	all, counts, parts := g.all, make([]int, len(g.all)), 0
	counts[0] = len(g.passed)
	for i, group := range all {
		parts = max(parts, len(group.Values))
		for _, row := range group.Rows {
			if g.found.Passes[row] {
				counts[i]++
			}
		}
	}
	table := resource.Table[int]{Ref: func(i int) resource.Ref {
		return resource.Ref{Name: text.JoinWith(" ", all[i].Values...).String(), Row: all[i].Where}
	}}
	table.Columns = append(table.Columns,
		resource.Figures("", text.Number[int], func(i int) cluster.Opt[int] { return cluster.Known(counts[i]) }))
	for part := range parts {
		table.Columns = append(table.Columns, resource.Column[int]{Shrink: 12, Cell: func(i int) text.Line {
			if values := all[i].Values; part < len(values) {
				return values[part]
			}
			return nil
		}})
	}
	var chosen resource.Ref
	at, had := g.list.Selected()
	if had {
		chosen = g.list.rows.Ref(at)
	}
	// The next group must not slip under the cursor in the place of one that is gone.
	if g.list.Show(&resource.List{Table: table, Len: len(all)}); had && !g.list.Select(chosen) {
		g.list.cursor, g.focused = 0, len(all) > 2
	}
}

func (l *List) narrow() {
	l.shown = append(l.shown[:0], l.groups.passed...)
	if group := l.group(); group != nil && len(l.shown) > 0 {
		within := make([]bool, l.rows.Len)
		for _, row := range group.Rows {
			within[row] = true
		}
		l.shown = slices.DeleteFunc(l.shown, func(row int32) bool { return !within[row] })
	}
}

// group is nil while every group is shown.
func (l *List) group() *resource.Group {
	if at, _ := l.groups.list.Selected(); at > 0 {
		return &l.groups.all[at]
	}
	return nil
}

// OnGroups reports whether the moving keys choose a group, and not a row.
func (l *List) OnGroups() bool { return l.groups != nil && l.groups.focused }

// SeveralGroups reports whether there is a group to choose.
func (l *List) SeveralGroups() bool { return l.groups != nil && len(l.groups.all) > 2 }

// FocusGroups gives the moving keys to the groups, or back to the rows.
func (l *List) FocusGroups(on bool) {
	if l.groups != nil {
		l.groups.focused = on
	}
}

// Choice is for a list that has a Query.
func (l *List) Choice() resource.Choice {
	choice := resource.Choice{Filter: l.filter, Group: l.group(), OnGroups: l.OnGroups()}
	choice.Row, _ = l.Selected()
	for _, row := range l.shown {
		choice.Shown = append(choice.Shown, int(row))
	}
	if len(l.marks) > 0 {
		choice.Marked = l.Chosen()
	}
	return choice
}

// groupPanes draws the groups over the rows, and the selected row beside them. A narrow screen has only the
// focused one of the two lists, with the row at its foot.
func (t Theme) groupPanes(l *List, details *resource.Report, size Size) []string {
	g := l.groups
	groupsTitle := text.JoinWith(" ", text.Strong.Text("Groups"), text.Dim.Text("by "+g.field))
	rowsTitle := text.Strong.Text(l.rows.Title)
	if group := l.group(); group != nil {
		rowsTitle = text.Facts(rowsTitle, text.JoinWith(" ", group.Values...))
	}
	switch narrow := size.Width < wide || size.Height < 20; {
	case narrow && g.focused && len(g.all) > 0:
		pane := Pane{Title: text.JoinWith(" ", groupsTitle, l.filterTitle()), Focused: true}
		return t.listPane(pane, &g.list, details, size)
	case narrow:
		return t.listPane(Pane{Title: rowsTitle, Focused: true}, l, details, size)
	}
	top := Size{size.Width / 2, min(max(len(g.all), 1)+2, size.Height*2/5)}
	left := slices.Concat(
		t.listPane(Pane{Title: groupsTitle, Focused: g.focused}, &g.list, nil, top),
		t.listPane(Pane{Title: rowsTitle, Focused: !g.focused}, l, nil, Size{top.Width, size.Height - top.Height}))
	if details == nil {
		details = &resource.Report{}
	}
	return beside(left, t.reportPane(details, Size{size.Width - top.Width, size.Height}))
}
