package views

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// groups narrows a List that has a Query to the rows of one group.
type groups struct {
	field string
	// all begins with the group of every row, which has no Rows.
	all     []resource.Group
	list    List
	focused bool
	// passed are the rows that pass the filter, in order.
	passed []int32
}

// regroup groups new rows by the field that was chosen for the old ones.
func (l *List) regroup() {
	query := l.rows.Query
	if query == nil {
		l.groups = nil
		return
	}
	first := l.groups == nil
	if first {
		l.groups, l.filter = &groups{field: query.Fields[0]}, cmp.Or(l.filter, query.First)
	}
	found, _ := query.Groups(l.groups.field) // a field that was taken once is taken again
	l.groups.all = append([]resource.Group{{Values: []text.Line{text.Strong.Text("all")}}}, found...)
	l.groups.focused = len(found) > 1 && (first && l.filter == "" || l.groups.focused)
}

// GroupBy groups the rows by another field, and shows them all.
func (l *List) GroupBy(field string) error {
	if _, err := l.rows.Query.Groups(field); err != nil {
		return err
	}
	l.groups.field, l.groups.list = field, List{}
	l.regroup()
	l.groups.focused = true
	l.sift()
	return nil
}

// countGroups takes the rows that pass the filter. A group that has none of them stays, so that the pane keeps still.
func (l *List) countGroups() {
	g, passes := l.groups, make([]bool, l.rows.Len)
	g.passed = slices.Clone(l.shown)
	for _, row := range g.passed {
		passes[row] = true
	}
	all, counts, parts := g.all, make([]int, len(g.all)), 0
	counts[0] = len(g.passed)
	for i, group := range all {
		parts = max(parts, len(group.Values))
		for _, row := range group.Rows {
			if passes[row] {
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
			return text.Join(all[i].Values[min(part, len(all[i].Values)):min(part+1, len(all[i].Values))]...)
		}})
	}
	g.list.Show(&resource.List{Table: table, Len: len(all)})
	l.narrow()
}

func (l *List) narrow() {
	l.shown = append(l.shown[:0], l.groups.passed...)
	if group := l.group(); group != nil {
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

// grouped draws the groups over the rows, and the selected row beside them. A narrow screen has only the
// focused one of the two lists, with the row at its foot.
func (t Theme) grouped(l *List, details *resource.Report, size Size) []string {
	g := l.groups
	groupsTitle := text.JoinWith(" ", text.Strong.Text("Groups"), text.Dim.Text("by "+g.field))
	rowsTitle := text.Strong.Text(l.rows.Title)
	if group := l.group(); group != nil {
		rowsTitle = text.Facts(rowsTitle, text.JoinWith(" ", group.Values...))
	}
	switch narrow := size.Width < wide || size.Height < 20; {
	case narrow && g.focused:
		return t.listPane(Pane{Title: text.JoinWith(" ", groupsTitle, l.filterTitle()), Focused: true}, &g.list, details, size)
	case narrow:
		return t.listPane(Pane{Title: rowsTitle, Focused: true}, l, details, size)
	}
	top := Size{size.Width / 2, min(len(g.all)+2, size.Height*2/5)}
	left := slices.Concat(
		t.listPane(Pane{Title: groupsTitle, Focused: g.focused}, &g.list, nil, top),
		t.listPane(Pane{Title: rowsTitle, Focused: !g.focused}, l, nil, Size{top.Width, size.Height - top.Height}))
	if details == nil {
		details = &resource.Report{}
	}
	return beside(left, t.ReportPane(details, Size{size.Width - top.Width, size.Height}))
}
