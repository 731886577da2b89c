package views

import (
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// ReportText is a report as a command prints it, with its list.
func (t Theme) ReportText(r *resource.Report, width int) string {
	return t.Text(t.Report(new(resource.Report).Append(r), width)...)
}

// Report draws the sections of a report. On a wide screen, the titled ones that are narrow enough stand in two columns.
func (t Theme) Report(r *resource.Report, width int) []string {
	const gap = 3
	var parts [][]string
	var columns [2][]string
	flush := func() {
		if len(columns[0]) > 0 {
			columns[0][0] = pad(columns[0][0], (width-gap)/2+gap)
			parts, columns = append(parts, beside(columns[0], columns[1])), [2][]string{}
		}
	}
	groups := underTitles(r.Sections)
	narrow := func(i int) bool {
		return t.Screen && width >= wide && i >= 0 && i < len(groups) && t.fitsIn(groups[i], (width-gap)/2)
	}
	for i, group := range groups {
		if !narrow(i) || !narrow(i-1) && !narrow(i+1) {
			flush()
			parts = append(parts, t.group(group, width))
			continue
		}
		shorter := &columns[0]
		if len(columns[1]) < len(columns[0]) {
			shorter = &columns[1]
		}
		*shorter = Paragraphs(*shorter, t.group(group, (width-gap)/2))
	}
	flush()
	return Paragraphs(parts...)
}

// within is Report for a pane that does not scroll. Its charts shrink to fit, or are left out.
func (t Theme) within(r *resource.Report, size Size) []string {
	return t.Clip(t.fitted(r, size, math.MinInt), size.Height)
}

// Filling is Report for a page that scrolls. Its charts take the room that is left.
func (t Theme) Filling(r *resource.Report, size Size) []string { return t.fitted(r, size, 0) }

func (t Theme) fitted(r *resource.Report, size Size, leastSlack int) []string {
	lines, charts := t.Report(r, size.Width), 0
	for _, section := range r.Sections {
		for _, block := range section.Blocks {
			if _, ok := block.(resource.Chart); ok {
				charts++
			}
		}
	}
	if charts > 0 {
		t.chartSlack = max((size.Height-len(lines))/charts, leastSlack)
		lines = t.Report(r, size.Width)
	}
	return lines
}

// underTitles puts each section that has blocks with the untitled ones after it.
func underTitles(sections []resource.Section) (groups [][]resource.Section) {
	for _, section := range sections {
		if section.Title != "" || len(groups) == 0 {
			groups = append(groups, nil)
		}
		if last := &groups[len(groups)-1]; len(*last) == 0 || len(section.Blocks) > 0 {
			*last = append(*last, section)
		}
	}
	return slices.DeleteFunc(groups, func(group []resource.Section) bool { return len(group[len(group)-1].Blocks) == 0 })
}

// fitsIn reports whether a group has a title, and no table that is wider than width.
func (t Theme) fitsIn(group []resource.Section, width int) bool {
	for _, section := range group {
		for _, block := range section.Blocks {
			if grid, ok := block.(resource.Grid); ok && grid.Len > 0 && widthOf(t.grid(grid.List, Unbounded)[0]) > width {
				return false
			}
		}
	}
	return group[0].Title != ""
}

func (t Theme) group(group []resource.Section, width int) (lines []string) {
	for _, section := range group {
		lines = Paragraphs(lines, t.Blocks(section.Blocks, width))
	}
	if group[0].Title == "" {
		return lines
	}
	heading := t.Line(text.Strong.Text(group[0].Title))
	if rule := width - widthOf(heading) - 1; t.Screen && rule > 0 {
		heading += " " + t.palette().borderCode.around(strings.Repeat("─", rule))
	}
	return append(t.wrap(heading, width), lines...)
}

// Blocks draws the blocks of one section.
func (t Theme) Blocks(blocks []resource.Block, width int) (lines []string) {
	labels := -1 // the width of the labels in the present run of fields
	for i, block := range blocks {
		if _, isField := block.(resource.Field); !isField {
			labels = -1
		} else if labels < 0 {
			labels = labelWidth(blocks[i:], width)
		}
		switch block := block.(type) {
		case resource.Paragraph:
			lines = append(lines, t.Wrap(text.Line(block), width)...)
		case resource.Field:
			lines = append(lines, t.field(block, labels, width)...)
		case resource.Grid:
			lines = append(lines, t.grid(block.List, width)...)
		case resource.Chart:
			const usual, lowest, highest, widest = 7, 4, 16, 120
			if height := min(usual+t.chartSlack, highest); height >= lowest {
				lines = append(lines, t.Chart(block, Size{min(width, widest), height})...)
			}
		case resource.Code:
			for _, line := range block.Lines {
				lines = append(lines, t.code(line, width)...)
			}
		case resource.Command:
			lines = append(lines, t.code(text.Accent.Text(t.CommandLine(plan.Request(block))), width)...)
		}
	}
	return lines
}

// labelWidth is that of the widest label among the first fields, but for those that would crowd the values.
func labelWidth(blocks []resource.Block, width int) int {
	modest, widest, values := 0, 0, 0
	for _, block := range blocks {
		field, ok := block.(resource.Field)
		if !ok {
			break
		}
		w := cellWidth(field.Label)
		if widest, values = max(widest, w), max(values, cellWidth(field.Value)); w <= width*2/5 {
			modest = max(modest, w)
		}
	}
	if widest+values+2 <= width {
		return widest
	}
	return modest
}

func (t Theme) field(f resource.Field, labels, width int) []string {
	label := t.Line(f.Label)
	if widthOf(label) > labels {
		lines := t.Wrap(text.JoinWith("  ", f.Label, f.Value), width)
		return append(lines, t.setIn(f.Below, 2, width)...)
	}
	gap := min((labels+1)/2, 2) // a mark or a number needs less than a word
	lines := hang(pad(label, labels+gap), t.Wrap(f.Value, width-labels-gap))
	return append(lines, t.setIn(f.Below, max(labels+gap, 2), width)...)
}

func (t Theme) setIn(blocks []resource.Block, by, width int) []string {
	lines := t.Blocks(blocks, width-by)
	for i := range lines {
		lines[i] = spaces(by) + lines[i]
	}
	return lines
}

// code leaves a long line to the terminal where that wraps it, so that it can be copied whole.
func (t Theme) code(line text.Line, width int) []string {
	if !t.Screen {
		width = Unbounded
	}
	return t.Wrap(line, width)
}
