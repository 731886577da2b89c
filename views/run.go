package views

import (
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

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

// Event is one event on one line.
func Event(e plan.Event) Line {
	label := Dim.Text(string(e.Kind))
	switch e.Kind {
	case plan.StepDone:
		label = label.In(Good)
	case plan.StepFailed, plan.StepUnknown:
		label = label.In(Bad)
	case plan.Warned:
		label = label.In(Warn)
	default:
	}
	line := Join(label.Pad(9), Text(about(e.Subject, e.Text)))
	if e.ByHand {
		line = line.In(Accent)
	}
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
		switch {
		case lane.InSummary:
		case lane.Outcome != plan.Done:
			wrong = append(wrong, lane)
		case lane.Detail != "":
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
