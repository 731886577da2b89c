package actions

import (
	"context"
	"errors"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Hooks connect a run to whoever watches it. All are optional.
type Hooks struct {
	// Began is told the run's id before its first step.
	Began  func(id string)
	Events func(plan.Event)
	Ask    func(context.Context, plan.Question) (string, error)
	// Parent is the runbook run that this one is a step of.
	Parent string
}

// Run carries out a confirmed plan, a rollback or a resumption included. When ctx
// ends it stops at the next safe point. An error means that no step was begun.
func (s *Session) Run(ctx context.Context, p plan.Plan, hooks Hooks) (plan.Result, error) {
	switch blocks := p.Blocks(); {
	case len(blocks) > 0:
		return plan.Result{Outcome: plan.Refused, Summary: "Nothing was changed. " + blocks[0].Summary}, nil
	case s.Recorded():
		return plan.Result{Outcome: plan.Refused, Summary: "Nothing was changed, because this is a recording"}, nil
	case p.Resumes != "":
		return s.resume(ctx, p.Resumes, hooks)
	case len(p.Stages) == 0 && p.Waiting != "":
		return plan.Result{Outcome: plan.Waiting, Summary: p.Waiting}, nil
	case len(p.Stages) == 0:
		return plan.Result{Outcome: plan.Done, Summary: "Nothing to do"}, nil
	}
	clusters, err := s.connect(p)
	if err != nil {
		return plan.Result{}, err
	}
	writer, err := s.Journal().Begin(p, s.operator, hooks.Parent)
	if err != nil {
		return plan.Result{}, err
	}
	defer writer.Close()
	return s.execute(ctx, &p, nil, clusters, writer, hooks), nil
}

// resume loads the confirmed plan again under the run's lock, so that it never does more than was confirmed.
func (s *Session) resume(ctx context.Context, id string, hooks Hooks) (plan.Result, error) {
	writer, earlier, err := s.Journal().Reopen(id)
	if err != nil {
		return plan.Result{}, err
	}
	defer writer.Close()
	if earlier.Outcome == plan.Done || earlier.Outcome == plan.RolledBack {
		return plan.Result{Run: earlier.ID, Outcome: plan.Done, Summary: "Nothing to do: the run is " + string(earlier.Outcome)}, nil
	}
	clusters, err := s.connect(earlier.Plan)
	if err != nil {
		return plan.Result{}, err
	}
	return s.execute(ctx, &earlier.Plan, earlier.Events, clusters, writer, hooks), nil
}

func (s *Session) connect(p plan.Plan) (map[plan.Role]*run.Conn, error) {
	clusters := map[plan.Role]*run.Conn{}
	for role, identity := range p.Clusters {
		conn, err := s.conn(identity.Target)
		if err != nil {
			return nil, err
		}
		clusters[role] = conn
	}
	return clusters, nil
}

func (s *Session) execute(ctx context.Context, p *plan.Plan, earlier []plan.Event, clusters map[plan.Role]*run.Conn, writer *journal.Writer, hooks Hooks) plan.Result {
	if hooks.Began != nil {
		hooks.Began(writer.ID)
	}
	runner := run.Runner{Clusters: clusters, Journal: writer, Operator: s.operator, WaitLimit: s.options.WaitLimit, Events: hooks.Events, Ask: hooks.Ask}
	withdraw, warnings, err := s.announceAction(ctx, p, writer, hooks)
	var result plan.Result
	switch {
	case err == nil:
		result = runner.Run(ctx, p, earlier)
		result.Notes = append(warnings, result.Notes...)
		withdraw()
	case len(earlier) > 0:
		result = plan.Result{Run: writer.ID, Outcome: plan.Paused, Summary: "It cannot carry on yet. " + text.Error(err)}
	default:
		result = plan.Result{Run: writer.ID, Outcome: plan.Refused, Summary: "Nothing was changed. " + text.Error(err)}
	}
	err = writer.End(result)
	if p.Undoes != "" && result.Outcome == plan.Done {
		err = errors.Join(err, s.MarkRolledBack(p.Undoes, writer.ID))
	}
	if err != nil {
		result.Notes = append(result.Notes, "The outcome is not in the journal: "+text.Error(err))
	}
	return result
}

// MarkRolledBack journals that the run id was undone by the run by.
func (s *Session) MarkRolledBack(id, by string) error {
	writer, _, err := s.Journal().Reopen(id)
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.End(plan.Result{Run: id, Outcome: plan.RolledBack, Summary: "Rolled back by run " + by})
}
