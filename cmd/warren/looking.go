package main

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// prepareRead carries out the plan without which a request cannot be read. Unless that is done, it ends
// the command as any other plan does.
func (a *app) prepareRead(ctx context.Context, session *actions.Session, request plan.Request, c *consent) error {
	p, err := a.plan(ctx, session, request)
	if err != nil {
		return err
	}
	result, err := a.confirmAndRun(ctx, session, &p, c)
	switch {
	case err != nil:
		return err
	case result.Outcome == plan.Done:
		a.tellNotes(result)
		return nil
	}
	if err = a.report(&p, result); err == nil {
		return exit(0)
	}
	return err
}

// lookFirst offers the look after which a plan can say more, and plans again if it was taken.
func (a *app) lookFirst(
	ctx context.Context, session *actions.Session, request plan.Request, p plan.Plan,
) (plan.Plan, error) {
	look, err := a.plan(ctx, session, *p.First)
	if err != nil || look.Blocked() || len(look.Stages) == 0 { // the plan itself says what it could not count
		return p, ctx.Err()
	}
	out := a.narration()
	out.wrap(text.Plain("To count the messages that match, warren must look at them first. " +
		"Answer no to see the plan without that count."))
	result, err := a.confirmAndRun(ctx, session, &look, &consent{})
	if err != nil || ctx.Err() != nil || result.Run == "" {
		return p, cmp.Or(err, ctx.Err())
	}
	if a.tellNotes(result); result.Outcome != plan.Done {
		out.wrap(text.Warn.Text(result.Summary))
	}
	return a.plan(ctx, session, request)
}

// tellNotes passes on what a run had to say, where its result is not printed.
func (a *app) tellNotes(result plan.Result) {
	for _, note := range result.Notes {
		a.stderr().wrap(text.Plain(note))
	}
}
