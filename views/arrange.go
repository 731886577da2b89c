package views

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Size is an area in terminal cells.
type Size struct{ Width, Height int }

// Unbounded is the width of output that goes to a pipe: nothing is wrapped or cut.
const Unbounded = 1 << 20

// wide is the width from which things stand side by side.
const wide = 130

// widthOf is ansi.StringWidth, which would take half of a frame's time to look for graphemes in ASCII and borders.
func widthOf(drawn string) (width int) {
	inCode := false
	for _, r := range drawn {
		switch {
		case inCode || r == ansi.ESC:
			inCode = r != 'm'
		case r >= ' ' && r <= '~', r >= '─' && r <= '●', r >= blankDots && r <= blankDots+0xff, asciiGlyphs[r] != 0:
			width++
		default:
			return ansi.StringWidth(drawn)
		}
	}
	return width
}

// cut shortens a drawn line to width, ending in an ellipsis if anything was lost.
func cut(drawn string, width int) string {
	if widthOf(drawn) <= width {
		return drawn
	}
	return ansi.Truncate(drawn, max(width, 0), "…")
}

// pad makes a drawn line exactly width cells wide.
func pad(drawn string, width int) string {
	short := width - widthOf(drawn)
	if short < 0 {
		drawn = cut(drawn, width)
		short = width - widthOf(drawn)
	}
	return drawn + spaces(short)
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// spread puts left and right at the two edges. Left gives way.
func spread(left, right string, width int) string {
	if right == "" {
		return cut(left, width)
	}
	return cut(pad(left, width-widthOf(right)-2)+"  "+right, width)
}

// Wrap breaks a line between its facts, else at spaces, and within a word only if that is wider than a line.
func (t Theme) Wrap(line text.Line, width int) (lines []string) {
	drawn, dot := t.Line(line), t.Line(text.Dim.Text(" · "))
	if len(drawn) <= width {
		return []string{drawn}
	}
	for i, fact := range strings.Split(drawn, dot) {
		if last := len(lines) - 1; i > 0 && widthOf(lines[last]+dot+fact) <= width {
			lines[last] += dot + fact
		} else {
			lines = append(lines, t.wrap(fact, width)...)
		}
	}
	return lines
}

func (t Theme) wrap(drawn string, width int) []string {
	// lipgloss would also break at hyphens, in the middle of flags and names. No safe text holds the stand-in.
	const narrowest, hyphen = 8, "\ue000"
	if width = max(width, narrowest); len(drawn) <= width || widthOf(drawn) <= width {
		return []string{drawn}
	}
	wrapped := t.palette().plain.Width(width).Render(strings.ReplaceAll(drawn, "-", hyphen))
	lines := strings.Split(strings.ReplaceAll(wrapped, hyphen, "-"), "\n")
	return slice.Map(lines, func(line string) string { return ansi.Truncate(strings.TrimRight(line, " "), width, "") })
}

// hang puts lines to the right of a prefix.
func hang(prefix string, lines []string) []string {
	if len(lines) == 1 {
		return []string{prefix + lines[0]}
	}
	return beside([]string{prefix}, lines)
}

func beside(columns ...[]string) []string {
	blocks := slice.Map(columns, func(column []string) string { return strings.Join(column, "\n") })
	return strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, blocks...), "\n")
}

// Paragraphs puts a blank line between the blocks that are not empty.
func Paragraphs(blocks ...[]string) (lines []string) {
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

// Clip keeps at most height lines. If there are more, the last says so.
func (t Theme) Clip(lines []string, height int) []string {
	if height = max(height, 0); len(lines) <= height || height < 3 {
		return lines[:min(len(lines), height)]
	}
	return append(lines[:height-1:height-1], t.Line(text.Dim.Textf("… %d more lines", len(lines)-height+1)))
}
