package dr

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// declareExpiring makes the queues that would not have lasted on the standby.
func (p *pair) declareExpiring(r *record) {
	var lanes []plan.Lane
	for _, q := range r.Queues {
		if d := q.Expiring; d != nil {
			changes := p.declareLasting(cluster.Queue{QueueID: p.id(q.Name), Type: cluster.Quorum, Durable: true, Arguments: d.Arguments})
			for _, bind := range bindSteps(plan.Standby, d.Bindings) {
				changes = append(changes, bind.Optional()) // a missing exchange must not hold a failover up
			}
			lanes = append(lanes, lane(q.Name, changes...))
		}
	}
	p.plan.Add("Declare the queues that expire when unused", 0, lanes...)
}

// emptyHeld moves what waits in held queues into the applications' queues. Early, before
// clients are let in, it takes what fits; otherwise it waits for consumers to make room.
func (p *pair) emptyHeld(role plan.Role, queues []protected, early bool) (lanes []plan.Lane) {
	for _, q := range queues {
		if held := heldName(q.Name); p.exists(p.Sides[role], held) {
			step := plan.NewStep(role, "Move the messages of "+held+" to "+q.Name, handOver{p.guard(), p.id(held), p.id(q.Name), role, early})
			if early { // a rollback has shut the clients out again by then
				step = step.UndoneBy(p.handOverStep(role, q.Name, role, held))
			}
			lanes = append(lanes, lane(q.Name, step))
		}
	}
	return lanes
}

// fillQueues gives the standby's queues their messages, oldest first, once its holds are gone.
func (p *pair) fillQueues(r *record) {
	caught := p.emptyCatch(plan.Standby, Move, plan.Standby, r.Queues)
	for i := range caught {
		caught[i] = caught[i].Optional() // deliverRest tries again
	}
	p.plan.Then("Return what was caught", p.vhost, caught...)
	p.plan.Add("Fill the queues from what was held", 0, p.emptyHeld(plan.Standby, r.Queues, true)...)
}

func (p *pair) handOverStep(role plan.Role, from string, toRole plan.Role, to string) plan.Step {
	where := to
	if toRole != role {
		where = p.Sides[toRole].Context
	}
	return plan.NewStep(role, "Move the messages of "+from+" to "+where, handOver{guard: p.guard(), From: p.id(from), To: p.id(to), ToRole: toRole})
}

// emptyCatch sends what a side's catch has for some queues to those queues, on the cluster that has toRole.
func (p *pair) emptyCatch(role plan.Role, mode Mode, toRole plan.Role, queues []protected) []plan.Step {
	if !p.exists(p.Sides[role], catchName(mode)) {
		return nil
	}
	step := restore{guard: p.guard(), Mode: mode, ToRole: toRole}
	for _, q := range queues {
		step.Queues = append(step.Queues, q.Name)
	}
	return []plan.Step{plan.NewStep(role, "Return what "+catchName(mode)+" has caught to its queues", step)}
}

// dropInlets deletes the exchanges of links that are gone.
func (p *pair) dropInlets(role plan.Role, queues []protected) (lanes []plan.Lane) {
	index := p.plumbing(p.Sides[role])
	for _, q := range queues {
		if p.exists(p.Sides[role], catchName(q.Mode)) { // no link had an exchange without one
			lanes = append(lanes, lane(q.Name, p.dropExchange(role, index, p.inlet(q))...))
		}
	}
	return lanes
}

// dropCatch deletes a catch, after last has emptied it. Without last, it has only copies that nobody needs.
func (p *pair) dropCatch(role plan.Role, mode Mode, last []plan.Step) []plan.Step {
	side, name := p.Sides[role], catchName(mode)
	if !p.exists(side, name) {
		return nil
	}
	changes := p.dropExchange(role, p.plumbing(side), p.fanout(name))
	if last == nil {
		return append(changes, p.deleteTap(role, name).UndoneBy(steps.DeclareQueue(role, p.ownQueue(side, name))))
	}
	return slices.Concat(changes, last, p.dropEmpty(role, name))
}

// deliverRest ends a promotion, once clients are in: nothing stays in a held queue or in these catches, and those go.
func (p *pair) deliverRest(role plan.Role, r *record, catches ...Mode) {
	p.plan.Add("Remove the links' exchanges", 0, p.dropInlets(role, r.Queues)...)
	lanes := p.emptyHeld(role, r.Queues, false)
	for i, l := range lanes {
		lanes[i].Steps = append(l.Steps, p.dropEmpty(role, heldName(l.Subject))...)
	}
	p.plan.Add("Deliver what is still held back, and remove the held queues", 0, lanes...)
	lanes = nil
	for _, mode := range catches {
		lanes = append(lanes, lane(catchName(mode), p.dropCatch(role, mode, p.emptyCatch(role, mode, role, r.Queues))...))
	}
	p.plan.Add("Deliver what was caught, and remove the catch", 0, lanes...)
	p.dropImportedTaps(role)
}

// dropImportedTaps removes taps from a cluster that no link reads. They came with the other's definitions, and would fill for ever.
func (p *pair) dropImportedTaps(role plan.Role) {
	var lanes []plan.Lane
	for _, tap := range p.taps(p.Sides[role]) {
		lanes = append(lanes, lane(tap, p.deleteTap(role, tap)))
	}
	p.plan.Add("Remove the taps that "+p.Sides[role].Context+" has imported", 0, lanes...)
}

// checkHeldBack blocks while a promoted cluster has messages that its failover has not delivered.
func (p *pair) checkHeldBack() {
	var held []plan.Object
	names := []string{catchName(Copy), catchName(Move)}
	for _, q := range p.record.Queues {
		names = append(names, heldName(q.Name))
	}
	for _, name := range names {
		if q, ok := p.primary.Queue(p.id(name)); ok && q.Messages != cluster.Known[int64](0) {
			held = append(held, plan.About(q.QueueID, "%s", messages(q.Messages)))
		}
	}
	p.plan.Flag(plan.Check{
		ID: "held-back", Verdict: plan.Block, Fix: p.request("dr failover"), Remedy: "deliver them with `warren dr failover`",
		Summary: "The promotion of " + p.primary.Context + " has left messages in " + text.Count(len(held), "queue") + " of warren's",
	}, held)
}
