package views

import (
	"strings"

	"github.com/warren/warren/ops/text"
)

// Old turns a Line of the hand-written screens into a text.Line.
func Old(line Line) (converted text.Line) {
	for _, s := range line {
		converted = append(converted, [...]text.Tone{
			text.Normal, text.Dim, text.Strong, text.Accent, text.Good, text.Warn, text.Bad, text.Strong, text.Alert,
		}[s.tone].Text(s.text)...)
	}
	return converted
}

// Render joins lines with newlines, and puts none at the end.
func (t Theme) Render(lines ...Line) string { return strings.TrimSuffix(t.Print(lines), "\n") }

// Print is Render for a command's output: every line ends in a newline.
func (t Theme) Print(lines []Line) string {
	drawn := make([]string, len(lines))
	for i, line := range lines {
		drawn[i] = t.Line(Old(line))
	}
	return t.Text(drawn...)
}
