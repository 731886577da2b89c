// Package text makes names, errors and figures fit to show: it escapes what a
// terminal would obey, hides secrets, and words numbers.
package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe returns s as one line in which control characters, direction overrides
// and invalid bytes are spelt out, so that a terminal shows them and does not
// obey them.
func Safe(s string) string {
	if printableASCII(s) || utf8.ValidString(s) && strings.IndexFunc(s, invisible) < 0 {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1, r < utf8.RuneSelf && invisible(r):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case invisible(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// SafeLines is Safe for text whose line breaks are meant.
func SafeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Safe(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n")
}

// SafeJSON escapes in encoded JSON what encoders leave as it is, such as
// direction overrides. The document means the same afterwards.
func SafeJSON(encoded []byte) []byte {
	hidden := func(r rune) bool { return r >= 0x7f && invisible(r) }
	var out []byte
	for {
		at := bytes.IndexFunc(encoded, hidden)
		if at < 0 && out == nil {
			return encoded
		} else if at < 0 {
			return append(out, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[at:])
		out = append(out, encoded[:at]...)
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
		encoded = encoded[at+size:]
	}
}

func invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const joiner = 0x200d // emoji and several scripts need it
	return r != joiner && r != joiner-1 && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Zl, unicode.Zp)
}
