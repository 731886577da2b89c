package tui

import (
	"math"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// press is one key, named as keymap names it.
type press struct {
	name string
	msg  tea.KeyMsg
	// burst marks a key that came with others in one read: a paste, or typing held up by a slow link.
	burst bool
}

func (p press) String() string { return p.name }

// input takes a key message. Runes that came together are taken one by one, but a paste is only ever text.
func (c *console) input(msg tea.KeyMsg) {
	c.notice = notice{}
	switch {
	case msg.Paste:
		c.press(press{name: "paste", msg: msg, burst: true})
	case msg.Alt && msg.Type != tea.KeyEsc:
		// A slow link joins esc and the next key into what reads as alt.
		c.input(tea.KeyMsg{Type: tea.KeyEsc})
		msg.Alt = false
		c.input(msg)
	case msg.Type == tea.KeyRunes:
		for _, r := range msg.Runes {
			c.press(press{keyName(string(r)), tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}, len(msg.Runes) > 1})
		}
	default:
		c.press(press{name: keyName(strings.TrimPrefix(msg.String(), "alt+")), msg: msg})
	}
}

func keyName(name string) string {
	if name == " " {
		return "space"
	}
	return name
}

func (c *console) press(p press) {
	switch {
	case p.name == "ctrl+c":
		c.quit()
	case c.dialog() != nil:
		c.dialog().press(c, p)
	case c.prompt != nil:
		c.prompt.press(c, p)
	case !c.dispatch(p, c.keys()):
		if i := slices.IndexFunc(c.tabs, func(t *tab) bool { return t.Digit == p.name }); i >= 0 {
			c.goTo(i)
		}
	}
}

// dispatch runs the first of keys that p is bound to.
func (c *console) dispatch(p press, keys []key) bool {
	for _, k := range keys {
		if c.keymap.Is(p, k.command) {
			k.do()
			return true
		}
	}
	return false
}

// keys are those of the screen on top, then the console's.
func (c *console) keys() []key {
	top := c.top()
	at := top.selection(c)
	selected, minor := c.selectionKeys(at)
	keys := slices.Concat(top.keys(c), selected, c.tabs[c.active].keys(c))
	keys = append(keys, key{keymap.Actions, "actions", c.openActions})
	if l, ok := top.cursor().(*views.List); ok {
		minor = slices.Insert(c.listKeys(l, at), 1, minor...) // after the filter
	}
	keys = append(keys, minor...)
	if at.offer != nil && at.offer.Copy != nil {
		keys = append(keys, key{keymap.Copy, "copy", func() { c.copyOffered(at.offer) }})
	} else if name := text.Plain(at.at.Name); len(name) > 0 {
		keys = append(keys, key{keymap.Copy, "copy", func() {
			c.copy(name.String())
			c.say(text.Join(text.Dim.Text("Copied "), name))
		}})
	}
	back := key{keymap.Back, "", c.back}
	if len(c.tabs[c.active].stack) > 1 {
		back.hint = "back"
	}
	return append(slices.Concat(keys, movingKeys(top.cursor()), c.timeKeys()),
		key{keymap.CommandLine, "command", c.openCommandLine},
		back,
		key{keymap.NextScreen, "", func() { c.goTo((c.active + 1) % len(c.tabs)) }},
		key{keymap.PreviousScreen, "", func() { c.goTo((c.active + len(c.tabs) - 1) % len(c.tabs)) }},
		key{keymap.Reload, "", c.reload},
		key{keymap.Contexts, "", c.openContexts},
		key{keymap.ShowRun, "", c.openJobs},
		key{keymap.Help, "help", c.openHelp},
		key{keymap.Quit, "quit", c.quit},
	)
}

func (c *console) copyOffered(offer *resource.Offer) {
	name, content, err := offer.Copy()
	if err != nil {
		c.fail(err)
		return
	}
	c.copy(content)
	c.say(text.Dim.Text("Copied " + name + "."))
}

func (c *console) listKeys(l *views.List, at selection) []key {
	keys := []key{{keymap.Filter, "filter", func() { c.openFilter(l, "") }}}
	if len(l.Orders()) > 0 && !l.OnGroups() {
		keys = append(keys, key{keymap.Sort, "sort", func() { l.Sort(false) }},
			key{keymap.Reverse, "", func() { l.Sort(true) }})
		if at.at != at.within && at.at.Kind != "" {
			keys = append(keys, key{keymap.Mark, "mark", l.Mark})
		}
	}
	return keys
}

func movingKeys(at cursor) []key {
	if at == nil {
		return nil
	}
	move := func(by int) func() { return func() { at.Move(by) } }
	page := max(at.PageSize()-1, 1)
	return []key{
		{keymap.Up, "", move(-1)}, {keymap.Down, "", move(1)},
		{keymap.PageUp, "", move(-page)}, {keymap.PageDown, "", move(page)},
		{keymap.Top, "", move(-math.MaxInt32)}, {keymap.Bottom, "", move(math.MaxInt32)},
	}
}

func (c *console) back() {
	switch l, ok := c.top().cursor().(*views.List); {
	case ok && l.Clear():
	case ok && l.SeveralGroups() && !l.OnGroups() && c.top().selection(c).offer != nil:
		l.FocusGroups(true)
	default:
		c.pop()
	}
}

func (c *console) openHelp() {
	if c.top().title() == "Help" {
		c.pop()
		return
	}
	c.push(&reading{build: func() *resource.Report { return views.Help(c.keymap, c.tips) }})
}

func (c *console) offerTips(tips []resource.Block) {
	if c.tips = tips; len(tips) > 0 {
		c.say(text.Accent.Textf("Press %s for what to try here.", c.keymap.Key(keymap.Help)))
	}
}
