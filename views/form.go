package views

import "cmp"

// Form is a list of parameters, of which the one At is being changed.
type Form struct {
	Summary     string
	Entries     []FormEntry
	At          int
	Suggestions Line
	Err         error
}

// FormEntry is one parameter of a Form.
type FormEntry struct {
	Label, Help, Value string
	Cursor             int // in runes
	Required           bool
	// Picked values are chosen from a list, not typed. A Switch is "true" or "false".
	Picked, Switch bool
}

// View draws the entries, and under them the help of the one being changed.
func (f Form) View(size Size) []Line {
	const aboutHeight = 3
	labels := 0
	for _, e := range f.Entries {
		labels = max(labels, Text(e.Label).Width())
	}
	var rows []Line
	for i, e := range f.Entries {
		label := Join(Space(2), Dim.Text(e.Label))
		if i == f.At {
			label = Strong.Text("> " + e.Label)
		}
		rows = append(rows, Join(label.Pad(labels+4), e.value(i == f.At, size.Width-labels-4)))
	}
	about := append(Dim.Text(f.Entries[f.At].Help).Wrap(size.Width), f.Suggestions)
	if f.Err != nil {
		about = Problem(f.Err, size.Width)
	}
	summary := Text(f.Summary).Wrap(size.Width)
	room := max(size.Height-len(summary)-aboutHeight-2, 1)
	top := max(f.At-room+1, 0)
	return Stack(summary, rows[top:min(top+room, len(rows))], Fit(about, aboutHeight))
}

func (e FormEntry) value(active bool, width int) Line {
	switch {
	case e.Switch && e.Value == "true":
		return Accent.Text("[x] yes")
	case e.Switch:
		return Text("[ ] no")
	case e.Picked && active:
		return Join(Accent.Text("‹ "), Text(cmp.Or(e.Value, "choose")), Accent.Text(" ›"))
	case active:
		return Input(e.Value, e.Cursor, width)
	case e.Value == "" && e.Required:
		return Warn.Text("needed")
	case e.Value == "":
		return Dim.Text("-")
	}
	return Text(e.Value)
}

// Input shows a line of text being typed, scrolled so that the cursor, counted in runes, is in view.
func Input(value string, cursor, width int) Line {
	runes := []rune(value)
	before, after := Text(string(runes[:cursor])), Text(string(runes[cursor:]))
	if over := before.Width() - (width - 2); over > 0 {
		_, before = before.split(over + 1)
		before = Join(Dim.Text("…"), before)
	}
	return Join(before, Accent.Text("▏"), after).Cut(width)
}
