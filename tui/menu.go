package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

type item struct {
	label, help string
	// state, if any, stands between the two.
	state text.Line
	// unavailable says why the item cannot be chosen now.
	unavailable string
	do          func()
}

// menu is a dialog that offers a choice. Without items it only tells.
type menu struct {
	title string
	intro *resource.Report
	items []item
	// closed, if set, is called when the menu has been left.
	closed func()
	// guard, once armed, is for a menu that the operator did not ask for, or whose items act at once.
	guard   guard
	warning string

	table  *views.List
	filter *field
	scroll views.Scroll
}

func (m *menu) list() *views.List {
	if m.table == nil {
		m.table = &views.List{}
		m.table.Show(resource.Table[item]{
			Ref: func(i item) resource.Ref { return resource.Ref{Name: i.label} },
			Columns: []resource.Column[item]{
				{Shrink: 50, Cell: func(i item) text.Line { return text.Strong.If(i.unavailable == "", i.label).Or(i.label) }},
				{Shrink: 36, Cell: func(i item) text.Line { return i.state }},
				{Shrink: 16, Cell: item.text},
			},
		}.Of(m.items))
		m.table.Move(slices.IndexFunc(m.items, func(i item) bool { return i.unavailable == "" }))
	}
	return m.table
}

func (m *menu) selected() (chosen item, ok bool) {
	if row, ok := m.list().Selected(); ok {
		return m.items[row], true
	}
	return item{}, false
}

// longMenu is the length from which a menu names its filter.
const longMenu = 6

func (m *menu) view(c *console, area views.Size) []string {
	width, room := boxWidth(area)-4, area.Height-2
	var intro, rows []string
	below := m.below(c.theme, width)
	if m.intro != nil {
		height := room - min(len(m.items), longMenu) - len(below) - 2
		intro = m.scroll.View(c.theme.Report(m.intro, width), views.Size{Width: width, Height: height})
	}
	status := m.scroll.Status()
	if len(m.items) > 0 {
		taken := len(views.Paragraphs(intro, []string{""}, below)) - 1
		rows = c.theme.List(m.list(), views.Size{Width: width, Height: room - taken})
	}
	if len(m.items) > len(rows) {
		status = m.list().Status()
	}
	keys := c.hints(width, m.keys(c, press{}))
	return c.theme.Dialog(m.title, width+4, views.Paragraphs(intro, rows, below), keys, status)
}

// below spells out the selected item's text if its row is too short.
// The room stays reserved, so that the box keeps still.
func (m *menu) below(t views.Theme, width int) []string {
	switch {
	case m.filter != nil:
		return []string{t.Line(text.Accent.Text("/")) + t.Input(m.filter.Model, width-1)}
	case m.warning != "":
		return t.Wrap(text.Warn.Text(m.warning), width)
	}
	labels := 0
	for _, i := range m.items {
		labels = max(labels, lipgloss.Width(text.JoinWith("  ", text.Plain(i.label), i.state).String()))
	}
	cut := func(i item) bool { return lipgloss.Width(i.text().String()) > width-labels-4 }
	if !slices.ContainsFunc(m.items, cut) {
		return nil
	}
	var whole []string
	if selected, _ := m.selected(); cut(selected) {
		whole = t.Wrap(text.JoinWith("  ", selected.state, selected.text().In(text.Dim)), width)
	}
	return append(whole, "", "")[:max(len(whole), 2)]
}

func (i item) text() text.Line {
	if i.unavailable != "" {
		return text.Dim.Text("✕ " + i.unavailable)
	}
	return text.Plain(i.help)
}

func (m *menu) close(c *console) {
	if c.closeDialog(m); m.closed != nil {
		m.closed()
	}
}

func (m *menu) keys(c *console, p press) []key {
	closeMenu := func() { m.close(c) }
	if len(m.items) == 0 {
		return append(movingKeys(&m.scroll), key{keymap.Open, "", closeMenu}, key{keymap.Back, "close", closeMenu})
	}
	keys := append(movingKeys(m.list()), key{keymap.Open, "choose", func() { m.choose(c, p) }})
	filter := key{keymap.Filter, "", func() { m.filter = newField("") }}
	if len(m.items) >= longMenu {
		filter.hint = "filter"
	}
	return append(keys, filter, key{keymap.Back, "cancel", closeMenu})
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
		typed := m.filter.Value()
		_ = m.list().SetFilter(typed) // any words will do
		if i := slices.IndexFunc(m.items, func(i item) bool { return i.label == typed }); i >= 0 {
			m.list().Select(resource.Ref{Name: typed})
		} else if i = slices.IndexFunc(m.items, func(i item) bool { return strings.HasPrefix(i.label, typed) }); i >= 0 {
			m.list().Select(resource.Ref{Name: m.items[i].label})
		}
	}
}

func (m *menu) choose(c *console, p press) {
	chosen, ok := m.selected()
	switch {
	case !ok:
	case chosen.unavailable != "":
		m.filter, m.warning = nil, "Unavailable: "+chosen.unavailable
	case !m.guard.until.IsZero() && !m.guard.admits(c, p):
		m.warning = tooSoon
	default:
		m.close(c)
		if chosen.do != nil {
			chosen.do()
		}
	}
}

// ask opens a guarded menu under a sentence. Put the safest item first.
func (c *console) ask(title, sentence string, items ...item) {
	m := &menu{title: title, items: items, intro: new(resource.Report).Say(text.Plain(sentence))}
	m.guard.arm(c)
	c.openDialog(m)
}
