package migrate

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const checkDefaultExchange = "default-exchange"

// holding is the queue that has the messages and the bindings while the queue itself is redeclared.
func (m Migration) holding() cluster.Queue {
	name := steps.HoldingPrefix + m.From.Queue
	if len(name) > amqp.MaxName {
		name = steps.HoldingPrefix + digest(m.From.Queue)
	}
	return Shape{cluster.Quorum, m.holdingArguments}.at(cluster.QueueID{Vhost: m.From.Vhost, Name: name})
}

func (p *planner) inPlace() error {
	m := &p.m
	q, err := p.old.FindQueue(m.From.id())
	if p.begins {
		if err != nil {
			return err
		}
		if q.Type == cluster.Quorum {
			p.WayBack = ""
			p.Note("%s is a quorum queue already.", q.QueueID)
			return nil
		}
		if !p.shape(q, nil) {
			return nil
		}
	}
	m.Phase, p.Confirm = Moving, m.From.Queue
	if q != nil && q.Type == m.Old.Type {
		p.describeQueue(q)
	}
	p.checkRedeclaring(m.Old.Type, m.New, m.Policy)
	p.Note("Publishers on an exchange keep publishing, but what they send just before a switch of the bindings " +
		"lands behind newer messages. Consumers can start again when the run ends.")
	p.Then("Check that it is quiet", m.subject(), awaitQuiet{m.From.id(), m.Old.Type, p.Idle}.step(), p.begin(Moving))
	addRedeclaring(&p.Plan, *m)
	p.Then("Finish", m.subject(), m.enter(Converted, Moving))
	return nil
}

// addRedeclaring takes the queue from one shape to the other. Each step passes over what is done,
// so the same steps finish a redeclaration that was cut short at any point, in either direction.
func addRedeclaring(p *plan.Plan, m Migration) {
	q, holding := m.From.id(), m.holding()
	was, now, oldPolicy, newPolicy := m.Old, m.New, (*cluster.Policy)(nil), m.Policy
	if m.Back() {
		was, now, oldPolicy, newPolicy = now, was, newPolicy, oldPolicy
	}
	// The backlog goes before the bindings, so that what is published meanwhile stays behind it.
	handOver := func(from, to cluster.QueueID, only cluster.QueueType) []plan.Step {
		move := transfer.Move{From: from, To: to, StopAtETA: from == q && !m.Back(), Succeeds: true}
		moving := moveBacklog{Guard: m.guard(), Move: move, Always: true, OnlyIf: only}
		switching := switchBindings{m.guard(), steps.Switch{Vhost: q.Vhost, From: from.Name, To: to.Name}, only}
		return []plan.Step{
			plan.NewStep(plan.Main, fmt.Sprintf("Move the messages of %s to %s", from.Name, to.Name), moving),
			plan.NewStep(plan.Main, switching.Summary(), switching),
			plan.NewStep(plan.Main, "Move what came meanwhile", moving),
		}
	}
	stage := func(title string, all ...[]plan.Step) {
		p.Then(title, m.subject(), withoutUndo(slices.Concat(all...)...)...)
	}
	hold := []plan.Step{steps.DeclareQueue(plan.Main, holding), steps.Shelter(plan.Main, holding.QueueID)}
	stage("Hold the messages in "+holding.Name, hold, handOver(q, holding.QueueID, was.Type))

	redeclare := []plan.Step{unboundQueue{m.guard(), q, was.Type}.step()}
	if m.Policy != nil {
		redeclare = append(redeclare, steps.SetPolicy(plan.Main, oldPolicy, newPolicy))
	}
	redeclare = append(redeclare, steps.DeclareQueue(plan.Main, now.at(q)))
	stage("Redeclare "+q.Name+" as a "+string(now.Type)+" queue", redeclare)

	tidy := []plan.Step{unboundQueue{m.guard(), holding.QueueID, holding.Type}.step()}
	if m.Shield != nil {
		tidy = append(tidy, steps.SetPolicy(plan.Main, m.Shield, nil))
	}
	stage("Give the messages back", handOver(holding.QueueID, q, ""), tidy)
}

// checkRedeclaring blocks on whatever would notice that the queue, now of type was, is gone for a moment.
func (p *planner) checkRedeclaring(was cluster.QueueType, now Shape, added *cluster.Policy) {
	m, id := &p.m, p.m.From.id()
	q, exists := p.old.Queue(id)
	var settings cluster.Settings
	if exists {
		settings = p.old.CompilePolicies().Settings(q)
	}
	m.holdingArguments = steps.HoldingArguments(settings, p.old.Overview.Version, cluster.Quorum)
	holding := m.holding()
	p.Then("Read the rings", m.subject(), steps.CheckSwitch(&p.Plan, plan.Main, p.old, id, holding.QueueID)...)
	if !exists || q.Type != was {
		p.Note("An earlier run stopped half way. This one finishes it; steps that are done are passed over.")
		return
	}
	status := newStatus(m.inPhase(Moving), p.o)
	if consumers := newQueueIndex(p.old.Snapshot).figures(id).Consumers.Value; consumers > 0 {
		p.Check(plan.Check{ID: "consumers-attached", Verdict: plan.Block, Final: true, Transient: true,
			Summary: fmt.Sprintf("%s has %s, and the broker would cancel them", id.Name, text.Count(consumers, "consumer")),
			Remedy:  "stop them for the length of the run, or migrate with --to-queue",
			Objects: slice.Map(slice.Filter(status.Clients, Client.consumes), Client.object)})
	} else if h := q.Holdings(); h.Unacked.Value+h.Held.Value > 0 {
		p.Check(plan.Check{ID: "holds-messages", Verdict: plan.Block, Final: true, Transient: true,
			Summary: fmt.Sprintf("%s holds %s, and only ready ones can be moved", id.Name, h),
			Remedy:  "stop the clients that poll it, and give its dead letters a route"})
	} else {
		p.Pass("consumers-attached", "%s has no consumer", id.Name)
	}
	p.checkDefaultExchange(&status)

	if limits := steps.HoldingLimits(p.old.Snapshot, &holding, settings); limits != "" {
		p.flag(plan.Block, "holding-limited", "An operator policy would put a TTL or a limit on the holding queue",
			p.old.AskProvider("exclude "+steps.HoldingPrefix+"* from it"),
			[]plan.Object{plan.About(holding.QueueID, "%s", limits)})
	}
	pair := status.firstPair()
	next, fed := now.at(id), pair.Old.In.Value+pair.New.In.Value > 0
	all := policiesWith(p.old.Snapshot, added)
	most := all.Settings(&next).MaxLength
	if most.Known && (q.Ready.Value > most.Value || fed && q.Ready.Value == most.Value) {
		p.flag(plan.Block, "destination-fills", "The queue is at its length limit, "+
			"so what is published meanwhile would not fit back in", "raise the limit, or consume some first",
			[]plan.Object{plan.About(id, "%s, limit %s", text.Count(q.Ready.Value, "message"), text.Number(most.Value))})
	}
	carried := transfer.Move{From: id, To: holding.QueueID, StopAtETA: !m.Back()}.Carry(plan.Main, p.old.Snapshot, all)
	carried.Lasting = true // through the holding queue
	p.Carry(carried)
	p.Check(moveChecks(p.o, plan.Main, transfer.Move{From: id, To: holding.QueueID})...)
}

func (p *planner) checkDefaultExchange(status *Status) {
	id := p.m.From.id()
	block := plan.Check{
		ID: checkDefaultExchange, Verdict: plan.Block,
		Remedy: "stop those publishers for the length of the run, or migrate with --to-queue",
	}
	for _, q := range p.old.DeadLetteringTo(id, p.old.CompilePolicies()) {
		if q.Messages != cluster.Known[int64](0) {
			block.Objects = append(block.Objects,
				plan.About(q.QueueID, "holds messages, and dead-letters to %s by name", id.Name))
		}
	}
	switch {
	case publishedByName(p.m, p.old.Snapshot):
		block.Transient = true
		block.Summary = "The vhost's default exchange is in use, and a message sent to " + id.Name +
			" by name would be dropped while it is redeclared"
		for _, c := range slice.Filter(status.Clients, func(c Client) bool { return c.Publishes }) {
			block.Objects = append(block.Objects, plan.Object{Name: c.Label(), Detail: "may be the publisher: " + c.Doing()})
		}
	case block.Objects != nil:
		block.Summary = "A message dead-lettered to " + id.Name + " would be dropped while it is redeclared"
		block.Remedy = "wait until those queues are empty"
	case p.old.Overview.RatesMode == "none":
		block.Summary = "The broker keeps no message rates, so whether anyone publishes to " + id.Name + " by name is unknown"
	case p.Idle == 0:
		p.Warn(checkDefaultExchange, "",
			"The default exchange is not watched, so a message sent to %s by name could be dropped", id.Name)
		return
	default:
		p.Pass(checkDefaultExchange, "The default exchange is idle now; the run first watches it for %s",
			text.Duration(p.Idle))
		return
	}
	p.Check(block)
}
