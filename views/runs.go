package views

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/ops/text"
)

// Runs lists the journal. The actions of a runbook are shown under their runbook's run.
type Runs struct{ Table[journal.Summary, string] }

// NewRuns makes an empty list of runs.
func NewRuns() *Runs {
	return &Runs{Table[journal.Summary, string]{
		Key:   func(r journal.Summary) string { return r.ID },
		Empty: "Nothing has been run from this account yet.",
		Search: func(r journal.Summary) string {
			return strings.Join([]string{r.ID, r.Operator, r.Title, string(r.Outcome), runClusters(r.Header)}, " ")
		},
		Orders: []Order[journal.Summary]{
			{Name: "time"},
			{Name: "outcome", Compare: func(a, b journal.Summary) int { return cmp.Compare(b.Outcome, a.Outcome) }},
		},
		Columns: []Column[journal.Summary]{
			{Title: "STARTED", Cell: func(r journal.Summary) Line { return Text(r.Started.Local().Format("02 Jan 15:04")) }},
			{Title: "OUTCOME", Cell: func(r journal.Summary) Line { return Outcome(r.Outcome) }},
			{Title: "WHAT", Shrink: 24, Cell: func(r journal.Summary) Line { return Text(r.Title) }},
			{Title: "TOOK", Right: true, Drop: 2, Cell: func(r journal.Summary) Line { return Text(runTook(r)) }},
			{Title: "WHO", Drop: 3, Cell: func(r journal.Summary) Line { return Text(r.Operator) }},
			{Title: "ID", Cell: func(r journal.Summary) Line { return Dim.Text(r.ID) }},
		},
	}}
}

// Show replaces the runs.
func (v *Runs) Show(runs []journal.Summary) {
	v.SetRows(slices.DeleteFunc(slices.Clone(runs), func(r journal.Summary) bool { return r.Parent != "" }))
}

func runTook(r journal.Summary) string {
	if r.Ended.IsZero() {
		return ""
	}
	return text.Duration(r.Ended.Sub(r.Started))
}

func runClusters(h journal.Header) string {
	var names []string
	for _, role := range slices.Sorted(maps.Keys(h.Clusters)) {
		if name := h.Clusters[role].Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.List(names, 4)
}

// runFacts are the label and value of each thing to know about a run.
func runFacts(t runbook.Timeline) (facts [][2]string) {
	for _, fact := range [][2]string{
		{"Run", t.ID},
		{"Step of", t.Parent},
		{"Cluster", runClusters(t.Header)},
		{"Operator", t.Operator},
		{"Started", t.Started.Local().Format("2006-01-02 15:04:05 MST")},
		{"Took", runTook(t.Summary)},
		{"Command", t.Plan.Command},
	} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	if t.Result != nil && t.Result.Account != nil {
		facts = append(facts, [2]string{"Account", t.Result.Account.Tally.String()})
	}
	for _, accepted := range t.Plan.Accepted {
		facts = append(facts, [2]string{"Accepted", accepted.Check + ": " + accepted.Reason})
	}
	return facts
}

// RunDetails shows a journaled run: how it ended, who ran it, its checks, and what happened when.
func RunDetails(t runbook.Timeline, width int) []Line {
	var facts, moments []Line
	for _, fact := range runFacts(t) {
		facts = append(facts, Hang(Dim.Text(fact[0]).Pad(10), Text(fact[1]), width)...)
	}
	all := t.Moments()
	for i, m := range all {
		clock := Dim.Text(m.At.Local().Format("15:04:05 "))
		switch {
		case m.OfAction && i+1 < len(all) && !all[i+1].OfAction && all[i+1].Kind == m.Kind && all[i+1].Text == m.Text:
			continue // its runbook's step says the same
		case m.OfAction:
			clock = Join(clock, Space(2))
		case m.Kind == plan.Noted && t.Plan.IsRunbook():
			m.Subject = "" // it stands under its step, and a command's output must stay in line
		}
		moments = append(moments, hangEvent(clock, m.Event, width)...)
	}
	return Stack(
		slices.Concat(Strong.Text(t.Title).Wrap(width), Hang(Join(Outcome(t.Outcome), Space(2)), Text(runEnding(t)), width)),
		facts,
		Section("Checks when it was confirmed", width, Checks(t.Plan.Checks, width)...),
		Section("Timeline", width, moments...),
	)
}

// hangEvent wraps an event's text clear of its label.
func hangEvent(prefix Line, e plan.Event, width int) []Line {
	label, rest := Event(e).split(len("progress "))
	return Hang(Join(prefix, label), rest, width)
}

func runEnding(t runbook.Timeline) string {
	if t.Outcome == plan.Interrupted {
		return "warren ended before the run did; `warren resume " + cmp.Or(t.Parent, t.ID) + "` carries on"
	}
	return t.Text
}
