package tui

import (
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/views"
)

// item is a line of a menu.
type item struct {
	label, help string
	// unavailable says why the item cannot be chosen now.
	unavailable string
	do          func()
}

// menu is a dialog that offers a choice. Without items it only tells.
type menu struct {
	title string
	intro func(width int) []views.Line
	items []item
	// guard, once armed, is for a menu that the operator did not ask for, or whose items act at once.
	guard   guard
	warning string

	table  *views.Table[item, string]
	filter *field
	page   views.Page
}

func (m *menu) list() *views.Table[item, string] {
	if m.table == nil {
		m.table = &views.Table[item, string]{Key: func(i item) string { return i.label }, Columns: []views.Column[item]{
			{Shrink: 50, Cell: func(i item) views.Line {
				if i.unavailable != "" {
					return views.Dim.Text(i.label)
				}
				return views.Strong.Text(i.label)
			}},
			{Shrink: 20, Cell: item.text},
		}}
		m.table.SetRows(m.items)
		m.table.Move(slices.IndexFunc(m.items, func(i item) bool { return i.unavailable == "" }))
	}
	return m.table
}

// longMenu is the length from which a menu offers a filter.
const longMenu = 6

func (m *menu) view(c *console, area views.Size) []views.Line {
	width, room := boxWidth(area)-4, area.Height-2
	var intro, rows []views.Line
	below := m.below(width)
	if m.intro != nil {
		intro = m.page.View(m.intro(width), room-min(len(m.items), longMenu)-len(below)-2)
	}
	if len(m.items) > 0 {
		rows = m.list().View(views.Size{Width: width, Height: room - len(views.Stack(intro, []views.Line{nil}, below)) + 1})
	}
	keys := c.hints(width, m.keys(c, press{}))
	if len(m.items) > len(rows) {
		keys = views.JoinWith("  ", keys, m.list().Status())
	}
	return views.Box(views.Strong.Text(m.title), views.Stack(intro, rows, below), keys, width+4)
}

// below spells out the selected item's text if its row is too short. The room stays reserved, so that the box keeps still.
func (m *menu) below(width int) []views.Line {
	switch {
	case m.filter != nil:
		return []views.Line{views.Join(views.Accent.Text("/"), m.filter.view(width-1))}
	case m.warning != "":
		return views.Warn.Text(m.warning).Wrap(width)
	}
	labels := 0
	for _, i := range m.items {
		labels = max(labels, views.Text(i.label).Width())
	}
	cut := func(i item) bool { return i.text().Width() > width-labels-4 }
	if !slices.ContainsFunc(m.items, cut) {
		return nil
	}
	var whole []views.Line
	if selected, _ := m.list().Selected(); cut(selected) {
		whole = selected.text().In(views.Dim).Wrap(width)
	}
	return views.Fit(whole, max(len(whole), 2))
}

func (i item) text() views.Line {
	if i.unavailable != "" {
		return views.Dim.Text("✕ " + i.unavailable)
	}
	return views.Text(i.help)
}

func (m *menu) keys(c *console, p press) []key {
	closeMenu := func() { c.closeDialog(m) }
	if len(m.items) == 0 {
		return append(movingKeys(&m.page), key{keymap.Open, "", closeMenu}, key{keymap.Back, "close", closeMenu})
	}
	keys := append(movingKeys(m.list()), key{keymap.Open, "choose", func() { m.choose(c, p) }})
	if len(m.items) >= longMenu {
		keys = append(keys, key{keymap.Filter, "filter", func() { m.filter = newField("") }})
	}
	return append(keys, key{keymap.Back, "cancel", closeMenu})
}

func (m *menu) press(c *console, p press) {
	m.warning = ""
	switch {
	case m.filter == nil, slices.Contains([]string{"enter", "up", "down"}, p.name):
		c.dispatch(p, m.keys(c, p))
	case p.name == "esc":
		m.filter = nil
		m.list().Clear()
	default:
		m.filter.press(p)
		m.list().SetFilter(m.filter.Value())
	}
}

func (m *menu) choose(c *console, p press) {
	chosen, ok := m.list().Selected()
	switch {
	case !ok:
	case chosen.unavailable != "":
		m.filter, m.warning = nil, "Unavailable: "+chosen.unavailable
	case !m.guard.until.IsZero() && !m.guard.admits(c, p):
		m.warning = tooSoon
	default:
		c.closeDialog(m)
		if chosen.do != nil {
			chosen.do()
		}
	}
}

// ask opens a guarded menu under a sentence. Put the safest item first.
func (c *console) ask(title, sentence string, items ...item) {
	m := &menu{title: title, items: items, intro: func(width int) []views.Line { return views.Text(sentence).Wrap(width) }}
	m.guard.arm(c)
	c.openDialog(m)
}
