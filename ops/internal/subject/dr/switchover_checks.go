package dr

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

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
	p.checkRoom(routes)
	var served []string
	for _, r := range routes {
		served = append(served, r.served.Name)
	}
	p.checkHeld(plan.Primary, served)
	p.carry(served, false)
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
		"`warren dr failback` moves them, so run it once the last is due")
}

// checkExpiry blocks on a queue that its broker could delete, with its messages, while the fence keeps its consumers away.
func (p *pair) checkExpiry(queues []*cluster.Queue) {
	const longEnough = time.Minute
	set := p.primary.CompilePolicies()
	var brief []plan.Object
	for _, q := range queues {
		if expires := set.Settings(q).Expires; expires.Known && expires.Value < longEnough.Milliseconds() {
			brief = append(brief, plan.About(q.QueueID, "after %s", text.Duration(time.Duration(expires.Value)*time.Millisecond)))
		}
	}
	p.flag(plan.Block, "queue-expires", brief, "queue", "Deleted with its messages when unused, which can be before the consumers have found "+p.standby.Context, "let the consumers empty it first, and accept this")
}

// checkRoom blocks where the messages would not fit in the standby's queue, and have no held queue to wait in.
func (p *pair) checkRoom(routes []route) {
	set := p.primary.CompilePolicies()
	var full []plan.Object
	for _, r := range routes {
		q, _ := p.primary.Queue(r.served)
		settings, n := set.Settings(q), q.Messages.Value
		if r.mode == Move {
			n += p.onStandby(r).Value
		}
		if settings.Overflow == cluster.RejectPublish {
			n-- // a quorum queue that rejects takes one too many
		}
		if limit := settings.MaxLength; limit.Known && n > limit.Value && p.arrival(r, set) == r.landing {
			full = append(full, plan.About(r.landing, "%s, and a limit of %s", messages(q.Messages), text.Number(limit.Value)))
		}
	}
	p.flag(plan.Block, "standby-would-drop", full, "queue", "The messages would not fit on "+p.standby.Context, "let the consumers work some off, or raise the limit")
}

// checkHeld blocks on messages that no consumer can take, and so no move.
func (p *pair) checkHeld(role plan.Role, queues []string) {
	side := p.Sides[role]
	var holding []plan.Object
	for _, name := range queues {
		if q, ok := side.Queue(p.id(name)); ok && q.Holdings().Held.Value > 0 {
			holding = append(holding, plan.About(q.QueueID, "%s", q.Holdings()))
		}
	}
	p.plan.Flag(plan.Check{
		ID: checkHeld, Verdict: plan.Block, Transient: true,
		Summary: "Dead letters that no queue has taken, or retries that are not due, would stay on " + side.Context + ": " + text.Count(len(holding), "queue"),
		Remedy:  "give the dead letters a queue with room, or let the retries come due. If you accept this, `warren dr failback` moves those that are free by then",
	}, holding)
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
