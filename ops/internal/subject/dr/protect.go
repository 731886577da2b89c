package dr

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type protectRequest struct {
	failbackRequest
	asWatcher bool
}

func (r *protectRequest) Params() []command.Param {
	return slices.Concat(r.want.params(), r.failbackRequest.Params(), []command.Param{
		copyUsersParam(&r.want.CopyUsers), {Name: "as-watcher", Into: &r.asWatcher, Hidden: true},
	})
}

// Observe counts nothing for a watcher that adds no queue, since a tap that is out of step should not wait for that.
func (r *protectRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	if !r.asWatcher || len(r.want.Queues) > 0 {
		return r.failbackRequest.Observe(ctx, c)
	}
	o, err := r.pairRequest.Observe(ctx, c)
	if err != nil {
		return o, err
	}
	return extend(ctx, c, o, cluster.Want{Parts: vhostParts, Vhost: r.vhost}, impairedLimit)
}

func copyUsersParam(into *bool) command.Param {
	return command.Param{Name: "copy-users", Into: into,
		Help: "give the standby the applications' users and permissions that it lacks, fenced"}
}

// The bounds of a new pair, in messages a queue.
const (
	defaultCopyLength = 100_000
	defaultTapLength  = 1_000_000
)

// protectOptions says what to protect, and how. What is zero stays as the pair has it, or gets its default.
type protectOptions struct {
	queueSelection
	Mode                  Mode
	CopyLength, TapLength int64
	Upstream
	CopyUsers bool
}

// protection plans all that is missing for the standby to protect the queues of the next record.
type protection struct {
	*planner
	want protectOptions
	next pairRecord
	// added are the queues that are new to it.
	added []string
	// rejoining is true when the standby is the old primary.
	rejoining bool
}

func newProtection(o plan.Observation, vhost string, want protectOptions) *protection {
	p := newPlanner(o, vhost)
	return &protection{planner: p, want: want, next: p.records.next(Protected), rejoining: p.record.Phase == Promoted}
}

// Plan gives a standby some queues' messages. For those that it has
// already, the plan repairs what has drifted. After a promotion it is a failback.
func (r *protectRequest) Plan(o plan.Observation) (plan.Plan, error) {
	if r.asWatcher {
		u, err := planSync(o, r.vhost, r.want.Queues, r.want.CopyUsers)
		return u.Plan, err
	}
	p := newProtection(o, r.vhost, r.want)
	p.Title = fmt.Sprintf("Protect queues of %s on %s", p.primary, p.standby)
	if r.want.empty() && p.record.Version == 0 && len(p.unreadable) == 0 {
		return p.Plan, plan.BadInput("name the queues to protect, or give --queue-pattern; '.*' is all of the vhost")
	}
	if !p.possible() {
		return p.done(), nil
	}
	if err := p.choose(); err != nil {
		return p.Plan, err
	}
	if len(p.added) > 0 {
		p.Title = fmt.Sprintf("Protect %s of %s on %s", text.Count(len(p.added), "queue"), p.primary, p.standby)
	}
	err := p.build()
	return p.done(), err
}

func (p *protection) possible() bool {
	if !p.require(plannedParts, p.sites()...) || !p.checkNotSwitching() {
		return false
	}
	p.exclusive = !p.byWatcher()
	p.checkStandbyRemembers()
	p.checkPrimaryRemembers()
	p.checkOneWay()
	p.checkOwnRights(p.sites()...)
	var lacking objects
	for _, n := range p.standby.Nodes {
		if len(n.Plugins) > 0 && !slices.Contains(n.Plugins, "rabbitmq_shovel_management") {
			lacking.add(n.Name, "")
		}
	}
	p.flag(plan.Block, "no-shovel-plugin", lacking, "node",
		"run `rabbitmq-plugins enable rabbitmq_shovel rabbitmq_shovel_management` on each",
		"The standby cannot run or report links")
	return true
}

func (p *protection) build() error {
	r := &p.next
	r.CopyLength = cmp.Or(p.want.CopyLength, r.CopyLength, defaultCopyLength)
	r.TapLength = cmp.Or(p.want.TapLength, r.TapLength, defaultTapLength)
	r.CopyUsers = r.CopyUsers || p.want.CopyUsers && !p.byWatcher() // a watcher's own flag ends with it
	r.Primary.Upstream = p.want.over(r.Primary.Upstream)
	r.Users = slice.Filter(p.applications(), func(user string) bool { return user != r.Primary.Upstream.User })
	upstream, err := p.upstream()
	if err != nil {
		return err
	}
	if p.createVhost(); p.rejoining {
		p.rejoin()
	} else if !p.byWatcher() { // a person may have lifted the fence
		p.fence(p.standby).shutOutIdle(r.Users)
	}
	topology, buffers, taps := p.topology(p.presentQueues()), p.buffers(p.standby), p.taps(p.primary)
	if len(r.Queues) == 0 {
		p.Refuse("nothing-to-protect", "name queues that can be protected", "No queue is left to protect")
		return nil
	}
	if !p.rejoining && !p.byWatcher() {
		p.taps(p.standby).retireAll(r.Serial)
	}
	outdated := p.record.Phase == Protected && p.record.Version < recordVersion
	if p.rejoining || outdated {
		p.adopt()
	}
	// A tap that is out of step harms the primary's publishers, so nothing that can fail on the standby goes before it.
	tapsFirst := p.byWatcher() && len(p.added) == 0
	if tapsFirst {
		taps.create(r)
		p.copies.notedAfter = len(p.Stages)
	}
	policies, promoted := topology.policySteps()
	for i, q := range r.Queues {
		if policy, ok := promoted[q.Name]; ok {
			q.Policy = policy
		}
		if r.Queues[i] = q; !p.byWatcher() || !p.primary.beingRedeclared(q.Name) {
			r.Queues[i] = topology.buffering(q)
		}
	}
	if p.records.differs(*r) || outdated { // the record goes in before anything that it explains
		p.records.writeBoth("Record the pair on both clusters", *r)
	}
	// The holds come first, so that no queue there is ever under the primary's TTL.
	topology.copy(append(buffers.setHolds(r), policies...), r.byName(), p.record.Phase != Protected || outdated)
	buffers.declareCatches(r)
	if !tapsFirst {
		taps.create(r)
	}
	linked := p.link(upstream, topology.queues)
	adding := r.CopyUsers || p.want.CopyUsers
	accounts{p.fence(p.standby), p.users(p.primary), adding, !p.rejoining && !p.byWatcher()}.copy(r.Users)

	if !adding {
		p.checkLogins(plan.Warn)
	}
	taps.checkTappable(r.names(Copy), p.added)
	buffers.checkHolds(r, p.added)
	p.carry(p.added, true)
	topology.checkDeadLetters(plan.Warn)
	onExpiry := plan.Warn // what was accepted for a queue does not stand in the way of a repair
	if len(p.added) > 0 {
		onExpiry = plan.Block
	}
	taps.checkPolicies(r.names(Copy), append(p.primary.policiesExcept(tapsPolicy), r.tapPolicies()...), onExpiry)
	if linked {
		p.checkEncryption(upstream)
		p.checkSizeLimits("A larger one stops its queue's link")
		p.checkLinkUser(upstream.User)
	}
	p.checkAdded()
	p.explain()
	return nil
}

// upstream is the way of new links. A watcher keeps to that of the others, as its own names for the nodes may differ.
func (p *protection) upstream() (Upstream, error) {
	u := p.next.Primary.Upstream
	defined := func(l link) bool { return l.managed() && l.Defined }
	if i := slices.IndexFunc(p.links, defined); i >= 0 && p.byWatcher() && len(u.Addresses) == 0 {
		u.Addresses = p.links[i].from()
	}
	return u.resolved(p.primary)
}

func (p *protection) createVhost() {
	vhost := cluster.Vhost{Name: p.vhost, DefaultQueueType: cluster.Quorum}
	if original, ok := p.primary.FindVhost(p.vhost); ok {
		vhost.Description, vhost.Tags = original.Description, original.Tags
	}
	if !p.standby.HasVhost(p.vhost) { // with no way back, since its queues stay
		p.then("Create the vhost on "+p.standby.Context, steps.PutVhost(plan.Standby, vhost, nil).UndoneBy())
	}
}

// presentQueues lists the protected queues that the primary has, and warns of the rest.
func (p *protection) presentQueues() (queues []*cluster.Queue) {
	var gone objects
	for _, name := range p.next.names() {
		if q, ok := p.primary.queue(name); ok {
			queues = append(queues, q)
		} else {
			gone.about(p.primary.id(name), "")
		}
	}
	p.flag(plan.Warn, "queue-gone", gone, "queue", "unprotect them", "Protected, and no longer on %s", p.primary)
	return queues
}

// link makes the links that are missing, down or out of date, and reports whether there are any.
func (p *protection) link(upstream Upstream, queues []*cluster.Queue) (linked bool) {
	there, shovels, buffers := p.standby, p.shovels(p.standby), p.buffers(p.standby)
	links, entries := p.linksByQueue(), p.next.byName()
	makesUser := upstream.User == "" && !p.users(p.primary).exists(linkUser(p.vhost))
	rerouted := p.record.Phase == Protected && !sameJSON(p.record.Primary.Upstream, p.next.Primary.Upstream)
	lane := p.stage("Link %s to %s", there, p.primary)
	for _, q := range queues {
		l, entry := links[q.Name], entries[q.Name]
		exchange, to := buffers.linkExchange(entry), entry.destination()
		routed, bound := there.routesOnlyTo(exchange.Name, to), len(there.ownExchanges[exchange.Name]) > 0
		var changes []plan.Step
		// A link whose messages are to land elsewhere stops first, so that they stay in order and none arrives twice.
		redirected := l.managed() && (l.DestinationExchange != exchange.Name || bound && !routed)
		if redirected {
			changes = append(changes, shovels.unlink(l, true))
		} else if l.managed() && entry.Mode == Copy && p.failsOnSize(l) && !p.byWatcher() {
			changes = p.clearOversized(l)
		}
		if entry.Held {
			changes = append(changes, buffers.declareHeld(entry)...)
			if !p.rejoining && !routed && there.hasQueue(q.Name) && (redirected || there.depth(q.QueueID).Value > 0) {
				changes = append(changes, p.move(there, q.Name, there, to).UndoneBy(p.move(there, to, there, q.Name)))
			}
		}
		changes = append(changes, buffers.route(exchange, to)...)
		intact := l.running() && p.primary.hasQueue(l.source.Name) && slices.Equal(l.from(), upstream.Addresses)
		stamps := entry.Mode == Copy
		if redirected || (!l.managed() || !intact || rerouted || l.Stamps != stamps) && !p.leavesLink(l, entry) {
			step := shovels.start(putLink{
				Queue: q.Name, Mode: entry.Mode, Upstream: upstream, Exchange: exchange.Name, Stamps: stamps,
			})
			if !l.managed() || redirected {
				step.Undo = append(step.Undo, shovels.remove(linkName(q.Name)))
			}
			if makesUser && !linked {
				step.Undo = append(step.Undo, p.shovels(p.primary).deleteUser())
			}
			changes, linked = append(changes, step), true
		}
		lane(q.Name, changes...)
	}
	return linked
}
