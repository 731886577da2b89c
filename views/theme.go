package views

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Colors is how much styling a terminal takes.
type Colors int

// The levels of styling.
const (
	NoColors Colors = iota // no escape codes at all
	Colors16
	Colors256
)

// Charset is which characters a terminal can draw.
type Charset int

// The character sets.
const (
	Unicode     Charset = iota
	ASCIIGlyphs         // bars, borders and marks are ASCII; names keep their letters
	ASCIIOnly           // any other letter becomes a question mark
)

// Theme says how Lines become text. The zero Theme is plain Unicode.
type Theme struct {
	Colors  Colors
	Charset Charset
}

// DetectTheme chooses a Theme from the environment. It asks the terminal
// nothing, since some never answer: the colours suit dark and light backgrounds.
func DetectTheme(getenv func(string) string, terminal bool) Theme {
	var theme Theme
	term := getenv("TERM")
	antique := term == "dumb" || strings.HasPrefix(term, "vt")
	switch {
	case !terminal, antique, term == "", getenv("NO_COLOR") != "":
	case strings.Contains(term, "256"), getenv("COLORTERM") != "":
		theme.Colors = Colors256
	default:
		theme.Colors = Colors16
	}
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	utf := strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
	switch {
	case terminal && (antique || locale != "" && !utf):
		theme.Charset = ASCIIOnly
	case !utf:
		theme.Charset = ASCIIGlyphs
	}
	return theme
}

// styles holds SGR parameters. The 256-colour ones are mid-tones, legible on black and on white.
var styles = [...][Alert + 1]string{
	Colors16:  {Dim: "2", Strong: "1", Accent: "36", Good: "32", Warn: "33", Bad: "1;31", Selected: "7", Alert: "1;7;31"},
	Colors256: {Dim: "38;5;244", Strong: "1", Accent: "38;5;32", Good: "38;5;29", Warn: "38;5;166", Bad: "1;38;5;197", Selected: "38;5;231;48;5;24", Alert: "1;38;5;231;48;5;125"},
}

// asciiGlyphs swaps one cell for one cell, so that no layout depends on the Charset.
var asciiGlyphs = map[rune]byte{
	'─': '-', '│': '|', '┌': '+', '┐': '+', '└': '+', '┘': '+', '├': '+', '┤': '+', '┬': '+', '┴': '+', '┃': '#',
	'●': '*', '○': 'o', '✕': 'x', '✓': '+', '·': '.', '•': '*', '…': '~', '–': '-', '—': '-', '×': 'x',
	'→': '>', '←': '<', '↑': '^', '↓': 'v', '▶': '>', '◀': '<', '▲': '^', '▼': 'v', '›': '>', '‹': '<',
	'▁': '_', '▂': '.', '▃': ',', '▄': '-', '▅': '=', '▆': '+', '▇': '*', '█': '#', '░': '.', '■': '#', '▏': '_',
}

// Render joins lines with newlines, and puts none at the end.
func (t Theme) Render(lines ...Line) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		t.write(&out, line)
	}
	return out.String()
}

// Print is Render for a command's output: every line ends in a newline.
func (t Theme) Print(lines []Line) string {
	if len(lines) == 0 {
		return ""
	}
	return t.Render(lines...) + "\n"
}

func (t Theme) write(out *strings.Builder, line Line) {
	palette, style := styles[t.Colors], ""
	for len(line) > 0 && palette[line[len(line)-1].tone] == "" && strings.TrimLeft(line[len(line)-1].text, " ") == "" {
		line = line[:len(line)-1]
	}
	for _, s := range line {
		if next := palette[s.tone]; next != style {
			out.WriteString("\x1b[" + strings.TrimSuffix("0;"+next, ";") + "m")
			style = next
		}
		out.WriteString(t.spell(s.text))
	}
	if style != "" {
		out.WriteString("\x1b[0m")
	}
}

func (t Theme) spell(s string) string {
	if t.Charset == Unicode {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		switch glyph, ok := asciiGlyphs[r]; {
		case ok:
			out.WriteByte(glyph)
		case r < utf8.RuneSelf || t.Charset == ASCIIGlyphs:
			out.WriteRune(r)
		default:
			out.WriteString(strings.Repeat("?", ansi.StringWidth(string(r))))
		}
	}
	return out.String()
}
