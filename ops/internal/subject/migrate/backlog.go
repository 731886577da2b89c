package migrate

import (
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// carryOn adds the stages that every route but the one in place ends with. next is the new side once prepared.
func (p *planner) carryOn(next *cluster.Snapshot) {
	m, o := p.m.inPhase(Moving), p.o
	o.Sides = map[plan.Role]plan.Side{plan.Main: p.old, plan.Destination: {Snapshot: next, Target: p.next.Target}}
	status := newStatus(m, o)
	p.checkMoves(o, &status)
	p.Add("Move the backlog", transfer.AtOnce, status.backlogLanes()...)
	p.Then("Wait for the clients", m.subject(), followBacklog{m, p.Wait}.step(), m.enter(Drained, Moving))
	p.describeClients(&status)
}

// inRetention reports, and says, that there is nothing to do until the old side is retired.
func (p *planner) inRetention() bool {
	status := newStatus(p.m, p.o)
	if p.found != Drained || !status.Idle() {
		return false
	}
	p.Pass("idle", "%s is empty and unused, and has been for %s",
		capitalised(p.m.end(plan.Main).name), text.Duration(p.o.Now.Sub(p.m.IdleSince)))
	if left := status.RetentionLeft(); left > 0 {
		p.Note("In %s it can be deleted with `%s`.", text.Duration(left), commandLine(p.m.Retire()))
	} else {
		p.Note("It can be deleted with `%s`.", commandLine(p.m.Retire()))
	}
	return true
}

func (s *Status) backlogLanes() (lanes []plan.Lane) {
	from, to := s.direction()
	for _, pair := range s.Queues {
		leaving, arriving := s.Ends(pair)
		if !leaving.Exists() || !arriving.Exists() || leaving.Ready == cluster.Known[int64](0) || leaving.stays {
			continue
		}
		what := "the backlog"
		if leaving.Ready.Known {
			what = text.Count(leaving.Ready.Value, "message")
		}
		move := moveBacklog{Guard: s.guard(), Move: s.move(leaving.QueueID), Renew: arriving.expires}
		step := plan.NewStep(from.role, "Move "+what+" to "+to.name, move)
		lanes = append(lanes, plan.Lane{Subject: leaving.String(), Steps: []plan.Step{step}})
	}
	return lanes
}

// checkMoves judges each pair that has something to move as `warren move` would.
func (p *planner) checkMoves(o plan.Observation, s *Status) {
	from, to := s.direction()
	var moves []transfer.Move
	side := o.Sides[from.side].Snapshot
	policies := side.CompilePolicies()
	for _, pair := range s.Queues {
		leaving, arriving := s.Ends(pair)
		if !leaving.Exists() {
			continue
		}
		move := s.move(leaving.QueueID)
		carried := move.Carry(from.role, side, policies)
		carried.Role, carried.Lasting = from.side, true
		if p.Carry(carried); arriving.Exists() && leaving.Messages() != cluster.Known[int64](0) {
			move.ToRole = to.side
			moves = append(moves, move)
		}
	}
	for _, check := range moveChecks(o, from.side, moves...) {
		// A new worker may be declaring its levels just now.
		if s.Celery && check.Final && check.Transient && p.Wait > 0 {
			check.Verdict, check.Final = plan.Warn, false
		}
		p.Check(check)
	}
}

// moveChecks leaves out the old consumers, since a migration shares the queue with them or has its own check.
func moveChecks(o plan.Observation, side plan.Role, moves ...transfer.Move) []plan.Check {
	var judged plan.Plan
	transfer.Check(&judged, o, side, moves...)
	return slice.Filter(judged.Checks, func(c plan.Check) bool { return c.ID != "source-consumers" })
}

func (p *planner) describeClients(s *Status) {
	from, to := s.direction()
	clients := slice.Map(slice.Filter(s.Clients, func(c Client) bool { return c.consumes() || !s.ofQueue() }),
		Client.object)
	p.flag(plan.Warn, "clients-remain", text.CountVerb(len(clients), "client", "is", "are")+" still on "+from.name,
		"start consumers on "+to.name+", then move the publishers, then stop the other consumers", clients)
	if s.ofQueue() {
		p.Note("Who publishes to %s by name is %s.", from.name, s.publisherWords())
	}
	if !s.Back() {
		p.Note("Once %s has been empty and unused for %s, `%s` deletes it.",
			from.name, text.Duration(s.retention().Period), commandLine(s.Retire()))
	}
}

// capitalised starts a sentence with the name of a side. A user's own name stays as it is.
func capitalised(name string) string {
	if strings.HasPrefix(name, "vhost ") || strings.HasPrefix(name, "the old ") {
		return strings.ToUpper(name[:1]) + name[1:]
	}
	return name
}
