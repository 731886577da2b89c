package views

import "slices"

// Hang wraps body to the right of prefix.
func Hang(prefix, body Line, width int) []Line {
	lines := body.Wrap(width - prefix.Width())
	for i := range lines {
		lines[i] = Join(prefix, lines[i])
		prefix = Space(prefix.Width())
	}
	return lines
}

// Indent moves lines to the right.
func Indent(by int, lines []Line) []Line {
	moved := make([]Line, len(lines))
	for i, line := range lines {
		moved[i] = Join(Space(by), line)
	}
	return moved
}

// Spread puts left and right at the two edges. Left gives way.
func Spread(left, right Line, width int) Line {
	if len(right) == 0 {
		return left.Cut(width)
	}
	return Join(left.Pad(max(width-right.Width()-2, 0)), Space(2), right).Cut(width)
}

// Heading is a title with a rule to the right edge.
func Heading(title string, width int) Line {
	if width >= Unbounded {
		return Strong.Text(title)
	}
	line := Join(Strong.Text(title), Space(1)).Cut(width)
	return Join(line, Dim.repeat("─", width-line.Width()))
}

// Section is a Heading over body, or nothing when body is empty.
func Section(title string, width int, body ...Line) []Line {
	if len(body) == 0 {
		return nil
	}
	return append([]Line{Heading(title, width)}, body...)
}

// Stack puts a blank line between the blocks that are not empty.
func Stack(blocks ...[]Line) []Line {
	var lines []Line
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, block...)
	}
	return lines
}

// Beside puts right next to left, which is given leftWidth cells.
func Beside(left, right []Line, leftWidth int) []Line {
	height := max(len(left), len(right))
	left, right = Fit(left, height), Fit(right, height)
	for i := range left {
		left[i] = Join(left[i].Pad(leftWidth), right[i])
	}
	return left
}

// Fit returns exactly height lines.
func Fit(lines []Line, height int) []Line {
	fitted := make([]Line, max(height, 0))
	copy(fitted, lines)
	return fitted
}

// Field is a labelled value.
type Field struct {
	Label string
	Value Line
}

// Fields aligns labels and wraps values. A field with a blank value is left out.
func Fields(width int, fields ...Field) []Line {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return len(f.Value) == 0 })
	labels := 0
	for _, f := range fields {
		labels = min(max(labels, Text(f.Label).Width()), width/2)
	}
	var lines []Line
	for _, f := range fields {
		lines = append(lines, Hang(Join(Dim.Text(f.Label).Pad(labels), Space(2)), f.Value, width)...)
	}
	return lines
}

// Grid aligns rows of cells to the left, for a small table without a cursor.
func Grid(rows ...[]Line) []Line {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cell.Width())
		}
	}
	lines := make([]Line, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			if i < len(row)-1 && widths[i] > 0 {
				cell = cell.Pad(widths[i] + columnGap)
			}
			lines[r] = Join(lines[r], cell)
		}
	}
	return lines
}

// Titles makes the head row of a Grid.
func Titles(titles ...string) []Line {
	row := make([]Line, len(titles))
	for i, title := range titles {
		row[i] = Dim.Text(title)
	}
	return row
}

// Box frames body, with a title in the top edge and keys in the bottom one. Body gets width-4 cells.
func Box(title Line, body []Line, keys Line, width int) []Line {
	edge := func(left string, label Line, right string) Line {
		if len(label) > 0 {
			label = Join(Space(1), label.Cut(width-4), Space(1))
		}
		return Join(Accent.Text(left), label, Accent.repeat("─", width-2-label.Width()), Accent.Text(right))
	}
	lines := []Line{edge("┌", title, "┐")}
	for _, line := range body {
		lines = append(lines, Join(Accent.Text("│ "), line.Pad(width-4), Accent.Text(" │")))
	}
	return append(lines, edge("└", keys, "┘"))
}

// Overlay centres box over the area that under fills, which is dimmed.
func Overlay(under, box []Line, size Size) []Line {
	lines := Fit(under, size.Height)
	top := max(size.Height-len(box), 0) / 3
	for i := range lines {
		lines[i] = lines[i].In(Dim)
		if row := i - top; row >= 0 && row < len(box) {
			lines[i] = Join(Space((size.Width-box[row].Width())/2), box[row])
		}
	}
	return lines
}

// Hint is a key and what it does.
type Hint struct{ Key, Does string }

// Hints shows as many of the hints as fit, and then the ways out.
func Hints(width int, hints []Hint, waysOut ...Hint) Line {
	for {
		var line Line
		for _, hint := range slices.Concat(hints, waysOut) {
			line = JoinWith("  ", line, Join(Accent.Text(hint.Key), Space(1), Dim.Text(hint.Does)))
		}
		if line.Width() <= width || len(hints) == 0 {
			return line
		}
		hints = hints[:len(hints)-1]
	}
}

// Page scrolls lines that may be taller than their area.
type Page struct{ top, height, total int }

// Move scrolls by a number of lines.
func (p *Page) Move(by int) { p.top = max(min(p.top+by, p.total-p.height), 0) }

// PageSize is how many lines were last shown.
func (p *Page) PageSize() int { return p.height }

// View returns at most height of the lines. The last says how many more there are below.
func (p *Page) View(lines []Line, height int) []Line {
	p.height, p.total = max(height, 1), len(lines)
	p.Move(0)
	shown := slices.Clone(lines[p.top:min(p.top+p.height, p.total)])
	if below := p.total - p.top - p.height; below > 0 {
		shown[len(shown)-1] = Accent.Textf("↓ %d more lines", below+1)
	}
	return shown
}
