package views

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/ops/text"
)

// Tone is what a piece of text means. Colour follows from it, and only ever supports words.
type Tone uint8

// The tones.
const (
	Normal Tone = iota
	Dim
	Strong
	Accent
	Good
	Warn
	Bad
	Selected
	Alert // a badge that must not be missed
)

type span struct {
	text  string
	width int
	tone  Tone
}

// Line is one row of safe text. The nil Line is blank.
type Line []span

// Text makes a Line of any string, however hostile.
func (t Tone) Text(s string) Line {
	if s == "" {
		return nil
	}
	return Line{t.span(text.Safe(text.Redact(s)))}
}

// Textf is Text with formatting.
func (t Tone) Textf(format string, args ...any) Line { return t.Text(fmt.Sprintf(format, args...)) }

func (t Tone) span(safe string) span { return span{safe, ansi.StringWidth(safe), t} }

// Text makes a Line in the Normal tone.
func Text(s string) Line { return Normal.Text(s) }

// Textf makes a formatted Line in the Normal tone.
func Textf(format string, args ...any) Line { return Normal.Textf(format, args...) }

// Space is a blank Line of the given width.
func Space(width int) Line { return Normal.repeat(" ", width) }

func (t Tone) repeat(glyph string, n int) Line {
	if n <= 0 {
		return nil
	}
	return Line{{strings.Repeat(glyph, n), n, t}}
}

// Join puts lines end to end.
func Join(parts ...Line) Line { return slices.Concat(parts...) }

// JoinWith puts a dim separator between the parts that are not blank.
func JoinWith(separator string, parts ...Line) Line {
	var joined Line
	for _, part := range parts {
		if len(joined) > 0 && len(part) > 0 {
			joined = append(joined, Dim.Text(separator)...)
		}
		joined = append(joined, part...)
	}
	return joined
}

// Width is the number of cells that l takes.
func (l Line) Width() (width int) {
	for _, s := range l {
		width += s.width
	}
	return width
}

// String is l without colour.
func (l Line) String() string {
	var out strings.Builder
	for _, s := range l {
		out.WriteString(s.text)
	}
	return out.String()
}

// In returns l all in one tone.
func (l Line) In(tone Tone) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].tone = tone
	}
	return l
}

// Cut shortens l to width, ending in an ellipsis if anything was lost.
func (l Line) Cut(width int) Line {
	if l.Width() <= width {
		return l
	}
	if width <= 0 {
		return nil
	}
	head, tail := l.split(width - 1)
	return Join(head, tail[0].tone.Text("…"))
}

// cutMiddle keeps both ends of l, because names often differ only in their last part.
func (l Line) cutMiddle(width int) Line {
	if l.Width() <= width || width < 12 {
		return l.Cut(width)
	}
	keep := width / 3
	_, end := l.split(l.Width() - keep)
	return Join(l.Cut(width-end.Width()), end)
}

// split parts l after at most width cells.
func (l Line) split(width int) (head, tail Line) {
	for i, s := range l {
		if s.width > width {
			kept := ansi.Truncate(s.text, width, "")
			return Join(l[:i], Line{s.tone.span(kept)}), Join(Line{s.tone.span(s.text[len(kept):])}, l[i+1:])
		}
		width -= s.width
	}
	return l, nil
}

// Pad makes l exactly width cells wide.
func (l Line) Pad(width int) Line {
	l = l.Cut(width)
	return Join(l, Space(width-l.Width()))
}

// PadLeft is Pad with l against the right edge.
func (l Line) PadLeft(width int) Line {
	l = l.Cut(width)
	return Join(Space(width-l.Width()), l)
}

// Wrap breaks l at spaces, and within a word only if that is wider than a line.
func (l Line) Wrap(width int) []Line {
	width = max(width, 8)
	var lines []Line
	for l.Width() > width {
		head, _ := l.split(width + 1)
		start := head.String()
		if space := strings.LastIndexByte(start, ' '); space > 0 {
			head, l = l.split(ansi.StringWidth(start[:space]))
			_, l = l.split(1)
		} else {
			head, l = l.split(width)
		}
		lines = append(lines, head)
	}
	return append(lines, l)
}
