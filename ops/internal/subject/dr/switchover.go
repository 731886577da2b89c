package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Switchover plans a change of roles that loses and replays nothing. For one that stopped half way, it plans the rest.
func Switchover(o plan.Observation, vhost string, shovels []string) (plan.Plan, error) {
	p := newPair(o, vhost)
	if p.record.Phase == Promoted {
		return p.finishPromotion(), nil
	}
	p.plan.Title = fmt.Sprintf("Switch vhost %s over from %s to %s", vhost, p.primary.Context, p.standby.Context)
	if !p.primary.Reachable() {
		p.plan.Check(plan.Check{
			ID: "unreachable", Verdict: plan.Block, Final: true, Transient: true, Fix: p.request("dr failover"),
			Summary: "The primary, " + p.primary.Context + ", does not answer, and a switchover takes its messages from it",
			Remedy:  "if it is lost, use `warren dr failover`",
		})
		return p.done(), nil
	}
	if !p.sound(slices.Concat(withoutCounts(), VhostParts()), plan.Primary, plan.Standby) {
		return p.done(), nil
	}
	if err := p.narrow(shovels); err != nil {
		return p.plan, err
	}
	if !p.checkLinked() {
		return p.done(), nil
	}
	users := p.appUsers(plan.Primary)
	routes := p.checkSwitch(users)
	p.switchSteps(routes, users)
	p.plan.Confirm = p.primary.Context
	p.plan.Note("Clients are cut off from the fence until the messages have moved. They must then connect to %s: %s.",
		p.standby.Context, text.List(slices.Concat(endpoints(p.standby, true), endpoints(p.standby, false)), 6))
	p.plan.Note("No link leads back until `warren dr failback` makes %s the standby.", p.primary.Context)
	p.plan.WayBack = "if it stops half way, warren resume or warren rollback; afterwards, warren dr failback and warren dr switchover"
	return p.done(), nil
}

func (p *pair) switchSteps(routes []route, users []string) {
	var queues []*cluster.Queue
	for _, r := range routes {
		if q, _ := p.primary.Queue(r.served); r.served == r.landing {
			queues = append(queues, q)
		}
	}
	// The record takes in the operator's shovels, so that their queues are not forgotten once they are removed.
	r := p.next(Switching)
	p.adopt(&r)
	r.Users = users
	promoted := p.furnish(queues, nil, nil)
	p.checkDeadLetters(queues, true)
	p.checkExpiry(queues)
	for i, q := range r.Queues {
		r.Queues[i].Policy = promoted[q.Name]
	}
	// Once real messages are on the standby, its queues must never be taken for the copy again.
	copyInPlace := p.record.Phase != Moving
	if copyInPlace {
		p.writeBoth("Record that a switchover has begun", r)
	}
	p.quiesce(routes, users)
	var lanes []plan.Lane
	for _, l := range p.links {
		// What a tap still holds is in its queue too, or has been processed.
		lanes = append(lanes, lane(l.queue(), p.unlink(l, l.mode == Move)))
	}
	p.plan.Add("Remove the links", 0, lanes...)
	if copyInPlace {
		p.setCopiesAside(routes, r.Serial)
		r.Serial, r.Phase = r.Serial+1, Moving
		onStandby, onPrimary := p.write(plan.Standby, plan.Standby, r), p.write(plan.Primary, plan.Primary, r)
		if copied := r.names(Copy); len(copied) > 0 {
			// A rollback moves messages back past the taps, which must not read as a gap in the copy.
			onPrimary.Undo = append(onPrimary.Undo, p.stampStep(copied, true))
		}
		p.plan.Then("Record that the copy is out of the way", p.vhost, onStandby, onPrimary)
	}
	p.releaseCopies()
	p.moveBacklog(routes)
	p.fillQueues(&r)
	p.removeTaps()
	p.plan.Then("Remove the copies that had expired", p.vhost, p.dropCatch(plan.Standby, Copy, nil)...)

	r.Serial, r.Phase, r.Primary, r.Standby, r.Emptied = r.Serial+1, Promoted, r.Standby, r.Primary, true
	p.plan.Then("Record the new roles", p.vhost, p.write(plan.Standby, plan.Primary, r), p.write(plan.Primary, plan.Standby, r))
	p.open(plan.Standby, &r)
	p.deliverRest(plan.Standby, &r, Move)
}

// quiesce leaves the primary's queues with exactly the messages that are not processed.
func (p *pair) quiesce(routes []route, users []string) {
	const role = plan.Primary
	if len(users) == 0 {
		return
	}
	var fences, closes []plan.Lane
	for _, user := range users {
		if !fenced(p.primary, user) {
			fences = append(fences, lane(user, p.fenceStep(role, user).UndoneBy(p.liftStep(role, user))))
		}
		closes = append(closes, lane(user, p.closeStep(role, user)))
	}
	wind := windDown{guard: p.guard(), Users: users}
	for _, r := range routes {
		wind.Queues = append(wind.Queues, r.served.Name)
	}
	p.plan.Add("Fence the applications on "+p.primary.Context, 0, fences...)
	const title = "Close the publishers, and give the consumers a moment to finish"
	p.plan.Then(title, p.vhost, plan.NewStep(role, title, wind).Optional())
	p.plan.Add("Close the other connections", 0, closes...)
}

func (p *pair) setCopiesAside(routes []route, serial int) {
	var lanes []plan.Lane
	for _, r := range routes {
		if r.mode == Copy {
			var changes []plan.Step
			// The held queue comes last, so that a rollback puts all of the copy there.
			for _, from := range []string{r.landing.Name, heldName(r.landing.Name)} {
				if from == r.landing.Name || p.exists(p.standby, from) {
					changes = append(changes, p.asideStep(plan.Standby, OldCopy, serial, from, r.landing.Name))
				}
			}
			lanes = append(lanes, lane(r.landing.Name, changes...))
		}
	}
	p.plan.Add("Set the standby's copy aside", 0, lanes...)
}

// arrival is where a route's backlog goes: behind what a held queue has, or there because the queue may lack the room.
func (p *pair) arrival(r route, policies *cluster.PolicySet) cluster.QueueID {
	q, _ := p.primary.Queue(r.served)
	if held := heldName(r.landing.Name); p.exists(p.standby, held) && (r.mode == Move || policies.Settings(q).Bounded()) {
		return p.id(held)
	}
	return r.landing
}

func (p *pair) moveBacklog(routes []route) {
	var lanes []plan.Lane
	policies := p.primary.CompilePolicies()
	there, home := sweep{guard: p.guard(), Queues: map[string]string{}}, sweep{p.guard(), map[string]string{}, plan.Primary}
	for _, r := range routes {
		to := p.arrival(r, policies).Name
		step := p.handOverStep(plan.Primary, r.served.Name, plan.Standby, to).UndoneBy(p.handOverStep(plan.Standby, to, plan.Primary, r.served.Name))
		lanes, there.Queues[r.served.Name], home.Queues[r.landing.Name] = append(lanes, lane(r.served.Name, step)), to, r.served.Name
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: r.served.String(), Before: p.primary.Context + ", " + messages(depth(p.primary, r.served)), After: p.standby.Context})
	}
	if len(routes) == 0 {
		return
	}
	// Undone after the moves, it finds what has expired into a queue that was moved back before.
	title := "Wait until nobody consumes the queues on " + p.primary.Context
	p.plan.Then(title, p.vhost, plan.NewStep(plan.Primary, title, settle{p.vhost, sortedKeys(there.Queues)}).
		UndoneBy(plan.NewStep(plan.Standby, "Verify that the queues on "+p.standby.Context+" are empty", home)))
	p.plan.Add("Move the unprocessed messages", 0, lanes...)
	title = "Verify that the queues on " + p.primary.Context + " are empty"
	p.plan.Then(title, p.vhost, plan.NewStep(plan.Primary, title, there))
}

func (p *pair) removeTaps() {
	const role = plan.Primary
	index := p.bindings(p.primary)
	var lanes []plan.Lane
	for _, tap := range p.taps(p.primary) {
		restore := append([]plan.Step{steps.DeclareQueue(role, p.ownQueue(p.primary, tap))}, bindSteps(role, index.of(tap))...)
		lanes = append(lanes, lane(tap, p.deleteTap(role, tap).UndoneBy(restore...)))
	}
	p.plan.Add("Remove the taps", 0, lanes...)
	p.plan.Then("Remove what is left of the link", p.vhost, p.tapFittings(role, true)...)
}
