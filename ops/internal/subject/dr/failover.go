package dr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Failover plans the promotion of the standby when the primary is lost. With
// shovels, only those of an operator's that are named count as links.
func Failover(o plan.Observation, vhost string, shovels []string) (plan.Plan, error) {
	p := newPair(o, vhost)
	p.makeDo()
	if p.record.Phase == Promoted {
		return p.finishPromotion(), nil
	}
	p.plan.Title, p.plan.Urgent = fmt.Sprintf("Fail over vhost %s from %s to %s", vhost, p.primary.Context, p.standby.Context), true
	if !p.sound([]cluster.Part{cluster.PartQueues, cluster.PartShovels, cluster.PartPolicies}, plan.Standby) {
		return p.done(), nil
	}
	if err := p.narrow(shovels); err != nil {
		return p.plan, err
	}
	if !p.checkLinked() {
		return p.done(), nil
	}
	p.checkLost()
	p.checkStandby(plan.Warn)
	p.checkUsers(plan.Warn)
	p.checkForeignLinks()
	p.checkKeys()
	p.tellLoss()

	answers := p.primary.Reachable() && !p.primary.ReadOnly
	if answers {
		users := p.appUsers(plan.Primary)
		p.checkReach(plan.Primary, users)
		p.checkFenceable(plan.Warn, plan.Primary, users)
		p.shutOut(plan.Primary, unfenced(p.primary, users), true)
	} else if p.primary.Reachable() {
		p.warn("primary-not-fenced", "stop its clients yourself", "%s answers, but is read-only to warren and so stays unfenced", p.primary.Context)
	}
	var lanes []plan.Lane
	for _, l := range p.links {
		lanes = append(lanes, lane(l.queue(), p.unlinkStep(l.Name, cluster.QueueID{}).Final()))
	}
	p.plan.Add("Remove the links", 0, lanes...)
	r := p.promoted()
	p.declareExpiring(&r)
	p.releaseCopies()
	p.fillQueues(&r)
	p.plan.Then("Record the new roles", p.vhost, p.writeIfAble(plan.Standby, plan.Primary, r)...)
	p.open(plan.Standby, &r)
	if answers {
		p.plan.Then("Tell "+p.primary.Context+" of its new role", p.vhost, p.writeIfAble(plan.Primary, plan.Standby, r)...)
	} else {
		p.plan.Note("If %s comes back, it serves clients again until it is fenced: keep `warren dr watch` running, or run `warren dr fence` then.", p.primary.Context)
	}
	p.deliverRest(plan.Standby, &r, modes...)
	p.plan.Note("No broker is restarted.")
	p.plan.WayBack = "when " + p.primary.Context + " is back, warren dr failback and then warren dr switchover"
	return p.done(), nil
}

// narrow keeps warren's own links and the named shovels, whatever their addresses.
func (p *pair) narrow(names []string) error {
	if len(names) == 0 {
		return nil
	}
	p.links = slices.DeleteFunc(p.links, func(l link) bool { return !l.managed() || slices.Contains(names, l.Name) })
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(p.standby.Shovels, func(s cluster.Shovel) bool { return s.Vhost == p.vhost && s.Name == name })
		if i < 0 {
			return plan.BadInput("vhost %q on %s has no shovel %q; `warren dr status` lists the links", p.vhost, p.standby.Context, name)
		}
		p.links = append(p.links, newLink(p.standby.Shovels[i], p.standby, p.primary, certain))
	}
	return nil
}

func (p *pair) checkLinked() bool {
	if len(p.links) > 0 || p.record.Version > 0 {
		return true
	}
	remedy := "check --vhost, --primary and --standby; `warren dr protect` makes a link"
	if len(p.backwards()) > 0 {
		remedy = "swap --primary and --standby, since a link leads the other way"
	}
	p.plan.Refuse("no-link", remedy, "%s has no shovel in vhost %s that pulls from %s", p.standby.Context, p.vhost, p.primary.Context)
	return false
}

// route is one queue on its way to the standby, by a link or, in a record, without one.
type route struct {
	served, landing cluster.QueueID
	mode            Mode
	link            link      // its name is empty when there is none
	entry           protected // and so is this one's
}

// onStandby counts what the standby has for a route.
func (p *pair) onStandby(r route) cluster.Opt[int64] {
	n := depth(p.standby, r.landing)
	if held, ok := p.standby.Queue(p.id(heldName(r.landing.Name))); ok {
		return cluster.Opt[int64]{Value: n.Value + held.Messages.Value, Known: held.Messages.Known}
	}
	return n
}

func (p *pair) routes() (routes []route) {
	linked, entries := map[string]bool{}, p.record.byName()
	for _, l := range p.links {
		linked[l.queue()] = true
		routes = append(routes, route{l.served(), p.id(l.fills), l.mode, l, entries[l.fills]})
	}
	for _, q := range p.record.Queues {
		if !linked[q.Name] {
			routes = append(routes, route{served: p.id(q.Name), landing: p.id(q.Name), mode: q.Mode, entry: q})
		}
	}
	slices.SortStableFunc(routes, func(a, b route) int { return a.served.Compare(b.served) })
	return routes
}

func working(side plan.Side, q *cluster.Queue) (bool, string) {
	switch health := side.Health(q); {
	case !health.Available():
		return false, fmt.Sprintf("%d of %d members live", health.Live, health.Members)
	case !health.HasLeader:
		return false, "no leader"
	}
	return true, ""
}

// checkLost refuses a failover from a primary that works, whoever can see that it does.
func (p *pair) checkLost() {
	p.plan.Confirm = p.standby.Context
	if !p.primary.Reachable() {
		var alive []plan.Object
		for _, l := range p.links {
			if l.running() {
				alive = append(alive, l.object("running, from %s", text.List(l.from(), 2)))
			}
		}
		if len(alive) > 0 {
			p.plan.Check(plan.Check{
				ID: "link-alive", Verdict: plan.Block, Transient: true, Objects: alive,
				Summary: fmt.Sprintf("warren cannot reach %s, but the link from %s still can", p.primary.Context, p.standby.Context),
				Remedy:  "mend warren's own way there; if the primary has just frozen, its link stops within half a minute",
			})
			return
		}
		p.warn("primary-silent", "make sure by other means that no client still uses it",
			"%s answers neither warren nor a link. A cut between the sites looks the same, and then both clusters would serve", p.primary.Context)
		return
	}
	var lost []plan.Object
	sound := 0
	for _, r := range p.routes() {
		if q, ok := p.primary.Queue(r.served); ok {
			if works, why := working(p.primary, q); works {
				sound++
			} else {
				lost = append(lost, plan.About(q.QueueID, "%s", why))
			}
		}
	}
	switch {
	case !p.primary.Has(cluster.PartQueues):
		p.plan.Check(plan.Check{
			ID: "primary-undecided", Verdict: plan.Block, Transient: true, Remedy: "try again; accept this if you know that it is lost",
			Summary: fmt.Sprintf("%s answers, but its queues cannot be read: %s", p.primary.Context, p.primary.Readings[cluster.PartQueues].Error),
		})
	case len(lost) == 0:
		p.plan.Check(plan.Check{
			ID: "primary-healthy", Verdict: plan.Block, Fix: p.request("dr switchover"),
			Summary: p.primary.Context + " is healthy: it answers, and its linked queues have a leader and a majority",
			Remedy:  "use `warren dr switchover`, which loses and replays nothing",
		})
	default:
		p.flag(plan.Warn, "primary-impaired", lost, "queue", fmt.Sprintf("%s answers, and %s of its linked queues still work. Not working", p.primary.Context, text.Number(sound)), "")
	}
}

// checkStandby judges the queues that are to take over.
func (p *pair) checkStandby(verdict plan.Verdict) {
	var unfit []plan.Object
	for _, r := range p.routes() {
		needed := []string{r.landing.Name}
		if entry := r.entry; entry.Expiring != nil {
			needed = []string{entry.landing()}
		} else if entry.Held && p.record.Phase == Protected {
			needed = append(needed, entry.landing())
		}
		for _, name := range needed {
			if q, ok := p.standby.Queue(p.id(name)); !ok && name != "" && (name == r.landing.Name || p.record.Phase == Protected) {
				unfit = append(unfit, plan.About(p.id(name), "does not exist"))
			} else if ok {
				if works, why := working(p.standby, q); !works {
					unfit = append(unfit, plan.About(q.QueueID, "%s", why))
				}
			}
		}
	}
	p.flag(verdict, "standby-impaired", unfit, "queue", "Not working on "+p.standby.Context, "start its nodes; `warren dr protect` declares a missing queue again")
}

func (p *pair) checkForeignLinks() {
	var guessed, foreign []plan.Object
	for _, l := range p.links {
		if l.guessed {
			guessed = append(guessed, l.object("from %s", text.List(l.from(), 2)))
		}
		if !l.managed() {
			foreign = append(foreign, l.object("%s %s from %s", l.mode.verb(), l.queue(), text.List(l.from(), 1)))
		}
	}
	p.flag(plan.Warn, "link-guessed", guessed, "shovel", "Taken for links, though their addresses are not known as "+p.primary.Context+"'s", "name the right ones with --shovel")
	const deleted = " deleted that warren did not make, and cannot make again"
	p.caution("link-not-ours", foreign, "shovel", "is"+deleted, "are"+deleted,
		"if the standby loads them from definitions at boot, take them out there too, or they return at a restart")
}

// checkKeys warns of links that have sent to a queue by name. It is too late to get those routing keys back.
func (p *pair) checkKeys() {
	var renamed []plan.Object
	for _, l := range p.links {
		if l.DestinationQueue != "" {
			renamed = append(renamed, plan.About(p.id(l.DestinationQueue), "by the shovel %s", l.Name))
		}
	}
	p.flag(plan.Warn, "link-outdated", renamed, "queue", "The messages on "+p.standby.Context+" have their queue's name as their routing key",
		"where such a queue dead-letters by the message's key, bind the target with the queue's name too")
}

// tellLoss says what a failover replays, and what it may lose.
func (p *pair) tellLoss() {
	var replayed, waiting int64
	copies, counted := false, p.primary.Reachable()
	for _, r := range p.routes() {
		held, behind := p.onStandby(r), depth(p.primary, r.link.source)
		after := "serves " + messages(held)
		if r.mode == Copy {
			copies, replayed, after = true, replayed+held.Value, "replays "+messages(held)
		}
		waiting, counted = waiting+behind.Value, counted && behind.Known
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: r.served.String(), Before: p.primary.Context, After: p.standby.Context + " " + after})
	}
	lost := []string{"what the links had not delivered (how much is not known)"}
	if counted {
		lost[0] = text.Count(waiting, "message") + " that the links have not delivered"
	}
	if copies {
		lost = append(lost, "what was published to the default exchange", "what a bound has dropped")
	}
	p.plan.Note("May be lost: %s. A failback recovers what %s still holds.", text.List(append(lost, "whatever unprotected queues hold"), 4), p.primary.Context)
	if slices.ContainsFunc(p.record.Queues, func(q protected) bool { return q.Held }) {
		p.plan.Note("What waits in the queues named %s* is moved into the applications' queues before clients are let in, which takes longer the more there is.", heldPrefix)
	}
	switch {
	case p.record.Phase == Moving:
		p.plan.Note("A switchover was under way. What it had not moved is in the copies that it set aside, the queues named %s%s.*.", prefix, OldCopy)
	case copies:
		p.plan.Note("Will be replayed: all %s in the copies, of which the primary's consumers have probably processed most.", text.Count(replayed, "message"))
	default:
		p.plan.Note("Nothing is replayed but what was in flight, since the links moved their messages.")
	}
}

// promoted is the record after a change of roles. It takes in the queues of an operator's shovels.
func (p *pair) promoted() record {
	r := p.next(Promoted)
	r.Primary, r.Standby, r.Users = r.Standby, r.Primary, p.knownUsers()
	p.adopt(&r)
	return r
}

func (p *pair) adopt(r *record) {
	r.LinkUsers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.LinkUsers, p.mereLinkUsers()))))
	for _, l := range p.links {
		if _, known := r.queue(l.queue()); known || l.fills == "" {
			continue
		}
		q := protected{Name: l.queue(), Mode: l.mode}
		if l.source.Name != l.queue() && !p.primary.Has(cluster.PartQueues) {
			q.Mode = "" // its source may have been a tap
		}
		r.Queues = append(r.Queues, q)
	}
}

// open lifts the fence of the cluster that is promoted, and verifies it.
func (p *pair) open(role plan.Role, r *record) {
	side := p.Sides[role]
	users := p.fencedHere(side)
	p.checkLifted(role, users)
	p.letIn(role, users)
	verify := verifyPromoted{Vhost: p.vhost, Policies: map[string]cluster.Table{}, Endpoints: slices.Concat(endpoints(side, true), endpoints(side, false))}
	for _, q := range r.Queues {
		if known, _ := p.record.queue(q.Name); (known.Mode == Copy || known.Policy != nil) && p.exists(side, q.Name) {
			verify.Policies[q.Name] = q.Policy
		}
	}
	summary := "Name the endpoints for clients"
	if len(verify.Policies) > 0 {
		summary = "Verify that the primary's policies are in force, and " + strings.ToLower(summary)
	}
	p.plan.Then("Verify "+side.Context, p.vhost, plan.NewStep(role, summary, verify))
}
