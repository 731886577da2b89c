package actions

import (
	"context"
	"strings"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
)

func init() {
	catalogue.Register(
		command.Spec{Name: "resume", Summary: "Finish an interrupted or paused run, by default this cluster's last"},
		func() catalogue.Request { return new(resumeRequest) })
	catalogue.Register(
		command.Spec{Name: "rollback", Summary: "Undo what a run changed, in reverse order"},
		func() catalogue.Request { return new(rollbackRequest) })
}

// alsoParam fills no field: checking a target teaches the Session its password.
var alsoParam = command.Param{
	Name: "also", Kind: command.Target, Repeated: true, Shape: "URL",
	Help: "the URL, with its password, of another cluster of the run",
}

type resumeRequest struct {
	id, skip string
	retry    bool
}

func (r *resumeRequest) Params() []command.Param {
	return []command.Param{
		command.RunArg(&r.id, false),
		{
			Name: "skip", Into: &r.skip, Shape: "REASON",
			Help: "pass over the step at which a runbook stands, for this reason; journaled",
		},
		{Name: "retry", Into: &r.retry, Help: "run a runbook's command again although its outcome is unknown"},
		alsoParam,
	}
}

func (r *resumeRequest) Compose(ctx context.Context, s *Session) (plan.Plan, error) {
	switch {
	case r.skip != "" && r.retry:
		return plan.Plan{}, plan.BadInput("--skip and --retry rule each other out; give one")
	case r.skip != "" && strings.TrimSpace(r.skip) == "":
		return plan.Plan{}, plan.BadInput("--skip is empty; give the reason, which goes in the journal")
	case r.id == "":
		last, found, err := s.Recovery.Unfinished(ctx)
		if !found {
			return s.Recovery.nothingToResume(), err
		}
		r.id = last.ID
	}
	p, err := s.Recovery.PlanResume(ctx, r.id, "")
	if p.Skip, p.Retry = r.skip, r.retry; err == nil && !p.IsRunbook() && (r.skip != "" || r.retry) {
		err = plan.BadInput("--skip and --retry are for the steps of a runbook, and this run is not one; leave them out")
	}
	return p, err
}

type rollbackRequest struct{ id string }

func (r *rollbackRequest) Params() []command.Param {
	return []command.Param{command.RunArg(&r.id, true), alsoParam}
}

func (r *rollbackRequest) Compose(ctx context.Context, s *Session) (plan.Plan, error) {
	return s.Recovery.PlanRollback(ctx, r.id)
}
