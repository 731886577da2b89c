package messages

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const messageKind resource.Kind = "message"

// browser is a look as the console shows it.
type browser struct {
	*inspect.Look
	access   config.Access
	viewer   *inspect.Viewer
	snapshot *cluster.Snapshot
	now      time.Time

	summaries []inspect.Summary
	searched  []func() string
	// groups are those of the usual fields.
	groups map[string][]resource.Group
	// edit is the link of the row edited. Only the console's goroutine uses it.
	edit   resource.Link
	edited int
}

// screenLimit is how many the console examines without effect. Groups mislead if they rest on a few, so it takes
// more than a command does, unless they are large.
func screenLimit(ctx context.Context, conn *run.Conn, id cluster.QueueID) int64 {
	const most, bytes = 1000, 16 << 20
	if d, err := conn.Broker.Detail(ctx, id); err != nil {
		return usualLimit
	} else if d.Bytes.Value > 0 && d.Messages.Value > 0 {
		return max(min(bytes*d.Messages.Value/d.Bytes.Value, most), usualLimit)
	}
	return most
}

// screen shows a look in the console.
func screen(env *catalogue.Env, look *inspect.Look) (_ *resource.Report, err error) {
	access := env.MainConn().Access
	b := &browser{
		Look: look, access: access, viewer: inspect.NewViewer(access), snapshot: env.Watched.Snapshot, now: env.Now,
		groups: map[string][]resource.Group{},
	}
	b.summaries = slice.Map(look.Messages, b.viewer.Summary)
	b.searched = slice.Map(look.Messages, func(m *inspect.Message) func() string {
		return sync.OnceValue(func() string { return b.searchable(m) })
	})
	fields := b.fields()
	for _, field := range fields {
		if b.groups[field], err = b.group(field); err != nil {
			return nil, err
		}
	}
	r := &resource.Report{Title: "Messages of " + b.Queue.String(), Status: b.status(), Links: b.lookLinks()}
	r.Say(slice.Map(b.Notes, text.Warn.Text)...)
	r.List = &resource.List{Table: b.table(), Len: len(b.Messages), Query: &resource.Query{
		First: b.first(), Fields: fields, Check: b.check, Answer: b.answer, Offer: b.offer,
		Example: `A word to search for, or as in: origin == "billing" && json.cents > 500`,
	}}
	return r, nil
}

// first is the filter for what the request chose. A search finds a mark.
func (b *browser) first() string {
	if len(b.Query.Marks) == 1 && b.Query.Where == "" {
		return b.Query.Marks[0]
	}
	return b.Query.Where
}

// status is "read without effect · 100 of 2,418".
func (b *browser) status() text.Line {
	how, examined := text.Good.Text("read without effect"), text.Number(len(b.Messages))
	if b.Method == inspect.Browsed {
		how = text.Warn.Text(b.How())
	}
	switch {
	case b.Whole() && len(b.Messages) == 0:
		return how
	case b.Whole():
		return text.Facts(how, text.Plain("all "+examined))
	case b.Of.Known:
		return text.Facts(how, text.Warn.Text(examined+" of "+text.Number(b.Of.Value)))
	}
	return text.Facts(how, text.Warn.Text(examined+" of ?"))
}

func (b *browser) table() resource.Table[int] {
	summary := func(title string, tone text.Tone, cell func(inspect.Summary) string) resource.Column[int] {
		return resource.Text(title, tone, func(row int) string { return cell(b.summaries[row]) })
	}
	position := resource.Figures("#", func(n int64) string { return strconv.FormatInt(n, 10) },
		func(row int) cluster.Opt[int64] { return cluster.Known(b.Messages[row].Position) })
	position.Word, position.Rank = "position", func(row int) int { return row }
	age := resource.Figures("AGE", func(n int64) string { return text.Duration(time.Duration(n).Truncate(time.Second)) },
		func(row int) cluster.Opt[int64] {
			age := b.Messages[row].Age(b.now)
			return cluster.Opt[int64]{Value: int64(age.Value), Known: age.Known}
		})
	if !slices.ContainsFunc(b.Messages, func(m *inspect.Message) bool { return m.Age(b.now).Known }) {
		age = resource.Column[int]{Cell: func(int) text.Line { return nil }} // which leaves it out
	}
	size := resource.Figures("SIZE", text.Bytes,
		func(row int) cluster.Opt[int64] { return cluster.Known(b.Messages[row].Length) })
	empty := "No message is ready."
	if b.Method == inspect.Streamed {
		position.Title, empty = "OFFSET", "The stream has no message here."
	}
	return resource.Table[int]{
		Title: "Messages", Empty: empty,
		Ref: func(row int) resource.Ref {
			m := b.Messages[row]
			return resource.Ref{Kind: messageKind, Row: cmp.Or(m.Mark, strconv.FormatInt(m.Position, 10))}
		},
		Columns: []resource.Column[int]{
			position, summary("KEY", text.Normal, func(s inspect.Summary) string { return s.Key }).Shrinks(16),
			age.Drops(1), size.Drops(2),
			summary("BODY", text.Dim, func(s inspect.Summary) string { return s.Body }).Shrinks(20),
		},
		Details: b.details,
	}
}

func (b *browser) details(row int) *resource.Report {
	return b.viewer.Details(b.Messages[row], b.now)
}

// lookLinks examine more, and look again where that takes a plan.
func (b *browser) lookLinks() (links []resource.Link) {
	const deeper = 10
	examined, planned := int64(len(b.Messages)), b.Method == inspect.Browsed
	again := command.Request("messages", "queue", b.Queue.Name, "vhost", b.Queue.Vhost, "offset", b.Query.Offset,
		"limit", strconv.FormatInt(b.Query.Limit, 10))
	limit := min(examined*deeper, b.Of.Or(examined*deeper), inspect.MostExamined)
	switch b.Method {
	case inspect.Streamed:
		return b.streamLinks(again)
	case inspect.Peeked:
		limit = min(limit, inspect.PeekDepth)
	}
	if examined == b.Query.Limit && limit > examined {
		links = append(links, resource.Link{
			Key: "look-deeper", Label: "more", Help: "Examine the first " + text.Count(limit, "message"),
			Request: command.With(again, "limit", strconv.FormatInt(limit, 10)), InPlace: true, Planned: planned,
		})
	}
	if planned {
		links = append(links, resource.Link{
			Key: "reload", Label: "look again", Help: "These were seen at " + b.At.Local().Format(time.TimeOnly),
			Request: again, Planned: true, Quiet: true,
		})
	}
	return links
}

func (b *browser) streamLinks(again plan.Request) (links []resource.Link) {
	from := func(key, label, help, offset string) resource.Link {
		request := command.With(again, "offset", offset)
		return resource.Link{Key: key, Label: label, Help: help, Request: request, InPlace: true}
	}
	if n := len(b.Messages); n > 0 && b.Messages[n-1].Position < b.Last {
		links = append(links,
			from("look-deeper", "read on", "Go on after the last of these", strconv.FormatInt(b.Messages[n-1].Position+1, 10)),
			from("", "the newest", "Go to the end of the stream", "last"))
	}
	elsewhere := from("", "go to…", "Start at another offset or time", cmp.Or(b.Query.Offset, "first"))
	elsewhere.Ask = true
	return append(links, elsewhere)
}

// byDeath is the name of the grouping that inspect has for no field.
const byDeath = "origin and reason"

// fields are those that some message has.
func (b *browser) fields() []string {
	var fields []string
	add := func(value func(inspect.Summary) string, names ...string) {
		if slices.ContainsFunc(b.summaries, func(s inspect.Summary) bool { return value(s) != "" }) {
			fields = append(fields, names...)
		}
	}
	add(func(s inspect.Summary) string { return s.Origin + s.Reason }, byDeath, "origin", "reason")
	add(func(s inspect.Summary) string { return s.Exception }, "exception")
	fields = append(fields, "routing_key", "exchange")
	if first := b.Query.GroupBy; first != "" {
		return append([]string{first}, slice.Filter(fields, func(field string) bool { return field != first })...)
	}
	return fields
}

func fieldOf(name string) string {
	if name == byDeath {
		return ""
	}
	return name
}

func (b *browser) group(field string) ([]resource.Group, error) {
	found, err := b.viewer.Group(b.Messages, fieldOf(field), b.now)
	if err != nil {
		return nil, withoutFlag(err)
	}
	rows := make(map[*inspect.Message]int, len(b.Messages))
	for row, m := range b.Messages {
		rows[m] = row
	}
	return slice.Map(found, func(g inspect.Group) resource.Group {
		values := slice.Map(g.Cells, text.Plain)
		if strings.Join(g.Cells, "") == "" {
			values = []text.Line{text.Dim.Text("none")}
		}
		return resource.Group{
			Values: values, Where: g.Where, Rows: slice.Map(g.Messages, func(m *inspect.Message) int { return rows[m] }),
		}
	}), nil
}
