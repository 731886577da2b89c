package text

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Tone is what a piece of text means. Colour follows from it, and only ever supports words.
type Tone uint8

const (
	Normal Tone = iota
	Dim
	Strong
	Accent
	Good
	Warn
	Bad
	Alert // a badge that must not be missed
)

// Line is text to show, in tones. Text enters it only through Tone.Text, which hides
// passwords and spells out what a terminal would obey. The nil Line is blank.
type Line []span

type span struct {
	tone Tone
	text string
}

// Text makes a Line of any string, however hostile.
func (t Tone) Text(s string) Line {
	if s == "" {
		return nil
	}
	return Line{{t, Safe(Redact(s))}}
}

func (t Tone) Textf(format string, args ...any) Line { return t.Text(fmt.Sprintf(format, args...)) }

func (t Tone) If(shown bool, s string) Line {
	if !shown {
		return nil
	}
	return t.Text(s)
}

func Plain(s string) Line { return Normal.Text(s) }

func Plainf(format string, args ...any) Line { return Normal.Textf(format, args...) }

// Prose makes a Line of warren's own sentence, in which a `command` stands out, and stays code in Markdown.
func Prose(s string) (line Line) {
	for i, part := range strings.Split(s, "`") {
		line = Join(line, Normal.If(i%2 == 0, part), Accent.If(i%2 == 1, "`"+part+"`"))
	}
	return line
}

func Join(parts ...Line) Line { return slices.Concat(parts...) }

// JoinWith puts a dim separator between the parts that are not blank.
func JoinWith(separator string, parts ...Line) (joined Line) {
	size := 0
	for _, part := range parts {
		size += len(part) + min(len(part), 1)
	}
	joined = slices.Grow(joined, max(size-1, 0))
	for _, part := range parts {
		if len(joined) > 0 && len(part) > 0 {
			joined = append(joined, span{Dim, separator})
		}
		joined = append(joined, part...)
	}
	return joined
}

// Facts joins the parts that are not blank with dots.
func Facts(parts ...Line) Line { return JoinWith(" · ", parts...) }

// Labelled is a dim word before a value, or blank if the value is.
func Labelled(label string, value Line) Line {
	if len(value) == 0 {
		return nil
	}
	return Join(Dim.Text(label+" "), value)
}

// Or is l, or a dim word if l is blank.
func (l Line) Or(word string) Line {
	if len(l) == 0 {
		return Dim.Text(word)
	}
	return slices.Clip(l)
}

func (l Line) In(tone Tone) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].tone = tone
	}
	return l
}

func (l Line) Spans() iter.Seq2[Tone, string] {
	return func(yield func(Tone, string) bool) {
		for _, s := range l {
			if !yield(s.tone, s.text) {
				return
			}
		}
	}
}

func (l Line) String() string {
	if len(l) == 1 {
		return l[0].text
	}
	var out strings.Builder
	for _, s := range l {
		out.WriteString(s.text)
	}
	return out.String()
}
