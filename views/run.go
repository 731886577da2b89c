package views

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// keptEvents bounds a run's log on screen; the journal has all of it.
const keptEvents = 500

// Run gathers the events of a run into what is shown of it.
type Run struct {
	Title   string
	Started time.Time

	steps, ended, failed int
	since                time.Time
	active               map[string]plan.Event // by step
	log                  []Line
}

// Begin starts counting the steps of a plan. A run of several plans keeps one log.
func (r *Run) Begin(p *plan.Plan, now time.Time) {
	r.steps, r.ended, r.failed, r.since, r.active = p.StepCount(), 0, 0, now, nil
	if p.Title != r.Title {
		r.log = append(r.log, Strong.Text(p.Title))
	}
}

// Apply takes in one event.
func (r *Run) Apply(e plan.Event) {
	if r.active == nil {
		r.active = map[string]plan.Event{}
	}
	switch e.Kind {
	case plan.Saved:
		return
	case plan.StepStarted, plan.Progressed:
		last := r.active[e.Step]
		e.Subject, e.Text = cmp.Or(e.Subject, last.Subject), cmp.Or(e.Text, last.Text)
		r.active[e.Step] = e
		return
	case plan.StepFailed, plan.StepUnknown:
		r.failed++
		fallthrough
	case plan.StepDone, plan.StepSkipped, plan.StepUndone:
		r.ended++
		delete(r.active, e.Step)
	case plan.Noted, plan.Warned, plan.Accounted:
	}
	r.log = append(r.log[max(len(r.log)-keptEvents, 0):], Join(Dim.Text(e.At.Format("15:04:05 ")), Event(e)))
}

// Brief is the run's progress in a few cells: "12/300".
func (r *Run) Brief() string {
	if r.steps <= 1 {
		return ""
	}
	return text.Number(min(r.ended, r.steps)) + "/" + text.Number(r.steps)
}

// Progress shows the whole run's bar, then at most limit of the steps under way.
func (r *Run) Progress(now time.Time, width, limit int) []Line {
	whole := plan.Progress{Done: int64(min(r.ended, r.steps)), Total: int64(r.steps), Unit: "step"}
	// A few steps of unlike kinds say nothing about the rest, and the last may be one that runs until it is stopped.
	if elapsed := now.Sub(r.since).Seconds(); r.ended >= 5 && r.steps-r.ended > 1 && elapsed >= 1 {
		whole.Rate = float64(r.ended) / elapsed
	}
	var summary, failed Line
	if r.steps > 1 {
		summary = Progress(whole)
	}
	if r.failed > 0 {
		failed = Bad.Textf("%d failed", r.failed)
	}
	lines := JoinWith(" · ", summary, failed, Dim.Text("running for "+text.Duration(now.Sub(r.Started).Truncate(time.Second)))).Wrap(width)
	steps, more := fold(slices.SortedFunc(maps.Keys(r.active), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}), limit)
	for _, step := range steps {
		e := r.active[step]
		lines = append(lines, Hang(Accent.Text("▶ "), Text(about(e.Subject, e.Text)), width)...)
		if e.Progress != nil {
			lines = append(lines, Join(Space(2), Progress(*e.Progress)))
		}
	}
	return append(lines, more...)
}

// Log shows what has happened, newest first.
func (r *Run) Log(width int) []Line {
	var lines []Line
	for _, line := range slices.Backward(r.log) {
		clock, rest := line.split(len("15:04:05 "))
		if line[0].tone == Strong {
			clock, rest = nil, line
		}
		lines = append(lines, Hang(clock, rest, width)...)
	}
	return lines
}

// Progress is a bar with the count, the rate and the time left, as far as they are known.
func Progress(p plan.Progress) Line {
	count := Text(text.Count(p.Done, p.Unit))
	if p.Total > 0 {
		count = Join(Bar(Accent, p.Done, p.Total, 16), Textf(" %s of %s", text.Number(p.Done), text.Count(p.Total, p.Unit)))
	}
	var rate, left Line
	if p.Rate > 0 {
		rate = Text(PerSecond(p.Rate))
	}
	if d, ok := p.Left(); ok && p.Done < p.Total {
		left = Text(text.Duration(max(d, time.Second)) + " left")
	}
	return JoinWith(" · ", count, rate, left)
}

// Event is one event on one line, and blank for one that only the journal needs.
func Event(e plan.Event) Line {
	label := Dim.Text(string(e.Kind))
	switch e.Kind {
	case plan.Saved:
		return nil
	case plan.StepDone:
		label = label.In(Good)
	case plan.StepFailed, plan.StepUnknown:
		label = label.In(Bad)
	case plan.Warned, plan.StepUndone:
		label = label.In(Warn)
	default:
	}
	line := Join(label.Pad(9), Text(about(e.Subject, e.Text)))
	if e.Progress != nil {
		line = JoinWith("  ", line, Progress(*e.Progress))
	}
	return line
}

// about puts a subject before a sentence, unless the sentence names it.
func about(subject, sentence string) string {
	switch {
	case sentence == "":
		return subject
	case strings.Contains(sentence, subject):
		return sentence
	}
	return subject + ": " + sentence
}

// Outcome is an outcome in its tone.
func Outcome(outcome plan.Outcome) Line {
	switch outcome {
	case plan.Done:
		return Good.Text(string(outcome))
	case plan.Running:
		return Accent.Text(string(outcome))
	case plan.Failed, plan.Unknown:
		return Bad.Text(string(outcome))
	default:
		return Warn.Text(string(outcome))
	}
}

// Result shows how a run ended: its summary, the lanes that went wrong before those that did not, and its notes.
func Result(r plan.Result, width int) []Line {
	label := Outcome(r.Outcome)
	if len(label) > 0 {
		label = Join(label[0].tone.Text(strings.ToUpper(label.String())), Space(2))
	}
	lines := Hang(label, Strong.Text(r.Summary), width)
	var wrong, right []plan.LaneResult
	for _, lane := range r.Lanes {
		if len(r.Lanes) == 1 && lane.Outcome != plan.Done && strings.HasSuffix(r.Summary, lane.Detail) {
			break // the summary has said it all
		}
		if lane.Outcome == plan.Waiting && lane.Detail == r.Summary {
			continue
		}
		if lane.Outcome != plan.Done {
			wrong = append(wrong, lane)
		} else if lane.Detail != "" {
			right = append(right, lane)
		}
	}
	for _, group := range []struct {
		lanes []plan.LaneResult
		limit int
	}{{wrong, dialogItems}, {right, printedItems}} {
		lanes, more := fold(group.lanes, group.limit)
		for _, lane := range lanes {
			lines = append(lines, Hang(Join(Space(2), Outcome(lane.Outcome), Space(2)), Text(about(lane.Subject, lane.Detail)), width)...)
		}
		lines = append(lines, Indent(2, more)...)
	}
	if r.Account != nil {
		lines = append(lines, Account(r.Account, width)...)
	}
	for _, note := range r.Notes {
		lines = append(lines, Text(note).Wrap(width)...)
	}
	if r.Run != "" {
		lines = append(lines, Dim.Text("Journaled as run "+r.Run))
	}
	return lines
}

// Account shows the totals, and each queue from which messages are missing.
func Account(a *plan.Account, width int) []Line {
	tone := Good
	if a.Missing > 0 {
		tone = Bad
	}
	lines := Hang(tone.Text("Account  "), Text(a.Tally.String()), width)
	short := slices.DeleteFunc(slices.Clone(a.Queues), func(e plan.Entry) bool { return e.Missing == 0 || len(a.Queues) == 1 })
	short, more := fold(short, dialogItems)
	for _, e := range short {
		lines = append(lines, Hang(Space(9), Text(e.QueueID.String()+": "+e.Tally.String()), width)...)
	}
	return append(lines, Indent(9, more)...)
}

// ResultText is a result as a command prints it.
func ResultText(r plan.Result, width int, theme Theme) string { return theme.Print(Result(r, width)) }

// Question shows what a run asks, with any command for the operator on lines of its own.
func Question(q plan.Question, width int) []Line {
	if q.Command == "" {
		return Text(q.Text).Wrap(width)
	}
	return Stack(Text(q.Text).Wrap(width), Hang(Space(2), Accent.Text(q.Command), width))
}
