package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Form is a list of parameters, of which the one At is being changed.
type Form struct {
	Summary     string
	Entries     []FormEntry
	At          int
	Suggestions text.Line
	Err         error
}

type FormEntry struct {
	Label, Help string
	Input       textinput.Model
	Required    bool
	// Picked values are chosen from a list, not typed. A Switch is "true" or "false". A Fold holds more entries.
	Picked, Switch, Fold bool
}

func (t Theme) Form(f Form, size Size) []string {
	const aboutHeight = 3
	labels := slices.Max(slice.Map(f.Entries, func(e FormEntry) int { return cellWidth(text.Plain(e.Label)) })) + 4
	var rows []string
	for i, e := range f.Entries {
		label := text.Dim.Text("  " + e.Label)
		if i == f.At {
			label = text.Join(text.Accent.Text("▌ "), text.Strong.Text(e.Label))
		}
		rows = append(rows, pad(t.Line(label), labels)+t.formValue(e, i == f.At, size.Width-labels))
	}
	about := new(resource.Report).Problem(f.Err)
	if f.Err == nil {
		about.Say(text.Plain(f.Entries[f.At].Help))
	}
	foot := make([]string, aboutHeight)
	copy(foot, append(t.Report(about, size.Width), t.Line(f.Suggestions)))
	summary := t.Wrap(text.Plain(f.Summary), size.Width)
	room := max(size.Height-len(summary)-aboutHeight-2, 1)
	top := max(f.At-room+1, 0)
	return Paragraphs(summary, rows[top:min(top+room, len(rows))], foot)
}

func (t Theme) formValue(e FormEntry, active bool, width int) string {
	value, help := e.Input.Value(), text.Dim.If(!active || e.Fold, e.Help)
	switch {
	case e.Switch && value == "true":
		return t.Line(text.JoinWith("  ", text.Accent.Text("[x] yes"), help))
	case e.Switch:
		return t.Line(text.JoinWith("  ", text.Plain("[ ] no "), help))
	case e.Picked && active:
		return t.Line(text.Join(text.Accent.Text("‹ "), text.Plain(cmp.Or(value, "choose")), text.Accent.Text(" ›")))
	case active && !e.Fold:
		return t.Input(e.Input, width)
	case value == "":
		return t.Line(text.JoinWith("  ", text.Warn.If(e.Required, "needed"), help))
	}
	return t.Line(text.Plain(value))
}

// Input draws a line that is being typed, as safe text. Without colours, a glyph stands for the cursor.
func (t Theme) Input(typed textinput.Model, width int) string {
	shown := []rune(text.Plain(typed.Value()).String())
	at := max(len(shown)-(len([]rune(typed.Value()))-typed.Position()), 0)
	if t.Colors == NoColors {
		shown = slices.Insert(shown, at, '▏')
	}
	input, plain := textinput.New(), t.palette().plain
	input.Prompt, input.Width = "", max(width-1, 1)
	input.PromptStyle, input.TextStyle, input.Cursor.Style, input.Cursor.TextStyle = plain, plain, plain, plain
	input.Cursor.SetMode(cursor.CursorStatic)
	input.Focus()
	input.SetValue(string(shown))
	input.SetCursor(at)
	return strings.TrimRight(input.View(), " ")
}
