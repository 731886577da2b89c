package resource

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func outcomeTone(outcome plan.Outcome) text.Tone {
	switch outcome {
	case plan.Done:
		return text.Good
	case plan.Running:
		return text.Accent
	case plan.Failed, plan.Unknown:
		return text.Bad
	default:
		return text.Warn
	}
}

func Outcome(outcome plan.Outcome) text.Line { return outcomeTone(outcome).Text(string(outcome)) }

// About puts a subject before a sentence, unless the sentence names it.
func About(subject, sentence string) string {
	switch {
	case sentence == "":
		return subject
	case strings.Contains(sentence, subject):
		return sentence
	}
	return subject + ": " + sentence
}

// Event is an event's kind, as wide as any, and what it says.
func Event(e plan.Event) Field {
	label, value := text.Dim, text.Normal
	switch {
	case e.ByHand:
		value = text.Accent
	case e.Kind == plan.StepDone:
		label = text.Good
	case e.Kind == plan.Warned:
		label = text.Warn
	case e.Failure():
		label = text.Bad
	}
	return Field{Label: label.Text(fmt.Sprintf("%-7s", e.Kind)), Value: value.Text(About(e.Subject, e.Text))}
}

// Result shows how a run ended: its summary, the lanes that went wrong before those that did not, and its notes.
func Result(result plan.Result) *Report {
	const mostFailures = 500
	var wrong, right []Block
	for _, lane := range result.Lanes {
		switch field := (Field{Label: Outcome(lane.Outcome), Value: text.Plain(About(lane.Subject, lane.Detail))}); {
		case lane.InSummary:
		case !lane.Done():
			wrong = append(wrong, field)
		case lane.Detail != "":
			right = append(right, field)
		}
	}
	r, word := new(Report), strings.ToUpper(string(result.Outcome))
	r.Add(Field{
		Label: outcomeTone(result.Outcome).Text(word), Value: text.Strong.Text(result.Summary),
		Below: append(folded(wrong, mostFailures), folded(right, Printed)...),
	})
	if a := result.Account; a != nil {
		tone, short := text.Good, []Block{}
		for _, entry := range a.Queues {
			if entry.Missing > 0 && len(a.Queues) > 1 {
				short = append(short, Paragraph(text.Plain(entry.QueueID.String()+": "+entry.Tally.String())))
			}
		}
		if a.Missing > 0 {
			tone = text.Bad
		}
		r.Flag(tone, "Account", text.Plain(a.Tally.String()), folded(short, mostFailures)...)
	}
	return r.Say(slice.Map(result.Notes, text.Plain)...).Say(text.Dim.If(result.Run != "", "Journaled as run "+result.Run))
}

func folded(blocks []Block, limit int) []Block {
	kept, more := Fold(blocks, limit)
	return append(kept, more...)
}
