package runs

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// timeline is a journaled run with, for a runbook, the runs of its actions.
type timeline struct {
	*journal.Run
	Actions []*journal.Run `json:"actions,omitempty"`
}

// loadTimeline reads one of all the runs, which are newest first. An action's run that cannot be read is left out.
func loadTimeline(j *journal.Journal, id string, all []journal.Summary) (t timeline, err error) {
	if t.Run, err = j.Load(id); err != nil {
		return t, err
	}
	for _, other := range slices.Backward(all) {
		if other.Parent != t.ID {
			continue
		}
		if action, err := j.Load(other.ID); err == nil {
			t.Actions = append(t.Actions, action)
		}
	}
	return t, nil
}

// moment is an event of a run, or of one of its actions.
type moment struct {
	plan.Event
	ofAction bool
}

// moments lists what happened in order of time, with the warnings and accepted blocks of each action.
func (t timeline) moments() (all []moment) {
	for _, e := range t.Events {
		if e.Kind == plan.Noted && t.Plan.IsRunbook() {
			e.Subject = "" // it stands under its step, and a command's output must stay in line
		}
		all = append(all, moment{Event: e})
	}
	for _, action := range t.Actions {
		warn := func(said string) {
			all = append(all, moment{plan.Event{At: action.Started, Kind: plan.Warned, Text: said}, true})
		}
		for _, check := range action.Plan.Checks {
			if check.Verdict == plan.Warn {
				warn(check.Summary)
			}
		}
		for _, accepted := range action.Plan.Accepted {
			warn("Accepted " + accepted.Check + ": " + accepted.Reason)
		}
		for _, e := range action.Events {
			all = append(all, moment{e, true})
		}
	}
	all = slices.DeleteFunc(all, func(m moment) bool {
		return m.Kind == plan.Saved || m.ofAction && m.Kind == plan.StepStarted
	})
	slices.SortStableFunc(all, func(a, b moment) int { return a.At.Compare(b.At) })
	return all
}

func (t timeline) report(format resource.Format) *resource.Report {
	r := describe(t.Summary)
	if format == resource.AsText { // the others have the title on top
		r = (&resource.Report{Title: t.Title}).Say(text.Strong.Text(t.Title)).Append(r)
	}
	r.JSON, r.Links, r.About = t, recoveryLinks(t.Summary), resource.Ref{Name: t.ID}
	if t.Outcome == plan.Running {
		r.Every = readEvery
	}
	r.Field("Command", text.Plain(t.Plan.Command))
	if result := t.Result; result != nil {
		if result.Account != nil {
			r.Field("Account", text.Plain(result.Account.Tally.String()))
		}
		for _, name := range slice.Keys(result.Counts) {
			r.Field(name, text.Plain(text.Number(result.Counts[name])))
		}
	}
	for _, accepted := range t.Plan.Accepted {
		r.Field("Accepted", text.Plain(accepted.Check+": "+accepted.Reason))
	}
	r.Section("Checks when it was confirmed").PlanChecks(&t.Plan, resource.Printed, false)
	return r.Section("Timeline").Add(t.table(format == resource.AsMarkdown)...)
}

// table has each moment in a row. For a ticket, its times are UTC and come with the time elapsed.
func (t timeline) table(forTicket bool) []resource.Block {
	var rows [][]text.Line
	all := t.moments()
	for i, m := range all {
		if m.ofAction && i+1 < len(all) && !all[i+1].ofAction && all[i+1].Kind == m.Kind && all[i+1].Text == m.Text {
			continue // its runbook's step says the same
		}
		event := resource.Event(m.Event)
		when, under := []text.Line{text.Dim.Text(m.At.Local().Format(time.TimeOnly))}, "  "
		if forTicket {
			when = []text.Line{text.Plain(m.At.UTC().Format(time.DateTime)), text.Plain(text.Duration(m.At.Sub(t.Started)))}
			under = "↳ "
		}
		rows = append(rows, append(when, event.Label, text.Join(text.Normal.If(m.ofAction, under), event.Value)))
	}
	if forTicket {
		return resource.Rows([]string{"Time (UTC)", "Elapsed", "Event", "What"}, rows)
	}
	return resource.Rows(nil, rows)
}
