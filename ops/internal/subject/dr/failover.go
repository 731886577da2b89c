package dr

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type failoverRequest struct {
	switchoverRequest
	replay replay
}

func (r *failoverRequest) Params() []command.Param {
	return append(r.switchoverRequest.Params(), r.replay.params()...)
}

// Observe makes do with the statistics of a cluster that cannot be counted at once.
func (r *failoverRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	if err := r.replay.check(); err != nil {
		return plan.Observation{}, err
	}
	o, err := r.pairRequest.Observe(ctx, c)
	for role, side := range o.Sides {
		if err == nil && side.Reachable() {
			brief, cancel := context.WithTimeout(ctx, 2*time.Second)
			if counted, err := count(brief, c, side, r.vhost); err == nil && counted.AMQPFault == "" {
				o.Sides[role] = counted
			}
			cancel()
		}
	}
	return o, cmp.Or(err, ctx.Err())
}

// failover plans the promotion of a standby that has only what its links have brought.
type failover struct {
	*planner
	replay replay
}

// Plan promotes the standby when the primary is lost. With
// shovels, only those of an operator's that are named count as links.
func (r *failoverRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := failover{newPlanner(o, r.vhost), r.replay}
	if p.allowUnreadable(); p.record.Phase == Promoted {
		return finishPromotion(p.planner, r.replay), nil
	}
	p.Title, p.Urgent = fmt.Sprintf("Fail over vhost %s from %s to %s", r.vhost, p.primary, p.standby), true
	if !p.require([]cluster.Part{cluster.PartQueues, cluster.PartShovels, cluster.PartPolicies}, p.standby) {
		return p.done(), nil
	}
	if err := p.onlyShovels(r.shovels); err != nil || !p.checkLinked() {
		return p.done(), err
	}
	if p.primary.Reachable() {
		p.checkImpaired()
	} else {
		p.checkSilent()
	}
	p.checkStandby(plan.Warn)
	p.checkLogins(plan.Warn)
	p.checkForeignLinks()
	p.checkRoutingKeys()
	p.explainLoss()
	p.promote()
	p.Note("No broker is restarted.")
	p.Confirm = p.standby.Context
	p.WayBack = "when " + p.primary.Context + " is back, warren dr failback and then warren dr switchover"
	return p.done(), nil
}

// allowUnreadable goes on without the records that cannot be read. The other cluster's
// record then serves, if it agrees with the roles that the clusters have in the plan.
func (p failover) allowUnreadable() {
	p.emergency = true
	for _, s := range p.sites() {
		if r := recordOn(s.Side, p.vhost); r != nil && r.Role == s.role && p.record.Version == 0 {
			p.record, p.holder, p.guard.Serial = *r, s, r.Serial
		}
	}
}

func (p failover) promote() {
	writable := p.primary.Reachable() && !p.primary.ReadOnly
	if writable {
		p.fence(p.primary).shutOut(plan.Warn, true)
	} else if p.primary.Reachable() {
		p.Warn("primary-not-fenced", "stop its clients yourself",
			"%s answers, but is read-only to warren and so stays unfenced", p.primary)
	}
	dropped := p.removeLinks()
	r := p.records.promoted()
	promotion := p.promotion(p.standby, &r)
	p.skip()
	promotion.removeExchanges()
	promotion.declareExpiring()
	promotion.shieldFromLimits()
	promotion.releaseHolds()
	promotion.replay(p.replay, p.records.now, true)
	promotion.fillQueues()
	if len(promotion.held()) > 0 {
		p.Note("What waits in the queues named %s* is moved into the applications' queues before clients are let in, "+
			"which takes longer the more there is. What a length limit has no room for follows as consumers make some.",
			heldPrefix)
	}
	p.records.writePromotion(p.standby, plan.Primary, r)
	promotion.letClientsIn()
	if writable {
		p.records.writePromotion(p.primary, plan.Standby, r)
	} else {
		p.Note("If %s comes back, it serves clients again until it is fenced: "+
			"keep `warren dr watch` running, or run `warren dr fence` then.", p.primary)
	}
	promotion.deliverRest(modes...)
	if dropped {
		p.single(p.standby.step(awaitDropped{}, "See whether the links have stopped"))
	}
	p.hurryMinority()
}

// removeLinks waits only for the links that could still deliver once the exchanges of warren's are gone.
// It reports whether there are others.
func (p failover) removeLinks() (dropped bool) {
	lane, entries := p.stage("Remove the links"), p.record.byName()
	for _, l := range p.links {
		step := p.shovels(p.standby).remove(l.Name)
		if q, ok := entries[l.queue()]; ok && l.Defined && l.DestinationExchange == linkExchangeName(q) &&
			p.standby.hasQueue(catchName(q.Mode)) {
			step, dropped = p.standby.step(dropLink{p.guard, l.Name}, "%s", step.Summary), true
		}
		lane(l.queue(), step.Final())
	}
	return dropped
}

// minorityPatience is ample for a write to Mnesia. Khepri takes none without a majority, and lets each hang.
const minorityPatience = 2 * time.Second

// hurryMinority keeps a primary that has lost most of its nodes from holding the promotion up.
func (p failover) hurryMinority() {
	running := slice.Count(p.primary.Nodes, func(n cluster.Node) bool { return n.Running })
	for step := range p.Steps() {
		if step.Role == plan.Primary && running > 0 && running < cluster.Majority(len(p.primary.Nodes)) {
			step.Patience = minorityPatience
		}
	}
}

// checkSilent refuses a failover from a primary that only warren cannot reach.
func (p failover) checkSilent() {
	var alive objects
	for _, l := range slice.Filter(p.links, link.running) {
		alive.about(l.id(), "%s, from %s", l.State, text.List(l.from(), 2))
	}
	if !p.Flag(plan.Check{
		ID: "link-alive", Verdict: plan.Block, Transient: true,
		Summary: fmt.Sprintf("warren cannot reach %s, but the link from %s still can", p.primary, p.standby),
		Remedy:  "mend warren's own way there; if the primary has just frozen, its link stops within half a minute",
	}, alive) {
		p.Warn("primary-silent", "make sure by other means that no client still uses it",
			"%s answers neither warren nor a link. A cut between the sites looks the same, and then both clusters would serve",
			p.primary)
	}
}

// checkImpaired refuses a failover from a primary that works.
func (p failover) checkImpaired() {
	var present []cluster.QueueID
	for _, q := range p.linkedQueues() {
		if _, ok := p.primary.Queue(q.from); ok {
			present = append(present, q.from)
		}
	}
	switch lost := p.primary.impaired(present...); {
	case !p.primary.Has(cluster.PartQueues):
		p.Check(plan.Check{
			ID: "primary-undecided", Verdict: plan.Block, Transient: true,
			Summary: p.primary.Context + " answers, but its queues cannot be read: " +
				p.primary.Readings[cluster.PartQueues].Error,
			Remedy: "try again; accept this if you know that it is lost",
		})
	case len(lost) == 0:
		p.Check(plan.Check{
			ID: "primary-healthy", Verdict: plan.Block, Fix: p.request("dr switchover"),
			Summary: p.primary.Context + " is healthy: it answers, and its linked queues have a leader and a majority",
			Remedy:  "use `warren dr switchover`, which loses and replays nothing",
		})
	default:
		p.flag(plan.Warn, "primary-impaired", lost, "queue", "",
			"%s answers, and %s of its linked queues still work. Not working", p.primary, text.Number(len(present)-len(lost)))
	}
}

// checkRoutingKeys warns of links that have sent to a queue by name. It is too late to get those keys back.
func (p failover) checkRoutingKeys() {
	var renamed objects
	for _, l := range p.links {
		if l.DestinationQueue != "" {
			renamed.about(p.standby.id(l.DestinationQueue), "by the shovel %s", l.Name)
		}
	}
	p.flag(plan.Warn, "link-outdated", renamed, "queue",
		"where such a queue dead-letters by the message's key, bind the target with the queue's name too",
		"The messages on %s have their queue's name as their routing key", p.standby)
}
