package views

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// keptEvents bounds a run's log on screen; the journal has all of it.
const keptEvents = 500

// Run gathers the events of a run of any sort. The job screen and the commands both draw from it.
type Run struct {
	Title   string
	Started time.Time
	// Checks are the latest of a runbook's current step.
	Checks []plan.Check

	runbook bool
	steps   []*plan.Step
	places  map[string]int // in steps, by id
	history plan.History
	// current is the place of the step that began last.
	current int
	// since is when this attempt began, and before how many steps had ended by then.
	since  time.Time
	before int64
	// active has the latest event of each step that is under way.
	active []plan.Event
	// log has the title of each plan after the first as an event without a Kind.
	log []plan.Event
}

// Begin lists the steps of a plan, and marks what earlier attempts did. A job of several plans keeps one log.
func (r *Run) Begin(p *plan.Plan, earlier []plan.Event, now time.Time) {
	if r.steps != nil {
		r.log = append(r.log, plan.Event{Text: p.Title})
	}
	*r = Run{
		Title: r.Title, Started: r.Started, log: r.log, since: now, runbook: p.IsRunbook(),
		steps: slices.Collect(p.Steps()), places: map[string]int{}, history: plan.NewHistory(earlier),
	}
	for i, step := range r.steps {
		if r.places[step.ID] = i; r.history[step.ID].Finished() {
			r.current, r.before = i, r.before+1
		}
	}
}

// Apply takes in one event, of a step or of the action that a runbook's step runs.
func (r *Run) Apply(e plan.Event) {
	if e.Within == "" {
		r.history.Apply(e)
	}
	if e = r.own(e); e.Kind == plan.StepStarted && e.Within == "" {
		r.current = r.places[e.Step]
	}
	at := slices.IndexFunc(r.active, func(a plan.Event) bool { return a.Step == e.Step && a.Within == e.Within })
	underWay := e.Kind == plan.StepStarted || e.Kind == plan.Progressed
	switch {
	case e.Checks != nil:
		r.Checks = e.Checks
	case r.ofRunbook(e) && e.Kind == plan.StepStarted:
		r.Checks, r.active = nil, nil
	case underWay && at >= 0:
		e.Subject, e.Text = cmp.Or(e.Subject, r.active[at].Subject), cmp.Or(e.Text, r.active[at].Text)
		r.active[at] = e
	case underWay:
		r.active = append(r.active, e)
	case e.Paused:
		r.active = nil
	case at >= 0 && (e.Kind == plan.StepDone || e.Kind == plan.StepSkipped || e.Failure()):
		r.active = slices.Delete(r.active, at, at+1)
	}
	if !underWay {
		r.log = append(r.log[max(len(r.log)-keptEvents, 0):], e)
	}
}

// whole is how far the run is, and how many of the steps that have ended failed.
func (r *Run) whole(now time.Time) (whole plan.Progress, failed int) {
	whole = plan.Progress{Total: int64(len(r.steps)), Unit: "step"}
	for _, step := range r.steps {
		was := r.history[step.ID]
		if was.Failed() && !was.Paused && !was.Ended.Before(r.since) {
			whole.Done, failed = whole.Done+1, failed+1
		} else if was.Finished() {
			whole.Done++
		}
	}
	// A few steps of unlike kinds say nothing about the rest, and the last may be one that runs until it is stopped.
	ended, elapsed := whole.Done-r.before, now.Sub(r.since).Seconds()
	if !r.runbook && ended >= 5 && whole.Total-whole.Done > 1 && elapsed >= 1 {
		whole.Rate = float64(ended) / elapsed
	}
	return whole, failed
}

// Brief is the run's progress in a few cells: "12/300".
func (r *Run) Brief() string {
	whole, _ := r.whole(r.since)
	if whole.Total <= 1 {
		return ""
	}
	return text.Number(whole.Done) + "/" + text.Number(whole.Total)
}

// Status is one line on where the run stands after e, for a command to show while it waits.
func (r *Run) Status(e plan.Event, width int) Line {
	lead := Text(r.Brief())
	if r.runbook {
		lead = Space(2) // it stands under its step
	}
	line := JoinWith("  ", lead, Event(r.own(e)))
	switch {
	case e.Progress == nil || line.Width() < width:
		return line
	case e.Progress.Waiting: // where not all fits, what holds it up matters most
		return Text(e.Text)
	}
	return JoinWith("  ", Progress(*e.Progress), Text(e.Subject))
}

// ofRunbook reports whether e is from a runbook's own step, and not from the action that it runs.
func (r *Run) ofRunbook(e plan.Event) bool { return r.runbook && e.Within == "" }

// own drops the subject from an event of a runbook's step, which names it.
func (r *Run) own(e plan.Event) plan.Event {
	if r.ofRunbook(e) {
		e.Subject = ""
	}
	return e
}

// Lasting is what a command prints for good about e: a runbook's steps with their times, notes and warnings.
// It is nil for an event that is only a Status. A pause shows its checks; the question or the result says why.
func (r *Run) Lasting(e plan.Event, width int) []Line {
	indent := 0
	if r.runbook {
		indent = 4
	}
	var line Line
	switch ofRunbook := r.ofRunbook(e); {
	case ofRunbook && e.Kind == plan.StepStarted:
		return Hang(Dim.Textf("[%d/%d] ", r.places[e.Step]+1, len(r.steps)), Strong.Text(e.Text), width)
	case e.Paused:
		return Indent(indent, Checks(r.Checks, width-indent))
	case ofRunbook && e.Kind == plan.StepDone:
		line = Join(Good.Text("done"), Dim.Text(" in "+text.Duration(r.history[e.Step].Took())))
	case ofRunbook && e.Kind == plan.Noted:
		line = Text(e.Text)
	case ofRunbook && e.Kind == plan.StepSkipped, e.Kind == plan.Noted, e.Kind == plan.Warned, e.Failure():
		line = Event(r.own(e))
	default:
		return nil
	}
	return Hang(Space(indent), line, width)
}
