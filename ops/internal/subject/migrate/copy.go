package migrate

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// addCopy adds the stages that give the other side what it lacks, each of which the next relies on, and verify all that is wanted.
func (p *planner) addCopy(c comparison, wanted, lacking topology, next *cluster.Snapshot) {
	_, to := p.m.way()
	byVhost := func(each func(vhost string) []plan.Step) (lanes []plan.Lane) {
		for _, name := range wanted.vhostNames() {
			lanes = append(lanes, plan.Lane{Subject: "vhost " + name, Steps: bare(each(name)...)})
		}
		return lanes
	}
	if p.m.Route == ToCluster {
		p.addAccounts(wanted.users)
	}
	p.Add("Create the vhosts, rights and policies", 0, byVhost(func(vhost string) []plan.Step { return p.vhostSteps(vhost, wanted, lacking) })...)

	var exchanges, destinations []plan.Lane
	for _, x := range lacking.exchanges {
		exchanges = append(exchanges, plan.Lane{Subject: describe(x).String(), Steps: bare(steps.DeclareExchange(to.role, x))})
	}
	laneOf := map[string]int{}
	add := func(o plan.Object, step plan.Step) {
		i, exists := laneOf[o.String()]
		if !exists {
			i, laneOf[o.String()] = len(destinations), len(destinations)
			destinations = append(destinations, plan.Lane{Subject: o.String()})
		}
		destinations[i].Steps = append(destinations[i].Steps, bare(step)...)
	}
	for _, q := range lacking.queues {
		add(describe(q), steps.DeclareQueue(to.role, q))
	}
	rings, inRing := p.ringLanes(c, wanted)
	for _, b := range lacking.bindings {
		if !inRing[exchangeID{b.Vhost, b.Source}] {
			add(describe(b), steps.Bind(to.role, b))
		}
	}
	p.Add("Declare the exchanges", 0, exchanges...)
	p.Add("Declare and bind the queues", 0, destinations...)
	p.Add("Bind the consistent-hash rings", 0, rings...)
	p.Add("Verify the copy", 0, byVhost(func(vhost string) []plan.Step {
		return append(verification(to.role, vhost, wanted, next), p.limitSteps(vhost)...)
	})...)
}

// originals are copies of bindings as the side being left has them.
func (m Migration) originals(bindings []cluster.Binding) []cluster.Binding {
	from, _ := m.way()
	bindings = slices.Clone(bindings)
	for i := range bindings {
		bindings[i].Vhost = cmp.Or(from.Vhost, bindings[i].Vhost)
	}
	return bindings
}

// ringLanes bind to each consistent-hash exchange in the order of the original. What is added to a ring later goes to its end, as it did there.
func (p *planner) ringLanes(c comparison, wanted topology) (lanes []plan.Lane, inRing map[exchangeID]bool) {
	from, to := p.m.way()
	inRing = map[exchangeID]bool{}
	for _, x := range steps.Rings(c.leaving.Snapshot, p.m.originals(wanted.bindings)) {
		original := x.Vhost
		if x.Vhost = cmp.Or(to.Vhost, x.Vhost); steps.IsRing(x) && c.leaving.NodeCommand {
			inRing[exchangeID{x.Vhost, x.Name}] = true
			step := steps.CopyRing(to.role, from.role, original, steps.From(x, wanted.bindings), p.m.Phase == Preparing)
			lanes = append(lanes, plan.Lane{Subject: describe(x).String(), Steps: []plan.Step{step}})
		}
	}
	return lanes, inRing
}

func (p *planner) vhostSteps(vhost string, wanted, lacking topology) (made []plan.Step) {
	role := p.m.newEnd().role
	for _, v := range filter(wanted.vhosts, func(v cluster.Vhost) bool { return v.Name == vhost }) {
		if existing, _ := p.next.FindVhost(vhost); existing == nil {
			made = append(made, steps.PutVhost(role, v, nil))
		} else if v.DefaultQueueType == cluster.Quorum && existing.DefaultQueueType != cluster.Quorum {
			changed := *existing
			changed.DefaultQueueType = cluster.Quorum
			made = append(made, steps.PutVhost(role, changed, existing))
		}
		// warren's own user needs every right, whatever it has on the old side.
		if hasUser(p.next.Snapshot, p.next.User) && !p.next.MayUse(p.next.User, vhost) {
			made = append(made, steps.SetPermission(role, nil, &cluster.Permission{User: p.next.User, Vhost: vhost, Configure: ".*", Write: ".*", Read: ".*"}))
		}
	}
	for _, r := range filter(lacking.rights, func(r cluster.Permission) bool { return r.Vhost == vhost }) {
		made = append(made, steps.SetPermission(role, nil, &r))
	}
	for _, r := range filter(lacking.topicRights, func(r cluster.TopicPermission) bool { return r.Vhost == vhost }) {
		made = append(made, steps.PutTopicPermission(role, r))
	}
	for _, policy := range filter(lacking.policies, func(policy cluster.Policy) bool { return policy.Vhost == vhost }) {
		made = append(made, steps.SetPolicy(role, findPolicy(p.next.Policies, policy), &policy))
	}
	return made
}

// limitSteps come last, so that max-queues does not stand in the copy's way.
func (p *planner) limitSteps(vhost string) (made []plan.Step) {
	if p.m.Back() || p.m.Phase != Preparing && p.next.HasVhost(vhost) {
		return nil
	}
	limits := p.old.VhostLimits[cmp.Or(p.m.From.Vhost, vhost)]
	for _, name := range sortedKeys(limits) {
		value := limits[name]
		if name == "max-queues" && value >= 0 && p.m.Celery {
			value += celery.Levels
		}
		if _, set := p.next.VhostLimits[vhost][name]; !set {
			made = append(made, steps.SetVhostLimit(p.m.newEnd().role, vhost, name, cluster.Opt[int64]{}, cluster.Known(value)))
		}
	}
	return made
}

func hasUser(s *cluster.Snapshot, name string) bool {
	return slices.ContainsFunc(s.Users, func(u cluster.User) bool { return u.Name == name })
}

// addAccounts copies the users that the new cluster lacks. One that it has keeps its password.
func (p *planner) addAccounts(users []cluster.User) {
	accounts := copyAccounts{Parameters: p.m.From.Vhost == "" && p.m.Phase == Preparing}
	var limits []plan.Step
	var existing []plan.Object
	for _, user := range users {
		if !hasUser(p.next.Snapshot, user.Name) {
			accounts.Users = append(accounts.Users, user.Name)
		} else if p.begins { // otherwise a run that was cut short may have copied it, and not its limits
			existing = append(existing, plan.Object{Name: user.Name})
			continue
		}
		for _, name := range sortedKeys(p.old.UserLimits[user.Name]) {
			if _, set := p.next.UserLimits[user.Name][name]; !set {
				limits = append(limits, steps.SetUserLimit(plan.Destination, user.Name, name, cluster.Opt[int64]{}, cluster.Known(p.old.UserLimits[user.Name][name])))
			}
		}
	}
	p.flag(plan.Warn, "users-exist", "Users that "+p.next.Context+" has already keep their passwords and tags there", "", existing)
	summary := "Copy " + text.Count(len(accounts.Users), "user") + " with their password hashes"
	if accounts.Parameters {
		summary += ", and the global parameters that are not the cluster's name, its id or warren's"
	}
	if accounts.Users != nil || limits != nil || accounts.Parameters {
		p.Then("Copy the users", p.next.Context, append([]plan.Step{plan.NewStep(plan.Destination, summary, accounts)}, bare(limits...)...)...)
	}
}
