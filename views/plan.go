package views

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// A dialog shows a few items of a long list until it is expanded, so that one list cannot hide the next check.
const foldedItems, expandedItems = 4, 500

// foldedCommand is how much of a command a dialog shows until then; one with many marks would fill pages.
const foldedCommand = 600

func (t Theme) PlanText(p *plan.Plan, width int) string {
	v := planView{p, resource.Printed}
	r := new(resource.Report).Say(text.Strong.Text(p.Title)).Section("").PlanChecks(p, v.items, true)
	return t.ReportText(v.add(r, v.sample, v.bars, v.changes, v.steps, v.notes), width)
}

// Plan is the body of a plan's dialog. The way back comes before long lists.
func Plan(p *plan.Plan, expanded bool) *resource.Report {
	v := planView{p, foldedItems}
	if expanded {
		v.items = expandedItems
	}
	notes := func(r *resource.Report) {
		v.notes(r)
		if command := []rune(p.Command); len(command) > foldedCommand && !expanded {
			r.Field("Same as:", text.Plain(string(command[:foldedCommand])+"…"))
		} else {
			r.Field("Same as:", text.Plain(p.Command))
		}
	}
	r := new(resource.Report).PlanChecks(p, v.items, false)
	if len(p.Changes) > foldedItems {
		return v.add(r, v.sample, v.bars, notes, v.changes, v.steps)
	}
	return v.add(r, v.sample, v.bars, v.changes, notes, v.steps)
}

// Folds reports whether expanding the plan's dialog would show more.
func Folds(p *plan.Plan) bool {
	return len(p.Changes) > foldedItems+1 || len(p.Command) > foldedCommand ||
		slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return len(c.Objects) > foldedItems+1 }) ||
		slices.ContainsFunc(p.Stages, func(s plan.Stage) bool { return len(stageSteps(s)) > foldedItems+1 })
}

type planView struct {
	*plan.Plan
	items int
}

func (planView) add(r *resource.Report, parts ...func(*resource.Report)) *resource.Report {
	for _, part := range parts {
		part(r.Section(""))
	}
	return r
}

func (v planView) sample(r *resource.Report) {
	label := text.Dim.Text("Sample:")
	for _, line := range v.Sample {
		r.Add(resource.Field{Label: label, Value: text.Facts(slice.Map(strings.Split(line, " · "), text.Plain)...)})
		label = nil
	}
}

func (v planView) bars(r *resource.Report) {
	const width = 14
	for _, bars := range v.Bars {
		most, about := 0, ""
		for _, bar := range bars.Rows {
			most = max(most, bar.Before, bar.After)
		}
		if bars.Estimate {
			about = "~"
		}
		short := cluster.ShortNodes(slice.Map(bars.Rows, func(bar plan.Bar) string { return bar.Node }))
		digits, label := len(strconv.Itoa(most)), text.Dim.Text(bars.Label)
		var rows [][]text.Line
		for _, bar := range bars.Rows {
			tone, after := text.Dim, text.Dim.Textf("%*d ", digits+len(about), bar.After)
			if bar.After != bar.Before {
				tone, after = text.Accent, text.Strong.Textf("%*s ", digits+len(about), about+strconv.Itoa(bar.After))
			}
			rows, label = append(rows, []text.Line{label, text.Plain(short[bar.Node]), text.Join(
				resource.Bar(text.Dim, bar.Before, most, width), text.Plainf(" %*d → ", digits, bar.Before),
				after, resource.Bar(tone, bar.After, most, width),
			)}), nil
		}
		r.Section("").Add(resource.Rows(nil, rows)...)
	}
}

func (v planView) changes(r *resource.Report) {
	changes, more := resource.Fold(v.Changes, v.items)
	for _, c := range changes {
		after := text.Join(text.Plain(c.After), text.Dim.If(c.After == "" && c.Before != "", "none"))
		r.Add(resource.Field{Label: text.Plain(c.Subject), Value: text.JoinWith(" → ", text.Dim.Text(c.Before), after)})
	}
	r.Add(more...)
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

func (v planView) steps(r *resource.Report) {
	r.Say(text.Good.If(v.StepCount() == 0 && !v.Blocked() && v.Waiting == "" && !v.Stepless, "Nothing to do."))
	for n, stage := range v.Stages {
		all := stageSteps(stage)
		if len(all) == 1 && strings.HasPrefix(all[0].Summary, stage.Title) {
			stage.Title = all[0].Summary
		}
		var below []resource.Block
		steps, more := resource.Fold(all, v.items)
		for _, step := range steps {
			if step.Summary != stage.Title {
				below = append(below, resource.Paragraph(text.Dim.Text(resource.About(step.subject, step.Summary))))
			}
		}
		final := slices.ContainsFunc(all, func(s laneStep) bool { return s.Irreversible })
		r.Flag(text.Accent, strconv.Itoa(n+1)+".", text.Facts(text.Plain(stage.Title),
			text.Dim.If(len(all) > 1, text.Count(len(all), "step")), text.Warn.If(final, "cannot be undone")),
			append(below, more...)...)
	}
}

func (v planView) notes(r *resource.Report) {
	r.Say(slice.Map(v.Notes, text.Plain)...)
	r.Flag(text.Warn, "Waiting:", text.Plain(v.Waiting)).Field("Way back:", text.Plain(v.WayBack))
}
