package migrate

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// addCopy adds the stages that give the other side what it lacks, each of which the next relies on, and
// verify all that is wanted.
func (c *copier) addCopy(wanted, lacking topology, next *cluster.Snapshot) {
	byVhost := func(each func(vhost string) []plan.Step) (lanes []plan.Lane) {
		for _, name := range wanted.vhostNames() {
			lanes = append(lanes, plan.Lane{Subject: "vhost " + name, Steps: withoutUndo(each(name)...)})
		}
		return lanes
	}
	if c.m.Route == ToCluster {
		c.addAccounts(wanted.users)
	}
	c.Add("Create the vhosts, rights and policies", 0, byVhost(func(vhost string) []plan.Step {
		return c.vhostSteps(vhost, wanted, lacking)
	})...)

	var exchanges, destinations []plan.Lane
	for _, x := range lacking.exchanges {
		declare := withoutUndo(steps.DeclareExchange(c.to.role, x))
		exchanges = append(exchanges, plan.Lane{Subject: describe(x).String(), Steps: declare})
	}
	laneOf := map[string]int{}
	add := func(o plan.Object, step plan.Step) {
		i, exists := laneOf[o.String()]
		if !exists {
			i, laneOf[o.String()] = len(destinations), len(destinations)
			destinations = append(destinations, plan.Lane{Subject: o.String()})
		}
		destinations[i].Steps = append(destinations[i].Steps, withoutUndo(step)...)
	}
	for _, q := range lacking.queues {
		add(describe(q), steps.DeclareQueue(c.to.role, q))
	}
	rings, inRing := c.ringLanes(wanted)
	for _, b := range lacking.bindings {
		if !inRing[exchangeID{b.Vhost, b.Source}] {
			add(describe(b), steps.Bind(c.to.role, b))
		}
	}
	c.Add("Declare the exchanges", 0, exchanges...)
	c.Add("Declare and bind the queues", 0, destinations...)
	c.Add("Bind the consistent-hash rings", 0, rings...)
	c.Add("Verify the copy", 0, byVhost(func(vhost string) []plan.Step {
		return append(verification(c.to.role, vhost, wanted, next), c.limitSteps(vhost)...)
	})...)
}

// ringLanes bind to each consistent-hash exchange in the order of the original. What is added to a ring later goes to
// its end, as it did there.
func (c *copier) ringLanes(wanted topology) (lanes []plan.Lane, inRing map[exchangeID]bool) {
	inRing = map[exchangeID]bool{}
	for _, x := range steps.Rings(c.leaving.Snapshot, c.from.rehome(wanted.bindings)) {
		original := x.Vhost
		if x.Vhost = cmp.Or(c.to.Vhost, x.Vhost); steps.IsRing(x) && c.leaving.NodeCommand {
			inRing[exchangeID{x.Vhost, x.Name}] = true
			step := steps.CopyRing(c.to.role, c.from.role, original, steps.From(x, wanted.bindings), c.m.Phase == Preparing)
			lanes = append(lanes, plan.Lane{Subject: describe(x).String(), Steps: []plan.Step{step}})
		}
	}
	return lanes, inRing
}

func (c *copier) vhostSteps(vhost string, wanted, lacking topology) (made []plan.Step) {
	role := c.to.role
	for _, v := range slice.Filter(wanted.vhosts, func(v cluster.Vhost) bool { return v.Name == vhost }) {
		if existing, _ := c.next.FindVhost(vhost); existing == nil {
			made = append(made, steps.PutVhost(role, v, nil))
		} else if v.DefaultQueueType == cluster.Quorum && existing.DefaultQueueType != cluster.Quorum {
			changed := *existing
			changed.DefaultQueueType = cluster.Quorum
			made = append(made, steps.PutVhost(role, changed, existing))
		}
		// warren's own user needs every right, whatever it has on the old side.
		if hasUser(c.next.Snapshot, c.next.User) && !c.next.MayUse(c.next.User, vhost) {
			all := cluster.Permission{User: c.next.User, Vhost: vhost, Configure: ".*", Write: ".*", Read: ".*"}
			made = append(made, steps.SetPermission(role, nil, &all))
		}
	}
	for _, r := range slice.Filter(lacking.rights, func(r cluster.Permission) bool { return r.Vhost == vhost }) {
		made = append(made, steps.SetPermission(role, nil, &r))
	}
	for _, r := range slice.Filter(lacking.topicRights, func(r cluster.TopicPermission) bool { return r.Vhost == vhost }) {
		made = append(made, steps.PutTopicPermission(role, r))
	}
	for _, policy := range slice.Filter(lacking.policies, func(p cluster.Policy) bool { return p.Vhost == vhost }) {
		if policy.Operator && !c.arriving.HasVhost(vhost) { // the broker may give a new vhost one of that name
			made = append(made, steps.AddPolicy(role, policy))
		} else {
			made = append(made, steps.SetPolicy(role, c.next.FindPolicy(policy.ID()), &policy))
		}
	}
	return made
}

// limitSteps come last, so that max-queues does not stand in the copy's way.
func (c *copier) limitSteps(vhost string) (made []plan.Step) {
	if c.m.Back() || c.m.Phase != Preparing && c.next.HasVhost(vhost) {
		return nil
	}
	limits := c.old.VhostLimits[cmp.Or(c.m.From.Vhost, vhost)]
	for _, name := range slice.Keys(limits) {
		value := limits[name]
		if name == "max-queues" && value >= 0 && c.m.Celery {
			value += celery.Levels
		}
		if _, set := c.next.VhostLimits[vhost][name]; !set {
			made = append(made, steps.SetVhostLimit(c.to.role, vhost, name, cluster.Opt[int64]{}, cluster.Known(value)))
		}
	}
	return made
}

func hasUser(s *cluster.Snapshot, name string) bool {
	return slices.ContainsFunc(s.Users, func(u cluster.User) bool { return u.Name == name })
}

// addAccounts copies the users that the new cluster lacks. One that it has keeps its password.
func (c *copier) addAccounts(users []cluster.User) {
	accounts := copyAccounts{Parameters: c.m.From.Vhost == "" && c.m.Phase == Preparing}
	var limits []plan.Step
	var existing []plan.Object
	for _, user := range users {
		if !hasUser(c.next.Snapshot, user.Name) {
			accounts.Users = append(accounts.Users, user.Name)
		} else if c.begins { // otherwise a run that was cut short may have copied it, and not its limits
			existing = append(existing, plan.Object{Name: user.Name})
			continue
		}
		for _, name := range slice.Keys(c.old.UserLimits[user.Name]) {
			if _, set := c.next.UserLimits[user.Name][name]; !set {
				limit := cluster.Known(c.old.UserLimits[user.Name][name])
				limits = append(limits, steps.SetUserLimit(plan.Destination, user.Name, name, cluster.Opt[int64]{}, limit))
			}
		}
	}
	c.flag(plan.Warn, "users-exist",
		"Users that "+c.next.Context+" has already keep their passwords and tags there", "", existing)
	summary := "Copy " + text.Count(len(accounts.Users), "user") + " with their password hashes"
	if accounts.Parameters {
		summary += ", and the global parameters that are not the cluster's name, its id or warren's"
	}
	if accounts.Users != nil || limits != nil || accounts.Parameters {
		all := slices.Insert(withoutUndo(limits...), 0, plan.NewStep(plan.Destination, summary, accounts))
		c.Then("Copy the users", c.next.Context, all...)
	}
}
