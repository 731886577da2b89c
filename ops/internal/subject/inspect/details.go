package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// drawing is the part of a message's details that does not change with time.
type drawing struct {
	format string
	at     time.Time
	// top is how it died and came, and rest its body, properties and headers.
	top, rest *resource.Report
}

// Details is all about a message, under a Title such as "#17 · 03:02:11 · 412 B · json". It is cheap enough for
// each frame.
func (v *Viewer) Details(m *Message, now time.Time) *resource.Report {
	d := v.drawings.get(m, v.draw)
	var clock, age text.Line
	if !d.at.IsZero() {
		layout := time.TimeOnly
		if now.Sub(d.at).Abs() >= 24*time.Hour {
			layout = time.DateTime
		}
		clock = text.Plain(d.at.In(now.Location()).Format(layout))
		age = text.Dim.Text(text.Duration(since(d.at, now).Value.Truncate(time.Second)) + " old")
	}
	r := &resource.Report{
		Title: text.Facts(text.Plainf("#%d", m.Position), clock, text.Plain(text.Bytes(m.Length)), text.Plain(d.format)).
			String(),
	}
	for _, section := range d.top.Sections {
		r.Add(section.Blocks...)
	}
	exchange := text.Plain(m.From.Exchange).Or("(default)")
	r.Say(text.Facts(text.Join(exchange, text.Dim.Text(" → "), text.Plain(m.From.Key).Or("(no key)")), age))
	r.Add(d.rest.Sections[0].Blocks...)
	for _, section := range d.rest.Sections[1:] {
		r.Section(section.Title).Add(section.Blocks...)
	}
	return r
}

func (v *Viewer) draw(m *Message) *drawing {
	const decoded = 256 << 10
	b := v.shown(m, decoded)
	d := &drawing{format: b.format(), at: m.Time(), top: &resource.Report{}, rest: (&resource.Report{}).Section("")}
	if m.Unreadable != "" {
		d.format = unreadable
		d.rest.Say(text.Warn.Text("It cannot be shown: " + m.Unreadable + "."))
		return d
	}
	f := v.rules.failure(m)
	d.top.Say(f.line(), text.JoinWith(": ", text.Strong.Text(f.Exception), text.Plain(f.Message)))
	d.rest.Say(text.Dim.If(f.Wrapped, "This is a report with the failed message inside, so replay leaves it here."))
	if t, isTask := v.task(m, b); isTask {
		d.rest.Say(text.Labelled("Celery task", text.Strong.Text(t.call(drawnValue))))
	}
	drawBody(d.rest, b)
	d.rest.Section("Deaths").Add(drawDeaths(v.rules.masked(m).Deaths())...)
	drawTable(d.rest.Section("Properties"), v.rules.properties(m))
	headers := secrets.table("", v.rules.headers(m))
	if len(m.Deaths()) > 0 { // they are above
		delete(headers, "x-death")
	}
	drawTable(d.rest.Section("Headers"), headers)
	return d
}

// line is such as "Died in billing: rejected, 3 times".
func (f failure) line() text.Line {
	if f.Reason == "" && f.Origin == "" {
		return nil
	}
	if f.Reason == reasonParked {
		return text.JoinWith(" ", text.Warn.Text("Parked by warren"), text.Labelled("from", text.Strong.Text(f.Origin)))
	}
	where := text.Join(text.Plain("Died"), text.Normal.If(f.Origin != "", " in "), text.Strong.Text(f.Origin))
	return text.Join(
		text.JoinWith(": ", where, text.Warn.Text(shorten(f.Reason, amqp.MaxName))),
		text.Normal.If(f.Times > 1, ", "+text.Count(f.Times, "time")), text.Dim.If(f.By != "", " ("+f.By+")"),
	)
}

func drawBody(r *resource.Report, b *body) {
	r.Say(text.Warn.Text(b.flaw))
	if b.withheld != nil {
		r.Say(text.Dim.Text(sentence(b.withheld)))
		return
	}
	var whole bool
	code := resource.Code{Language: "text"}
	switch b.kind {
	case kindEmpty:
		r.Say(text.Dim.Text("Its body is empty."))
		return
	case kindJSON, kindMessagePack:
		code.Language = "json"
		code.Lines, whole = drawJSON(b.content)
	case kindText:
		code.Lines, whole = drawText(b.content, drawnLines)
	default:
		r.Say(text.Dim.If(b.kind == kindPickle, "A pickle, which warren never opens."))
		code.Lines, whole = drawHex(b.content)
	}
	r.Add(code)
	if b.partial != nil && !errors.Is(b.partial, errTooLarge) {
		r.Say(text.Warn.Text(sentence(b.partial)))
	} else if b.partial != nil || !whole {
		r.Say(text.Dim.Text("… the body is too long to show in full; save writes all of it."))
	}
}

func drawDeaths(deaths []amqp.Death) []resource.Block {
	deaths, more := resource.Fold(deaths, 30)
	name := func(s string) text.Line { return text.Plain(shorten(s, amqp.MaxName)) }
	rows := slice.Map(deaths, func(d amqp.Death) []text.Line {
		return []text.Line{
			name(d.Queue), name(d.Reason), text.Plain(text.Number(d.Count)),
			text.Normal.If(!d.Time.IsZero(), d.Time.Local().Format(time.DateTime)),
			text.Join(name(d.Exchange).Or("(default)"), text.Dim.Text(" → "), name(d.Key)),
		}
	})
	return append(resource.Rows([]string{"QUEUE", "REASON", "TIMES", "FIRST", "CAME BY"}, rows), more...)
}

func drawTable(r *resource.Report, table amqp.Table) {
	const most, linesEach = 100, 30
	names, more := resource.Fold(slice.Keys(table), most)
	room := drawnBytes
	for _, name := range names {
		label := text.Dim.Text(shorten(name, amqp.MaxName))
		written := shorten(describe(name, table[name]), min(max(room, 80), 4*drawnValue))
		room -= len(written)
		if lines, whole := drawText(written, linesEach); len(lines) > 1 { // such as a stack trace
			if !whole {
				lines = append(lines, text.Dim.Text("…"))
			}
			r.Add(resource.Field{Label: label, Value: lines[0], Below: []resource.Block{resource.Code{Lines: lines[1:]}}})
		} else {
			r.Add(resource.Field{Label: label, Value: text.Join(lines...).Or(`""`)})
		}
	}
	r.Add(more...)
}

func describe(name string, field any) string {
	if at, ok := field.(time.Time); ok {
		return at.Local().Format(time.DateTime + " MST")
	}
	if name == "delivery_mode" && field == amqp.Persistent {
		return fmt.Sprint(field, " (persistent)")
	}
	value := plain(field, 0)
	if s, ok := value.(string); ok {
		return cmp.Or(strings.TrimRight(s, "\r\n"), s)
	}
	return literal(value)
}
