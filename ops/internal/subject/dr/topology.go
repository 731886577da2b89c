package dr

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// exchanges are a side's own in the pair's vhost, that outlive their clients.
func (p *pair) exchanges(side plan.Side) []cluster.Exchange {
	return slices.DeleteFunc(slices.Clone(side.Exchanges), func(e cluster.Exchange) bool {
		return e.Vhost != p.vhost || e.Name == "" || strings.HasPrefix(e.Name, "amq.") || ours(e.Name)
	})
}

// bindings indexes a side's bindings by their destination, without those of the links' own exchanges.
type bindings map[[2]string][]cluster.Binding

func (p *pair) bindings(side plan.Side) bindings {
	index := bindings{}
	for _, b := range side.Bindings {
		if key := [2]string{b.DestinationType, b.Destination}; b.Vhost == p.vhost && !ours(b.Source) {
			index[key] = append(index[key], b)
		}
	}
	return index
}

func (index bindings) of(queue string) []cluster.Binding {
	return index[[2]string{cluster.ToQueue, queue}]
}

// lacking gives each binding the destination to, and keeps those that index does not have.
func (index bindings) lacking(wanted []cluster.Binding, to string) (missing []cluster.Binding) {
	for _, b := range wanted {
		b.Destination = to
		if !slices.ContainsFunc(index[[2]string{b.DestinationType, to}], b.Same) {
			missing = append(missing, b)
		}
	}
	return missing
}

// extra are the bindings of a tap that its queue does not have.
func (index bindings) extra(tap, queue string) []cluster.Binding {
	extra := index.lacking(index.of(tap), queue)
	for i := range extra {
		extra[i].Destination = tap
	}
	return extra
}

// drift is how the standby differs from the primary's topology for some queues.
type drift struct {
	exchanges []cluster.Exchange
	// retyped are exchanges that the standby has with another type, or other arguments.
	retyped []plan.Object
	// between are bindings from exchange to exchange, and bound those of queues.
	between []cluster.Binding
	bound   map[string][]cluster.Binding
	// allBetween is between with those that the standby has already.
	allBetween []cluster.Binding
	// extra are bindings that the primary does not have, though it has both their ends.
	extra []cluster.Binding
}

func (p *pair) drift(queues []*cluster.Queue) drift {
	d, there, twins := drift{bound: map[string][]cluster.Binding{}}, p.bindings(p.standby), map[string]cluster.Exchange{}
	for _, e := range p.exchanges(p.standby) {
		twins[e.Name] = e
	}
	here, needed := p.bindings(p.primary), map[string]bool{}
	for _, q := range queues {
		d.bound[q.Name] = there.lacking(here.of(q.Name), q.Name)
		for _, b := range here.of(q.Name) {
			needed[b.Source] = true
		}
	}
	skipped := map[string]bool{}
	for _, e := range p.exchanges(p.primary) {
		switch twin, ok := twins[e.Name]; {
		case !ok && (e.Durable && !e.AutoDelete || needed[e.Name]):
			d.exchanges = append(d.exchanges, e)
		case !ok:
			skipped[e.Name] = true // a client's own, which it declares again
		case twin.Type != e.Type:
			d.retyped = append(d.retyped, plan.Object{Vhost: p.vhost, Name: e.Name, Detail: e.Type + " on the primary, " + twin.Type + " on the standby"})
		case !twin.Arguments.Equal(e.Arguments):
			d.retyped = append(d.retyped, plan.Object{Vhost: p.vhost, Name: e.Name, Detail: e.Arguments.Words() + " on the primary, " + twin.Arguments.Words() + " on the standby"})
		}
	}
	for _, b := range p.primary.Bindings {
		if b.Vhost == p.vhost && b.DestinationType == cluster.ToExchange && !ours(b.Source) && !skipped[b.Source] && !skipped[b.Destination] {
			d.allBetween = append(d.allBetween, b)
			d.between = append(d.between, there.lacking([]cluster.Binding{b}, b.Destination)...)
		}
	}
	exchanges, copied := map[string]bool{}, map[string]bool{}
	for _, e := range p.primary.Exchanges {
		exchanges[e.Name] = exchanges[e.Name] || e.Vhost == p.vhost && !ours(e.Name)
	}
	for _, q := range queues {
		copied[q.Name] = true
	}
	for _, b := range p.standby.Bindings {
		if ends := map[string]map[string]bool{cluster.ToQueue: copied, cluster.ToExchange: exchanges}; b.Vhost == p.vhost && exchanges[b.Source] && ends[b.DestinationType][b.Destination] {
			d.extra = append(d.extra, here.lacking([]cluster.Binding{b}, b.Destination)...)
		}
	}
	return d
}

// furnish gives the standby what clients will need for these queues, and returns the policy that each is under once promoted.
// The holds come first, so that no queue there is ever under the primary's TTL. Those that later has as Expiring are not declared.
func (p *pair) furnish(queues []*cluster.Queue, holds []plan.Step, later map[string]protected) map[string]cluster.Table {
	const role = plan.Standby
	d := p.drift(queues)
	p.flag(plan.Block, "exchange-differs", d.retyped, "exchange", "Messages would be routed otherwise on "+p.standby.Context, "delete each there, and plan again")
	p.checkArguments(queues)
	policies, promoted := p.policySteps(queues)
	p.plan.Then("Set the policies on "+p.standby.Context, p.vhost, append(holds, policies...)...)

	var exchanges, lanes []plan.Lane
	for _, e := range d.exchanges {
		exchanges = append(exchanges, lane(e.Name, steps.DeclareExchange(role, e)))
	}
	p.plan.Add("Declare the exchanges on "+p.standby.Context, 0, exchanges...)
	wanted, missing := d.allBetween, d.between
	index := p.bindings(p.primary)
	for _, q := range queues {
		binds := p.copySteps(role, d.bound[q.Name])
		if later[q.Name].Expiring == nil {
			lanes = append(lanes, lane(q.Name, append(p.declareLasting(p.counterpart(q)), binds...)...))
			wanted, missing = append(wanted, index.of(q.Name)...), append(missing, d.bound[q.Name]...)
		}
	}
	p.plan.Add("Declare and bind the queues on "+p.standby.Context, 0, append(lanes, lane("exchanges", p.copySteps(role, d.between)...))...)
	p.plan.Then("Remove the bindings that "+p.primary.Context+" no longer has", p.vhost, unbindSteps(role, d.extra)...)
	repairing := later != nil && p.record.Phase == Protected && p.record.Version == recordVersion
	p.orderRings(wanted, missing, !repairing)
	return promoted
}

// checkArguments blocks on a queue that the standby has with another TTL, limit or dead-lettering.
func (p *pair) checkArguments(queues []*cluster.Queue) {
	version, onPrimary := p.standby.Overview.Version, p.primary.CompilePolicies()
	var unlike []plan.Object
	for _, q := range queues {
		settings := func(of cluster.Queue) cluster.Settings {
			arguments, _ := definitions.QuorumArguments(of.Arguments, version)
			return cluster.SettingsOf(cluster.Quorum, arguments, p.policyFor(q, onPrimary), version)
		}
		if changes := settings(*q).Differences(settings(p.counterpart(q))); len(changes) > 0 {
			unlike = append(unlike, plan.About(q.QueueID, "%s", strings.Join(changes, "; ")))
		}
	}
	p.flag(plan.Block, "queue-differs", unlike, "queue", "Messages would expire, overflow or be dead-lettered otherwise on "+p.standby.Context, "delete each there, and run `warren dr protect`")
}

// copySteps is bindSteps for copies of the primary's bindings, which the plan checks to be exact.
func (p *pair) copySteps(role plan.Role, bindings []cluster.Binding) []plan.Step {
	p.copies = append(p.copies, bindings...)
	return bindSteps(role, bindings)
}

func bindSteps(role plan.Role, bindings []cluster.Binding) (changes []plan.Step) {
	for _, b := range bindings {
		changes = append(changes, steps.Bind(role, b))
	}
	return changes
}

func unbindSteps(role plan.Role, bindings []cluster.Binding) (changes []plan.Step) {
	for _, b := range bindings {
		changes = append(changes, steps.Unbind(role, b))
	}
	return changes
}

// unprotected lists the primary's lasting queues that are in neither the record nor a link.
func (p *pair) unprotected(r *record) (queues []plan.Object) {
	covered := map[string]bool{}
	for _, q := range r.Queues {
		covered[q.Name] = true
	}
	for _, l := range p.links {
		covered[l.source.Name], covered[l.queue()] = true, true
	}
	for _, q := range p.queues(p.primary) {
		if !covered[q.Name] && !ours(q.Name) && q.Durable && !q.Exclusive && !q.AutoDelete {
			detail := messages(q.Messages)
			if q.Type == cluster.Stream {
				detail = "a stream, which a link cannot follow"
			}
			queues = append(queues, plan.About(q.QueueID, "%s", detail))
		}
	}
	return queues
}

// checkDeadLetters finds the queues whose dead letters would have nowhere to go on the standby. With
// grave it blocks on those that hold messages which are bound to expire, and otherwise it warns.
func (p *pair) checkDeadLetters(queues []*cluster.Queue, grave bool) {
	set, router, there := p.primary.CompilePolicies(), cluster.NewRouter(p.primary.Snapshot), map[string]bool{}
	for _, q := range slices.Concat(queues, p.queues(p.standby)) {
		there[q.Name] = true
	}
	found := map[plan.Verdict][]plan.Object{}
	for _, q := range queues {
		settings := set.Settings(q)
		var targets []string
		for _, b := range router.DeadLetterRoutes(p.vhost, settings) {
			targets = append(targets, b.Destination)
		}
		slices.Sort(targets)
		if targets = slices.DeleteFunc(targets, func(name string) bool { return there[name] || ours(name) }); len(targets) > 0 {
			verdict := plan.Warn
			if grave && q.Messages != cluster.Known[int64](0) && (settings.MessageTTL.Known || q.Consumers.Value == 0) {
				verdict = plan.Block
			}
			found[verdict] = append(found[verdict], plan.About(q.QueueID, "to %s", text.List(slices.Compact(targets), 3)))
		}
	}
	for _, verdict := range []plan.Verdict{plan.Block, plan.Warn} {
		p.flag(verdict, "dead-letters-lost", found[verdict], "queue", "Dead letters would be dropped on "+p.standby.Context+", which lacks the queues that they go to", "protect those queues too")
	}
}
