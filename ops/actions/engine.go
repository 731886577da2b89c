package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// Engine knows the steps of one sort of plan. The rest of running, resuming and rolling back is the same for all.
type Engine interface {
	// Claim is what a run of p needs for itself.
	Claim(p *plan.Plan) cluster.Claim
	// Actions are those that a run of p is bound to plan as it goes.
	Actions(p *plan.Plan) []plan.Request
	// Run does the steps that earlier attempts did not finish. When ctx ends it stops at the next safe point.
	Run(ctx context.Context, a *Attempt) plan.Result
	// Reverse gives the undoing of what a run began.
	Reverse(j *journal.Journal, earlier *journal.Run) (plan.Rollback, error)
}

var runbookEngine Engine

// RegisterRunbooks is called from the init of package runbook, which builds on this one.
func RegisterRunbooks(engine Engine) { runbookEngine = engine }

func engineOf(p *plan.Plan) Engine {
	if p.IsRunbook() && runbookEngine != nil {
		return runbookEngine
	}
	return actionEngine{}
}

// actionEngine is for the plans of the catalogue's actions.
type actionEngine struct{}

func (actionEngine) Claim(p *plan.Plan) cluster.Claim { return ClaimOf(p.Action) }

func (actionEngine) Actions(*plan.Plan) []plan.Request { return nil }

func (actionEngine) Run(ctx context.Context, a *Attempt) plan.Result {
	return run.Runner{
		Recorder: a.Recorder, Clusters: a.clusters, Operator: a.Session.Operator(), WaitLimit: a.WaitLimit,
	}.Run(ctx, a.Plan)
}

func (actionEngine) Reverse(_ *journal.Journal, earlier *journal.Run) (plan.Rollback, error) {
	return plan.NewHistory(earlier.Events).Reverse(&earlier.Plan, plan.UndoAsPlanned), nil
}
