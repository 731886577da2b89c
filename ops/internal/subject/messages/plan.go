package messages

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { run.Register[browse]() }

func (r *request) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	if _, err := inspect.Collect(clusters.MainConn().Access, r.QueueID, r.query()); err != nil {
		return plan.Observation{}, err
	}
	return clusters.Main(ctx, transfer.WantEnd(r.QueueID))
}

func (r *request) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Look at the messages of %s on %s", r.QueueID, side.Context)}
	if !p.Require(side.Snapshot, cluster.PartQueues) {
		return p, nil
	}
	q, err := side.FindQueue(r.QueueID)
	if err != nil {
		return p, err
	} else if q.Type == cluster.Stream {
		p.Note("A stream is read without effect, so there is nothing to plan.")
		return p, nil
	}
	transfer.CheckBrowse(&p, o, r.QueueID, r.query().Limit)
	p.WayBack = "none is needed: the messages stay in the queue"
	what := "Examine up to " + text.Count(r.query().Limit, "message") + ", and give back all that were taken"
	p.Then("Look", r.String(), plan.NewStep(plan.Main, what, browse{r.QueueID, r.query()}).Locally())
	return p, nil
}

// browse is the step that takes messages and gives them back. What it sees stays in this process's memory.
type browse struct {
	cluster.QueueID
	inspect.Query
}

func (browse) Kind() string { return "browse-messages" }

func (b browse) Run(ctx context.Context, env *run.Env) error {
	if env.Resumed { // nobody would see them
		env.Conclude("The look was cut off, and its messages are back in the queue")
		return transfer.PutBack(ctx, env, b.QueueID)
	}
	into, err := inspect.Collect(env.Access, b.QueueID, b.Query)
	if err != nil {
		return err
	}
	ready, err := transfer.Browse(ctx, env, b.QueueID, b.Limit, into.See)
	if err == nil {
		h, _ := env.Glance(ctx, b.QueueID) // the look stands without its note
		into.NoteHeld(h.Held.Value)
		inspect.Keep(env.Conn, into.Done(inspect.Browsed, cluster.Known(ready)))
	}
	return err
}
