package messages

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// fewMatches are shown in full.
const fewMatches = 3

// printout is a look as a command prints it.
type printout struct {
	*inspect.Look
	*resource.Report
	viewer *inspect.Viewer
	now    time.Time
}

func (r *request) report(env *catalogue.Env, look *inspect.Look) *resource.Report {
	viewer := inspect.NewViewer(env.MainConn().Access)
	p := printout{look, &resource.Report{Title: "Messages of " + look.Queue.String()}, viewer, time.Now()}
	switch env.Format {
	case resource.AsJSON:
		p.JSON = document{look, p.viewer, p.now}
	case resource.AsMarkdown:
		p.summary()
		p.groups()
		p.messages()
	default: // a terminal keeps the end in view
		p.messages()
		p.groups()
		p.summary()
		p.next()
	}
	return p.Report
}

func (p printout) summary() {
	examined, of := len(p.Messages), text.Count(p.Of.Value, "ready message")
	if p.Method == inspect.Streamed {
		of = text.Count(p.Of.Value, "message")
	}
	said := text.Number(examined) + " of " + of
	where := " in " + p.Queue.String()
	switch {
	case !p.Of.Known:
		said = text.Count(examined, "message") + " of an unknown number"
	case p.Of.Value == 0 && p.Method != inspect.Streamed:
		said = "none: no message is ready"
	case p.Of.Value == 0:
		said, where = "none", where+", which is empty"
	}
	p.Section("").Field("Examined", text.Join(text.Strong.Text(said), text.Plain(where)))
	p.Field("Method", text.Plain(p.How()))
	if p.Method == inspect.Streamed && p.Of.Value > 0 {
		read := "none"
		if examined > 0 {
			read = span(p.Messages[0].Position, p.Messages[examined-1].Position)
		}
		p.Field("Offsets", text.Plain(read+"; the stream has "+span(p.First, p.Last)))
	}
	if p.Query.Selects() {
		p.Field("Matched", text.Strong.Text(text.Number(len(p.Matched))))
	}
	for _, note := range notes(p.Look) {
		p.Flag(text.Warn, "Note", text.Plain(note))
	}
}

func span(first, last int64) string {
	return strconv.FormatInt(first, 10) + " to " + strconv.FormatInt(last, 10)
}

func notes(look *inspect.Look) []string {
	all := slices.Clone(look.Notes)
	if look.Undecided > 0 {
		all = append(all, "--where could not be decided for "+text.Count(look.Undecided, "message")+
			", which "+text.Agree(look.Undecided, "is", "are")+" left out: "+look.WhyUndecided+".")
	}
	missing := slice.Filter(look.Query.Marks, func(mark string) bool {
		return !slices.ContainsFunc(look.Messages, func(m *inspect.Message) bool { return m.Mark == mark })
	})
	if len(missing) > 0 {
		all = append(all, "None of those examined has the mark "+text.List(missing, 3)+".")
	}
	return all
}

// grouped reports whether the groups say anything: they were asked for, or some messages have died.
func (p printout) grouped() bool {
	return p.Query.GroupBy != "" || len(p.Matched) > fewMatches && slices.ContainsFunc(p.Matched, p.died)
}

func (p printout) died(m *inspect.Message) bool { return p.viewer.Summary(m).Origin != "" }

func (p printout) groups() {
	if !p.grouped() || len(p.Groups) == 0 {
		return
	}
	groups, more, titles := p.Groups, []resource.Block(nil), []string{p.Query.GroupBy}
	if p.Query.GroupBy == "" {
		groups, more = resource.Fold(groups, resource.Printed)
		titles = []string{"origin", "reason"}
	}
	table := resource.Table[inspect.Group]{}
	for i, title := range titles {
		table.Columns = append(table.Columns, resource.Column[inspect.Group]{
			Title: strings.ToUpper(title), Shrink: 20,
			Cell: func(g inspect.Group) text.Line { return text.Plain(g.Cells[min(i, len(g.Cells)-1)]).Or("none") },
		})
	}
	count := func(g inspect.Group) cluster.Opt[int] { return cluster.Known(g.Count) }
	table.Columns = append(table.Columns, resource.Figures("COUNT", text.Number[int], count))
	p.Section("").Add(resource.Grid{List: table.Of(groups)}).Add(more...)
}

func (p printout) inFull() bool {
	return len(p.Query.Marks) > 0 || len(p.Matched) <= fewMatches && p.Query.GroupBy == ""
}

func (p printout) messages() {
	switch {
	case p.inFull():
		for _, m := range p.Matched {
			details := p.viewer.Details(m, p.now)
			p.Section(details.Title)
			for i, section := range details.Sections {
				if len(section.Blocks) > 0 && (i > 0 || section.Title != "") {
					p.Section(section.Title)
				}
				p.Add(section.Blocks...)
			}
		}
	case p.Query.GroupBy == "":
		p.Section("").Add(resource.Grid{List: p.table()})
	}
}

func (p printout) table() *resource.List {
	type row struct {
		*inspect.Message
		inspect.Summary
	}
	rows := slice.Map(p.Matched, func(m *inspect.Message) row { return row{m, p.viewer.Summary(m)} })
	position := "#"
	if p.Method == inspect.Streamed {
		position = "OFFSET"
	}
	columns := []resource.Column[row]{
		resource.Text(position, text.Dim, func(r row) string { return strconv.FormatInt(r.Position, 10) }),
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.Age(p.now).Known }) {
		columns = append(columns, resource.Column[row]{Title: "AGE", Drop: 1, Cell: func(r row) text.Line {
			return resource.Figure(r.Age(p.now), func(d time.Duration) string { return text.Duration(d.Truncate(time.Second)) })
		}})
	}
	key := resource.Text("KEY", text.Normal, func(r row) string { return r.Key }).Shrinks(12)
	if slices.ContainsFunc(rows, func(r row) bool { return r.Origin != "" }) {
		key = key.Drops(2)
		columns = append(columns, resource.Text("ORIGIN", text.Normal, func(r row) string { return r.Origin }).Shrinks(12))
	}
	size := resource.Figures("SIZE", text.Bytes, func(r row) cluster.Opt[int64] { return cluster.Known(r.Length) })
	body := resource.Text("BODY", text.Normal, func(r row) string {
		const widest = 100 // a pipe has no width, and an escaped character takes several columns
		shown := []rune(text.Plain(cmp.Or(r.Summary.Body, r.Format)).String())
		if len(shown) > widest {
			shown = append(shown[:widest], '…')
		}
		return string(shown)
	})
	mark := resource.Text("MARK", text.Dim, func(r row) string { return cmp.Or(r.Mark, "-") })
	return resource.Table[row]{Columns: append(columns, key, size.Drops(3), body.Shrinks(36), mark)}.Of(rows)
}

// next gives the commands that go further, go closer, and act.
func (p printout) next() {
	q, examined := p.Query, int64(len(p.Messages))
	about := func(action string) plan.Request {
		chosen := transfer.Selection{Where: q.Where, Marks: q.Marks}
		return command.Request(action, append(chosen.Args(), "queue", p.Queue.Name, "vhost", p.Queue.Vhost)...)
	}
	same := command.With(about("messages"), "group-by", q.GroupBy)
	if q.Limit != usualLimit {
		same = command.With(same, "limit", strconv.FormatInt(q.Limit, 10))
	}
	most := int64(inspect.MostExamined)
	switch p.Method {
	case inspect.Streamed:
		if examined == 0 {
			if p.Of.Value > 0 {
				p.offer("See the newest", command.With(same, "offset", "last"))
			}
			break
		} else if last := p.Messages[examined-1].Position; last < p.Last {
			p.offer("Read on", command.With(same, "offset", strconv.FormatInt(last+1, 10)))
		}
		same = command.With(same, "offset", strconv.FormatInt(p.Messages[0].Position, 10))
	case inspect.Peeked:
		most = inspect.PeekDepth
		fallthrough
	default:
		found := len(q.Marks) > 0 && len(p.Matched) == len(q.Marks)
		if most = min(most, p.Of.Value); examined == q.Limit && most > examined && !found {
			p.offer("Examine more", command.With(same, "limit", strconv.FormatInt(most, 10)))
		}
	}
	same = command.With(same, "group-by", "")
	marked := slices.IndexFunc(p.Matched, func(m *inspect.Message) bool { return m.Mark != "" })
	switch {
	case p.grouped() && len(p.Groups) > 1 && p.Groups[0].Where != "":
		where := p.Groups[0].Where
		if q.Where != "" {
			where = "(" + q.Where + ") && " + where
		}
		p.offer("List the largest group", command.With(same, "where", where))
	case q.Selects() && p.Method != inspect.Streamed && slices.ContainsFunc(p.Matched, p.died):
		p.offer("Replay all in the queue that match", about("replay"))
	}
	if !p.inFull() && marked >= 0 {
		p.offer("See one in full", command.With(same, "where", "", "mark", p.Matched[marked].Mark))
	}
}

func (p printout) offer(sentence string, request plan.Request) {
	p.Next(sentence+":", resource.Link{Request: request})
}
