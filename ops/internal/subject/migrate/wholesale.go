package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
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
	c := p.compare()
	var next *cluster.Snapshot
	if m.Phase == Preparing {
		p.checkAccess(p.old, m.From)
		next = c.lacking.addedTo(p.next.Snapshot)
		p.Then("Begin", m.subject(), p.begin(Preparing))
		p.checkLeftOut(c.wanted)
		p.checkCopy(c, c.wanted, c.lacking, next)
		p.addCopy(c, c.wanted, c.lacking, next)
		p.describeCopy(c.wanted, c.lacking)
		p.Then("Open the new side", m.subject(), append(p.remember(c.memory, c.wanted, c.there), m.enter(Moving, Preparing))...)
	} else {
		additions := c.additions()
		if p.resting() {
			if !additions.empty() {
				p.carryOver(c, additions)
			}
			return nil
		}
		p.checkAccess(p.old, m.From)
		p.Then("Begin", m.subject(), p.begin(Moving))
		next = p.carryOver(c, additions)
	}
	p.carryOn(next)
	if m.Celery && !celery.NewTopology(p.next.Snapshot, m.To.Vhost, m.CeleryPrefix).Declared() {
		p.Note("Deploy these Celery settings, then start new workers with %s=1. Old and new pods can run side by side:", celery.Switch)
		p.Notes = append(p.Notes, celery.Settings(p.old.Snapshot, m.From.Vhost, m.To.Vhost)...)
	}
	return nil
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
