package resource

import (
	"io"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Report is the answer of a reading command. Its methods add to its last section.
type Report struct {
	// Title names the screen and heads the Markdown; by default it is the command's name.
	Title    string
	Sections []Section
	// Status stands on screen beside the way back, and says how far the report can be trusted.
	Status text.Line
	// List makes the screen a browser, with the sections in a pane over it. Text has it after them.
	List *List

	// About is what the actions menu and the copy key are about, where no row is selected.
	About Ref
	Links []Link
	Offer *Offer
	// Lead is a slower report that the screen reads by itself, and shows after the first section.
	Lead *plan.Request
	// Every is the pause before the console reads the report again. With 0 it is read once
	// or, if it looked at the watched cluster, again for each new reading of that.
	Every time.Duration

	// JSON is what --json prints. An io.WriterTo writes itself, for a document too large to build.
	JSON any
	// Raw, if set, is the command's output in any format. The sections then go to stderr.
	Raw func(io.Writer) error
	// Markdown makes that the command's usual format.
	Markdown bool
	Answer   Answer
	Draft    *Draft
}

// Answer sets a reading command's exit code.
type Answer int

const (
	Yes        Answer = 0
	Incomplete Answer = 1 // something could not be read
	Faulty     Answer = 2 // an input file has mistakes
	No         Answer = 3
)

func YesIf(ok bool) Answer {
	if ok {
		return Yes
	}
	return No
}

// Section is a titled part of a Report, and on a wide screen a pane. One without blocks is not shown.
type Section struct {
	Title  string
	Blocks []Block
}

// Block is a Paragraph, a Field, a Grid, a Chart, Code or a Command.
type Block interface{ block() }

// Paragraph is wrapped text.
type Paragraph text.Line

// Field is a value beside its label. The values of fields that follow each other are aligned.
type Field struct {
	Label, Value text.Line
	// Below is set in under the value.
	Below []Block
}

// Grid is a table without a cursor.
type Grid struct{ *List }

// Chart draws lines over time, from zero.
type Chart []Series

// Series is one line of a Chart. It has a gap where samples are missing.
type Series struct {
	// Label stands beside its end, such as "in 1,840/s".
	Label string
	Tone  text.Tone
	Trend cluster.Trend
	// Measure, if set, lets the console draw what the history has before Trend.
	Measure cluster.Measure
	// Unit is how much of the figure is 1 on the scale, if not 1.
	Unit int64
}

// Code is lines that a command prints unbroken, so that they can be copied. Language is for Markdown.
type Code struct {
	Language string
	Lines    []text.Line
}

// PlainCode is Code without highlighting.
func PlainCode(language string, lines ...string) Code {
	return Code{language, slice.Map(lines, text.Plain)}
}

// Command is a request, shown as the command line that makes it.
type Command plan.Request

func (Paragraph) block() {}
func (Field) block()     {}
func (Grid) block()      {}
func (Chart) block()     {}
func (Code) block()      {}
func (Command) block()   {}

// Section begins a section. Without a title it only leaves a gap.
func (r *Report) Section(title string) *Report {
	r.Sections = append(r.Sections, Section{Title: title})
	return r
}

func (r *Report) Add(blocks ...Block) *Report {
	if len(r.Sections) == 0 {
		r.Section("")
	}
	last := &r.Sections[len(r.Sections)-1]
	last.Blocks = append(last.Blocks, blocks...)
	return r
}

// Say adds a paragraph for each line that is not blank.
func (r *Report) Say(lines ...text.Line) *Report {
	for _, line := range lines {
		if len(line) > 0 {
			r.Add(Paragraph(line))
		}
	}
	return r
}

// Field adds a value with a dim label, unless the value is blank.
func (r *Report) Field(label string, value text.Line, below ...Block) *Report {
	return r.Flag(text.Dim, label, value, below...)
}

// Flag is Field with a label that stands out, such as CAUSE or Remedy.
func (r *Report) Flag(tone text.Tone, label string, value text.Line, below ...Block) *Report {
	if len(value) == 0 {
		return r
	}
	return r.Add(Field{tone.Text(label), value, below})
}

// Next adds the next step: a sentence, the command that takes it, and the link that opens its plan.
func (r *Report) Next(sentence string, link Link) *Report {
	r.Links = append(r.Links, link)
	return r.Flag(text.Accent, "Next", text.Plain(sentence), Command(link.Request))
}

// Append adds the sections of another report, and its list as a table.
func (r *Report) Append(other *Report) *Report {
	r.Section("")
	for _, section := range other.Sections {
		r.Section(section.Title).Add(section.Blocks...)
	}
	if other.List != nil {
		r.Section("").Add(Grid{other.List})
	}
	return r
}

// Rows makes a table of cells, or nothing of no rows. The titles may be nil. Its last column wraps.
func Rows(titles []string, rows [][]text.Line) []Block {
	if len(rows) == 0 {
		return nil
	}
	const narrowest = 14
	var table Table[[]text.Line]
	for c := range len(slices.MaxFunc(rows, func(a, b []text.Line) int { return len(a) - len(b) })) {
		table.Columns = append(table.Columns, Column[[]text.Line]{
			Title: nth(titles, c), Shrink: narrowest, Name: c == 0,
			Cell: func(row []text.Line) text.Line { return nth(row, c) },
		})
	}
	return []Block{Grid{table.Of(rows)}}
}

func nth[T any](items []T, i int) (item T) {
	if i < len(items) {
		return items[i]
	}
	return item
}

// Printed is how many items of a long list a report shows. The rest are in its JSON.
const Printed = 12

// Fold keeps limit items, and words the rest. It never hides just one.
func Fold[T any](items []T, limit int) (kept []T, more []Block) {
	if len(items) <= limit+1 {
		return items, nil
	}
	return items[:limit], []Block{Paragraph(text.Dim.Textf("… and %s more", text.Number(len(items)-limit)))}
}

// Dashboard is the panes of the Overview.
type Dashboard struct {
	// Risks has the remedy of each row as its details.
	Risks   *List
	Traffic Chart
	// Facts are for a wide screen, and Connections is the one of them that a narrow one shows.
	Facts           *Report
	Connections     text.Line
	Nodes, Backlogs *List
	// Uncounted says what Backlogs lacks.
	Uncounted text.Line
	// Timeline is the newest events, and nil without a history.
	Timeline *List
}
