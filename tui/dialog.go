package tui

import (
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// dialog is a box over the screen. The one on top takes every key.
type dialog interface {
	view(c *console, area views.Size) []string
	press(c *console, p press)
}

func (c *console) dialog() dialog {
	if len(c.dialogs) == 0 {
		return nil
	}
	return c.dialogs[len(c.dialogs)-1]
}

func (c *console) openDialog(d dialog) { c.dialogs = append(c.dialogs, d) }

func (c *console) closeDialog(d dialog) {
	c.dialogs = slices.DeleteFunc(c.dialogs, func(other dialog) bool { return other == d })
}

// boxWidth is the outer width of a dialog; its text gets four cells less.
func boxWidth(area views.Size) int { return min(area.Width, max(80, min(area.Width-8, 110))) }

// typed is a field in a dialog, under what it asks.
func (c *console) typed(ask text.Line, f *field, width int) (lines []string, keys string) {
	lines = append(c.theme.Wrap(ask, width), c.theme.Line(text.Accent.Text("> "))+c.theme.Input(f.Model, width-2))
	return lines, c.theme.Hints(width, nil, keymap.Hint("enter", "confirm"), keymap.Hint("esc", "back"))
}

// guard keeps keys that were typed before a question could be read from answering it.
type guard struct{ until time.Time }

// readingTime is longer than a slow link's round trip, and shorter than anyone takes to read a plan.
const readingTime = 700 * time.Millisecond

func (g *guard) arm(c *console) { g.until = c.now().Add(readingTime) }

// admits reports whether p may confirm something.
// A key that it refuses starts the wait again, so a held key never gets through.
func (g *guard) admits(c *console, p press) bool {
	if p.burst || c.now().Before(g.until) {
		g.arm(c)
		return false
	}
	return true
}

const tooSoon = "That key came too soon or was pasted, so it was ignored. Press it again."
