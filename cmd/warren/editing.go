package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/tui/editor"
)

// edit gives a request the body that the operator makes of its message's.
func (a *app) edit(
	ctx context.Context, session *actions.Session, request plan.Request, c *consent,
) (plan.Request, error) {
	original, err := actions.Original(request)
	if err != nil {
		return request, err
	}
	spec, _ := actions.Find(request.Action)
	if _, err := spec.Check(request.Args); err != nil { // before the work of editing
		return request, err
	}
	report, err := a.read(ctx, session, original, resource.Audience{Format: resource.AsDraft, Now: time.Now()}, c)
	if err != nil {
		return request, err
	}
	terminal := editor.Terminal{In: a.in, Out: a.narration().Writer, Err: a.err}
	request, err = editor.Edit(ctx, report.Draft, request, terminal)
	switch {
	case errors.Is(err, editor.ErrUnchanged), errors.Is(err, editor.ErrEmptied):
		cancelled := plan.Result{Outcome: plan.Refused, Summary: fmt.Sprintf("Cancelled, since %s: nothing was changed", err)}
		return request, a.report(&plan.Plan{Action: spec.Name}, cancelled)
	case err != nil && ctx.Err() == nil:
		err = fmt.Errorf("nothing was changed: %w", err)
	}
	return request, err
}
