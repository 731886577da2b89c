package dr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

const (
	// tapBytes keeps a tap whose link is down from raising the disk alarm, which blocks every publisher.
	tapBytes = 1 << 30
	// overflowLength is how many of the messages that taps drop are kept as evidence.
	overflowLength = 1000
)

// copying are the exchange types that give a message to every binding that matches.
// With any other, such as a consistent hash, a tap would take messages from its queue.
var copying = []string{"direct", "topic", "fanout", "headers", "x-delayed-message", "x-recent-history", "x-message-deduplication"}

func (p *pair) tapPolicies(r *record) []cluster.Policy {
	if len(r.names(Copy)) == 0 {
		return nil
	}
	return []cluster.Policy{
		p.policy(tapsPolicy, "^"+regexp.QuoteMeta(tapPrefix), holdPriority, cluster.Table{
			"max-length": r.TapLength, "max-length-bytes": tapBytes, "overflow": cluster.DropHead,
			"dead-letter-exchange": "", "dead-letter-routing-key": overflowQueue,
		}),
		p.policy(overflowPolicy, cluster.ExactPattern(overflowQueue), holdPriority, cluster.Table{
			"max-length": overflowLength, "max-length-bytes": tapBytes / 16, "overflow": cluster.DropHead,
		}),
	}
}

// ownQueue is declared without 4.x's delivery limit, which a link that keeps breaking would use up.
func (p *pair) ownQueue(side plan.Side, name string) cluster.Queue {
	q := cluster.Queue{QueueID: p.id(name), Type: cluster.Quorum, Durable: true, Arguments: cluster.Table{}}
	if side.Overview.Version.AtLeast(4, 0, 0) {
		q.Arguments["x-delivery-limit"] = -1
	}
	return q
}

func (p *pair) declareTap(role plan.Role, name string) plan.Step {
	return steps.DeclareQueue(role, p.ownQueue(p.Sides[role], name)).UndoneBy(p.deleteTap(role, name))
}

func (p *pair) deleteTap(role plan.Role, name string) plan.Step {
	return plan.NewStep(role, "Delete "+name, removeTap{p.guard(), name})
}

// tap gives each copied queue a tap with its bindings and no others.
func (p *pair) tap(r *record, justFilled bool) {
	const role = plan.Primary
	first := p.setPolicies(role, p.tapPolicies(r), tapsPolicy, overflowPolicy)
	if len(r.names(Copy)) > 0 && !p.exists(p.primary, overflowQueue) {
		first = append(first, p.declareTap(role, overflowQueue))
	}
	p.plan.Then("Bound the taps on "+p.primary.Context, p.vhost, first...)

	p.bindTaps(r.names(Copy), justFilled)
}

// bindTaps makes the taps that are missing. That of a queue which is gone is left without bindings, so that it swallows nothing.
func (p *pair) bindTaps(queues []string, justFilled bool) {
	const role = plan.Primary
	index, types := p.bindings(p.primary), p.exchangeTypes()
	var lanes []plan.Lane
	var changed []string
	for _, queue := range queues {
		var changes []plan.Step
		tap := tapName(queue)
		if p.exists(p.primary, queue) && !p.exists(p.primary, tap) {
			changes = append(changes, p.declareTap(role, tap))
		}
		changes = append(changes, p.copySteps(role, slices.DeleteFunc(index.lacking(index.of(queue), tap), types.steals))...)
		if len(changes) > 0 {
			changed = append(changed, queue)
		}
		lanes = append(lanes, lane(queue, append(changes, unbindSteps(role, index.extra(tap, queue))...)...))
	}
	p.plan.Add("Tap the queues on "+p.primary.Context, 0, lanes...)
	if len(changed) > 0 {
		stamp := p.stampStep(changed, justFilled)
		p.plan.Then(stamp.Summary, p.vhost, stamp)
	}
}

func (p *pair) stampStep(queues []string, justFilled bool) plan.Step {
	return plan.NewStep(plan.Primary, "Note from when the taps get what their queues do", stampTaps{p.vhost, queues, justFilled}).Optional()
}

// exchangeTypes are those of the primary's exchanges, by name.
type exchangeTypes map[string]string

func (p *pair) exchangeTypes() exchangeTypes {
	types := exchangeTypes{}
	for _, e := range p.exchanges(p.primary) {
		types[e.Name] = e.Type
	}
	return types
}

// steals reports whether a tap with this binding would take messages from its queue.
func (types exchangeTypes) steals(b cluster.Binding) bool {
	return types[b.Source] != "" && !slices.Contains(copying, types[b.Source])
}

// checkTappable blocks where a tap would copy nothing, or take messages from its queue.
func (p *pair) checkTappable(queues []string) {
	index, types := p.bindings(p.primary), p.exchangeTypes()
	var unbound, stealing []plan.Object
	for _, queue := range queues {
		if len(index.of(queue)) == 0 {
			unbound = append(unbound, plan.About(p.id(queue), ""))
		}
		if i := slices.IndexFunc(index.of(queue), types.steals); i >= 0 {
			source := index.of(queue)[i].Source
			stealing = append(stealing, plan.About(p.id(queue), "bound to %s, of type %s", source, types[source]))
		}
	}
	p.flag(plan.Block, "no-bindings", unbound, "queue", "With no bindings to tap, nothing would be copied", "bind each to an exchange and publish there, or use --mode move")
	if len(stealing) > 0 {
		p.plan.Check(plan.Check{
			ID: "tap-would-take", Verdict: plan.Block, Final: true, Objects: stealing, Remedy: "leave them out, or use --mode move",
			Summary: "An exchange that picks one queue for each message would give the tap messages that the queue should get",
		})
	}
}

// checkTapPolicies judges the taps under policies, which an operator policy or a higher priority can override.
func (p *pair) checkTapPolicies(queues []string, policies []cluster.Policy, onExpiry plan.Verdict) {
	set := cluster.CompilePolicies(policies, p.primary.Overview.Version)
	var rejecting, expiring []plan.Object
	for _, queue := range queues {
		tap := p.ownQueue(p.primary, tapName(queue))
		applied, settings := set.ForQueue(tap.QueueID, tap.Type), set.Settings(&tap)
		under := strings.TrimSpace(applied.PolicyName() + " " + applied.OperatorName())
		switch {
		case !settings.Bounded() || settings.Overflow != cluster.DropHead:
			rejecting = append(rejecting, plan.About(tap.QueueID, "under %s: %s", under, applied.Definition.Words()))
		case settings.MessageTTL.Known || settings.Expires.Known:
			expiring = append(expiring, plan.About(tap.QueueID, "under %s", under))
		}
	}
	const remedy = "keep that policy's pattern from matching names that start with " + prefix
	if len(rejecting) > 0 {
		p.plan.Check(plan.Check{
			ID: "tap-would-reject", Verdict: plan.Block, Final: true, Objects: rejecting, Remedy: remedy,
			Summary: "While its link is down, a tap under these policies would make publishers fail",
		})
	}
	p.flag(onExpiry, "tap-expires", expiring, "tap", "A policy expires what waits for the link", remedy)
}

// taps lists those that a side has in the pair's vhost.
func (p *pair) taps(side plan.Side) (names []string) {
	for _, q := range p.queues(side) {
		if strings.HasPrefix(q.Name, tapPrefix) {
			names = append(names, q.Name)
		}
	}
	return names
}

// retireTap stops a tap, keeps what it has not delivered, and deletes it.
func (p *pair) retireTap(role plan.Role, index bindings, serial int, tap string) (unbind, remove []plan.Step) {
	return unbindSteps(role, index.of(tap)), []plan.Step{
		p.asideStep(role, Undelivered, serial, tap, strings.TrimPrefix(tap, tapPrefix)),
		steps.DeleteQueue(role, p.ownQueue(p.Sides[role], tap)),
	}
}

// retireTaps clears a standby of taps: those of its time as the primary, or that came with imported definitions.
func (p *pair) retireTaps(role plan.Role, serial int) {
	side := p.Sides[role]
	index := p.bindings(side)
	var lanes []plan.Lane
	for _, tap := range p.taps(side) {
		unbind, remove := p.retireTap(role, index, serial, tap)
		lanes = append(lanes, lane(tap, append(unbind, remove...)...))
		p.tellAside(tap, Undelivered, aside(Undelivered, serial, strings.TrimPrefix(tap, tapPrefix)))
	}
	p.plan.Add("Remove the taps of "+side.Context+", and keep what they hold", 0, lanes...)
}

// tapFittings removes what the taps of a side had in common, and the link's user.
func (p *pair) tapFittings(role plan.Role, dropUser bool) (changes []plan.Step) {
	side := p.Sides[role]
	if p.exists(side, overflowQueue) {
		changes = append(changes, p.deleteTap(role, overflowQueue).UndoneBy(steps.DeclareQueue(role, p.ownQueue(side, overflowQueue))))
	}
	changes = append(changes, p.setPolicies(role, nil, tapsPolicy, overflowPolicy)...)
	if tapsRecords.In(side.Snapshot, p.vhost).Readable {
		changes = append(changes, steps.SetRecord(role, "Delete the taps' record", side.Snapshot, tapsRecords, p.vhost, nil))
	}
	if _, ok := userIndex(side)[linkUser(p.vhost)]; ok && dropUser {
		changes = append(changes, p.deleteLinkUser(role))
	}
	return changes
}

func (p *pair) deleteLinkUser(role plan.Role) plan.Step {
	return plan.NewStep(role, "Delete the link's user "+linkUser(p.vhost), removeUser{p.guard()})
}
