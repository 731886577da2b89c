package migrate

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const checkSidesDiffer = "sides-differ"

// copier plans for a vhost or a cluster. It compares the two sides in the direction that the migration is going.
type copier struct {
	*planner
	copyHistory
	from, to          end
	leaving, arriving plan.Side
	// wanted is the side being left as the other should have it, there is what that has, and lacking the rest.
	wanted, there, lacking topology
	// uncopied are the operator policies that are not the migration's to put on the other side.
	uncopied []cluster.Policy
}

func (p *planner) compare() *copier {
	c := &copier{planner: p}
	c.from, c.to = p.m.direction()
	c.leaving, c.arriving = p.o.Sides[c.from.side], p.o.Sides[c.to.side]
	c.readHistory()
	c.wanted, c.there = c.convert(), topologyAt(c.arriving.Snapshot, c.to.Place)
	c.leaveOperatorPolicies()
	c.lacking = c.wanted.lacking(c.arriving.Snapshot)
	if p.m.Phase == Preparing || !c.recorded {
		return c
	}
	for _, policy := range c.wanted.policies { // one that was changed since it was copied
		has := findPolicy(c.there.policies, policy)
		if has != nil && c.isNew(policy) && c.fingerprint(*has) != c.fingerprint(policy) {
			c.lacking.policies = append(c.lacking.policies, policy)
		}
	}
	return c
}

// additions are what is to be carried over: whatever is new, and a queue that was removed, or has expired,
// while its original is in use.
func (c *copier) additions() topology {
	if c.m.Back() && !c.recorded { // what the new side had of its own is not known
		return topology{}
	}
	originals := newQueueIndex(c.leaving.Snapshot)
	again, missing := map[cluster.QueueID]bool{}, map[cluster.QueueID]bool{}
	vhosts, sources := map[string]bool{}, map[exchangeID]bool{}
	for _, q := range c.lacking.queues {
		original := originals.figures(c.from.match(q.QueueID))
		if c.isNew(q) || !c.isOwn(q) && (original.Messages().Value > 0 || original.hasReaders()) {
			again[q.QueueID], vhosts[q.Vhost] = true, !c.arriving.HasVhost(q.Vhost)
		}
		missing[q.QueueID] = !again[q.QueueID]
	}
	bound := func(b cluster.Binding) bool {
		return vhosts[b.Vhost] || again[boundQueue(b)] || c.isNew(b) && !missing[boundQueue(b)]
	}
	for _, b := range slice.Filter(c.lacking.bindings, bound) {
		if sources[exchangeID{b.Vhost, b.Source}] = true; b.DestinationType == cluster.ToExchange {
			sources[exchangeID{b.Vhost, b.Destination}] = true
		}
	}
	return c.lacking.keep(func(part any) bool {
		vhost := describe(part).Vhost
		switch part := part.(type) {
		case cluster.Vhost:
			return vhosts[part.Name] || c.isNew(part)
		case cluster.Binding:
			return bound(part)
		case cluster.Queue:
			return vhosts[vhost] || again[part.QueueID]
		case cluster.Exchange:
			return vhosts[vhost] || c.isNew(part) || sources[exchangeID{part.Vhost, part.Name}]
		case cluster.Policy:
			if has := findPolicy(c.there.policies, part); has != nil {
				return c.wasCopied(*has) // otherwise someone has changed it there too
			}
		}
		gone := vhost != "" && !c.arriving.HasVhost(vhost)
		return vhosts[vhost] || c.isNew(part) && (!gone || c.isNew(cluster.Vhost{Name: vhost}))
	})
}

// carryOver adds the stages that bring the other side up to date, and gives that side as it will be.
func (c *copier) carryOver(additions topology) *cluster.Snapshot {
	next := c.after(additions)
	if !additions.empty() {
		c.checkCopy(additions, additions, next)
		c.addCopy(additions, additions, next)
		for _, o := range additions.objects() {
			c.Change(o.String(), "only on the side being left", o.Detail)
		}
	}
	if c.recorded || !c.m.Back() {
		c.Then("Remember the copy", c.m.subject(), c.remember()...)
	}
	return next
}

// checkAlike blocks while the side to be deleted has something that the other lacks, or has dropped a binding
// that the other still has.
func (c *copier) checkAlike() {
	policies := cluster.CompilePolicies(c.wanted.policies, c.arriving.Overview.Version)
	lapsed, bound := map[cluster.QueueID]bool{}, map[exchangeID]bool{}
	for _, q := range c.lacking.queues {
		lapsed[q.QueueID] = c.wasCopied(q) && policies.Settings(&q).Expires.Known
	}
	for _, b := range c.wanted.bindings {
		bound[exchangeID{b.Vhost, b.Source}] = bound[exchangeID{b.Vhost, b.Source}] || !lapsed[boundQueue(b)]
	}
	differences := c.lacking.keep(func(part any) bool {
		switch part := part.(type) { // what ends by itself may have
		case cluster.Queue:
			return !lapsed[part.QueueID] && !c.isOwn(part)
		case cluster.Binding:
			return !lapsed[boundQueue(part)] && !c.isOwn(part)
		case cluster.Exchange:
			return (!part.AutoDelete || bound[exchangeID{part.Vhost, part.Name}]) && !c.isOwn(part)
		}
		return !c.isOwn(part)
	}).objects()
	for i := range differences {
		differences[i].Detail += ": not so in " + c.to.name
	}
	wanted := steps.NewBindingSet(c.wanted.bindings)
	has := c.fingerprints(topology{queues: c.wanted.queues, exchanges: c.wanted.exchanges})
	for _, b := range c.there.bindings {
		var destination any = cluster.Queue{QueueID: boundQueue(b)}
		if b.DestinationType == cluster.ToExchange {
			destination = cluster.Exchange{Vhost: b.Vhost, Name: b.Destination}
		}
		if c.wasCopied(b) && !wanted.Has(b) && has[c.fingerprint(destination)] {
			o := describe(b)
			o.Detail += ": removed only from " + c.from.name
			differences = append(differences, o)
		}
	}
	slices.SortStableFunc(differences, func(a, b plan.Object) int { return cmp.Compare(a.String(), b.String()) })
	fix := c.m.CarryOn()
	if !c.Flag(plan.Check{
		ID: checkSidesDiffer, Verdict: plan.Block, Fix: &fix, Summary: "The two sides differ",
		Remedy: "`" + commandLine(fix) + "` carries over what was added; put the rest right, or accept this if it is meant",
	}, differences) {
		c.Pass(checkSidesDiffer, "Everything in %s has its like in %s", c.from.name, c.to.name)
	}
}
