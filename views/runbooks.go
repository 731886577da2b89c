package views

import (
	"cmp"
	"strings"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/ops/text"
)

// Runbooks lists the runbooks, with the selected one's help below.
type Runbooks struct{ Table[runbook.Entry, string] }

// NewRunbooks makes an empty list of runbooks.
func NewRunbooks() *Runbooks {
	return &Runbooks{Table[runbook.Entry, string]{
		Key: func(e runbook.Entry) string { return cmp.Or(e.Path, e.Name) },
		Columns: []Column[runbook.Entry]{
			{Title: "RUNBOOK", Shrink: 20, Cell: func(e runbook.Entry) Line { return Strong.Text(e.Name) }},
			{Title: "WHAT IT DOES", Shrink: 30, Cell: func(e runbook.Entry) Line {
				if e.Err != nil {
					return Bad.Text("✕ " + text.Error(e.Err))
				}
				return Text(e.Book.Summary)
			}},
			{Title: "FROM", Drop: 1, Cell: func(e runbook.Entry) Line { return Dim.Text(cmp.Or(e.Path, "built in")) }},
		},
	}}
}

// View draws the list, and as much of the selected runbook's help as fits.
func (v *Runbooks) View(size Size) []Line {
	list := v.Table.View(Size{Width: size.Width, Height: min(v.Len()+2, max(size.Height-6, size.Height/2))})
	entry, ok := v.Selected()
	switch {
	case !ok:
		return list
	case entry.Err != nil:
		return Stack(list, Section(entry.Name, size.Width, RunbookProblem(entry.Err, size.Width)...))
	}
	return Stack(list, Section(entry.Name, size.Width, RunbookHelp(entry.Book, size.Width)...))
}

// RunbookProblem shows why a runbook cannot be read: each of its mistakes, if that is why.
func RunbookProblem(err error, width int) (lines []Line) {
	mistakes, ok := err.(runbook.Mistakes) //nolint:errorlint // they are never wrapped
	if !ok {
		return Problem(err, width)
	}
	for _, m := range mistakes {
		lines = append(lines, Text(m.String()).Wrap(width)...)
	}
	return lines
}

// RunbookHelp shows what a runbook does, and its parameters.
func RunbookHelp(b *runbook.Book, width int) []Line {
	var blocks [][]Line
	for paragraph := range strings.SplitSeq(cmp.Or(b.Help, b.Summary), "\n\n") {
		blocks = append(blocks, Text(strings.Join(strings.Fields(paragraph), " ")).Wrap(width))
	}
	names := 0
	for _, p := range b.Params {
		names = max(names, len(p.Name))
	}
	var params []Line
	for _, p := range b.Params {
		params = append(params, Hang(Accent.Text(p.Name).Pad(names+2), JoinWith(" ", Text(p.Help), paramTerms(p)), width)...)
	}
	return Stack(append(blocks, params)...)
}

func paramTerms(p actions.Param) Line {
	switch {
	case p.Default != "":
		return Dim.Text("(default: " + p.Default + ")")
	case p.Required:
		return Warn.Text("(required)")
	}
	return nil
}

// RunbookSource shows a runbook's file.
func RunbookSource(b *runbook.Book, width int) (lines []Line) {
	for line := range strings.Lines(b.Source) {
		body := strings.TrimLeft(line, " ")
		lines = append(lines, Hang(Space(len(line)-len(body)), Text(strings.TrimRight(body, "\r\n")), width)...)
	}
	return lines
}
