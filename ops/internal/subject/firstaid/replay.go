package firstaid

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Replay is the step that sends a queue's dead letters back to where they died.
type Replay struct {
	cluster.QueueID
	Limit int64 `json:"limit,omitzero"`
	Rate  int64 `json:"rate,omitzero"`
}

func (Replay) Kind() string { return "replay-messages" }

// Params makes it the request of `replay` too.
func (r *Replay) Params() []command.Param {
	return command.QueueArg(&r.QueueID,
		command.Param{Name: "limit", Into: &r.Limit, Positive: true, Common: true, Help: "replay at most this many messages"},
		command.Param{Name: "rate", Into: &r.Rate, Positive: true, Common: true,
			Help: "replay at most this many messages a second"})
}

// Observe does not look at the messages, because that counts towards a delivery limit.
func (r *Replay) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	o, err := clusters.Main(ctx, wantCounted(r.QueueID))
	if err != nil {
		return o, err
	}
	routes := []cluster.Part{cluster.PartExchanges, cluster.PartBindings}
	return o, clusters.Deepen(ctx, o, cluster.Want{Parts: routes, Vhost: r.Vhost})
}

func (r Replay) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Replay the dead letters of %s on %s", r.QueueID, side.Context)}
	if !p.Require(side.Snapshot, cluster.PartQueues) {
		return p, nil
	}
	q, err := side.FindQueue(r.QueueID)
	if err != nil {
		return p, err
	}
	// With no destination, only the source is judged.
	transfer.Check(&p, o, plan.Main, transfer.Move{From: r.QueueID})
	p.Carry(plan.Carry{Role: plan.Main, From: r.QueueID, Obstacle: "warren must read where each one died"})
	if i := slices.IndexFunc(side.Nodes, alarmed); i >= 0 {
		p.Warn("destination-alarm", "", "%s has an alarm; the replay waits until it clears", side.Nodes[i].Name)
	}
	checkFeeders(&p, side.Snapshot, r.QueueID)
	p.Counts = map[string]int64{"moved": 0}
	if q.Ready.Known {
		p.Counts["remaining"] = q.Ready.Value
	}
	if q.Ready == cluster.Known[int64](0) {
		p.Note("%s has no ready message.", r.QueueID)
		return p, nil
	}
	what := "Send each of " + messages(q.Ready)
	if r.Limit > 0 && r.Limit < q.Ready.Or(r.Limit+1) {
		what = "Send up to " + text.Count(r.Limit, "message") + ", each"
	}
	what += " back to the queue in which it last died"
	if r.Rate > 0 {
		what += ", at most " + perSecond(float64(r.Rate))
	}
	p.Note("A message goes only to the queue in which it last died, with the routing key with which it first came " +
		"there. Its x-death header is kept.")
	p.Note("One stays, and is counted, if its origin is not known, gone, unavailable or full. " +
		"So does one that dies again during the replay.")
	p.Note("A message leaves only once its queue has confirmed it. A crash can repeat up to %s messages; "+
		"a stop repeats none.", text.Number(mover.DefaultWindow))
	p.WayBack = "none; consumers take the messages as they arrive"
	p.Then("Replay", r.String(), plan.NewStep(plan.Main, what, r).Final())
	return p, nil
}

// checkFeeders names the queues that dead-letter here.
func checkFeeders(p *plan.Plan, s *cluster.Snapshot, dead cluster.QueueID) {
	if !s.Has(cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies) {
		return
	}
	router, policies := cluster.NewRouter(s), s.CompilePolicies()
	var feeders []string
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Vhost != dead.Vhost || q.QueueID == dead {
			continue
		}
		settings := policies.Settings(q)
		exchange, key := settings.DeadLetterExchange, settings.DeadLetterRoutingKey
		table, exists := router.Table(q.Vhost, exchange.Value)
		if !exchange.Known || !exists && exchange.Value != "" {
			continue
		}
		routed := router.Route(q.Vhost, exchange.Value, key.Or(q.Name), nil)
		bound := exists && slices.ContainsFunc(table.Bindings, func(b *cluster.Binding) bool {
			return b.DestinationType == cluster.ToQueue && b.Destination == dead.Name
		})
		if slices.Contains(routed.Queues, dead.Name) || bound && !key.Known {
			feeders = append(feeders, q.Name)
		}
	}
	if len(feeders) > 0 {
		p.Pass("dead-letter-queue", "It takes the dead letters of %s", text.List(feeders, 6))
	} else {
		p.Warn("dead-letter-queue", "", "No queue is seen to dead-letter here now, so its messages may have no origin")
	}
}
