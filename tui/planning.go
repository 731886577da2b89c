package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// openPlan opens the plan of an action that has its arguments.
func (c *console) openPlan(request plan.Request) *planDialog {
	session := c.session
	spec, _ := actions.Find(request.Action)
	d := c.openPlanned(spec.Name, func(ctx context.Context) (plan.Plan, error) { return session.Plan(ctx, request) })
	if len(spec.Params) > 0 {
		d.edit = func() { c.openForm(request, false) }
	}
	d.first = func(look plan.Request) {
		first := c.openPlan(look)
		first.edit, first.then = nil, func(watched bool) {
			if watched {
				c.openPlan(request)
			}
		}
	}
	return d
}

// openPlanned opens the dialog of whatever plan observe makes, and runs it if it is confirmed.
func (c *console) openPlanned(title string, observe func(context.Context) (plan.Plan, error)) *planDialog {
	d := &planDialog{title: title, observe: observe, recorded: c.session.Recorded()}
	d.run = func(p plan.Plan) {
		// A plan that this one was the remedy for is out of date now, also where a run waits to have it confirmed.
		for _, open := range slices.Clone(c.dialogs) {
			if outdated, ok := open.(*planDialog); ok && outdated.cancelled != nil {
				outdated.cancelled()
			}
		}
		c.dialogs = nil
		c.startJob(p.Title, func(ctx context.Context, j *job) (plan.Result, error) { return j.runPlan(ctx, p) }).then = d.then
	}
	d.remedy = func(fix plan.Request) { c.open(fix, false) }
	c.openDialog(d)
	d.replan(c)
	return d
}

func (j *job) runPlan(ctx context.Context, p plan.Plan) (plan.Result, error) {
	return j.session.Runner.Run(ctx, p, actions.Hooks{Began: j.begin, Events: j.event, Ask: j.ask, Confirm: j.confirm})
}

// runEach takes an action through marked rows.
// Each gets its own plan, made when its turn comes and confirmed by itself.
func (c *console) runEach(action string, each []command.Args) {
	c.startJob(fmt.Sprintf("%s, %d times", action, len(each)), func(ctx context.Context, j *job) (plan.Result, error) {
		all := plan.Result{Outcome: plan.Done}
		for _, args := range each {
			title, result := j.planAndRun(ctx, plan.Request{Action: action, Args: args})
			all.Lanes = append(all.Lanes, plan.LaneResult{Subject: title, Outcome: result.Outcome, Detail: result.Summary})
			all.Notes = append(all.Notes, result.Notes...)
			if all.Outcome = result.Outcome; result.Outcome != plan.Done {
				all.Summary = fmt.Sprintf("%d of %d were done; the rest were left", len(all.Lanes)-1, len(each))
				return all, nil
			}
		}
		all.Summary = fmt.Sprintf("All %d were done", len(each))
		return all, nil
	})
}

func (j *job) planAndRun(ctx context.Context, request plan.Request) (title string, result plan.Result) {
	p, err := j.session.Plan(ctx, request)
	if err != nil {
		return request.Action, plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
	}
	confirmed := &p
	if p.Blocked() || p.StepCount() > 0 {
		if confirmed, _ = j.confirmOrChange(ctx, p, true); confirmed == nil {
			return p.Title, plan.Result{Outcome: plan.Stopped, Summary: "cancelled"}
		}
	}
	if result, err = j.runPlan(ctx, *confirmed); err != nil {
		result = plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
	}
	return confirmed.Title, result
}

// offerResume asks about a run that was cut short. One that failed, or was stopped long ago, gets only a line.
func (c *console) offerResume() {
	const recent = 24 * time.Hour
	session, visit := c.session, c.visit
	c.spawn(func() {
		run, found, _ := session.Recovery.Unfinished(visit) // a journal that cannot be read says so when it is needed
		c.post(func() {
			halted := (run.Outcome == plan.Stopped || run.Outcome == plan.Paused) && c.now().Sub(run.Ended) < recent
			resume := func() { c.open(command.Request("resume", "id", run.ID), false) }
			switch {
			case !found, visit.Err() != nil, session.ReadOnly():
			case (run.Outcome == plan.Interrupted || halted) && c.dialog() == nil && c.prompt == nil:
				started := run.Operator + " started " + text.Ago(run.Started, c.now())
				c.ask("A run did not finish", run.Title+", which "+started+", was "+string(run.Outcome)+".",
					item{label: "See what is left", help: "Opens its plan, to resume it", do: resume},
					item{label: "Later", help: "Type :resume when you are ready"})
			default:
				c.say(text.Warn.Textf("Type :resume to see what is left of %s (%s).", run.Title, run.Outcome))
			}
		})
	})
}
