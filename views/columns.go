package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// cursorWidth is that of the cursor and the mark.
const cursorWidth = 2

// List draws the head and as many rows as fit, in at most size.Height lines.
func (t Theme) List(l *List, size Size) []string { return t.list(l, size, true) }

func (t Theme) list(l *List, size Size, focused bool) []string {
	if l.rows == nil {
		return nil
	}
	if l.height = size.Height; len(l.Orders()) > 0 {
		l.height--
	}
	if l.height = max(l.height, 1); l.Len() == 0 {
		return hang(spaces(cursorWidth), t.Wrap(text.Dim.Text(l.nothing()), size.Width-cursorWidth))
	}
	visible := l.Visible()
	table := newCells(l.rows, visible, l.sortBy, l.reverse)
	if l.widths == nil {
		l.widths = map[string]int{}
	}
	for c, column := range table.columns {
		if column.Title != "" {
			table.widths[c] = max(table.widths[c], l.widths[column.Title])
			l.widths[column.Title] = table.widths[c]
		}
	}
	table.fit(size.Width-cursorWidth, true)
	l.legend = table.legend()
	colors, lines := t.palette(), table.head(t, cursorWidth)
	for r, row := range visible {
		codes, cursor := &colors.usual, " "
		if l.top+r == l.cursor && focused {
			codes, cursor = &colors.selected, "▌"
		} else if l.top+r == l.cursor {
			cursor = "·"
		}
		mark := " "
		if len(l.marks) > 0 {
			if _, marked := l.marks[l.rows.Ref(row)]; marked {
				mark = "•"
			}
		}
		line := cut(paint(codes, text.Accent.Text(cursor+mark))+table.row(codes, table.rows[r]), size.Width)
		lines = append(lines, line+codes[text.Normal].around(spaces(size.Width-widthOf(line))))
	}
	return lines
}

func (l *List) nothing() string {
	said := `Nothing matches "` + l.filter + `".`
	switch _, waits := l.Question(); {
	case waits:
		return "Going through them…"
	case l.groups != nil && l.groups.problem != nil:
		return text.Error(l.groups.problem)
	case l.filter == "":
		return l.rows.Empty
	case l.groups != nil && len(l.groups.passed) > 0:
		return "Nothing matches in this group. Outside it: " + text.Number(len(l.groups.passed)) + "."
	case l.groups != nil:
		return said
	}
	for _, term := range parseFilter(l.rows, l.filter) {
		said = strings.TrimSpace(said + " " + term.problem)
	}
	return said
}

// grid draws every row and no cursor. A last column that may be cut is wrapped instead.
func (t Theme) grid(l *resource.List, width int) []string {
	if l.Len == 0 {
		return t.Wrap(text.Dim.Text(l.Empty), width)
	}
	all := make([]int, l.Len)
	for i := range all {
		all[i] = i
	}
	table := newCells(l, all, "", false)
	table.fit(width, t.Screen)
	lines, last := table.head(t, 0), len(table.columns)-1
	for _, row := range table.rows {
		if room := table.widths[last]; room > 0 && !table.columns[last].Name && cellWidth(row[last]) > room {
			start := table.row(&t.palette().usual, row[:last]) + spaces(min(last, 1)*table.gap)
			lines = append(lines, hang(start, t.Wrap(row[last], room))...)
		} else {
			lines = append(lines, table.row(&t.palette().usual, row))
		}
	}
	if legend := table.legend(); len(legend) > 0 {
		lines = append(lines, t.Wrap(legend, width)...)
	}
	return lines
}

// cells is some rows of a list, laid out in columns.
type cells struct {
	columns []resource.Column[int]
	titles  []text.Line
	rows    [][]text.Line
	widths  []int // 0 for a column that is left out
	gap     int
	dense   bool
}

func cellWidth(cell text.Line) int { return widthOf(cell.String()) }

func newCells(l *resource.List, rows []int, sortBy string, reverse bool) *cells {
	n := len(l.Columns)
	table := &cells{columns: slices.Clone(l.Columns), gap: 2, dense: l.Dense}
	table.titles, table.widths = make([]text.Line, n), make([]int, n)
	for _, i := range rows {
		row := make([]text.Line, n)
		for c, column := range l.Columns {
			row[c] = column.Cell(i)
			table.widths[c] = max(table.widths[c], cellWidth(row[c]))
		}
		table.rows = append(table.rows, row)
	}
	for c, column := range l.Columns {
		if table.titles[c] = text.Dim.Text(column.Title); column.Title == sortBy && sortBy != "" {
			arrow := "▲"
			if descending := column.Value != nil && column.Rank == nil; descending != reverse {
				arrow = "▼"
			}
			table.titles[c], table.columns[c].Drop = text.Accent.Text(column.Title+arrow), 0
		} else if table.widths[c] == 0 {
			continue // a column with nothing in it is left out
		}
		table.widths[c] = max(table.widths[c], cellWidth(table.titles[c]))
	}
	return table
}

// fit drops columns until the rest fit at their narrowest, and shares out what is left, to names first.
// Names are shortened only if shorten is set, and to no less than half the width.
func (table *cells) fit(width int, shorten bool) {
	const narrow = 90
	widths := table.narrowest(width, shorten)
	if width < narrow && (table.dense || table.spare(widths, width) < 0) {
		table.gap = 1
		widths = table.narrowest(width, shorten)
	}
	spare := table.spare(widths, width)
	for _, names := range []bool{true, false} {
		for grew := true; grew; {
			grew = false
			for c, column := range table.columns {
				switch {
				case column.Name != names || widths[c] == 0:
				case spare > 0 && widths[c] < table.widths[c]:
					widths[c], spare, grew = widths[c]+1, spare-1, true
				case spare < 0 && names && shorten && widths[c] > shortestName:
					widths[c], spare, grew = widths[c]-1, spare+1, true
				}
			}
		}
	}
	for c, column := range table.columns {
		if column.Name && widths[c] > 0 && widths[c] < table.widths[c] {
			table.shorten(c, widths[c])
		}
	}
	table.widths = widths
}

func (table *cells) spare(widths []int, width int) int {
	for _, w := range widths {
		if w > 0 {
			width -= w + table.gap
		}
	}
	return width + table.gap
}

func (table *cells) narrowest(width int, shorten bool) (widths []int) {
	widths = slices.Clone(table.widths)
	var droppable []int
	wanting := 0 // the cells that names lack
	for c, column := range table.columns {
		if column.Name && shorten {
			widths[c] = min(widths[c], width/2)
			wanting += table.widths[c] - widths[c]
		} else if column.Shrink > 0 && !column.Name {
			widths[c] = min(widths[c], column.Shrink)
		}
		if column.Drop > 0 && widths[c] > 0 {
			droppable = append(droppable, c)
		}
	}
	least := slices.Clone(widths)
	slices.SortStableFunc(droppable, func(a, b int) int {
		return cmp.Compare(table.columns[b].Drop, table.columns[a].Drop)
	})
	for _, c := range droppable {
		if table.spare(widths, width) < 0 {
			widths[c] = 0
		}
	}
	// A wide column may have left room for a narrow one that went before it.
	for _, c := range slices.Backward(droppable) {
		if widths[c] == 0 && table.spare(widths, width) >= least[c]+table.gap+wanting {
			widths[c] = least[c]
		}
	}
	return widths
}

func (table *cells) shorten(c, width int) {
	names := slice.Map(table.rows, func(row []text.Line) string { return row[c].String() })
	for r, name := range shortNames(names, width) {
		if name != names[r] {
			for tone := range table.rows[r][c].Spans() {
				table.rows[r][c] = tone.Text(name)
				break
			}
		}
	}
}

func (table *cells) legend() (legend text.Line) {
	for c, column := range table.columns {
		if table.widths[c] > 0 {
			legend = text.JoinWith("  ", legend, column.Legend)
		}
	}
	return legend
}

func (table *cells) head(t Theme, indent int) []string {
	if !slices.ContainsFunc(table.titles, func(title text.Line) bool { return len(title) > 0 }) {
		return nil
	}
	return []string{spaces(indent) + table.row(&t.palette().usual, table.titles)}
}

func (table *cells) row(codes *toneCodes, row []text.Line) string {
	var out strings.Builder
	gap := 0
	for c, cell := range row {
		if table.widths[c] == 0 {
			continue
		}
		drawn, short := paint(codes, cell), table.widths[c]-cellWidth(cell)
		if short < 0 {
			drawn = cut(drawn, table.widths[c])
			short = table.widths[c] - widthOf(drawn)
		}
		if table.columns[c].Value != nil {
			gap, short = gap+short, 0
		}
		out.WriteString(codes[text.Normal].around(spaces(gap)) + drawn + codes[text.Normal].around(spaces(short)))
		gap = table.gap
	}
	return out.String()
}
