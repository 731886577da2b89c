package actions

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Hooks connect a run to whoever watches it. All are optional.
type Hooks struct {
	// Began is told the run's whole plan, its id and the events of earlier attempts, before the first step.
	Began  func(whole *plan.Plan, id string, earlier []plan.Event)
	Events func(plan.Event)
	// Parent is the runbook run that this one is a step of.
	Parent string

	// The rest is for runbooks. Ask settles a pause.
	Ask func(context.Context, plan.Question) (string, error)
	// Confirm is shown an action that has a warning or cannot be undone, and returns nil to decline it.
	// Without it such actions go ahead, and offers are passed over.
	Confirm func(context.Context, plan.Plan) (*plan.Plan, error)
	// Accept lists blocks to override: CHECK_ID, for the objects of the first such block, or CHECK_ID=VHOST/NAME.
	Accept []string
}

// Attempt is one go at a journaled run: the first, or a resumed one.
type Attempt struct {
	Hooks
	*run.Recorder
	Session *Session
	// Plan is the whole of what was confirmed when the run began.
	Plan *plan.Plan
	// WaitLimit, if set, bounds every wait.
	WaitLimit time.Duration
	// RollBack is set by an engine whose operator wants the run undone once this attempt has ended.
	RollBack bool

	clusters map[plan.Role]*run.Conn
}

// Runner carries out confirmed plans, each as a run in the journal.
type Runner struct{ session *Session }

// Run carries out a confirmed plan of any sort, a rollback or a resumption included. When ctx
// ends it stops at the next safe point. An error means that no step was begun.
func (r *Runner) Run(ctx context.Context, p plan.Plan, hooks Hooks) (plan.Result, error) {
	switch blocks := p.Blocks(); {
	case len(blocks) > 0:
		return plan.NothingChanged(blocks[0].Summary), nil
	case r.session.Moment().Known:
		return plan.NothingChanged("This is a moment of the past"), nil
	case r.session.Recorded():
		return plan.NothingChanged("This is a recording"), nil
	case r.session.ReadOnly() && p.IsRunbook() && len(p.Stages) > 0: // no adapter stands before all of its steps
		return plan.NothingChanged("Read-only mode is on"), nil
	case p.Resumes != "", len(p.Stages) > 0:
	case p.Waiting != "":
		return plan.Result{Outcome: plan.Waiting, Summary: p.Waiting}, nil
	default:
		return plan.Result{Outcome: plan.Done, Summary: "Nothing to do"}, nil
	}
	recorder := &run.Recorder{Watch: hooks.Events}
	a := &Attempt{Hooks: hooks, Recorder: recorder, Session: r.session, Plan: &p, WaitLimit: r.session.options.WaitLimit}
	open := r.begin
	if p.Resumes != "" {
		open = r.resume
	}
	result, err := open(broker.Unattended(ctx), a)
	if a.RollBack {
		return r.rollBack(ctx, result, hooks)
	}
	return result, err
}

func (r *Runner) begin(ctx context.Context, a *Attempt) (result plan.Result, err error) {
	if a.clusters, err = r.connect(a.Plan); err != nil {
		return result, err
	}
	if a.Journal, err = r.session.Journal().Begin(*a.Plan, r.session.Operator(), a.Parent); err != nil {
		return result, err
	}
	defer a.Journal.Close()
	a.Accept = slices.DeleteFunc(slices.Clone(a.Accept), func(spec string) bool {
		_, spent := a.Plan.AcceptedFor(spec) // on the plan's own block
		return spent
	})
	return r.attempt(ctx, a), nil
}

// resume loads the confirmed plan again under the run's lock, so that it never does more than was confirmed.
func (r *Runner) resume(ctx context.Context, a *Attempt) (result plan.Result, err error) {
	writer, earlier, err := r.session.Journal().Reopen(a.Plan.Resumes)
	if err != nil {
		return result, err
	}
	defer writer.Close()
	if earlier.Over() {
		summary := "Nothing to do: the run is " + string(earlier.Outcome)
		return plan.Result{Run: earlier.ID, Outcome: plan.Done, Summary: summary}, nil
	}
	earlier.Plan.Skip, earlier.Plan.Retry = a.Plan.Skip, a.Plan.Retry
	earlier.Plan.Accepted = append(earlier.Plan.Accepted, a.Plan.Accepted...)
	a.Journal, a.Plan, a.Earlier = writer, &earlier.Plan, earlier.Events
	if a.clusters, err = r.connect(a.Plan); err != nil {
		return result, err
	}
	return r.attempt(ctx, a), nil
}

func (r *Runner) connect(p *plan.Plan) (map[plan.Role]*run.Conn, error) {
	clusters := map[plan.Role]*run.Conn{}
	for role, identity := range p.Clusters {
		conn, err := r.session.Conn(identity.Target)
		if err != nil {
			return nil, err
		}
		if _, accepted := p.AcceptedFor(notAdministrator); accepted {
			conn = new(*conn)
			conn.Broker = conn.Broker.Unrecorded()
		}
		clusters[role] = conn
	}
	return clusters, nil
}

func (r *Runner) attempt(ctx context.Context, a *Attempt) plan.Result {
	for _, conn := range a.clusters {
		conn.LastLook.Store(nil)
	}
	// A runbook's steps are about the main cluster, which may be another by the time that it is resumed.
	if own := a.clusters[plan.Main]; own != nil && own != r.session.MainConn() {
		a.Session = r.session.about(own)
	}
	if a.Began != nil {
		a.Began(a.Plan, a.Journal.ID, a.Earlier)
	}
	result := r.announced(ctx, a)
	result.Run, result.Notes = a.Journal.ID, append(a.Notes(), result.Notes...)
	err := a.Journal.End(result)
	if a.Plan.Undoes != "" && result.Outcome == plan.Done {
		err = errors.Join(err, r.session.Journal().MarkRolledBack(a.Plan.Undoes, result.Run))
	}
	if err != nil {
		result.Notes = append(result.Notes, "The outcome is not in the journal: "+text.Error(err))
	}
	return result
}

func (r *Runner) announced(ctx context.Context, a *Attempt) plan.Result {
	withdraw, err := r.session.announcer.announce(ctx, a)
	switch {
	case err != nil && len(a.Earlier) > 0:
		return plan.Result{Outcome: plan.Paused, Summary: "It cannot carry on yet. " + text.Error(err)}
	case err != nil:
		return plan.NothingChanged(text.Error(err))
	}
	defer withdraw()
	return engineOf(a.Plan).Run(ctx, a)
}

// rollBack undoes a run that has just ended at a pause.
func (r *Runner) rollBack(ctx context.Context, paused plan.Result, hooks Hooks) (plan.Result, error) {
	back, err := r.session.Recovery.PlanRollback(ctx, paused.Run)
	confirmed := &back
	if err == nil && hooks.Confirm != nil && len(back.Stages) > 0 {
		confirmed, err = hooks.Confirm(ctx, back)
	}
	switch {
	case err != nil:
		paused.Notes = append(paused.Notes, "It was not rolled back: "+text.Error(err))
	case len(back.Stages) == 0:
		paused.Notes = append(paused.Notes, "Nothing that it did can be rolled back.")
	case confirmed != nil:
		return r.Run(ctx, *confirmed, hooks)
	}
	return paused, nil
}
