package tui

import (
	"slices"

	bindings "github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// chromeHeight is the header, the tabs or the way back, and the hints.
const chromeHeight = 3

var smallest = views.Size{Width: 40, Height: 10}

// frame is the whole screen, exactly as high as the terminal and never wider.
func (c *console) frame() []string {
	c.spinning = false
	c.theme.Reach = c.reach()
	defer c.loadCharts()
	t, width := c.theme, c.size.Width
	if width < smallest.Width || c.size.Height < smallest.Height {
		lines := make([]string, c.size.Height)
		lines[0] = ansi.Truncate(t.Line(text.Plainf("Enlarge to %dx%d", smallest.Width, smallest.Height)), width, "")
		return lines
	}
	var bar []string
	if c.inPast() {
		bar = []string{c.pastBar(width)}
	}
	area := views.Size{Width: width, Height: c.size.Height - chromeHeight - len(bar)}
	body, remark := make([]string, area.Height), c.prompt.remark(c, width)
	copy(body, c.top().draw(c, views.Size{Width: width, Height: area.Height - len(remark)}))
	copy(body[area.Height-len(remark):], remark)
	place := t.Tabs(slice.Map(c.tabs, func(t *tab) views.Tab { return t.Tab }), c.active, width)
	if tab := c.tabs[c.active]; len(tab.stack) > 1 {
		var status text.Line
		if top, ok := c.top().(*reading); ok && top.report != nil {
			status = top.report.Status
		}
		place = t.Crumbs(append([]string{tab.Title}, slice.Map(tab.stack[1:], screen.title)...), status, width)
	}
	if d := c.dialog(); d == nil {
		body = append(body, ansi.Truncate(" "+c.footer(width-2), width, "…"))
	} else { // the header stays, so that a dialog never hides which cluster it is about
		area.Height++
		dialog := d.view(c, area)
		body = t.Over(append(body, ""), dialog[:min(len(dialog), area.Height)], width)
	}
	header := views.Header{
		Cluster: c.cluster.Snapshot, Risks: c.cluster.Risks,
		Recording: c.session.Recorded(), Past: c.inPast(), ReadOnly: c.session.ReadOnly(), Now: c.now(),
	}
	return slices.Concat([]string{t.Header(header, width)}, bar, []string{place}, body)
}

func (c *console) footer(width int) string {
	switch {
	case c.prompt != nil:
		return c.prompt.view(c, width)
	case c.now().Before(c.notice.until):
		return c.theme.Line(c.notice.line)
	}
	badge := c.jobBadge()
	if badge != "" {
		badge += "  "
	}
	return badge + c.hints(width-ansi.StringWidth(badge), c.keys())
}

// hints shows each command once, as the first key that takes it has it. Help and the way out stay longest.
func (c *console) hints(width int, keys []key) string {
	var hints, last []bindings.Binding
	seen := map[keymap.Command]bool{}
	for _, k := range keys {
		switch {
		case seen[k.command], k.hint == "":
		case k.command == keymap.Back, k.command == keymap.Help, k.command == keymap.Quit:
			last = append(last, c.keymap.Hint(k.command, k.hint))
		default:
			hints = append(hints, c.keymap.Hint(k.command, k.hint))
		}
		seen[k.command] = true
	}
	return c.theme.Hints(width, hints, last...)
}

// waiting draws a spinner before what is being waited for. It turns for as long as frames ask for it.
func (c *console) waiting(what string) string {
	c.spinning = true
	return c.theme.Line(text.Join(text.Accent.Text(c.spinner.View()), text.Dim.Text(" "+what+"…")))
}
