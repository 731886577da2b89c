package dr

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/plan"
)

// exchanges are a side's own in the pair's vhost, that outlive their clients.
func (p *pair) exchanges(side plan.Side) []cluster.Exchange {
	return slices.DeleteFunc(slices.Clone(side.Exchanges), func(e cluster.Exchange) bool {
		return e.Vhost != p.vhost || e.Name == "" || strings.HasPrefix(e.Name, "amq.")
	})
}

// bindings indexes a side's bindings by their destination.
type bindings map[[2]string][]cluster.Binding

func (p *pair) bindings(side plan.Side) bindings {
	index := bindings{}
	for _, b := range side.Bindings {
		if key := [2]string{b.DestinationType, b.Destination}; b.Vhost == p.vhost {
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

// drift is what the standby lacks of the primary's topology for some queues.
type drift struct {
	exchanges []cluster.Exchange
	// retyped are exchanges that the standby has with another type.
	retyped []plan.Object
	// between are bindings from exchange to exchange, and bound those of queues.
	between []cluster.Binding
	bound   map[string][]cluster.Binding
}

func (p *pair) drift(queues []*cluster.Queue) drift {
	d, there, types := drift{bound: map[string][]cluster.Binding{}}, p.bindings(p.standby), map[string]string{}
	for _, e := range p.exchanges(p.standby) {
		types[e.Name] = e.Type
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
		switch kind, ok := types[e.Name]; {
		case !ok && (e.Durable && !e.AutoDelete || needed[e.Name]):
			d.exchanges = append(d.exchanges, e)
		case !ok:
			skipped[e.Name] = true // a client's own, which it declares again
		case kind != e.Type:
			d.retyped = append(d.retyped, plan.Object{Vhost: p.vhost, Name: e.Name, Detail: e.Type + " on the primary, " + kind + " on the standby"})
		}
	}
	for _, b := range p.primary.Bindings {
		if b.Vhost == p.vhost && b.DestinationType == cluster.ToExchange && !skipped[b.Source] && !skipped[b.Destination] {
			d.between = append(d.between, there.lacking([]cluster.Binding{b}, b.Destination)...)
		}
	}
	return d
}

// furnish gives the standby what clients will need for these queues, and returns the policy that each is under once promoted.
// The holds come first, so that no queue there is ever under the primary's TTL.
func (p *pair) furnish(queues []*cluster.Queue, holds []plan.Step) map[string]cluster.Table {
	const role = plan.Standby
	d := p.drift(queues)
	p.flag(plan.Block, "exchange-differs", d.retyped, "exchange", "Messages would be routed otherwise on "+p.standby.Context, "delete each there, and plan again")
	policies, promoted := p.policySteps(queues)
	p.plan.Then("Set the policies on "+p.standby.Context, p.vhost, append(holds, policies...)...)

	var exchanges, lanes []plan.Lane
	for _, e := range d.exchanges {
		exchanges = append(exchanges, lane(e.Name, steps.DeclareExchange(role, e)))
	}
	p.plan.Add("Declare the exchanges on "+p.standby.Context, 0, exchanges...)
	for _, q := range queues {
		var changes []plan.Step
		if !p.exists(p.standby, q.Name) {
			declare := steps.DeclareQueue(role, p.counterpart(q))
			declare.Undo = nil // it will hold messages
			changes = append(changes, declare)
		}
		lanes = append(lanes, lane(q.Name, append(changes, bindSteps(role, d.bound[q.Name])...)...))
	}
	p.plan.Add("Declare and bind the queues on "+p.standby.Context, 0, append(lanes, lane("exchanges", bindSteps(role, d.between)...))...)
	return promoted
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
