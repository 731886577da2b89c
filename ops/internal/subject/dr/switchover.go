package dr

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type switchoverRequest struct {
	pairRequest
	shovels []string
}

func (r *switchoverRequest) Params() []command.Param {
	return append(r.pairRequest.Params(), command.Param{Name: "shovel", Into: &r.shovels, Shape: "NAME",
		Help: "of the shovels that warren did not make, take only this one for a link; repeat it"})
}

func (r *switchoverRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	o, err := r.observePlanned(ctx, c)
	if err == nil {
		readSizeLimits(ctx, c, o, r.vhost)
		for _, side := range o.Sides {
			dropFalseLeaders(ctx, c, side, r.vhost)
		}
	}
	return o, err
}

// switchover plans a change of roles between two clusters that both work.
type switchover struct {
	*planner
	// queues are those whose messages are handed over; the primary has each.
	queues []linkedQueue
}

// Plan changes the roles, losing and replaying nothing. For a switchover that stopped half way, it plans the rest.
func (r *switchoverRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := &switchover{planner: newPlanner(o, r.vhost)}
	if p.record.Phase == Promoted {
		return finishPromotion(p.planner, replay{}), nil
	}
	p.Title = fmt.Sprintf("Switch vhost %s over from %s to %s", r.vhost, p.primary, p.standby)
	if !p.primary.Reachable() {
		p.Check(plan.Check{
			ID: "unreachable", Verdict: plan.Block, Final: true, Transient: true, Fix: p.request("dr failover"),
			Summary: "The primary, " + p.primary.Context + ", does not answer, and a switchover takes its messages from it",
			Remedy:  "if it is lost, use `warren dr failover`",
		})
	}
	if !p.primary.Reachable() || !p.require(plannedParts, p.sites()...) {
		return p.done(), nil
	}
	if err := p.onlyShovels(r.shovels); err != nil || !p.checkLinked() {
		return p.done(), err
	}
	p.chooseQueues()
	p.check()
	p.build()
	p.Confirm = p.primary.Context
	p.Note("Clients are cut off from the fence until the messages have moved. They must then connect to %s: %s.",
		p.standby, text.List(p.standby.clientAddresses(), 6))
	p.Note("No link leads back until `warren dr failback` makes %s the standby.", p.primary)
	p.WayBack = "if it stops half way, warren resume or warren rollback; " +
		"afterwards, warren dr failback and warren dr switchover"
	return p.done(), nil
}

func (p *switchover) names() []string {
	return slice.Map(p.queues, func(q linkedQueue) string { return q.from.Name })
}

func (p *switchover) build() {
	r, topology, taps := p.records.adopting(Switching), p.topology(p.namesakes(p.queues)), p.taps(p.primary)
	r.Users = p.applications()
	policies, promoted := topology.policySteps()
	topology.copy(policies, nil, true)
	topology.checkDeadLetters(plan.Block)
	p.checkExpiry(topology.queues)
	for i, q := range r.Queues {
		r.Queues[i].Policy = promoted[q.Name]
	}
	// Once real messages are on the standby, its queues must never be taken for the copy again.
	copyInPlace := p.record.Phase != Moving
	if copyInPlace {
		p.records.writeBoth("Record that a switchover has begun", r)
	}
	p.fence(p.primary).shutOutGently(p.names())
	lane := p.stage("Remove the links")
	for _, l := range p.links {
		// What a tap still holds is in its queue too, or has been processed.
		lane(l.queue(), p.shovels(p.standby).unlink(l, l.mode == Move))
	}
	if copyInPlace {
		p.setCopiesAside(r.Serial)
		p.disturbProgress()
		r.Serial, r.Phase = r.Serial+1, Moving
		onStandby, onPrimary := p.records.write(p.standby, plan.Standby, r), p.records.write(p.primary, plan.Primary, r)
		if r.uses(Copy) {
			// A rollback moves messages back past the taps, which must not read as a gap in the copy.
			stamp := stampTaps{Vhost: p.vhost, Queues: r.names(Copy), JustFilled: true}
			onPrimary.Undo = append(onPrimary.Undo, taps.stamp(stamp))
		}
		p.then("Record that the copy is out of the way", onStandby, onPrimary)
	}
	r.Serial, r.Phase, r.Primary, r.Standby, r.Emptied = r.Serial+1, Promoted, r.Standby, r.Primary, true
	promotion := p.promotion(p.standby, &r)
	promotion.releaseHolds()
	p.moveBacklog()
	promotion.fillQueues()
	taps.discardAll()
	p.then("Remove what is left of the link", p.removeSource(p.primary, true)...)
	p.then("Remove the copies that had expired", promotion.discardCopyCatch()...)
	p.then("Record the new roles",
		p.records.write(p.standby, plan.Primary, r), p.records.write(p.primary, plan.Standby, r))
	promotion.letClientsIn()
	promotion.removeExchanges()
	promotion.deliverRest(Move)
}

func (p *switchover) setCopiesAside(serial int) {
	lane := p.stage("Set the standby's copy aside")
	for _, q := range slice.Filter(p.queues, func(q linkedQueue) bool { return q.mode == Copy }) {
		name := q.to.Name
		changes := []plan.Step{p.setAside(p.standby, OldCopy, serial, name, name)}
		if p.standby.hasQueue(heldName(name)) { // last, so that a rollback puts all of the copy there
			changes = append(changes, p.setAside(p.standby, OldCopy, serial, heldName(name), name))
		}
		lane(name, changes...)
	}
}

// target is where a backlog goes: behind what a held queue has, or there because the queue may lack the room.
func (p *switchover) target(l linkedQueue) string {
	q, _ := p.primary.Queue(l.from)
	held := heldName(l.to.Name)
	if p.standby.hasQueue(held) && (l.mode == Move || p.primary.policySet.Settings(q).Bounded()) {
		return held
	}
	return l.to.Name
}

func (p *switchover) moveBacklog() {
	if len(p.queues) == 0 {
		return
	}
	there, back := drainQueues{p.guard, map[string]string{}, ""}, drainQueues{p.guard, map[string]string{}, plan.Primary}
	for _, q := range p.queues {
		there.Queues[q.from.Name], back.Queues[q.to.Name] = p.target(q), q.from.Name
		p.change(q.from, p.primary.Context+", "+messages(p.primary.depth(q.from)), p.standby.Context)
	}
	const verify = "Verify that the queues on %s are empty"
	// Undone after the moves, it finds what has expired into a queue that was moved back before.
	wait := p.primary.step(idle(p.vhost, p.names()...), "Wait until nobody consumes the queues on %s", p.primary)
	p.single(wait.UndoneBy(p.standby.step(back, verify, p.standby)))
	lane := p.stage("Move the unprocessed messages")
	for _, from := range p.names() {
		to := there.Queues[from]
		lane(from, p.move(p.primary, from, p.standby, to).UndoneBy(p.move(p.standby, to, p.primary, from)))
	}
	p.single(p.primary.step(there, verify, p.primary))
}
