package views

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// How much of a long list is shown. A dialog scrolls; a command has --json.
const (
	printedItems = 12
	dialogItems  = 500
	// A dialog shows this many of a check's objects until it is expanded, so that one long list cannot hide the next check.
	foldedItems = 4
)

const verdictWidth = 7

// PlanText is a plan as a command prints it. Pass Unbounded as the width of a pipe.
func PlanText(p plan.Plan, width int, theme Theme) string {
	v := planView{&p, width, printedItems, true}
	return theme.Print(Stack(Strong.Text(p.Title).Wrap(width), v.lines()))
}

// Plan is the body of a plan's dialog. Long lists are folded unless expanded is set.
func Plan(p *plan.Plan, width int, expanded bool) []Line {
	if expanded {
		return planView{p, width, dialogItems, false}.lines()
	}
	return planView{p, width, foldedItems, false}.lines()
}

// Folds reports whether expanding the plan's dialog would show more.
func Folds(p *plan.Plan) bool {
	return len(p.Changes) > foldedItems+1 || slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return len(c.Objects) > foldedItems+1 }) ||
		slices.ContainsFunc(p.Stages, func(s plan.Stage) bool { return len(stageSteps(s)) > foldedItems+1 })
}

// Checks shows checks that are not part of a plan, such as those of ok-to-stop.
func Checks(checks []plan.Check, width int) []Line {
	return planView{&plan.Plan{Checks: checks}, width, printedItems, false}.checks()
}

type planView struct {
	*plan.Plan
	width, items int
	printed      bool
}

func (v planView) lines() []Line {
	blocks := [][]Line{v.checks()}
	for _, bars := range v.Bars {
		blocks = append(blocks, v.bars(bars))
	}
	switch {
	case v.printed:
		return Stack(append(blocks, v.changes(), v.steps(), v.notes())...)
	case len(v.Changes) > foldedItems: // in a dialog, the way back comes before long lists
		return Stack(append(blocks, v.notes(), v.changes(), v.steps())...)
	}
	return Stack(append(blocks, v.changes(), v.notes(), v.steps())...)
}

func (v planView) checks() []Line {
	standing := v.Blocks()
	var lines []Line
	for _, check := range v.Checks {
		label, summary := Good.Text("OK"), Text(check.Summary)
		stands := slices.ContainsFunc(standing, func(c plan.Check) bool { return c.ID == check.ID })
		switch {
		case check.Verdict == plan.Block && stands:
			label, summary = Bad.Text("BLOCK"), Strong.Text(check.Summary)
		case check.Verdict == plan.Block:
			label, summary = Warn.Text("RISK"), Join(summary, Warn.Text(" (accepted)"))
		case check.Verdict == plan.Warn:
			label = Warn.Text("WARN")
		}
		lines = append(lines, Hang(label.Pad(verdictWidth), summary, v.width)...)
		lines = append(lines, Indent(verdictWidth+2, v.evidence(check, stands))...)
	}
	return lines
}

func (v planView) evidence(check plan.Check, stands bool) []Line {
	width := v.width - verdictWidth - 2
	objects, more := fold(check.Objects, v.items)
	names := 0
	for _, o := range objects {
		names = min(max(names, Text(o.String()).Width()), width/2)
	}
	var lines []Line
	for _, o := range objects {
		name := Text(o.String())
		if name.Width() > names {
			lines = append(lines, JoinWith("  ", name, Dim.Text(o.Detail)).Wrap(width)...)
		} else {
			lines = append(lines, Hang(Join(name, Space(names-name.Width()+2)), Dim.Text(o.Detail), width)...)
		}
	}
	lines = append(lines, more...)
	if check.Remedy != "" && check.Verdict != plan.Pass {
		lines = append(lines, Hang(Accent.Text("Remedy: "), Text(check.Remedy), width)...)
	}
	if v.printed && stands && check.Verdict == plan.Block && !check.Final {
		lines = append(lines, Dim.Text("To take the risk: --accept "+check.ID))
	}
	return lines
}

// fold keeps limit items, and words the rest. It never hides just one.
func fold[T any](items []T, limit int) (kept []T, more []Line) {
	if len(items) <= limit+1 {
		return items, nil
	}
	return items[:limit], []Line{Dim.Textf("… and %s more", text.Number(len(items)-limit))}
}

func (v planView) bars(bars plan.Bars) []Line {
	most, about := 0, ""
	var names []string
	for _, bar := range bars.Rows {
		most, names = max(most, bar.Before, bar.After), append(names, bar.Node)
	}
	if bars.Estimate {
		about = "~"
	}
	short, digits := cluster.ShortNodes(names), len(strconv.Itoa(most))
	width := min(max((v.width-40)/2, 5), 16)
	label := Dim.Text(bars.Label)
	var rows [][]Line
	for _, bar := range bars.Rows {
		tone, after := Dim, Dim.Textf("%*d", digits+len(about), bar.After)
		if bar.After != bar.Before {
			tone, after = Accent, Strong.Textf("%*s", digits+len(about), about+strconv.Itoa(bar.After))
		}
		rows = append(rows, []Line{label, Text(short[bar.Node]), Join(
			Bar(Dim, bar.Before, most, width), Textf(" %*d → ", digits, bar.Before), after, Space(1), Bar(tone, bar.After, most, width),
		)})
		label = nil
	}
	return Grid(rows...)
}

func (v planView) changes() []Line {
	changes, more := fold(v.Changes, v.items)
	subjects := 0
	for _, c := range changes {
		subjects = min(max(subjects, Text(c.Subject).Width()), v.width/2)
	}
	// Beside long subjects, a change that wraps would be a thin column of broken words.
	narrow := subjects > v.width/3
	var lines []Line
	for _, c := range changes {
		change := JoinWith(" → ", Dim.Text(c.Before), Text(c.After))
		if c.After == "" && c.Before != "" {
			change = Join(change, Dim.Text(" → none"))
		}
		if subject := Text(c.Subject); narrow && change.Width() > v.width-subjects-2 {
			lines = slices.Concat(lines, subject.Wrap(v.width), Hang(Space(2), change, v.width))
		} else if subject.Width() > subjects {
			lines = append(lines, JoinWith("  ", subject, change).Wrap(v.width)...)
		} else {
			lines = append(lines, Hang(subject.Pad(subjects+2), change, v.width)...)
		}
	}
	return append(lines, more...)
}

type laneStep struct {
	subject string
	*plan.Step
}

func stageSteps(stage plan.Stage) (steps []laneStep) {
	for _, lane := range stage.Lanes {
		for i := range lane.Steps {
			steps = append(steps, laneStep{lane.Subject, &lane.Steps[i]})
		}
	}
	return steps
}

func (v planView) steps() []Line {
	if v.StepCount() == 0 && !v.Blocked() && v.Waiting == "" {
		return []Line{Good.Text("Nothing to do.")}
	}
	var lines []Line
	for n, stage := range v.Stages {
		all := stageSteps(stage)
		if len(all) == 1 && strings.HasPrefix(all[0].Summary, stage.Title) {
			stage.Title = all[0].Summary
		}
		title := Text(stage.Title)
		if len(all) > 1 {
			title = Join(title, Dim.Text(" · "+text.Count(len(all), "step")))
		}
		if slices.ContainsFunc(all, func(s laneStep) bool { return s.Irreversible }) {
			title = Join(title, Warn.Text(" · cannot be undone"))
		}
		lines = append(lines, Hang(Accent.Textf("%d. ", n+1), title, v.width)...)
		steps, more := fold(all, v.items)
		for _, step := range steps {
			if step.Summary != stage.Title {
				lines = append(lines, Hang(Space(3), Dim.Text(about(step.subject, step.Summary)), v.width)...)
			}
		}
		lines = append(lines, Indent(3, more)...)
	}
	return lines
}

func (v planView) notes() []Line {
	var lines []Line
	for _, note := range v.Notes {
		lines = append(lines, Text(note).Wrap(v.width)...)
	}
	if v.Waiting != "" {
		lines = append(lines, Hang(Warn.Text("Waiting:  "), Text(v.Waiting), v.width)...)
	}
	if v.WayBack != "" {
		lines = append(lines, Hang(Dim.Text("Way back: "), Text(v.WayBack), v.width)...)
	}
	if v.Command != "" && !v.printed {
		lines = append(lines, Hang(Dim.Text("Same as:  "), Text(v.Command), v.width)...)
	}
	return lines
}
