package tui

import (
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/views"
)

const (
	margin = 1
	// chromeHeight is the header, the tabs, the status line and the hints.
	chromeHeight = 4
)

var smallest = views.Size{Width: 40, Height: 10}

// frame is the whole screen, exactly as high as the terminal and never wider.
func (c *console) frame() []views.Line {
	if c.size.Width < smallest.Width || c.size.Height < smallest.Height {
		return views.Fit([]views.Line{views.Textf("Enlarge to %dx%d", smallest.Width, smallest.Height).Cut(c.size.Width)}, c.size.Height)
	}
	body := views.Size{Width: c.size.Width - 2*margin, Height: c.size.Height - chromeHeight}
	lines := slices.Concat([]views.Line{nil}, views.Fit(c.top().view(c, body), body.Height), []views.Line{c.footer(body.Width)})
	lines[0] = c.statusLine(body.Width)
	for i := range lines {
		lines[i] = views.Join(views.Space(margin), lines[i].Cut(body.Width))
	}
	if d := c.dialog(); d != nil {
		// The header stays, so that a dialog never hides which cluster it is about.
		area := views.Size{Width: c.size.Width, Height: len(lines)}
		lines = views.Overlay(lines[:len(lines)-1], d.view(c, area), area)
	}
	header := views.Header{Cluster: c.causes.explain(c), Recording: c.session.Recorded(), ReadOnly: c.session.ReadOnly(), Now: c.now()}
	var bar []views.Tab
	for _, t := range c.tabs {
		bar = append(bar, views.Tab{Digit: t.digit, Title: t.stack[0].title()})
	}
	return append([]views.Line{views.Join(views.Space(margin), header.View(body.Width)), views.Tabs(bar, c.active, c.size.Width)}, lines...)
}

// statusLine says where the operator is, what is running, and what the list shows.
func (c *console) statusLine(width int) views.Line {
	var place, state views.Line
	if stack := c.tabs[c.active].stack; len(stack) > 1 {
		for _, s := range stack[:len(stack)-1] {
			place = views.Join(place, views.Dim.Text(s.title()).Cut(20), views.Dim.Text(" › "))
		}
		place = views.Join(place, views.Strong.Text(c.top().title()))
	}
	if _, ok := c.top().(*overviewScreen); ok && len(c.causes.explain(c).Risks) > 0 {
		place = views.Strong.Text("At risk, worst first")
	}
	if l, ok := c.top().cursor().(list); ok {
		if state = l.Status(); l.Filter() != "" {
			place = views.JoinWith("  ", place, views.Accent.Text("/"+l.Filter()))
		}
	}
	return views.Spread(views.JoinWith("  ", c.jobBadge(), place), state, width)
}

func (c *console) footer(width int) views.Line {
	switch {
	case c.prompt != nil:
		return c.prompt.view(width)
	case c.now().Before(c.notice.until):
		return c.notice.line
	}
	return c.hints(width, c.keys())
}

// hints shows each command once, as the first key that takes it has it. Help and the way out stay longest.
func (c *console) hints(width int, keys []key) views.Line {
	var hints, last []views.Hint
	seen := map[keymap.Command]bool{}
	for _, k := range keys {
		hint := views.Hint{Key: c.keymap.Key(k.command), Does: k.hint}
		switch {
		case seen[k.command], k.hint == "":
		case k.command == keymap.Back, k.command == keymap.Help, k.command == keymap.Quit:
			last = append(last, hint)
		default:
			hints = append(hints, hint)
		}
		seen[k.command] = true
	}
	return views.Hints(width, hints, last...)
}
