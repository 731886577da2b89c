// Package text makes names, errors and figures fit to show: it escapes what a
// terminal would obey, hides secrets, and words numbers.
package text

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe returns s as one line in which control characters, direction overrides
// and invalid bytes are spelt out, so that a terminal shows them and does not
// obey them.
func Safe(s string) string {
	if utf8.ValidString(s) && strings.IndexFunc(s, invisible) < 0 {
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
	return r != joiner && r != joiner-1 && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

var (
	// The password runs to the last @ of the word, since people type @ and / unescaped.
	urlPassword   = regexp.MustCompile(`([A-Za-z][A-Za-z0-9+.-]*://[^\s:/"]*):(?:\\"|[^\s"])*@`)
	queryPassword = regexp.MustCompile(`(?i)([?&][a-z_]*(?:password|secret|token)=)(?:\\.|[^&\s"])*`)
	nextURL       = regexp.MustCompile(`[,;|][A-Za-z][A-Za-z0-9+.-]*://`)
)

// Redact hides the passwords of all URLs in s.
func Redact(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	if at := nextURL.FindStringIndex(s); at != nil {
		return Redact(s[:at[0]]) + s[at[0]:at[0]+1] + Redact(s[at[0]+1:])
	}
	return queryPassword.ReplaceAllString(urlPassword.ReplaceAllString(s, "$1:***@"), "$1***")
}

// Error is the one line that may be shown or stored for err.
func Error(err error) string {
	if err == nil {
		return ""
	}
	return Safe(Redact(strings.ReplaceAll(err.Error(), "\n", "; ")))
}
