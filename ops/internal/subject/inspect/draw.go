package inspect

import (
	"encoding/hex"
	"strings"

	"github.com/warren/warren/ops/text"
)

// What is drawn of a body at most.
const (
	drawnBytes = 32 << 10
	drawnLines = 400
	drawnValue = 2000 // of one line or one string
	drawnHex   = 1 << 10
)

// shorten cuts s to about n bytes. Secrets are hidden first, since half of one is not recognised.
func shorten(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return prefix(text.Redact(prefix(s, n+512)), n) + "…"
}

// oneLine puts a space for each run of white space.
func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// drawText gives at most so many lines, and whether they are all.
func drawText(s string, most int) (lines []text.Line, whole bool) {
	shown := prefix(s, drawnBytes)
	whole = len(shown) == len(s)
	for line := range strings.Lines(shown) {
		if len(lines) == most {
			return lines, false
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		whole = whole && len(line) <= drawnValue
		lines = append(lines, text.Plain(strings.ReplaceAll(shorten(line, drawnValue), "\t", "    ")))
	}
	return lines, whole
}

func drawHex(s string) (lines []text.Line, whole bool) {
	const offset = len("00000000")
	for line := range strings.Lines(hex.Dump([]byte(s[:min(len(s), drawnHex)]))) {
		lines = append(lines, text.Join(text.Dim.Text(line[offset/2:offset]), text.Plain(line[offset:len(line)-1])))
	}
	return lines, len(s) <= drawnHex
}

// drawJSON indents and highlights a document, or the start of one.
func drawJSON(document string) (lines []text.Line, whole bool) {
	h := highlighter{scanner: scanner{json: document}, whole: true}
	h.value(0, nil)
	return h.lines, h.whole && h.peek() == 0
}

type highlighter struct {
	scanner
	lines []text.Line
	drawn int
	whole bool
}

func (h *highlighter) full() bool { return len(h.lines) >= drawnLines || h.drawn >= drawnBytes }

func (h *highlighter) add(depth int, parts ...text.Line) {
	const deepest = 20 // beyond which the indent would leave no room
	h.lines = append(h.lines, text.Join(text.Plain(strings.Repeat("  ", min(depth, deepest))), text.Join(parts...)))
}

func (h *highlighter) token(tone text.Tone, token string) text.Line {
	h.drawn, h.whole = h.drawn+min(len(token), drawnValue), h.whole && len(token) <= drawnValue
	return tone.Text(shorten(token, drawnValue))
}

// value draws one value after its label, and the comma that follows it.
func (h *highlighter) value(depth int, label text.Line) {
	comma := func() text.Line { return text.Dim.If(h.more(), ",") }
	opening := h.next()
	switch {
	case nesting(opening) <= 0:
		h.add(depth, label, h.token(toneOf(opening), opening), comma())
		return
	case !h.more():
		h.add(depth, label, text.Dim.Text(opening+h.next()), comma())
		return
	}
	h.add(depth, label, text.Dim.Text(opening))
	for h.more() && !h.full() {
		var name text.Line
		if opening == "{" {
			name = text.Join(h.token(text.Accent, h.next()), text.Dim.Text(": "))
		}
		h.value(depth+1, name)
	}
	if !h.full() && h.peek() != 0 {
		h.add(depth, text.Dim.Text(h.next()), comma())
	}
}

func toneOf(token string) text.Tone {
	switch {
	case token == `"`+text.Hidden+`"`:
		return text.Dim
	case strings.HasPrefix(token, `"`):
		return text.Good
	case token == "null":
		return text.Warn
	}
	return text.Strong
}
