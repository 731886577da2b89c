package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// view words events as they stand at one time.
type view struct{ now time.Time }

func (v view) start(e cluster.Event) string { return text.Clock(e.Start, v.now) }

// lasted is empty for a change. A plus marks what may have lasted longer than was seen.
func (v view) lasted(e cluster.Event) text.Line {
	switch span := e.End.Or(v.now).Sub(e.Start); {
	case e.Risk == "" && e.Kind != cluster.Gap && e.Kind != cluster.Run:
		return nil
	case e.Lasts():
		return resource.SeverityTone(e.Severity).Text("ongoing")
	case !e.End.Known || span == 0 && e.EndUnseen:
		return text.Dim.Text("end unseen")
	default:
		return text.Join(text.Dim.Text(text.Duration(max(span, time.Second))), text.Dim.If(e.StartUnseen || e.EndUnseen, "+"))
	}
}

func mark(e cluster.Event) text.Line {
	switch {
	case e.Kind == cluster.Gap:
		return text.Dim.Text("?")
	case e.Severity == cluster.Critical:
		return text.Bad.Text("✕")
	case e.Severity == cluster.Warning:
		return text.Warn.Text("▲")
	}
	return text.Dim.Text("·")
}

func what(e cluster.Event) text.Line {
	line := text.Plain(e.Summary)
	if e.Kind == cluster.Gap || e.Risk != "" && e.Severity == cluster.Notice {
		line = line.In(text.Dim)
	} else if e.Kind == cluster.Run {
		line = text.Join(text.Accent.Text("Run: "), line)
	}
	return text.Join(line, text.Dim.If(e.Paused, ", on and off"), text.Dim.If(e.By != "", " ("+e.By+")"),
		text.Dim.If(e.StartUnseen && e.Risk == "" && e.Kind != cluster.Run, ", at some time before"))
}

func severity(e cluster.Event) text.Line {
	if e.Risk == "" && e.Severity == cluster.Notice {
		return nil
	}
	return resource.SeverityTone(e.Severity).Text(strings.ToUpper(string(e.Severity)))
}

func (v view) table() resource.Table[cluster.Event] {
	return resource.Table[cluster.Event]{
		Empty: "Nothing has happened.", Order: "time", Details: v.details, Links: links,
		Ref: func(e cluster.Event) resource.Ref { return resource.Ref{Name: e.Start.Format(time.RFC3339), Row: e.ID} },
		Columns: []resource.Column[cluster.Event]{
			{
				Title: "WHEN", Rank: func(e cluster.Event) int { return int(e.Start.UnixMilli()) },
				Cell: func(e cluster.Event) text.Line { return text.Plain(v.start(e)) },
			},
			{Title: "SEVERITY", Cell: severity, Rank: func(e cluster.Event) int { return -e.Severity.Rank() }},
			{Title: "WHAT", Cell: what, Shrink: 36},
			{Title: "LASTED", Cell: v.lasted, Rank: func(e cluster.Event) int { return int(e.Start.Sub(e.End.Or(v.now))) }},
			resource.Text("KIND", text.Dim, func(e cluster.Event) string { return e.Kind }).Drops(1),
		},
		// A queue's name finds the events that tell of it only in bulk.
		Search: func(e cluster.Event) string {
			queues := strings.Join(slice.Map(e.Queues, cluster.QueueID.String), " ")
			return strings.ToLower(strings.Join([]string{e.Summary, e.Kind, string(e.Severity), e.Subject, e.By, queues}, " "))
		},
	}
}

func links(e cluster.Event) []resource.Link {
	all := []resource.Link{{
		Key: resource.Open, Label: "go to that moment", Help: "Show the cluster as it was then", At: e.Start,
	}}
	if e.End.Known && e.End.Value.After(e.Start) {
		all = append(all, resource.Link{
			Key: "event-end", Label: "to its end", Help: "Show the cluster as it was when this ended", At: e.End.Value,
		})
	}
	return all
}

func (v view) details(e cluster.Event) *resource.Report {
	r := (&resource.Report{Title: e.Kind}).Say(what(e))
	when := "at " + v.start(e)
	if e.End.Known && e.End.Value.Sub(e.Start) >= time.Second {
		when = "from " + v.start(e) + " to " + text.Clock(e.End.Value, v.now)
	} else if !e.End.Known {
		when = "since " + v.start(e)
	}
	if len(e.Queues) > 1 && len(e.Changes) <= 1 {
		const most = 200
		names := slice.Map(e.Queues[:min(len(e.Queues), most)], cluster.QueueID.String)
		r.Field("Queues", text.Join(text.Plain(strings.Join(names, ", ")), text.Dim.If(len(e.Queues) > most, ", …")))
	}
	changes, more := resource.Fold(e.Changes, 100)
	if len(changes) == 1 {
		r.Field("Before", text.Plain(changes[0].Before).Or("none")).Field("After", text.Plain(changes[0].After).Or("none"))
	} else {
		r.Add(resource.Rows([]string{"", "BEFORE", "AFTER"}, slice.Map(changes, func(c cluster.Change) []text.Line {
			return []text.Line{text.Plain(c.Subject), text.Plain(c.Before).Or("none"), text.Plain(c.After).Or("none")}
		}))...).Add(more...)
	}
	return r.Field("Seen", text.Facts(text.Plain(when),
		text.Dim.If(e.StartUnseen, "it may have begun earlier, unseen"),
		text.Dim.If(e.EndUnseen, "its end was not recorded"))).Field("Run", text.Plain(e.Run))
}

// Latest is the newest events first, for the Overview.
func Latest(events cluster.Timeline, now time.Time) *resource.List {
	const most = 50
	v, newest := view{now}, slices.Clone(events[max(len(events)-most, 0):])
	slices.Reverse(newest)
	return resource.Table[cluster.Event]{Empty: "Nothing has happened yet.", Columns: []resource.Column[cluster.Event]{
		{Cell: func(e cluster.Event) text.Line {
			return text.Join(text.Dim.Text(text.Minute(e.Start, now)+" "), mark(e))
		}},
		{Cell: what, Shrink: 30},
		{Cell: v.lasted, Drop: 1},
	}}.Of(newest)
}
