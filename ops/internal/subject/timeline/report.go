package timeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type reportRequest struct{ since, until string }

func (r *reportRequest) Params() []command.Param {
	return []command.Param{
		timeParam("since", &r.since, "where it begins, by default a day before its end"),
		timeParam("until", &r.until, "where it ends, by default now"),
	}
}

func (r *reportRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	to, err := parseTime("until", r.until, time.Now(), env.Now)
	if err != nil {
		return nil, err
	}
	from, err := parseTime("since", r.since, env.Now, to.Add(-24*time.Hour))
	if err != nil {
		return nil, err
	} else if !from.Before(to) {
		return nil, plan.BadInput("--since is %s, which is not before --until, %s; a duration counts back from now",
			from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	archive, h, err := openHistory(ctx, env)
	if err != nil {
		return nil, err
	}
	first, last := h.After(time.Time{}), h.Before(to)
	if last.IsZero() || last.Before(from) {
		return nil, plan.BadInput("nothing was recorded from %s to %s; `warren history` shows what was",
			from.Format(time.RFC3339), to.Format(time.RFC3339))
	} else if first.After(from) {
		from = first
	}
	events, err := archive.Timeline(h, to)
	if err != nil {
		return nil, err
	}
	peaks, err := h.Peaks(ctx, from, to)
	if err != nil {
		return nil, err
	}
	p := newPostMortem(events.Since(from), peaks, first, from, to)
	p.Cluster = env.MainConn().Access.Name
	return p.report(), nil
}

// stamp has the date only where the report spans more than one.
func (p postMortem) stamp(at time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case at.Local().YearDay() == p.From.Local().YearDay() && at.Local().YearDay() == p.To.Local().YearDay():
		return at.Local().Format(time.TimeOnly)
	}
	return at.Local().Format("Jan 2 15:04:05")
}

func (p postMortem) report() *resource.Report {
	const whole = "2006-01-02 15:04:05 MST"
	r := &resource.Report{Title: "Post-mortem draft: " + p.Cluster, JSON: p, Markdown: true}
	r.Say(text.Plainf("What was recorded from %s to %s.", p.From.Local().Format(whole), p.To.Local().Format(whole)))
	if len(p.Gaps) > 0 {
		r.Say(text.Warn.Text("Nothing is known of " + text.List(slice.Map(p.Gaps, func(e cluster.Event) string {
			return p.stamp(e.Start) + " to " + p.stamp(e.End.Or(p.To))
		}), 8) + ", when nothing was recorded."))
	}
	p.addIncidents(r.Section("Incidents"))
	p.addQueues(r.Section("Queues that suffered"))
	p.addRuns(r.Section("Who ran what"))
	p.addTimeline(r.Section("Timeline"))
	r.Section("To fill in").Field("Impact", text.Plain("What did users notice, and for how long?"))
	r.Field("Cause", text.Plain("What the timeline shows just before an incident is evidence, and not proof."))
	return r.Field("Follow-ups", text.Plain("What would have prevented it, or shown it sooner?"))
}

func addTable(r *resource.Report, none string, titles []string, rows [][]text.Line, most int) {
	rows, more := resource.Fold(rows, most)
	r.Add(resource.Rows(titles, rows)...).Add(more...).Say(text.Normal.If(len(rows) == 0, none))
}

func (p postMortem) addIncidents(r *resource.Report) {
	addTable(r, "No warning or critical risk began or ended.",
		[]string{"Severity", "Began", "Recovered", "Time to recover", "Risks"},
		slice.Map(p.Incidents, func(i incident) []text.Line {
			took := text.Duration(max(i.End.Or(p.To).Sub(i.Start), time.Second))
			switch {
			case !i.End.Known && i.Unseen:
				took = "not seen to recover"
			case !i.End.Known:
				took = "not recovered after " + took
			case i.Unseen:
				took = "at least " + took
			}
			return []text.Line{
				resource.SeverityTone(i.Severity).Text(string(i.Severity)), text.Plain(p.stamp(i.Start)),
				text.Plain(p.stamp(i.End.Or(time.Time{}))), text.Strong.Text(took), text.Plain(semicolons(i.Risks, 4)),
			}
		}), 50)
	standing := slice.Distinct(slice.Map(p.Standing, func(e cluster.Event) string { return e.Summary }))
	r.Section("").Field("There throughout", text.Plain(semicolons(standing, 12)))
}

func semicolons(sentences []string, most int) string {
	if len(sentences) > most {
		sentences = append(slices.Clip(sentences[:most]), "and "+text.Number(len(sentences)-most)+" more")
	}
	return strings.Join(sentences, "; ")
}

// addQueues has one row for the queues whose backlogs did not rise and that had the same risks.
func (p postMortem) addQueues(r *resource.Report) {
	var rows [][]text.Line
	level := map[string][]string{}
	for _, s := range p.Queues {
		risks := strings.Join(s.Risks, ", ")
		if s.Peak.Known && s.Peak.Value == s.Before.Value && len(p.Queues) > resource.Printed {
			level[risks] = append(level[risks], s.String())
			continue
		}
		rose, drained := s.Peak.Value > s.Before.Value, p.stamp(s.Drained)
		if rose && drained == "" {
			drained = "no"
		}
		rows = append(rows, []text.Line{
			text.Plain(s.String()), text.Plain(risks), resource.Figure(s.Before, text.Number),
			resource.Figure(s.Peak, text.Number), text.Normal.If(rose, p.stamp(s.PeakAt)), text.Plain(drained),
			resource.Figure(s.After, text.Number),
		})
	}
	none := ""
	if len(p.Queues) == 0 {
		none = "No risk named a queue."
	}
	addTable(r, none, []string{"Queue", "Risks", "Before", "Peak", "At", "Drained", "After"}, rows, 25)
	r.Say(text.Dim.If(len(rows) > 0,
		"The figures are messages; Before and After are those at the start and the end of this report. "+
			"A queue has drained once nine tenths of its rise are gone."))
	for _, risks := range slice.Keys(level) {
		r.Field(risks, text.Plainf("%s whose backlog did not rise: %s", text.Count(len(level[risks]), "queue"),
			text.List(level[risks], 20)))
	}
}

func (p postMortem) addRuns(r *resource.Report) {
	named := slice.Filter(p.Events, func(e cluster.Event) bool { return e.By != "" })
	addTable(r, "No run of warren's, and no change whose author is known.", []string{"When", "Who", "What", "Took", "Run"},
		slice.Map(named, func(e cluster.Event) []text.Line {
			return []text.Line{
				text.Plain(p.stamp(e.Start)), text.Plain(e.By), text.Plain(e.Summary), view{p.To}.lasted(e), text.Plain(e.Run),
			}
		}), 200)
}

func (p postMortem) addTimeline(r *resource.Report) {
	const most = 500
	events := p.Events
	if len(events) > most {
		events = slice.Filter(events, func(e cluster.Event) bool { return e.Risk == "" || e.Trouble() })
		r.Say(text.Dim.Text("Notices are left out; `warren history` has every event."))
	}
	addTable(r, "Nothing happened.", []string{"When", "Severity", "What", "Lasted"},
		slice.Map(events, func(e cluster.Event) []text.Line {
			return []text.Line{text.Plain(p.stamp(e.Start)), severity(e), what(e), view{p.To}.lasted(e)}
		}), most)
}
