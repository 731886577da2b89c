package views

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/ops/text"
)

// Pane is a border that carries text: a title on top, and keys and facts below.
type Pane struct {
	Title text.Line
	// Keys are drawn already. They go on the left of the bottom edge, and Status on its right.
	Keys   string
	Status text.Line
	// Focused marks the pane that the keys go to.
	Focused bool
	// Flush leaves the left margin to a list, for its cursor.
	Flush bool
	// Divider is the number of body lines after which a rule with Subtitle parts the pane; 0 is none.
	Divider  int
	Subtitle text.Line
}

func (p Pane) Inner(size Size) Size {
	if p.Flush {
		size.Width++
	}
	return Size{size.Width - 4, size.Height - 2}
}

// Pane draws body in a pane, exactly to size. What does not fit is cut off.
func (t Theme) Pane(p Pane, size Size, body []string) []string {
	colors, border, inner := t.palette(), lipgloss.RoundedBorder(), p.Inner(size)
	style, title := colors.borderCode, t.Line(p.Title)
	if p.Focused {
		style = colors.focusCode
	}
	edge := func(left, label, status, right string) string {
		spaced := func(s string, room int) string {
			if s == "" || room < 6 {
				return ""
			}
			return " " + cut(s, room-2) + " "
		}
		status = spaced(status, size.Width-4)
		room := size.Width - 4 - widthOf(status)
		label = spaced(label, room)
		rule := strings.Repeat(border.Top, max(room-widthOf(label), 0))
		return style.around(left+border.Top) + label + style.around(rule) + status + style.around(border.Top+right)
	}
	side, margin := style.around(border.Left), spaces(size.Width-3-inner.Width)
	if t.joined {
		border.TopLeft, border.TopRight = border.MiddleLeft, border.MiddleRight
	}
	lines := []string{edge(border.TopLeft, title, "", border.TopRight)}
	for i := range max(inner.Height, 0) {
		switch {
		case i == p.Divider && i > 0:
			lines = append(lines, edge(border.MiddleLeft, t.Line(p.Subtitle), "", border.MiddleRight))
		case i < len(body):
			lines = append(lines, side+margin+pad(body[i], inner.Width)+" "+side)
		default:
			lines = append(lines, side+spaces(size.Width-2)+side)
		}
	}
	return append(lines, edge(border.BottomLeft, p.Keys, t.Line(p.Status), border.BottomRight))
}

func (t Theme) Dialog(title string, width int, body []string, keys string, status text.Line) []string {
	pane := Pane{Title: text.Strong.Text(title), Keys: keys, Status: status, Focused: true}
	return t.Pane(pane, Size{width, len(body) + 2}, body)
}

// Over puts a dialog in the upper middle of a screen, which is dimmed.
func (t Theme) Over(screen, dialog []string, width int) []string {
	dim := t.palette().borderCode
	top, left := max(len(screen)-len(dialog), 0)/3, (width-widthOf(dialog[0]))/2
	lines := make([]string, len(screen))
	for i, line := range screen {
		line = pad(ansi.Strip(line), width)
		if row := i - top; row >= 0 && row < len(dialog) {
			right := width - left - widthOf(dialog[row])
			line = pad(ansi.Truncate(line, left, ""), left) + dim.off + dialog[row] +
				dim.on + ansi.Truncate(ansi.TruncateLeft(line, width-right, ""), right, "")
		}
		lines[i] = dim.on + line + dim.off
	}
	return lines
}
