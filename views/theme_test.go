package views

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/text"
)

func TestHostileTextIsSpeltOut(t *testing.T) {
	got := Theme{}.Line(text.Plain("a\x1b[2J\u202eb\xff\n amqp://u:secret@h"))
	if want := `a\x1b[2J\u202eb\xff\x0a amqp://u:***@h`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLinesKeepTheirWidths(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "word", " ", "  ", "队", "é", "e\u0301", "👩‍🔧", "\x1b", "\xff", "\t", "→", "\u202e",
	})
	rapid.Check(t, func(t *rapid.T) {
		var line text.Line
		for _, words := range rapid.SliceOfN(rapid.SliceOf(pieces), 0, 4).Draw(t, "spans") {
			line = text.Join(line, text.Tone(len(words)%8).Text(strings.Join(words, "")))
		}
		width := rapid.IntRange(8, 40).Draw(t, "width")
		for _, theme := range []Theme{{Colors: Colors256}, {Colors: Colors16, Charset: ASCIIGlyphs}} {
			if out := theme.Spell(pad(theme.Line(line), width) + "|"); ansi.StringWidth(out) != width+1 ||
				!utf8.ValidString(out) {
				t.Fatalf("padded to %d: %q", width, out)
			}
		}
		out := Theme{Charset: ASCIIOnly}.Spell(line.String())
		if strings.ContainsFunc(out, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("not ASCII: %q", out)
		}
		wrapped := Theme{Colors: Colors256}.Wrap(line, width)
		if slices.ContainsFunc(wrapped, func(l string) bool { return ansi.StringWidth(l) > width }) {
			t.Fatalf("wrapped too wide: %q", wrapped)
		}
		got, want := ansi.Strip(strings.Join(wrapped, "")), line.String()
		if strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(want, " ", "") {
			t.Fatalf("wrapping made %q of %q", got, want)
		}
	})
}

func TestDetectTheme(t *testing.T) {
	for env, want := range map[string]Theme{
		"TERM=xterm-256color LANG=en_GB.UTF-8":            {Colors: Colors256, Charset: Unicode},
		"TERM=xterm LANG=C.utf8":                          {Colors: Colors16, Charset: Unicode},
		"TERM=xterm-256color LANG=en_GB.UTF-8 NO_COLOR=1": {Colors: NoColors, Charset: Unicode},
		"TERM=xterm-256color LANG=en_GB.UTF-8 LC_ALL=C":   {Colors: Colors256, Charset: ASCIIOnly},
		"TERM=vt100 LANG=en_GB.UTF-8":                     {Colors: NoColors, Charset: ASCIIOnly},
		"TERM=screen":                                     {Colors: Colors16, Charset: ASCIIGlyphs},
	} {
		getenv := func(name string) string {
			_, rest, _ := strings.Cut(" "+env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		}
		if got := DetectTheme(getenv, true); got.Colors != want.Colors || got.Charset != want.Charset {
			t.Errorf("%s: got %+v, want %+v", env, got, want)
		}
		if got := DetectTheme(getenv, false); got.Colors != NoColors || got.Charset == ASCIIOnly {
			t.Errorf("%s: a pipe got %+v", env, got)
		}
	}
}

func TestAFlagIsNeverBrokenAtItsHyphens(t *testing.T) {
	expectText(t, Theme{}.Text(Theme{}.Wrap(text.Plain("warren shrink --queue-pattern a"), 22)...),
		"warren shrink\n--queue-pattern a\n")
}

func TestThemesAndContextsHaveColoursOfTheirOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, light := range []bool{false, true} {
		for _, color := range config.Colors {
			seen[Theme{Colors: Colors256, Light: light, Color: color}.palette().badge.Render("prod")] = true
		}
	}
	if len(seen) != 2*len(config.Colors) {
		t.Errorf("only %d badges differ", len(seen))
	}
}

func TestTheQuickWidthIsTheLibrarys(t *testing.T) {
	for r := rune(' '); r < 0x3100; r++ {
		drawn := "\x1b[1;38;5;39mm" + text.Safe(string(r)) + "\x1b[0m─m"
		if got, want := widthOf(drawn), ansi.StringWidth(drawn); got != want {
			t.Errorf("%q is %d wide, want %d", drawn, got, want)
		}
	}
}
