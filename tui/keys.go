package tui

import (
	"math"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/views"
)

// press is one key, named as keymap names it.
type press struct {
	name string
	msg  tea.KeyMsg
	// burst marks a key that came with others in one read: a paste, or typing held up by a slow link.
	burst bool
}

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
		if i := slices.IndexFunc(c.tabs, func(t openTab) bool { return t.digit == p.name }); i >= 0 {
			c.goTo(i)
		}
	}
}

// dispatch runs the first of keys that p is bound to.
func (c *console) dispatch(p press, keys []key) bool {
	for _, k := range keys {
		if c.keymap.Is(p.name, k.command) {
			k.do()
			return true
		}
	}
	return false
}

// keys are those of the screen on top, then the console's.
func (c *console) keys() []key {
	top := c.top()
	keys := append(top.keys(c), key{keymap.Actions, "actions", c.openActions})
	if l, ok := top.cursor().(list); ok {
		keys = append(keys, c.listKeys(l)...)
	}
	back := key{keymap.Back, "", c.back}
	if len(c.tabs[c.active].stack) > 1 {
		back.hint = "back"
	}
	return append(append(keys, movingKeys(top.cursor())...),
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

func (c *console) listKeys(l list) []key {
	keys := []key{{keymap.Filter, "filter", func() { c.openFilter(l) }}}
	if l.CanSort() {
		keys = append(keys, key{keymap.Sort, "sort", func() { l.Sort(false) }}, key{keymap.Reverse, "", func() { l.Sort(true) }})
	}
	if l.CanMark() {
		keys = append(keys, key{keymap.Mark, "mark", l.Mark})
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
	if l, ok := c.top().cursor().(list); !ok || !l.Clear() {
		c.pop()
	}
}

func (c *console) openHelp() {
	if c.top().title() == "Help" {
		c.pop()
		return
	}
	c.pushText("Help", func(width int) []views.Line {
		return views.Stack(views.Section("What to try", width, views.Fields(width, c.tips...)...), views.Help(c.keymap, width))
	})
}

func (c *console) offerTips(tips []views.Field) {
	if c.tips = tips; len(tips) > 0 {
		c.say(views.Accent, "Press %s for what to try here.", c.keymap.Key(keymap.Help))
	}
}
