package views

import (
	"cmp"
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/progress"
	"github.com/charmbracelet/lipgloss"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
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
	steps   []laneStep
	places  map[string]int // in steps, by id
	history plan.History
	// current is the place of the step that began last.
	current int
	// since is when this attempt began, and before how many steps had ended by then.
	since  time.Time
	before int64
	// active has the latest event of each step that is under way.
	active []plan.Event
	// instruction is what the operator must do by hand, until its step ends.
	instruction plan.Event
	log         []logEntry
}

// logEntry is an event, worded once since it is drawn for many frames, or the title of a job's next plan.
type logEntry struct {
	resource.Block
	// troubled is the step that has failed or paused, if that is what the entry says.
	troubled string
}

// Begin lists the steps of a plan, and marks what earlier attempts did. A job of several plans keeps one log.
func (r *Run) Begin(p *plan.Plan, earlier []plan.Event, now time.Time) {
	if r.steps != nil {
		r.log = append(r.log, logEntry{Block: resource.Paragraph(text.Strong.Text(p.Title))})
	}
	*r = Run{
		Title: r.Title, Started: r.Started, log: r.log, since: now, runbook: p.IsRunbook(),
		steps: slice.FlatMap(p.Stages, stageSteps), places: map[string]int{}, history: plan.NewHistory(earlier),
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
		r.Checks, r.active, r.instruction = nil, nil, plan.Event{}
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
	if e.ByHand {
		r.instruction = e
	} else if e.Step == r.instruction.Step && e.Within == r.instruction.Within && e.Kind == plan.StepDone {
		r.instruction = plan.Event{}
	}
	if !underWay {
		r.log = append(r.log[max(len(r.log)-keptEvents, 0):], newLogEntry(e))
	}
}

func newLogEntry(e plan.Event) logEntry {
	field := resource.Event(e)
	field.Label = text.JoinWith(" ", text.Dim.Text(e.At.Format(time.TimeOnly)), field.Label)
	if e.Failure() || e.Paused {
		return logEntry{field, cmp.Or(e.Within, e.Step)}
	}
	return logEntry{Block: field}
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

// ofRunbook reports whether e is from a runbook's own step, and not from the action that it runs.
func (r *Run) ofRunbook(e plan.Event) bool { return r.runbook && e.Within == "" }

// own drops the subject from an event of a runbook's step, which names it.
func (r *Run) own(e plan.Event) plan.Event {
	if r.ofRunbook(e) {
		e.Subject = ""
	}
	return e
}

// progress draws a bar with the count, the rate and the time left, as far as they are known.
func (t Theme) progress(p plan.Progress, barWidth int) string {
	left, known := p.Left()
	facts := text.Plain(text.Count(p.Done, p.Unit))
	bar := ""
	if p.Total > 0 {
		facts = text.Plain(text.Number(p.Done) + " of " + text.Count(p.Total, p.Unit))
		bar = t.bar(barWidth).ViewAs(float64(p.Done)/float64(p.Total)) + " "
	}
	return bar + t.Line(text.Facts(facts, text.Normal.If(p.Rate > 0, text.PerSecond(p.Rate)),
		text.Normal.If(known && p.Done < p.Total, text.Duration(max(left, time.Second))+" left")))
}

func (t Theme) bar(width int) progress.Model {
	code := func(c lipgloss.CompleteAdaptiveColor) string {
		if t.Light {
			return c.Light.ANSI256
		}
		return c.Dark.ANSI256
	}
	bar := progress.New(progress.WithWidth(width), progress.WithoutPercentage(),
		progress.WithColorProfile(t.profile()), progress.WithSolidFill(code(toneColors[text.Accent])))
	bar.EmptyColor = code(borderColor)
	return bar
}

// Status is one line on where a run stands after e, for a command to show while it waits.
func (t Theme) Status(r *Run, e plan.Event, width int) string {
	const barWidth = 16
	lead, event := text.Plain(r.Brief()), resource.Event(r.own(e))
	if r.runbook {
		lead = text.Plain("  ") // it stands under its step
	}
	line := t.Line(text.JoinWith("  ", lead, event.Label, event.Value))
	if e.Progress != nil {
		switch count := t.progress(*e.Progress, barWidth); {
		case widthOf(line+"  "+count) <= width:
			line += "  " + count
		case e.Progress.Waiting: // where not all fits, what holds it up matters most
			line = t.Line(text.Plain(e.Text))
		default:
			line = count + "  " + t.Line(text.Plain(e.Subject))
		}
	}
	return cut(line, width)
}

// Lasting is what a command prints for good about e: a runbook's steps with their times, notes and warnings.
// It is nil for an event that is only a Status. A pause shows its checks; the question or the result says why.
func (t Theme) Lasting(r *Run, e plan.Event, width int) []string {
	event, indent := resource.Event(r.own(e)), 0
	if r.runbook {
		indent = 4
	}
	said := new(resource.Report)
	switch ofRunbook := r.ofRunbook(e); {
	case ofRunbook && e.Kind == plan.StepStarted:
		number := text.Dim.Textf("[%d/%d] ", r.places[e.Step]+1, len(r.steps))
		return hang(t.Line(number), t.Wrap(text.Strong.Text(e.Text), width-cellWidth(number)))
	case e.Paused:
		said.Checks(r.Checks, resource.Printed)
	case ofRunbook && e.Kind == plan.StepDone:
		said.Say(text.Join(text.Good.Text("done"), text.Dim.Text(" in "+text.Duration(r.history[e.Step].Took()))))
	case ofRunbook && e.Kind == plan.Noted:
		said.Say(event.Value)
	case ofRunbook && e.Kind == plan.StepSkipped, e.Kind == plan.Noted, e.Kind == plan.Warned, e.Failure():
		said.Add(event)
	}
	if said.Sections == nil {
		return nil
	}
	return t.setIn(said.Sections[0].Blocks, indent, width)
}
