package views

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func plain(lines []Line) []string { return strings.Split(Theme{}.Render(lines...), "\n") }

func TestHostileTextIsSpeltOut(t *testing.T) {
	got := Theme{}.Render(Text("a\x1b[2J\u202eb\xff\n amqp://u:secret@h"))
	if want := `a\x1b[2J\u202eb\xff\x0a amqp://u:***@h`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLinesKeepTheirWidths(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "word", " ", "  ", "队", "é", "e\u0301", "👩‍🔧", "\x1b", "\xff", "\t", "→", "\u202e"})
	rapid.Check(t, func(t *rapid.T) {
		var line Line
		for _, words := range rapid.SliceOfN(rapid.SliceOf(pieces), 0, 4).Draw(t, "spans") {
			line = Join(line, Tone(len(words)%8).Text(strings.Join(words, "")))
		}
		width := rapid.IntRange(8, 40).Draw(t, "width")
		for _, theme := range []Theme{{Colors256, Unicode}, {Colors16, ASCIIGlyphs}} {
			if out := theme.Render(Join(line.cutMiddle(width).Pad(width), Text("|"))); ansi.StringWidth(out) != width+1 || !utf8.ValidString(out) {
				t.Fatalf("padded to %d: %q", width, out)
			}
		}
		if out := (Theme{Charset: ASCIIOnly}).Render(line); strings.ContainsFunc(out, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("not ASCII: %q", out)
		}
		wrapped := line.Wrap(width)
		if slices.ContainsFunc(wrapped, func(l Line) bool { return l.Width() > width }) {
			t.Fatalf("wrapped too wide: %q", plain(wrapped))
		}
		if got, want := Join(wrapped...).String(), line.String(); strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(want, " ", "") {
			t.Fatalf("wrapping made %q of %q", got, want)
		}
	})
}

func TestDetectTheme(t *testing.T) {
	for env, want := range map[string]Theme{
		"TERM=xterm-256color LANG=en_GB.UTF-8":            {Colors256, Unicode},
		"TERM=xterm LANG=C.utf8":                          {Colors16, Unicode},
		"TERM=xterm-256color LANG=en_GB.UTF-8 NO_COLOR=1": {NoColors, Unicode},
		"TERM=xterm-256color LANG=en_GB.UTF-8 LC_ALL=C":   {Colors256, ASCIIOnly},
		"TERM=vt100 LANG=en_GB.UTF-8":                     {NoColors, ASCIIOnly},
		"TERM=screen":                                     {Colors16, ASCIIGlyphs},
	} {
		getenv := func(name string) string {
			_, rest, _ := strings.Cut(" "+env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		}
		if got := DetectTheme(getenv, true); got != want {
			t.Errorf("%s: got %+v, want %+v", env, got, want)
		}
		if got := DetectTheme(getenv, false); got.Colors != NoColors || got.Charset == ASCIIOnly {
			t.Errorf("%s: a pipe got %+v", env, got)
		}
	}
}
