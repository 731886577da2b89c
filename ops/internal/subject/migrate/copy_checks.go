package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// checkAccess blocks where warren's user could not take the messages. A user that the broker does not list, such as one
// of OAuth 2, cannot be judged.
func (c *copier) checkAccess() {
	side, place := c.old, c.m.From
	var closed []plan.Object
	for _, v := range side.Vhosts {
		if place.hasVhost(v.Name) && hasUser(side.Snapshot, side.User) && !side.MayUse(side.User, v.Name) {
			closed = append(closed, plan.Object{Name: v.Name})
		}
	}
	c.Flag(plan.Check{ID: "no-access", Verdict: plan.Block, Final: true,
		Summary: "User " + side.User + " has no rights in a vhost on " + side.Context,
		Remedy:  "give it some with `rabbitmqctl set_permissions`"}, closed)
}

// checkCopy judges the building of the other side, or an addition to it. next is that side as it will be.
func (c *copier) checkCopy(wanted, lacking topology, next *cluster.Snapshot) {
	copied := map[cluster.QueueID]bool{}
	for _, q := range wanted.queues {
		copied[c.from.match(q.QueueID)] = true
	}
	converted := maps.Clone(wanted.converted)
	if c.m.Phase != Preparing {
		maps.DeleteFunc(converted, func(id cluster.QueueID, _ bool) bool { return !copied[id] })
	}
	if c.m.Phase == Preparing || len(converted) > 0 {
		c.audit(converted)
		c.checkNodes(c.arriving)
	}
	if c.m.Phase == Preparing { // later, only what is lacking is wanted
		c.checkClashes(wanted)
	}
	steps.CheckCopies(&c.Plan, c.from.rehome(lacking.bindings))
	steps.CheckRingCopy(&c.Plan, c.leaving, c.from.rehome(wanted.bindings))

	var changed []plan.Object
	for _, loss := range wanted.losses {
		if c.m.Phase == Preparing || loss.Kind == "queue" && copied[cluster.QueueID{Vhost: loss.Vhost, Name: loss.Name}] {
			changed = append(changed, plan.Object{Vhost: loss.Vhost, Name: loss.Name, Detail: loss.Text})
		}
	}
	exchanges := exchangesOf(c.arriving.Snapshot)
	for _, x := range wanted.exchanges {
		there, exists := exchanges[exchangeID{x.Vhost, x.Name}]
		if exists && x.Durable && !there.Arguments.Equal(x.Arguments) {
			changed = append(changed, describeAs(x, "the exchange is there already, with "+there.Arguments.Words()))
		}
	}
	intended := cluster.CompilePolicies(slices.Concat(wanted.policies, c.uncopied), next.Overview.Version)
	actual := next.CompilePolicies()
	for _, q := range wanted.queues {
		there, _ := next.Queue(q.QueueID)
		differences := intended.Settings(&q).Differences(actual.Settings(there))
		if differences != nil && c.m.Phase == Preparing {
			changed = append(changed, plan.About(q.QueueID, "with what is there already, %s", strings.Join(differences, "; ")))
		}
	}
	remedy := "change those policies or queues first"
	if c.arriving.Overview.OperatorPoliciesLocked {
		remedy += ". Operator policies there are the provider's: put what you need of yours into policies, or accept this"
	}
	c.flag(plan.Block, checkSettings, "TTL, limits or dead-lettering would change on the new side", remedy, changed)
	if changed == nil && wanted.queues != nil && c.m.Phase == Preparing {
		c.Pass(checkSettings, "Every queue keeps its TTL, length limits and dead-lettering")
	}
}

func (c *copier) checkClashes(wanted topology) {
	var clashes, policies []plan.Object
	for _, q := range wanted.queues {
		if there, exists := c.next.Queue(q.QueueID); exists && there.Type != q.Type {
			clashes = append(clashes, plan.About(q.QueueID, "a %s queue, not a %s one", there.Type, q.Type))
		}
	}
	exchanges := exchangesOf(c.next.Snapshot)
	for _, x := range wanted.exchanges {
		if there, exists := exchanges[exchangeID{x.Vhost, x.Name}]; exists && there.Type != x.Type {
			clashes = append(clashes, describeAs(x, "a "+there.Type+" exchange, not a "+x.Type+" one"))
		}
	}
	c.Flag(plan.Check{ID: "destination-type", Verdict: plan.Block, Final: true,
		Summary: "The new side has these already, with another type",
		Remedy:  "delete them there, or choose another destination"}, clashes)
	for _, policy := range wanted.policies {
		there := c.next.FindPolicy(policy.ID())
		if there != nil && (there.Pattern != policy.Pattern || !there.Definition.Equal(policy.Definition)) {
			policies = append(policies, describeAs(policy, there.Definition.Words()))
		}
	}
	c.flag(plan.Warn, "policies-exist",
		"Policies that the new side has under the same name stay as they are", "", policies)
}

func (c *copier) checkLeftOut() {
	var streams, stay, links, celery []plan.Object
	for _, q := range queuesAt(c.old.Snapshot, c.m.From) {
		switch treatment := c.m.treatmentOf(q); {
		case treatment == declareEmpty:
			streams = append(streams, plan.About(q.QueueID, ""))
		case treatment == leaveBehind && !c.m.Celery && !q.Exclusive:
			stay = append(stay, plan.About(q.QueueID, ""))
		}
	}
	for _, shovel := range c.old.Shovels {
		if c.m.From.hasVhost(shovel.Vhost) {
			links = append(links, plan.Object{Vhost: shovel.Vhost, Name: shovel.Name, Detail: "shovel"})
		}
	}
	for _, policy := range c.wanted.federated {
		links = append(links, describeAs(policy, "federation keys of this policy"))
	}
	for _, x := range c.old.Exchanges {
		if !c.m.Celery && c.m.From.hasVhost(x.Vhost) && x.Name == "celery.pidbox" {
			celery = append(celery, plan.Object{Name: x.Vhost})
		}
	}
	c.flag(plan.Warn, "streams-stay", "Streams are declared on the new side, empty; their messages stay behind",
		"have their readers finish the old ones, then delete those", streams)
	c.flag(plan.Warn, "queues-stay",
		"Auto-delete, server-named, federation and parking queues stay behind; clients declare their own again", "", stay)
	c.flag(plan.Warn, "transient-stay", "Queues and exchanges that are not durable are left for their clients to "+
		"declare; a backlog follows once its queue is there", "", c.wanted.transient)
	c.checkRetained(plan.Warn, "Retained MQTT messages, if there are any, stay behind")
	c.flag(plan.Warn, "links-stay",
		"Shovels and federation are not copied, since a second live link would take or repeat messages",
		"set each up on the new side when you stop it on the old", links)
	c.flag(plan.Block, "celery-vhost",
		"Celery uses this vhost, and its workers cannot use a copy of its direct exchanges for delayed tasks",
		"migrate that vhost by itself, with --celery", celery)
}
