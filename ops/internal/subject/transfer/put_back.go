package transfer

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func init() {
	run.Register[putBack]()
	waits := func(s *cluster.Snapshot, ref resource.Ref) bool {
		_, waiting := s.Waiting(ref.QueueID())
		return waiting
	}
	catalogue.Action[putBack](command.Spec{
		Name: "put-back", Summary: "Return the messages that a killed run left waiting beside their queue",
		Help: "While warren takes some messages out of a quorum queue, the others wait in warren.waiting.QUEUE. " +
			"This puts them back in order, from any host, and takes nothing out.",
		Example: "  warren put-back payments.dead --vhost shop",
		Takes:   []resource.Kind{resource.Queue}, Likely: waits,
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if waits(s, ref) {
				return ""
			}
			return "none of its messages wait"
		},
	})
}

// putBack is a request and its step.
type putBack struct{ cluster.QueueID }

func (putBack) Kind() string { return "put-back" }

func (r *putBack) Params() []command.Param { return command.QueueArg(&r.QueueID) }

func (r *putBack) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	count := cluster.Counting{Queues: []cluster.QueueID{cluster.WaitingQueue(r.QueueID)}, Quick: true}
	return c.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}, Count: count})
}

func (r putBack) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Put back the waiting messages of %s on %s", r.QueueID, side.Context)}
	if !p.Require(side.Snapshot, cluster.PartQueues, cluster.PartRecords) {
		return p, nil
	}
	switch stored := cluster.SiftingRecords.In(side.Snapshot, r.Digest()); {
	case stored.Fault != nil:
		p.Check(plan.UnreadableRecord(stored.Fault))
	case stored.Value.Unfinished():
		p.Note("Run %s of %s set them aside. They return in their order, as fresh copies.", stored.Value.Run,
			stored.Value.Operator)
		PutBackFirst(&p, o, r.QueueID)
	default:
		_, err := side.FindQueue(r.QueueID)
		p.Note("None of its messages wait.")
		return p, err
	}
	return p, nil
}

// PutBackFirst starts a plan that is about all of a queue's messages with the return of any that wait beside it.
func PutBackFirst(p *plan.Plan, o plan.Observation, id cluster.QueueID) {
	if !cluster.SiftingRecords.In(o.Main().Snapshot, id.Digest()).Value.Unfinished() {
		return
	}
	what := "the messages"
	if q, ok := o.Main().Waiting(id); ok {
		what = cluster.Amount(q.Messages, "message")
	}
	summary := "Put back " + what + " from " + cluster.WaitingQueue(id).Name
	p.Then("Put back", id.String(), plan.NewStep(plan.Main, summary, putBack{id}).Final())
}

func (r putBack) Run(ctx context.Context, env *run.Env) error { return PutBack(ctx, env, r.QueueID) }

// PutBack returns the messages that an earlier run has left waiting, if there are any.
func PutBack(ctx context.Context, env *run.Env, id cluster.QueueID) error {
	others := &waiting{env: env, queue: id}
	defer others.unlock()
	return others.recover(ctx)
}
