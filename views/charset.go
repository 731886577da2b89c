package views

import (
	"strings"
	"unicode/utf8"
)

// Charset is which characters a terminal can draw.
type Charset int

const (
	Unicode     Charset = iota
	ASCIIGlyphs         // bars, borders and marks are ASCII; names keep their letters
	ASCIIOnly           // any other letter becomes a question mark
)

// asciiGlyphs swaps one cell for one cell, so that no layout depends on the Charset.
var asciiGlyphs = map[rune]byte{
	'─': '-', '│': '|', '╭': '+', '╮': '+', '╰': '+', '╯': '+', '├': '+', '┤': '+', '┼': '+', '┃': '#', '▌': '>',
	'●': '*', '○': 'o', '✕': 'x', '✓': '+', '·': '.', '•': '*', '…': '~', '–': '-', '—': '-', '×': 'x',
	'→': '>', '←': '<', '↑': '^', '↓': 'v', '▶': '>', '◀': '<', '▲': '^', '▼': 'v', '›': '>', '‹': '<',
	'▁': '_', '▂': '.', '▃': ',', '▄': '-', '▅': '=', '▆': '+', '▇': '*', '█': '#', '░': '.', '■': '#', '▏': '_',
}

// Spell is the last step of drawing: it swaps what the terminal lacks.
func (t Theme) Spell(drawn string) string {
	if t.Charset == Unicode {
		return drawn
	}
	var out strings.Builder
	for _, r := range drawn {
		switch glyph, ok := asciiGlyphs[r]; {
		case ok:
			out.WriteByte(glyph)
		case r > blankDots && r <= blankDots+0xff:
			out.WriteByte(asciiDots(r))
		case r < utf8.RuneSelf || t.Charset == ASCIIGlyphs:
			out.WriteRune(r)
		default:
			out.WriteString(strings.Repeat("?", widthOf(string(r))))
		}
	}
	return out.String()
}

// asciiDots stands for a Braille pattern by where its dots are: high, low or between.
func asciiDots(pattern rune) byte {
	const top, bottom = 0x09, 0xc0
	switch high, low := pattern&top != 0, pattern&bottom != 0; {
	case high && low:
		return '|'
	case high:
		return '\''
	case low:
		return '_'
	}
	return '-'
}
