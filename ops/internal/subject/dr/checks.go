package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// checkRecords blocks on each record that the plan needs and cannot read, and reports whether planning can go on.
func (p *planner) checkRecords() bool {
	faults := slices.Clone(p.unreadable)
	for _, s := range p.sites() {
		for _, user := range p.users(s).recordedFences() {
			faults = append(faults, fenceRecords.In(s.Snapshot, user).Fault)
		}
		if !p.Urgent { // what is urgent leaves the taps and the topology alone
			faults = append(faults, tapsRecords.In(s.Snapshot, p.vhost).Fault, madeRecords.In(s.Snapshot, p.vhost).Fault,
				changeRecords.In(s.Snapshot, p.vhost).Fault)
		}
	}
	faults = slice.Filter(faults, func(f *cluster.RecordFault) bool { return f != nil })
	for _, fault := range faults {
		check := plan.UnreadableRecord(fault)
		if fault.Name == pairRecords.Name(p.vhost) {
			check.Summary += ", so it is not certain which cluster is the primary"
		}
		if p.emergency {
			check.Final, check.Remedy = false, check.Remedy+". Or accept this: the failover then leaves that record as it is"
			p.guard.Despite = append(p.guard.Despite, fault.Name)
		}
		p.Check(check)
	}
	return len(faults) == 0 || p.emergency
}

// checkRoles refuses two clusters that hold the same record, when nothing shows which of them has imported it.
func (p *planner) checkRoles() bool {
	first, second := recordOn(p.primary.Side, p.vhost), recordOn(p.standby.Side, p.vhost)
	if !first.sameAs(second) || first.own().describes(p.primary.Snapshot) != first.own().describes(p.standby.Snapshot) {
		return true
	}
	command := text.Command("rabbitmqctl", "clear_global_parameter", pairRecords.Name(p.vhost))
	p.Refuse("roles-unclear", "on the cluster that imported it, delete it with `"+command+"`",
		"%s and %s hold the same record, by which each is the %s; one has imported the other's definitions",
		p.primary, p.standby, first.Role)
	return false
}

// checkPeer lets a lost primary come back as a cluster that was built anew.
func (p *planner) checkPeer() {
	report := p.Block
	if p.record.Role == plan.Primary && p.record.Phase == Promoted {
		report = p.Warn
	}
	report("other-peer", "name that cluster; go on only if this one was built to replace it",
		"Vhost %s of %s is paired with the cluster then called %s, and %s is another",
		p.vhost, p.holder, p.record.peer().Name, p.peer())
}

// checkStandbyRemembers doubts the primary's word alone: a standby with no record or link may have been promoted.
func (p *planner) checkStandbyRemembers() bool {
	own := p.records.stored[p.standby]
	remembers := own != nil && own.Role == plan.Standby || len(p.links) > 0
	if p.record.Phase != Protected || remembers || p.record.aboutAnother(p.standby.Side) {
		return true
	}
	p.Block("standby-forgot",
		"if it was, record that with `warren dr failover`; if not, accept this for `warren dr protect`",
		"%s has neither its own record of the pair nor a link, so it may have been promoted since %s wrote its own",
		p.standby, p.primary)
	return false
}

func (p *planner) checkNotSwitching() bool {
	if !p.switching() {
		return true
	}
	p.Check(plan.Check{
		ID: "half-switched", Verdict: plan.Block, Final: true, Fix: p.request("dr switchover"),
		Summary: fmt.Sprintf("A switchover to %s, begun by %s, has not finished", p.standby, p.record.By),
		Remedy:  "finish it with `warren dr switchover`, or undo it with `warren rollback`",
	})
	return false
}

func (p *planner) checkLinked() bool {
	if len(p.links) > 0 || p.record.Version > 0 {
		return true
	}
	remedy := "check --vhost, --primary and --standby; `warren dr protect` makes a link"
	if len(p.reverseLinks()) > 0 {
		remedy = "swap --primary and --standby, since a link leads the other way"
	}
	p.Refuse("no-link", remedy, "%s has no shovel in vhost %s that pulls from %s", p.standby, p.vhost, p.primary)
	return false
}

func (p *planner) checkOneWay() {
	p.refuseAny("links-both-ways", p.reverseLinks(),
		"delete that shovel, also from any definitions that the brokers load at boot",
		"A link leads from %s to %s, and with links in both directions messages loop for ever", p.standby, p.primary)
}

func (p *planner) checkForeignLinks() {
	var guessed, foreign objects
	for _, l := range p.links {
		if l.guessed {
			guessed.about(l.id(), "from %s", text.List(l.from(), 2))
		}
		if !l.managed() {
			foreign.about(l.id(), "%s %s from %s", l.mode.verb(), l.queue(), text.List(l.from(), 1))
		}
	}
	p.flag(plan.Warn, "link-guessed", guessed, "shovel", "name the right ones with --shovel",
		"Taken for links, though their addresses are not known as %s's", p.primary)
	p.warnOf("link-not-ours", foreign, "shovel",
		"if the standby loads them from definitions at boot, take them out there too, or they return at a restart",
		"is", "are", "deleted that warren did not make, and cannot make again")
}

// checkStandby judges the queues that are to take over.
func (p *planner) checkStandby(verdict plan.Verdict) {
	var needed []cluster.QueueID
	waiting := p.record.Phase == Protected
	for _, q := range p.linkedQueues() {
		if q.entry.Expiring == nil && q.to.Name != "" {
			needed = append(needed, q.to)
		}
		// Once a change of roles has begun, a held queue may be gone.
		held := q.entry.destination()
		if q.entry.Held && waiting || q.entry.Expiring != nil && (waiting || !q.entry.Held || p.standby.hasQueue(held)) {
			needed = append(needed, p.standby.id(held))
		}
	}
	p.flag(verdict, "standby-impaired", p.standby.impaired(needed...), "queue",
		"start its nodes; `warren dr protect` declares a missing queue again", "Not working on %s", p.standby)
}

func (p *planner) checkLogins(verdict plan.Verdict) {
	var missing objects
	there := p.users(p.standby)
	for _, name := range p.applications() {
		if !there.exists(name) {
			missing.add(name, "no such user")
		} else if !there.permitted[name] {
			missing.add(name, "no permissions in vhost %s", p.vhost)
		}
	}
	p.flag(verdict, "users-missing", missing, "user",
		"`warren dr protect --copy-users` copies them; or add them there, and run `warren dr protect` to fence them",
		"Applications could not log in to %s", p.standby)
}

func (p *planner) checkOwnRights(sites ...*site) {
	for _, s := range sites {
		if u := p.users(s); u.exists(s.User) && s.HasVhost(p.vhost) && !u.permitted[s.User] {
			command := text.Command("rabbitmqctl", "set_permissions", "-p", p.vhost, s.User, ".*", ".*", ".*")
			p.Refuse("no-permissions", "grant them with `"+command+"`",
				"User %s has no permissions in vhost %s on %s", s.User, p.vhost, s)
		} else if u.fenced(s.User) {
			p.Refuse("own-user-fenced", "connect as another administrator",
				"User %s, as whom warren logs in, is fenced on %s", s.User, s)
		}
	}
}

// checkDelivered blocks while a promoted cluster has messages that its failover has not delivered.
func (p *planner) checkDelivered() {
	var held objects
	for _, name := range append(slice.Map(modes, catchName), slice.Map(p.record.names(), heldName)...) {
		if q, ok := p.primary.queue(name); ok && q.Messages != cluster.Known[int64](0) {
			held.about(q.QueueID, "%s", messages(q.Messages))
		}
	}
	p.Flag(plan.Check{
		ID: "held-back", Verdict: plan.Block, Fix: p.request("dr failover"), Remedy: "deliver them with `warren dr failover`",
		Summary: fmt.Sprintf("The promotion of %s has left messages in %s of warren's",
			p.primary, text.Count(len(held), "queue")),
	}, held)
}

// checkMovable blocks on messages that no consumer can take, and so no move.
func (p *planner) checkMovable(s *site, queues []string) {
	var holding objects
	for _, name := range queues {
		if q, ok := s.queue(name); ok && q.Holdings().Held.Value > 0 {
			holding.about(q.QueueID, "%s", q.Holdings())
		}
	}
	p.Flag(plan.Check{
		ID: checkHeld, Verdict: plan.Block, Transient: true,
		Summary: fmt.Sprintf("Dead letters that no queue has taken, or retries that are not due, would stay on %s: %s",
			s, text.Count(len(holding), "queue")),
		Remedy: "give the dead letters a queue with room, or let the retries come due. " +
			"If you accept this, `warren dr failback` moves those that are free by then",
	}, holding)
}

// checkAlarm blocks on an alarm on the standby. A link does not always show it: 3.13 never holds a link back.
func (p *planner) checkAlarm() {
	var alarmed objects
	for _, n := range p.standby.Nodes {
		if n.Alarmed() {
			alarmed.add(n.Name, "")
		}
	}
	p.flag(plan.Block, "standby-alarm", alarmed, "node", "free memory or disk there",
		"An alarm keeps %s from taking messages", p.standby)
}
