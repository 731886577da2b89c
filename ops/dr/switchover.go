package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/steps"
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

// checkSwitch returns the routes whose messages are to be handed over.
func (p *pair) checkSwitch(users []string) (routes []route) {
	var odd, down []plan.Object
	seen := map[cluster.QueueID]bool{}
	for _, r := range p.routes() {
		q, ok := p.primary.Queue(r.served)
		switch {
		case r.landing.Name == "" || r.served.Vhost != p.vhost || r.link.Name != "" && r.link.source.Name == "":
			odd = append(odd, r.link.object(""))
		case ok && !seen[r.served]:
			if works, why := working(p.primary, q); !works {
				down = append(down, plan.About(q.QueueID, "%s", why))
			}
			routes, seen[r.served] = append(routes, r), true
		}
	}
	if len(odd) > 0 {
		p.plan.Check(plan.Check{
			ID: "link-not-switchable", Verdict: plan.Block, Final: true, Objects: odd, Remedy: "delete them, or name the others with --shovel",
			Summary: "A switchover needs links from a queue to a queue, in vhosts of one name",
		})
	}
	p.flag(plan.Block, "primary-impaired", down, "queue", "Messages cannot be taken from what is not working on "+p.primary.Context, "start its nodes; if they are lost, use `warren dr failover`")
	p.checkStandby(plan.Block)
	p.checkRemembered()
	p.checkOneWay()
	p.checkOwnRights(plan.Primary, plan.Standby)
	p.checkUsers(plan.Block)
	p.checkFenceable(plan.Block, plan.Primary, users)
	p.checkReach(plan.Primary, users)
	p.checkForeignLinks()
	p.checkAlarms()
	p.checkDelayed()
	stay := " messages stay on " + p.primary.Context + ", where no client can reach them"
	p.caution("left-behind", p.unprotected(&p.record), "queue", "is not protected, so its"+stay, "are not protected, so their"+stay, "protect first what can be protected")
	p.plan.Pass("both-answer", "Both clusters answer. The fence closes %s of %s", text.Count(len(p.clients(plan.Primary)), "connection"), text.Count(len(users), "user"))
	return routes
}

func (p *pair) checkDelayed() {
	var delaying []plan.Object
	for _, e := range p.exchanges(p.primary) {
		if e.Type == cluster.DelayedExchange {
			delaying = append(delaying, plan.Object{Vhost: e.Vhost, Name: e.Name})
		}
	}
	p.flag(plan.Warn, "delayed-messages", delaying, "exchange", "Messages that are not yet due stay on "+p.primary.Context+", and reach its queues after the move",
		"move them with `warren move` once they are due, before a failback sets them aside")
}

func (p *pair) checkAlarms() {
	var alarmed []plan.Object
	for _, n := range p.standby.Nodes {
		if n.MemoryAlarm || n.DiskAlarm {
			alarmed = append(alarmed, plan.Object{Name: n.Name})
		}
	}
	p.flag(plan.Block, "standby-alarm", alarmed, "node", "An alarm keeps "+p.standby.Context+" from taking messages", "free memory or disk there")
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
	promoted := p.furnish(queues, nil)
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
	p.removeTaps()

	r.Serial, r.Phase, r.Primary, r.Standby = r.Serial+1, Promoted, r.Standby, r.Primary
	p.plan.Then("Record the new roles", p.vhost, p.write(plan.Standby, plan.Primary, r), p.write(plan.Primary, plan.Standby, r))
	p.open(plan.Standby, &r)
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
			lanes = append(lanes, lane(r.landing.Name, p.asideStep(plan.Standby, OldCopy, serial, r.landing.Name, r.landing.Name)))
		}
	}
	if len(lanes) > 0 {
		p.plan.Then("Keep policies away from what is set aside", p.vhost, p.shelter(plan.Standby)...)
	}
	p.plan.Add("Set the standby's copy aside", 0, lanes...)
}

func (p *pair) moveBacklog(routes []route) {
	var lanes []plan.Lane
	all := sweep{p.guard(), map[string]string{}}
	for _, r := range routes {
		step := plan.NewStep(plan.Primary, "Move the messages of "+r.served.Name+" to "+p.standby.Context, handOver{p.guard(), r.served, r.landing, plan.Standby})
		back := plan.NewStep(plan.Standby, "Move the messages of "+r.landing.Name+" back to "+p.primary.Context, handOver{p.guard(), r.landing, r.served, plan.Primary})
		lanes, all.Queues[r.served.Name] = append(lanes, lane(r.served.Name, step.UndoneBy(back))), r.landing.Name
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: r.served.String(), Before: p.primary.Context + ", " + messages(depth(p.primary, r.served)), After: p.standby.Context})
	}
	p.plan.Add("Move the unprocessed messages", 0, lanes...)
	title := "Verify that the queues on " + p.primary.Context + " are empty"
	p.plan.Then(title, p.vhost, plan.NewStep(plan.Primary, title, all))
}

func (p *pair) removeTaps() {
	const role = plan.Primary
	index := p.bindings(p.primary)
	var lanes []plan.Lane
	for _, tap := range p.taps(p.primary) {
		restore := append([]plan.Step{steps.DeclareQueue(role, p.tapQueue(p.primary, tap))}, bindSteps(role, index.of(tap))...)
		lanes = append(lanes, lane(tap, p.deleteTap(role, tap).UndoneBy(restore...)))
	}
	p.plan.Add("Remove the taps", 0, lanes...)
	p.plan.Then("Remove what is left of the link", p.vhost, p.tapFittings(role, true)...)
}
