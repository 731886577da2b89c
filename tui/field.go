package tui

import (
	"strings"

	caret "github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// field is a line of text being typed. bubbles edits it; views draws it, as it does all text.
type field struct{ textinput.Model }

func newField(value string) *field {
	const longest = 4096
	f := &field{textinput.New()}
	f.CharLimit = longest
	f.KeyMap.Paste.SetEnabled(false) // it would read this host's clipboard, not the operator's
	f.Cursor.SetMode(caret.CursorStatic)
	f.Focus()
	f.set(value)
	return f
}

func (f *field) set(value string) {
	f.SetValue(value)
	f.CursorEnd()
}

func (f *field) press(p press) { f.Model, _ = f.Update(p.msg) }

// prompt is a field in the console's last line.
type prompt struct {
	sign  string
	field *field
	// change is called after every key. An error of either stands over the line, and keeps enter from closing it.
	change, submit func(value string) error
	err            error
	cancel         func()
	// example stands there while there is no error.
	example string
	// complete lists whole values that carry on from what is typed.
	complete func(value string) []string
}

func (p *prompt) press(c *console, key press) {
	before := p.field.Value()
	switch key.name {
	case "esc":
		c.prompt = nil
		p.cancel()
	case "enter":
		c.prompt = nil
		if p.err = p.submit(before); p.err != nil {
			c.prompt = p
		}
	case "up", "down", "pgup", "pgdown":
		c.dispatch(key, movingKeys(c.top().cursor()))
	case "tab":
		if p.complete != nil {
			p.field.set(completion(before, p.complete(before)))
		}
	default:
		if p.field.press(key); p.change != nil && p.field.Value() != before {
			p.err = p.change(p.field.Value())
		}
	}
}

// completion carries value on as far as all choices agree.
func completion(value string, choices []string) string {
	if len(choices) == 0 {
		return value
	}
	common := []rune(choices[0])
	for _, choice := range choices[1:] {
		other, n := []rune(choice), 0
		for n < min(len(common), len(other)) && common[n] == other[n] {
			n++
		}
		common = common[:n]
	}
	if len(string(common)) < len(value) {
		return value
	}
	return string(common)
}

// remark is what stands over the prompt, which may be nil.
func (p *prompt) remark(c *console, width int) (lines []string) {
	const most = 2
	switch {
	case p == nil:
	case p.err != nil:
		lines = c.theme.Wrap(text.Warn.Text("✕ "+text.Error(p.err)), width-2)
	case p.example != "":
		lines = c.theme.Wrap(text.Dim.Text(p.example), width-2)[:1]
	}
	return slice.Map(lines[:min(len(lines), most)], func(line string) string { return " " + line })
}

func (p *prompt) view(c *console, width int) string {
	line := c.theme.Line(text.Accent.Text(p.sign)) + c.theme.Input(p.field.Model, width-len(p.sign))
	if p.complete != nil {
		line += "  " + c.theme.Line(suggestions(p.field.Value(), p.complete(p.field.Value())))
	}
	return line
}

// suggestions shows the choices from the word being typed onwards.
func suggestions(value string, choices []string) (line text.Line) {
	const most = 12
	start := strings.LastIndexByte(value, ' ') + 1
	for _, choice := range choices[:min(len(choices), most)] {
		if start < len(choice) {
			line = text.JoinWith(" ", line, text.Dim.Text(choice[start:]))
		}
	}
	return line
}

func (c *console) openFilter(l *views.List, example string) {
	cancel := func() {
		if l.Filter() != "" {
			l.Clear()
		}
	}
	c.prompt = &prompt{
		sign: "/", field: newField(l.Filter()), change: l.SetFilter, submit: l.SetFilter, cancel: cancel, example: example,
	}
}
