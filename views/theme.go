// Package views turns state and a size into text, with lipgloss and bubbles. It does no I/O.
//
// What there is to say arrives as a text.Line or a resource.Report, already safe for a terminal.
// A Theme draws it, and swaps glyphs for ASCII where it must.
package views

import (
	"cmp"
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Colors is how much styling a terminal takes.
type Colors int

const (
	NoColors Colors = iota // no escape codes at all
	Colors16
	Colors256
)

// Theme draws lines, reports and panes. The zero Theme is plain Unicode.
type Theme struct {
	Colors  Colors
	Charset Charset
	Light   bool
	// Color is that of the context, one of config.Colors, or empty.
	Color string
	// Screen is true where nothing may be wider than its place. A command prints names and commands whole.
	Screen bool
	// CommandLine spells a request that a report shows.
	CommandLine func(plan.Request) string
	// Reach lets charts go back through the history.
	Reach Reach
	// chartSlack is how many more rows than usual a chart gets; see within.
	chartSlack int
	// joined makes the top edge of a pane the bottom edge of the one above.
	joined bool
}

// DetectTheme chooses a Theme from the environment. It asks the terminal nothing, since some never answer.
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

// color names one meaning on 16 colours, and on 256 over a dark and a light background.
func color(basic, dark, light string) lipgloss.CompleteAdaptiveColor {
	return lipgloss.CompleteAdaptiveColor{
		Dark:  lipgloss.CompleteColor{ANSI: basic, ANSI256: dark},
		Light: lipgloss.CompleteColor{ANSI: basic, ANSI256: light},
	}
}

var (
	toneColors = map[text.Tone]lipgloss.CompleteAdaptiveColor{
		text.Dim: color("", "245", "242"), text.Accent: color("6", "39", "25"), text.Good: color("2", "71", "28"),
		text.Warn: color("3", "214", "130"), text.Bad: color("1", "203", "160"),
	}
	contextColors = map[string]lipgloss.CompleteAdaptiveColor{
		"": toneColors[text.Accent], "red": color("1", "196", "160"), "orange": color("3", "208", "166"),
		"yellow": color("3", "220", "136"), "green": color("2", "41", "28"), "blue": color("4", "33", "26"),
		"purple": color("5", "135", "91"),
	}
	borderColor       = color("", "240", "249")
	selectedColor     = color("", "237", "254")
	selectedTextColor = color("", "231", "16")
	badgeTextColor    = color("0", "16", "231")
)

type palette struct {
	plain lipgloss.Style
	tones [text.Alert + 1]lipgloss.Style
	// badge and focus are in the context's colour.
	badge, focus          lipgloss.Style
	borderCode, focusCode code
	// selected are for the row under the cursor, in which a tone keeps its colour.
	usual, selected toneCodes
}

type toneCodes [text.Alert + 1]code

// code is the escape codes of a style. A frame has hundreds of spans, and lipgloss would measure each.
type code struct{ on, off string }

func codeOf(style lipgloss.Style) code {
	on, off, _ := strings.Cut(style.Render("x"), "x")
	return code{on, off}
}

func (c code) around(s string) string {
	if s == "" {
		return ""
	}
	return c.on + s + c.off
}

type paletteKey struct {
	colors Colors
	light  bool
	color  string
}

var palettes sync.Map

func (t Theme) palette() *palette {
	key := paletteKey{t.Colors, t.Light, t.Color}
	p, ok := palettes.Load(key)
	if !ok {
		p, _ = palettes.LoadOrStore(key, t.newPalette())
	}
	return p.(*palette)
}

func (t Theme) profile() termenv.Profile {
	return [...]termenv.Profile{NoColors: termenv.Ascii, Colors16: termenv.ANSI, Colors256: termenv.ANSI256}[t.Colors]
}

func (t Theme) newPalette() *palette {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(t.profile())
	renderer.SetHasDarkBackground(!t.Light)
	plain, basic := renderer.NewStyle(), t.Colors == Colors16
	p := &palette{
		plain: plain,
		badge: plain.Bold(true).Foreground(badgeTextColor).Background(contextColors[t.Color]),
		focus: plain.Foreground(contextColors[t.Color]),
	}
	p.borderCode, p.focusCode = codeOf(plain.Foreground(borderColor).Faint(basic)), codeOf(p.focus)
	for tone := range text.Alert + 1 {
		style := plain.Bold(tone == text.Strong || tone == text.Bad).Faint(tone == text.Dim && basic)
		selected := style.Background(selectedColor).Foreground(selectedTextColor).Reverse(basic).Faint(false)
		if c, ok := toneColors[tone]; ok {
			style, selected = style.Foreground(c), selected.Foreground(c)
		}
		if tone == text.Alert {
			style = plain.Bold(true).Foreground(color("15", "231", "231")).Background(color("1", "160", "160"))
			selected = style
		}
		p.tones[tone], p.usual[tone], p.selected[tone] = style, codeOf(style), codeOf(selected)
	}
	return p
}

func (t Theme) Line(line text.Line) string { return paint(&t.palette().usual, line) }

func paint(codes *toneCodes, line text.Line) string {
	var out strings.Builder
	for tone, s := range line.Spans() {
		out.WriteString(codes[tone].on)
		out.WriteString(s)
		out.WriteString(codes[tone].off)
	}
	return out.String()
}

// Text finishes drawn lines as a command's output: each ends in a newline, and none in spaces.
func (t Theme) Text(lines ...string) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(strings.TrimRight(line, " "))
		out.WriteByte('\n')
	}
	return t.Spell(out.String())
}
