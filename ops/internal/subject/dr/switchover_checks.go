package dr

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func (p *switchover) chooseQueues() {
	var odd, down objects
	seen := map[cluster.QueueID]bool{}
	for _, q := range p.linkedQueues() {
		if q.to.Name == "" || q.from.Vhost != p.vhost || q.link.Name != "" && q.link.source.Name == "" {
			odd.about(q.link.id(), "")
		} else if p.primary.hasQueue(q.from.Name) && !seen[q.from] {
			p.queues, down, seen[q.from] = append(p.queues, q), append(down, p.primary.impaired(q.from)...), true
		}
	}
	p.refuseAny("link-not-switchable", odd, "delete them, or name the others with --shovel",
		"A switchover needs links from a queue to a queue, in vhosts of one name")
	p.flag(plan.Block, "primary-impaired", down, "queue", "start its nodes; if they are lost, use `warren dr failover`",
		"Messages cannot be taken from what is not working on %s", p.primary)
}

func (p *switchover) check() {
	fence, applications := p.fence(p.primary), p.applications()
	p.checkStandby(plan.Block)
	p.checkStandbyRemembers()
	p.checkOneWay()
	p.checkOwnRights(p.sites()...)
	p.checkLogins(plan.Block)
	fence.checkFenceable(plan.Block)
	fence.checkReach(applications)
	p.checkForeignLinks()
	p.checkAlarm()
	p.checkRoom()
	p.checkSizeLimits("A larger one stays on " + p.primary.Context + ", in " + mover.ParkingPrefix + "QUEUE")
	p.checkMovable(p.primary, p.names())
	p.carry(p.names(), false)
	p.checkLeftBehind()
	p.Pass("both-answer", "Both clusters answer. The fence closes %s of %s",
		text.Count(len(fence.clients), "connection"), text.Count(len(applications), "user"))
}

// checkRoom blocks where messages would not fit in a queue and have no held queue to wait in.
func (p *switchover) checkRoom() {
	var full objects
	for _, l := range p.queues {
		q, _ := p.primary.Queue(l.from)
		settings, n := p.primary.policySet.Settings(q), q.Messages.Value
		if l.mode == Move {
			n += p.onStandby(l).Value
		}
		if settings.Overflow == cluster.RejectPublish {
			n-- // a quorum queue that rejects takes one too many
		}
		if limit := settings.MaxLength; limit.Known && n > limit.Value && p.target(l) == l.to.Name {
			full.about(l.to, "%s, and a limit of %s", messages(q.Messages), text.Number(limit.Value))
		}
	}
	p.flag(plan.Block, "standby-would-drop", full, "queue", "let the consumers work some off, or raise the limit",
		"The messages would not fit on %s", p.standby)
}

func (p *switchover) checkLeftBehind() {
	var delaying objects
	for _, e := range p.primary.exchanges() {
		if e.Type == cluster.DelayedExchange {
			delaying.about(p.primary.id(e.Name), "")
		}
	}
	p.flag(plan.Warn, "delayed-messages", delaying, "exchange",
		"`warren dr failback` moves them, so run it once the last is due",
		"Messages that are not yet due stay on %s, and reach its queues after the move", p.primary)
	p.warnOf("left-behind", p.unprotected(), "queue", "protect first what can be protected",
		"is not protected, so its", "are not protected, so their",
		"messages stay on "+p.primary.Context+", where no client can reach them")
}

// checkExpiry blocks on a queue that its broker could delete, with its messages, while the fence keeps consumers away.
func (p *switchover) checkExpiry(queues []*cluster.Queue) {
	var brief objects
	for _, q := range queues {
		if expires := p.primary.policySet.Settings(q).Expires; expires.Known && expires.Value < time.Minute.Milliseconds() {
			brief.about(q.QueueID, "after %s", text.Duration(time.Duration(expires.Value)*time.Millisecond))
		}
	}
	p.flag(plan.Block, "queue-expires", brief, "queue", "let the consumers empty it first, and accept this",
		"Deleted with its messages when unused, which can be before the consumers have found %s", p.standby)
}
