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

func (p *planner) toVhostOrCluster() error {
	m := &p.m
	switch {
	case m.Route == ToVhost && m.From == m.To:
		return plan.BadInput("OLD and NEW are the same vhost; name a new one")
	case m.Route == ToCluster && p.old.SameCluster(p.next.Snapshot):
		return plan.BadInput("--to names the cluster itself; to stay on it, use `warren migrate vhost`")
	case m.Celery && m.From.Vhost == "":
		return plan.BadInput("--celery is for one vhost; name it with --vhost")
	case m.From.Vhost != "" && !p.old.HasVhost(m.From.Vhost) && p.begins:
		return plan.BadInput("%s has no vhost %q; `warren queues` lists the queues and their vhosts",
			p.old.Context, m.From.Vhost)
	}
	if p.begins && m.Route == ToVhost {
		m.Created = m.Created || !p.next.HasVhost(m.To.Vhost)
	}
	c := p.compare()
	var next *cluster.Snapshot
	if m.Phase == Preparing {
		c.checkAccess()
		next = c.after(c.lacking)
		p.Then("Begin", m.subject(), p.begin(Preparing))
		c.checkLeftOut()
		c.checkUncopied(next)
		c.checkCopy(c.wanted, c.lacking, next)
		c.addCopy(c.wanted, c.lacking, next)
		c.describeCopy()
		p.Then("Open the new side", m.subject(), append(c.remember(), m.enter(Moving, Preparing))...)
	} else {
		additions := c.additions()
		if p.inRetention() {
			if !additions.empty() {
				c.carryOver(additions)
			}
			return nil
		}
		c.checkAccess()
		p.Then("Begin", m.subject(), p.begin(Moving))
		next = c.carryOver(additions)
	}
	p.carryOn(next)
	if m.Celery && len(celery.DeclaredLevels(p.next.Snapshot, m.To.Vhost, m.CeleryPrefix)) == 0 {
		p.Note("Deploy these Celery settings, then start new workers with %s=1. Old and new pods can run side by side:",
			celery.Switch)
		p.Notes = append(p.Notes, celery.Settings(p.old.Snapshot, m.From.Vhost, m.To.Vhost)...)
	}
	return nil
}

func (c *copier) describeCopy() {
	m, wanted, kinds := c.m, c.wanted, map[cluster.QueueType]int{}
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
		before := fmt.Sprintf("%s, of which %s to convert",
			text.Number(len(wanted.queues)), text.Number(len(wanted.converted)))
		c.Change("queues", before, strings.Join(after, ", "))
	}
	for _, policy := range c.lacking.policies {
		old := policy
		old.Vhost = cmp.Or(m.From.Vhost, policy.Vhost)
		if before := cmp.Or(c.old.FindPolicy(old.ID()), &cluster.Policy{}).Definition; !before.Equal(policy.Definition) {
			c.Change("policy "+policy.Name, before.Words(), policy.Definition.Words())
		}
	}
	switch {
	case m.Celery || len(wanted.converted) == 0:
	case slices.ContainsFunc(wanted.vhosts, func(v cluster.Vhost) bool { return v.DefaultQueueType != cluster.Quorum }):
		c.Note("Clients that declare a converted queue must pass x-queue-type=quorum; " +
			"otherwise the broker answers PRECONDITION_FAILED.")
	default:
		c.Note("Quorum is the default queue type there, so clients that pass no x-queue-type need no other change. " +
			"One that passes classic must drop it.")
	}
	if m.Route == ToVhost && !c.old.Overview.Version.AtLeast(4, 0, 0) {
		c.Note("Upgrade the broker after this, when the old vhost is empty.")
	}
}
