package views

import (
	"cmp"
	"slices"
)

const (
	columnGap  = 2
	denseBelow = 86
	gutter     = 2 // the cursor and the mark
)

// View draws the head and as many rows as fit, in at most size.Height lines.
func (t *Table[R, K]) View(size Size) []Line {
	if len(t.shown) == 0 {
		if t.filter != "" {
			return []Line{Dim.Textf("  Nothing matches %q.", t.filter)}
		}
		return Indent(gutter, Dim.Text(t.Empty).Wrap(size.Width-gutter))
	}
	headed := slices.ContainsFunc(t.Columns, func(c Column[R]) bool { return c.Title != "" })
	if t.height = max(size.Height, 1); headed {
		t.height = max(size.Height-1, 1)
	}
	t.top = max(min(t.top, t.cursor, len(t.shown)-t.height), t.cursor-t.height+1, 0)
	visible := t.shown[t.top:min(t.top+t.height, len(t.shown))]

	head, rows := t.draw(visible, size.Width-gutter)
	var lines []Line
	if headed {
		lines = append(lines, Join(Space(gutter), head))
	}
	for i, row := range rows {
		mark := Space(1)
		if len(t.marks) > 0 && t.marks[t.Key(t.rows[visible[i]])] {
			mark = Accent.Text("•")
		}
		if t.top+i == t.cursor {
			lines = append(lines, Join(Text(">"), mark, row).Pad(size.Width).In(Selected))
		} else {
			lines = append(lines, Join(Space(1), mark, row))
		}
	}
	return lines
}

// Print draws every row and no cursor, for a command's output.
func (t *Table[R, K]) Print(width int) []Line {
	if len(t.shown) == 0 {
		return Text(t.Empty).Wrap(width)
	}
	head, rows := t.draw(t.shown, width)
	return append([]Line{head}, rows...)
}

func (t *Table[R, K]) draw(indexes []int32, width int) (head Line, rows []Line) {
	if len(t.widths) != len(t.Columns) {
		t.widths = make([]int, len(t.Columns))
	}
	cells := make([][]Line, len(indexes))
	for r, i := range indexes {
		cells[r] = make([]Line, len(t.Columns))
		for c, column := range t.Columns {
			cells[r][c] = column.Cell(t.rows[i])
			t.widths[c] = max(t.widths[c], cells[r][c].Width())
		}
	}
	titles := make([]Line, len(t.Columns))
	for c, column := range t.Columns {
		titles[c] = Dim.Text(column.Title)
		t.widths[c] = max(t.widths[c], titles[c].Width())
	}
	gap := columnGap
	widths, dropped := t.fit(width, gap)
	if tighter, fewer := t.fit(width, 1); t.Dense && fewer < dropped && width < denseBelow {
		widths, gap = tighter, 1
	}
	for _, row := range cells {
		rows = append(rows, t.row(row, widths, gap).Cut(width))
	}
	return t.row(titles, widths, gap).Cut(width), rows
}

func (t *Table[R, K]) row(cells []Line, widths []int, gap int) (line Line) {
	for c, cell := range cells {
		if widths[c] == 0 {
			continue
		}
		if len(line) > 0 {
			line = append(line, Space(gap)...)
		}
		switch column := t.Columns[c]; {
		case column.Right:
			cell = cell.PadLeft(widths[c])
		case column.Name:
			cell = cell.cutMiddle(widths[c]).Pad(widths[c])
		default:
			cell = cell.Pad(widths[c])
		}
		line = append(line, cell...)
	}
	return line
}

// fit drops columns until the rest fit at their narrowest, then shares out what is left. A dropped column gets 0.
func (t *Table[R, K]) fit(width, gap int) (widths []int, dropped int) {
	widths = slices.Clone(t.widths)
	spare := width + gap
	var droppable []int
	for c, column := range t.Columns {
		if column.Shrink > 0 {
			widths[c] = min(widths[c], column.Shrink)
		}
		if widths[c] > 0 {
			spare -= widths[c] + gap
		}
		if column.Drop > 0 && widths[c] > 0 {
			droppable = append(droppable, c)
		}
	}
	slices.SortStableFunc(droppable, func(a, b int) int { return cmp.Compare(t.Columns[b].Drop, t.Columns[a].Drop) })
	for _, c := range droppable {
		if spare < 0 {
			spare, widths[c], dropped = spare+widths[c]+gap, 0, dropped+1
		}
	}
	for grew := true; grew; {
		grew = false
		for c := range widths {
			if spare > 0 && widths[c] > 0 && widths[c] < t.widths[c] {
				widths[c], spare, grew = widths[c]+1, spare-1, true
			}
		}
	}
	return widths, dropped
}
