package dr

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// establish plans all that is missing for the standby to protect the queues of r. Of those, added are new.
func (p *pair) establish(r record, added []string, want Protection) error {
	rejoining := p.record.Phase == Promoted
	r.CopyLength, r.TapLength = cmp.Or(want.CopyLength, r.CopyLength, DefaultCopyLength), cmp.Or(want.TapLength, r.TapLength, DefaultTapLength)
	r.Primary.Route, r.Users = want.Route.over(r.Primary.Route), p.appUsers(plan.Primary)
	r.Users = slices.DeleteFunc(r.Users, func(user string) bool { return user == r.Primary.Route.User })
	route := r.Primary.Route
	var err error
	if route.Addresses, err = route.addresses(p.primary); err != nil {
		return err
	}
	if !p.standby.HasVhost(p.vhost) {
		p.plan.Then("Create the vhost on "+p.standby.Context, p.vhost, p.createVhost()...)
	}
	if rejoining {
		added = p.rejoin(&r, want.Mode)
	} else {
		p.fenceIdle(r.Users)
	}
	queues := p.present(&r)
	if len(r.Queues) == 0 {
		p.plan.Refuse("nothing-to-protect", "name queues that can be protected", "No queue is left to protect")
		return nil
	}

	r.Queues = p.placed(&r)
	if !rejoining {
		p.retireTaps(plan.Standby, r.Serial)
	}

	// The record goes in before anything that it explains, and needs the policies that furnishing works out.
	before := len(p.plan.Stages)
	promoted := p.furnish(queues, p.holdSteps(&r), r.byName())
	for i, q := range r.Queues {
		if policy, ok := promoted[q.Name]; ok {
			r.Queues[i].Policy = policy
		}
	}
	if furnishing := slices.Clone(p.plan.Stages[before:]); p.differs(r) {
		p.plan.Stages = p.plan.Stages[:before]
		p.writeBoth("Record the pair on both clusters", r)
		p.plan.Stages = append(p.plan.Stages, furnishing...)
	}
	p.openCatches(&r)
	p.tap(&r, rejoining)
	linked := p.connect(&r, route, queues, rejoining)

	p.checkUsers(plan.Warn)
	p.checkTappable(p.toTap(&r, added))
	// What was accepted for a queue does not stand in the way of a repair.
	onExpiry := plan.Warn
	if len(added) > 0 {
		onExpiry = plan.Block
	}
	p.checkLandings(&r, added)
	p.carry(added, true)
	p.checkDeadLetters(queues, false)
	p.checkTapPolicies(r.names(Copy), append(p.policies(p.primary, func(policy cluster.Policy) bool { return !named(tapsPolicy)(policy) }), p.tapPolicies(&r)...), onExpiry)
	if linked {
		p.checkRoute(route, route.Addresses)
		p.checkLinkUser(route, &r)
	}
	p.explain(&r, added, rejoining)
	return nil
}

func (p *pair) createVhost() []plan.Step {
	vhost := cluster.Vhost{Name: p.vhost, DefaultQueueType: cluster.Quorum}
	if original, ok := p.primary.FindVhost(p.vhost); ok {
		vhost.Description, vhost.Tags = original.Description, original.Tags
	}
	create := steps.PutVhost(plan.Standby, vhost, nil)
	create.Undo = nil // its queues stay
	return []plan.Step{create}
}

// present lists the primary's queues of r, and warns of those that it no longer has.
func (p *pair) present(r *record) (queues []*cluster.Queue) {
	var gone []plan.Object
	for _, entry := range r.Queues {
		if q, ok := p.primary.Queue(p.id(entry.Name)); ok {
			queues = append(queues, q)
		} else {
			gone = append(gone, plan.About(p.id(entry.Name), ""))
		}
	}
	p.flag(plan.Warn, "queue-gone", gone, "queue", "Protected, and no longer on "+p.primary.Context, "unprotect them")
	return queues
}

// toTap lists the copied queues that are new, or have bindings that their taps lack.
func (p *pair) toTap(r *record, added []string) []string {
	index := p.bindings(p.primary)
	return slices.DeleteFunc(r.names(Copy), func(name string) bool {
		return !slices.Contains(added, name) && len(index.lacking(index.of(name), tapName(name))) == 0
	})
}

// differs reports whether either cluster's record says anything but r does.
func (p *pair) differs(r record) bool {
	for role, old := range p.written {
		if old == nil || old.Role != role || old.Phase != r.Phase || old.CopyLength != r.CopyLength || old.TapLength != r.TapLength ||
			old.Primary.ID != r.Primary.ID || old.Standby.ID != r.Standby.ID || !reflect.DeepEqual(old.Primary.Route, r.Primary.Route) ||
			!slices.Equal(old.Users, r.Users) || !slices.EqualFunc(old.Queues, r.Queues, sameJSON) ||
			!slices.Equal(old.Primary.Nodes, r.Primary.Nodes) || !slices.Equal(old.Standby.Nodes, r.Standby.Nodes) {
			return true
		}
	}
	return false
}

// fenceIdle fences the applications on a new standby, but for those that use it already.
func (p *pair) fenceIdle(users []string) {
	there, open := userIndex(p.standby), connectionsByUser(p.standby)
	var idle []string
	var busy []plan.Object
	var lanes []plan.Lane
	for _, user := range users {
		switch _, exists := there[user]; {
		case !exists, user == p.standby.User, fenced(p.standby, user):
		case open[user] > 0:
			busy = append(busy, plan.Object{Name: user, Detail: text.Count(open[user], "connection")})
		default:
			idle, lanes = append(idle, user), append(lanes, lane(user, p.fenceStep(plan.Standby, user).UndoneBy(p.liftStep(plan.Standby, user))))
		}
	}
	p.flag(plan.Warn, "in-use-on-standby", busy, "user", "In use on "+p.standby.Context+" and so not fenced, though it could serve them beside the primary", "disconnect them, and run this again")
	p.checkReach(plan.Standby, idle)
	p.plan.Add("Fence the applications on "+p.standby.Context, 0, lanes...)
}

// connect makes the links that are missing, down or out of date, and reports whether there are any.
func (p *pair) connect(r *record, route Route, queues []*cluster.Queue, emptied bool) (linked bool) {
	links, entries, index := p.linksByQueue(), r.byName(), p.plumbing(p.standby)
	_, userExists := userIndex(p.primary)[linkUser(p.vhost)]
	rerouted := p.record.Phase == Protected && !reflect.DeepEqual(p.record.Primary.Route, r.Primary.Route)
	var lanes []plan.Lane
	for _, q := range queues {
		l, entry := links[q.Name], entries[q.Name]
		inlet := p.inlet(entry)
		var changes []plan.Step
		// A link whose messages are to land elsewhere stops first, so that they stay in order and none arrives twice.
		redirected := l.managed() && (l.DestinationExchange != inlet.Name || len(index[inlet.Name]) > 0 && !index.leads(inlet.Name, entry.landing()))
		if redirected {
			changes = append(changes, p.unlink(l, true))
		}
		if entry.Held {
			changes = append(changes, p.declareLasting(p.heldQueue(p.standby, entry))...)
			if !emptied && !index.leads(inlet.Name, entry.landing()) && p.exists(p.standby, q.Name) && (redirected || depth(p.standby, q.QueueID).Value > 0) {
				back := p.handOverStep(plan.Standby, entry.landing(), plan.Standby, q.Name)
				changes = append(changes, p.handOverStep(plan.Standby, q.Name, plan.Standby, entry.landing()).UndoneBy(back))
			}
		}
		changes = append(changes, p.join(index, inlet, entry.landing())...)
		if intact := p.exists(p.primary, l.source.Name) && slices.Equal(l.from(), route.Addresses); !l.managed() || !l.running() || !intact || rerouted || redirected {
			step := p.linkStep(putLink{Queue: q.Name, Mode: entry.Mode, Route: route, Exchange: inlet.Name})
			if !l.managed() || redirected {
				step.Undo = []plan.Step{p.unlinkStep(linkName(q.Name), cluster.QueueID{})}
			}
			if !userExists && !linked && route.User == "" {
				step.Undo = append(step.Undo, p.deleteLinkUser(plan.Primary))
			}
			changes, linked = append(changes, step), true
		}
		lanes = append(lanes, lane(q.Name, changes...))
	}
	p.plan.Add("Link "+p.standby.Context+" to "+p.primary.Context, 0, lanes...)
	return linked
}

func (p *pair) linkStep(l putLink) plan.Step {
	l.guard = p.guard()
	return plan.NewStep(plan.Standby, "Start the link that "+l.Mode.verb()+" "+l.Queue, l)
}

func (m Mode) verb() string {
	if m == Copy {
		return "copies"
	}
	return "moves"
}

func (p *pair) unlinkStep(name string, drain cluster.QueueID) plan.Step {
	summary := "Remove the shovel " + name
	if drain.Name != "" {
		summary = "Let the shovel " + name + " catch up, and remove it"
	}
	return plan.NewStep(plan.Standby, summary, removeLink{p.guard(), name, drain})
}

func (p *pair) checkLinkUser(route Route, r *record) {
	if route.User == "" {
		p.plan.Pass("link-user", "The link logs in as %s, who can only read what it carries; its password is made when it starts", linkUser(p.vhost))
		return
	}
	if _, internal := userIndex(p.primary)[route.User]; internal && !p.permitted(p.primary)[route.User] {
		sources := append([]string{tapPrefix + "*"}, r.names(Move)...)
		p.plan.Check(plan.Check{
			ID: "link-user", Verdict: plan.Block, Remedy: "let it configure and read " + text.List(sources, 4),
			Summary: "The link's user " + route.User + " has no permissions in vhost " + p.vhost + " on " + p.primary.Context,
		})
	} else if !internal {
		p.warn("link-user", "create it, unless another backend such as LDAP knows it", "%s has no user %s of its own", p.primary.Context, route.User)
	}
}

// explain says what protection means for the queues that are new to it.
func (p *pair) explain(r *record, added []string, rejoining bool) {
	consumed := map[string]int{}
	for _, c := range p.primary.Consumers {
		consumed[c.Queue.Name]++
	}
	var backlog, competing, changed, held, over []plan.Object
	var apart []string
	used := map[Mode]bool{}
	for _, name := range added {
		entry, _ := r.queue(name)
		q, _ := p.primary.Queue(p.id(name))
		used[entry.Mode] = true
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: q.String(), Before: "unprotected", After: string(entry.Mode) + " to " + p.standby.Context})
		if entry.Mode == Move && consumed[name] > 0 {
			competing = append(competing, plan.About(q.QueueID, "%s", text.Count(consumed[name], "consumer")))
		}
		if entry.Mode == Copy && q.Messages.Value > 0 {
			backlog = append(backlog, plan.About(q.QueueID, "%s", messages(q.Messages)))
		}
		if entry.Held {
			apart = append(apart, name)
		}
		if there, ok := p.standby.Queue(q.QueueID); ok && !rejoining && entry.Mode == Copy && there.Messages.Value > entry.hold(r.CopyLength).Int("max-length").Value {
			over = append(over, plan.About(q.QueueID, "%s", messages(there.Messages)))
		} else if ok && !rejoining && entry.Mode == Copy && there.Messages.Value > 0 {
			held = append(held, plan.About(q.QueueID, "%s", messages(there.Messages)))
		} else if _, edits := definitions.QuorumArguments(q.Arguments, p.standby.Overview.Version); !ok && q.Type != cluster.Quorum {
			changed = append(changed, plan.About(q.QueueID, "%s", strings.Join(edits, "; ")))
		}
	}
	const fromNowOn = " not copied: a tap gets only what is published from now on"
	p.caution("backlog-not-copied", backlog, "queue", "has a backlog, which is"+fromNowOn, "have backlogs, which are"+fromNowOn, "")
	p.flag(plan.Warn, "link-competes", competing, "queue", "The link would take messages away from the primary's consumers", "use --mode copy")
	if len(apart) > 0 {
		p.plan.Note("The settings of %s would expire, drop or dead-letter messages on the standby, so those wait in %sQUEUE until a promotion.", text.List(apart, 3), heldPrefix)
	}
	const refused = " on the standby, which refuses a client that asks for classic"
	p.caution("becomes-quorum", changed, "classic queue", "becomes a quorum queue"+refused, "become quorum queues"+refused, "")
	p.flag(plan.Block, "standby-would-drop", over, "queue", "The bound on the copy would at once drop messages that "+p.standby.Context+" holds",
		"check that --primary and --standby are the right way round; move those messages, or raise --max-length")
	p.flag(plan.Warn, "standby-not-empty", held, "queue", "What the standby holds already counts as part of the copy, and is dropped first at its bound", "")
	if used[Copy] {
		p.plan.Note("Copy mode: a tap with each queue's bindings feeds the standby, and the primary's consumers still get everything. What is published to the default exchange is not copied.")
		p.plan.Note("Acknowledgements are not replicated, so a failover replays the standby's whole copy. It keeps the newest %s of each queue; an older one is lost in a failover if it was still unprocessed.", text.Count(r.CopyLength, "message"))
		p.plan.Note("While its link is down, a tap keeps the newest %s or %s and drops the rest, so publishers never fail. The standby never gets what was dropped.", text.Count(r.TapLength, "message"), text.Bytes(tapBytes))
	}
	if used[Move] {
		p.plan.Note("Move mode: the link consumes the queue itself, so a message goes to the standby or to a consumer on the primary, never to both. The standby has the only copy, under no bound of warren's.")
	}
	if len(p.plan.Stages) > 0 {
		p.plan.WayBack = "warren dr unprotect"
	}
}
