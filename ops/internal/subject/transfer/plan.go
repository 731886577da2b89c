package transfer

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func Plan(o plan.Observation, m Move) (plan.Plan, error) {
	source, destination := o.Main(), o.Sides[cmp.Or(m.ToRole, plan.Main)]
	to := m.To.String()
	if m.ToRole != "" {
		to += " on " + destination.Context
	}
	p := plan.Plan{Title: fmt.Sprintf("Move messages from %s on %s to %s", m.From, source.Context, to)}
	if m.ToRole == "" {
		p.Title = fmt.Sprintf("Move messages from %s to %s on %s", m.From, m.To, source.Context)
	}
	if !p.Require(source.Snapshot, cluster.PartQueues) || !p.Require(destination.Snapshot, cluster.PartQueues) {
		return p, nil
	}
	from, err := source.FindQueue(m.From)
	if err = cmp.Or(err, m.checkNames(source, destination)); err != nil {
		return p, err
	}
	p.Counts = map[string]int64{"moved": 0}
	var matches cluster.Opt[int64]
	if m.Only.IsZero() {
		PutBackFirst(&p, o, m.From)
	} else {
		matches = m.Only.Check(&p, o, m.From)
	}
	Check(&p, o, plan.Main, m)
	p.Carry(m.Carry(plan.Main, source.Snapshot, source.CompilePolicies()))
	if q, ok := destination.Queue(m.To); ok {
		m.describe(&p, from, q, to)
	} else {
		p.Check(missingDestination(m, to))
	}
	if destination.ReadOnly && !source.ReadOnly {
		p.Refuse("read-only", "drop read_only from its context", "%s is open in read-only mode", destination.Context)
	}
	if from.Ready.Known {
		p.Counts["remaining"] = from.Holdings().Total().Value
	}
	if matches == cluster.Known[int64](0) {
		p.Changes = nil
		return p, nil
	}
	p.Then("Move", m.From.String(), m.Step(plan.Main).Final())
	p.Note("A message leaves the source only once the destination has confirmed it. "+
		"A crash can repeat up to %s messages; a stop repeats none, or says so.", text.Number(mover.DefaultWindow))
	p.Note("A message that cannot be moved goes to %s.", m.parking())
	p.Note("Routing keys are kept by way of a temporary exchange, so warren's user must be able to %s.",
		rightsAtDestination)
	p.WayBack = "another move, with the two queues swapped"
	if m.Celery != nil {
		p.WayBack += "; a delayed task can be moved back once it is due"
		m.describeApplication(&p, source)
	}
	return p, nil
}

func (m Move) checkNames(source, destination plan.Side) error {
	parking := cluster.QueueID{Vhost: m.From.Vhost, Name: m.Parking}
	same := source.SameCluster(destination.Snapshot)
	switch {
	case same && m.From == m.To:
		return plan.BadInput("the source and the destination are one queue, %s on %s; name another with --to-queue, "+
			"--to-vhost or --to", m.From, source.Context)
	case parking == m.From, same && parking == m.To:
		return plan.BadInput("--parking-queue must be neither the source nor the destination; name another queue")
	case len(m.Parking) > amqp.MaxName, strings.HasPrefix(m.Parking, "amq."):
		return plan.BadInput("--parking-queue must have at most %d bytes, and not start with amq.; name another queue",
			amqp.MaxName)
	}
	return nil
}

// missingDestination blocks, where a shovel would declare a classic queue under a misspelt name.
func missingDestination(m Move, to string) plan.Check {
	check := plan.Check{
		ID: "destination-missing", Verdict: plan.Block, Final: true, Transient: true, Summary: "There is no queue " + to,
		Remedy: "check the name, or declare it first; `warren migrate` declares queues and moves their bindings too",
	}
	if m.Celery != nil {
		check.Remedy = "start one Celery 5.5 worker there with the settings below; it declares the queue and the delay levels"
	}
	return check
}

func (m Move) describe(p *plan.Plan, from, to *cluster.Queue, toName string) {
	moving := cluster.Opt[int64]{Value: min(from.Ready.Value, cmp.Or(m.most(), from.Ready.Value)), Known: from.Ready.Known}
	ready := func(n cluster.Opt[int64], change int64) string {
		if !n.Known || !moving.Known || change != 0 && !m.Only.IsZero() && m.Only.Most == 0 {
			return "?"
		}
		return text.Number(n.Value+change) + " ready"
	}
	after := ready(to.Ready, moving.Value)
	if m.Celery != nil {
		after += " or delayed"
	}
	p.Change(fmt.Sprintf("%s (%s)", m.From, from.Type), ready(from.Ready, 0), ready(from.Ready, -moving.Value))
	p.Change(fmt.Sprintf("%s (%s)", toName, to.Type), ready(to.Ready, 0), after)
	if m.Rate > 0 && moving.Value > 0 {
		seconds := max(float64(moving.Value)/m.Rate, 1)
		p.Note("At %s a second this takes %s.", text.Number(int64(m.Rate)), text.Duration(time.Duration(seconds)*time.Second))
	}
	if m.Follow {
		p.Note("It goes on until it is stopped, and leaves a heartbeat for the Overview.")
	}
}

func (m Move) describeApplication(p *plan.Plan, source plan.Side) {
	if m.ToRole == "" && m.From.Vhost == m.To.Vhost {
		p.Note(`The application must declare %s with {"x-queue-type": "quorum"} on a topic exchange, and publish to it.`,
			m.To.Name)
		return
	}
	p.Note("The application's side, for its Celery settings. Roll out %s=1; old and new pods can run side by side. "+
		"Celery's control, event and reply queues stay behind.", celery.Switch)
	p.Notes = append(p.Notes, celery.Settings(source.Snapshot, m.From.Vhost, m.To.Vhost)...)
}
