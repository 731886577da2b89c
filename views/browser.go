package views

import (
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Browser draws a report's sections over its list, and the selected row's details: under a short list or
// on a narrow screen, and else beside it.
func (t Theme) Browser(title string, r *resource.Report, l *List, size Size) (lines []string) {
	const fewestRows = 7 // with the borders and the head
	if head := t.Report(r, size.Width-4); len(head) > 0 {
		head = t.Clip(head, size.Height-2-max(min(l.Len()+3, size.Height/2), min(l.Len()+3, fewestRows)))
		pane := Pane{Title: text.Strong.Text(r.Title), Focused: size.Width < wide}
		lines = t.Pane(pane, Size{size.Width, len(head) + 2}, head)
		if t.joined = pane.Focused; t.joined { // a narrow screen has one pane
			lines = lines[:len(lines)-1]
		}
		size.Height, title = size.Height-len(lines), r.List.Title
	}
	var details *resource.Report
	if row, ok := l.Selected(); ok && r.List.Details != nil {
		details = r.List.Details(row)
	}
	switch short := r.List.Len+3 <= size.Height*3/5; {
	case l.groups != nil:
		return append(lines, t.groupPanes(l, details, size)...)
	case details == nil || size.Width < wide || size.Height < 24:
		return append(lines, t.focusedList(title, l, details, size)...)
	case short:
		list := t.focusedList(title, l, nil, Size{size.Width, max(r.List.Len+3, 6)})
		return append(append(lines, list...), t.reportPane(details, Size{size.Width, size.Height - len(list)})...)
	}
	aside := Size{size.Width * 3 / 10, size.Height}
	list := t.focusedList(title, l, nil, Size{size.Width - aside.Width, size.Height})
	return append(lines, beside(list, t.reportPane(details, aside))...)
}

// reportPane draws as much of a report as fits.
func (t Theme) reportPane(r *resource.Report, size Size) []string {
	pane := Pane{Title: text.Plain(r.Title)}
	return t.Pane(pane, size, t.within(r, pane.Inner(size)))
}

func (t Theme) focusedList(title string, l *List, details *resource.Report, size Size) []string {
	return t.listPane(Pane{Title: text.Strong.Text(title), Focused: true}, l, details, size)
}

// listPane gives the details, which may be nil, a few lines at the foot of the list and all that it leaves.
func (t Theme) listPane(pane Pane, l *List, details *resource.Report, size Size) []string {
	pane.Flush, pane.Title = true, text.JoinWith(" ", pane.Title, l.filterTitle())
	inner := pane.Inner(size)
	var below []string
	if details != nil && inner.Height >= 5 {
		rows := l.rows.Len + min(len(l.Orders()), 1)
		room := max(inner.Height-rows-1, inner.Height/4-2, 2)
		if l.groups != nil { // its rows say little
			room = max(room, inner.Height/3)
		}
		below = t.within(details, Size{inner.Width - 1, room})
		below = hang(" ", append(below, "")[:max(len(below), 1)])
		inner.Height -= room + 1
		pane.Divider, pane.Subtitle = inner.Height, text.Plain(details.Title)
	}
	body := make([]string, inner.Height+1)
	copy(body, t.list(l, inner, pane.Focused))
	if pane.Status = l.Status(); cellWidth(l.legend)+cellWidth(pane.Status)+8 <= size.Width {
		pane.Keys = t.Line(l.legend)
	}
	return t.Pane(pane, size, append(body, below...))
}
