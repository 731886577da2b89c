package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/celery"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// wholesale plans the migration of a vhost or of a cluster.
func (p *planner) wholesale() error {
	m := &p.m
	switch {
	case m.Route == ToVhost && m.From == m.To:
		return plan.BadInput("OLD and NEW are the same vhost; name a new one")
	case m.Route == ToCluster && p.old.SameCluster(p.next.Snapshot):
		return plan.BadInput("--to names the cluster itself; to stay on it, use `warren migrate vhost`")
	case m.Celery && m.From.Vhost == "":
		return plan.BadInput("--celery is for one vhost; name it with --vhost")
	case m.From.Vhost != "" && !p.old.HasVhost(m.From.Vhost) && p.begins:
		return plan.BadInput("%s has no vhost %q; `warren queues` lists the queues and their vhosts", p.old.Context, m.From.Vhost)
	}
	if p.begins && m.Route == ToVhost {
		m.Created = m.Created || !p.next.HasVhost(m.To.Vhost)
	}
	if p.resting() {
		return nil
	}
	p.checkAccess(p.old, m.From)
	wanted, phase := m.convert(p.old.Snapshot, p.next.Overview.Version), Preparing
	if m.Phase != Preparing {
		// People may have changed the new side on purpose since. Only a backlog with nowhere to go adds to it.
		phase, wanted = Moving, wanted.only(func(q cluster.Queue) bool {
			old, _ := p.old.Queue(m.From.match(q.QueueID))
			_, exists := p.next.Queue(q.QueueID)
			return !exists && (old.Messages.Value > 0 || old.Ready.Value > 0)
		})
	}
	lacking := wanted.lacking(p.next.Snapshot)
	next := p.project(lacking.queues, lacking.policies, lacking.exchanges, lacking.bindings)

	p.Then("Begin", m.subject(), p.begin(phase))
	if phase == Preparing || len(lacking.queues) > 0 {
		p.checkCopy(wanted, next)
		p.addCopy(wanted, lacking, next)
		p.describeCopy(wanted, lacking)
	}
	if phase == Preparing {
		p.Then("Open the new side", m.subject(), m.enter(Moving, Preparing))
	}
	p.carryOn(next)
	if m.Celery && !celery.NewTopology(p.next.Snapshot, m.To.Vhost, m.CeleryPrefix).Declared() {
		p.Note("Deploy these Celery settings, then start new workers with %s=1. Old and new pods can run side by side:", celery.Switch)
		p.Notes = append(p.Notes, celery.Settings(p.old.Snapshot, m.From.Vhost, m.To.Vhost)...)
	}
	return nil
}

// addCopy adds the stages that build the new side, each of which the next relies on.
func (p *planner) addCopy(wanted, lacking topology, next *cluster.Snapshot) {
	role := p.m.newEnd().role
	lanes := func(each func(vhost cluster.Vhost) []plan.Step) (lanes []plan.Lane) {
		for _, v := range wanted.vhosts {
			lanes = append(lanes, plan.Lane{Subject: "vhost " + v.Name, Steps: bare(each(v)...)})
		}
		return lanes
	}
	if p.m.Route == ToCluster && p.m.Phase == Preparing {
		p.addAccounts()
	}
	p.Add("Create the vhosts, rights and policies", 0, lanes(func(v cluster.Vhost) []plan.Step { return p.vhostSteps(v, lacking) })...)

	var exchanges, queues, between []plan.Lane
	for _, x := range lacking.exchanges {
		exchanges = append(exchanges, plan.Lane{Subject: cluster.QueueID{Vhost: x.Vhost, Name: x.Name}.String(), Steps: bare(steps.DeclareExchange(role, x))})
	}
	byQueue := map[cluster.QueueID][]plan.Step{}
	for _, q := range lacking.queues {
		byQueue[q.QueueID] = bare(steps.DeclareQueue(role, q))
	}
	for _, b := range lacking.bindings {
		if id := boundQueue(b); id.Name != "" {
			byQueue[id] = append(byQueue[id], bare(steps.Bind(role, b))...)
		} else {
			between = append(between, plan.Lane{Subject: cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}.String(), Steps: bare(steps.Bind(role, b))})
		}
	}
	for _, q := range wanted.queues {
		queues = append(queues, plan.Lane{Subject: q.String(), Steps: byQueue[q.QueueID]})
	}
	p.Add("Declare the exchanges", 0, exchanges...)
	p.Add("Declare and bind the queues", 0, append(queues, between...)...)
	p.Add("Verify the copy", 0, lanes(func(v cluster.Vhost) []plan.Step {
		return append(verification(role, v.Name, wanted, next), p.limitSteps(v.Name)...)
	})...)
}

func (p *planner) vhostSteps(v cluster.Vhost, lacking topology) (made []plan.Step) {
	role, old := p.m.newEnd().role, cmp.Or(p.m.From.Vhost, v.Name)
	existing, _ := p.next.FindVhost(v.Name)
	if existing != nil && p.m.Phase != Preparing {
		return nil
	}
	if existing == nil {
		made = append(made, steps.PutVhost(role, v, nil))
	} else if v.DefaultQueueType == cluster.Quorum && existing.DefaultQueueType != cluster.Quorum {
		changed := *existing
		changed.DefaultQueueType = cluster.Quorum
		made = append(made, steps.PutVhost(role, changed, existing))
	}
	// warren's own user needs every right, whatever it has on the old side.
	var rights []cluster.Permission
	if hasUser(p.next.Snapshot, p.next.User) {
		rights = append(rights, cluster.Permission{User: p.next.User, Configure: ".*", Write: ".*", Read: ".*"})
	}
	rights = append(rights, filter(p.old.Permissions, func(r cluster.Permission) bool { return r.Vhost == old && r.User != p.next.User })...)
	for _, r := range rights {
		if r.Vhost = v.Name; !p.next.MayUse(r.User, v.Name) {
			made = append(made, steps.SetPermission(role, nil, &r))
		}
	}
	for _, r := range filter(p.old.TopicPermissions, func(r cluster.TopicPermission) bool { return r.Vhost == old && p.old.MayUse(r.User, old) }) {
		if r.Vhost = v.Name; !slices.ContainsFunc(p.next.TopicPermissions, func(has cluster.TopicPermission) bool {
			return has.Vhost == r.Vhost && has.User == r.User && has.Exchange == r.Exchange
		}) {
			made = append(made, steps.PutTopicPermission(role, r))
		}
	}
	for _, policy := range filter(lacking.policies, func(policy cluster.Policy) bool { return policy.Vhost == v.Name }) {
		made = append(made, steps.SetPolicy(role, nil, &policy))
	}
	return made
}

// limitSteps come last, so that max-queues does not stand in the copy's way.
func (p *planner) limitSteps(vhost string) (made []plan.Step) {
	limits := p.old.VhostLimits[cmp.Or(p.m.From.Vhost, vhost)]
	for _, name := range sortedKeys(limits) {
		value := limits[name]
		if name == "max-queues" && value >= 0 && p.m.Celery {
			value += celery.Levels
		}
		if _, set := p.next.VhostLimits[vhost][name]; !set && p.m.Phase == Preparing {
			made = append(made, steps.SetVhostLimit(p.m.newEnd().role, vhost, name, cluster.Opt[int64]{}, cluster.Known(value)))
		}
	}
	return made
}

func hasUser(s *cluster.Snapshot, name string) bool {
	return slices.ContainsFunc(s.Users, func(u cluster.User) bool { return u.Name == name })
}

// addAccounts copies the users that the new cluster lacks. One that it has keeps its password.
func (p *planner) addAccounts() {
	accounts := copyAccounts{Parameters: p.m.From.Vhost == ""}
	var limits []plan.Step
	var kept []plan.Object
	for _, user := range p.old.Users {
		if user.Name == p.next.User || p.m.From.Vhost != "" && !p.old.MayUse(user.Name, p.m.From.Vhost) {
			continue
		}
		if !hasUser(p.next.Snapshot, user.Name) {
			accounts.Users = append(accounts.Users, user.Name)
		} else if p.begins { // otherwise a run that was cut short may have copied it, and not its limits
			kept = append(kept, plan.Object{Name: user.Name})
			continue
		}
		for _, name := range sortedKeys(p.old.UserLimits[user.Name]) {
			if _, set := p.next.UserLimits[user.Name][name]; !set {
				limits = append(limits, steps.SetUserLimit(plan.Destination, user.Name, name, cluster.Opt[int64]{}, cluster.Known(p.old.UserLimits[user.Name][name])))
			}
		}
	}
	p.flag(plan.Warn, "users-exist", "Users that "+p.next.Context+" has already keep their passwords and tags there", "", kept)
	summary := "Copy " + text.Count(len(accounts.Users), "user") + " with their password hashes"
	if accounts.Parameters {
		summary += ", and the global parameters that are not the cluster's name, its id or warren's"
	}
	if accounts.Users != nil || limits != nil || accounts.Parameters {
		p.Then("Copy the users", p.next.Context, append([]plan.Step{plan.NewStep(plan.Destination, summary, accounts)}, bare(limits...)...)...)
	}
}

func (p *planner) describeCopy(wanted, lacking topology) {
	m, kinds := p.m, map[cluster.QueueType]int{}
	for _, q := range wanted.queues {
		kinds[q.Type]++
	}
	var after []string
	for _, kind := range []cluster.QueueType{cluster.Quorum, cluster.Classic, cluster.Stream} {
		if kinds[kind] > 0 {
			after = append(after, fmt.Sprintf("%s %s", text.Number(kinds[kind]), kind))
		}
	}
	if after != nil {
		before := fmt.Sprintf("%s, of which %s to convert", text.Number(len(wanted.queues)), text.Number(len(wanted.converted)))
		p.Changes = append(p.Changes, plan.Change{Subject: "queues", Before: before, After: strings.Join(after, ", ")})
	}
	for _, policy := range lacking.policies {
		old := policy
		old.Vhost = cmp.Or(m.From.Vhost, policy.Vhost)
		if before := cmp.Or(findPolicy(p.old.Policies, old), &cluster.Policy{}).Definition; !before.Equal(policy.Definition) {
			p.Changes = append(p.Changes, plan.Change{Subject: "policy " + policy.Name, Before: before.Words(), After: policy.Definition.Words()})
		}
	}
	switch {
	case m.Celery || len(wanted.converted) == 0:
	case slices.ContainsFunc(wanted.vhosts, func(v cluster.Vhost) bool { return v.DefaultQueueType != cluster.Quorum }):
		p.Note("Clients that declare a converted queue must pass x-queue-type=quorum; otherwise the broker answers PRECONDITION_FAILED.")
	default:
		p.Note("Quorum is the default queue type there, so clients that pass no x-queue-type need no other change. One that passes classic must drop it.")
	}
	if m.Route == ToVhost && !p.old.Overview.Version.AtLeast(4, 0, 0) {
		p.Note("Upgrade the broker after this, when the old vhost is empty.")
	}
}
