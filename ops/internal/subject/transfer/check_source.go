package transfer

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var (
	sameQueue = block("same-queue", "The source and the destination are one queue",
		"%s queues would be moved into themselves", "name another queue, vhost or cluster").final()
	sourceUnfit = block("source-unfit", "Messages cannot be moved out of this queue",
		"Messages cannot be moved out of %s queues", "let its own consumers finish with it").final()
	unavailable = block("queue-unavailable", "A queue of this move is not available",
		"%s queues of this move are not available", "start the nodes that hold it").transient()
	noReturns = block("delivery-limit", "A crash during the move could destroy the message in hand",
		"A crash could destroy the message in hand from %s queues",
		"raise the delivery limit or give the queue a dead-letter exchange")
	fewReturns = warning("delivery-limit", "The source's delivery limit is low, so the move is slower",
		"%s sources have a low delivery limit, so the move is slower", "")
	otherConsumers = warning("source-consumers", "Other consumers share the source, and what they hold is not moved",
		"Other consumers share %s sources, and what they hold is not moved", "")
	followed = warning("already-followed", "A follower is moving this queue already; two movers do not keep order",
		"Followers are moving %s of the queues already", "")
	parkingDrops = warning("parking-drops",
		"The parking queue could drop messages, so one that cannot be moved will end the move",
		"%s parking queues could drop messages, so one that cannot be moved will end its move",
		"exempt it from that policy; move can also name another with --parking-queue")
)

// Unmovable says what a queue is, if that keeps the mover from emptying it.
func Unmovable(q *cluster.Queue) string {
	switch {
	case q.Type == cluster.Stream:
		return "a stream, from which reading removes nothing"
	case q.Exclusive:
		return "exclusive to the connection that declared it"
	case q.AutoDelete:
		return "auto-delete, and would go with all its messages if the mover stopped"
	}
	return ""
}

func (c *checker) checkSource(m Move, from, to end) {
	if m.From == m.To && from.side.SameCluster(to.side.Snapshot) {
		c.add(sameQueue, m.From, "on %s", from.side.Context)
	}
	if from.Queue == nil {
		return
	}
	if problem := Unmovable(from.Queue); problem != "" {
		c.add(sourceUnfit, m.From, "%s", problem)
		return
	}
	c.checkAvailable(from)
	limit := from.settings.DeliveryLimit
	switch window := mover.WindowFor(limit); {
	case limit == cluster.Known[int64](0) && !from.settings.DeadLetterExchange.Known:
		c.add(noReturns, m.From, "drops a message the first time that it is returned")
	case window < mover.DefaultWindow:
		c.add(fewReturns, m.From, "limit %d: %s at a time", limit.Value, text.Count(window, "message"))
	}
	others := slice.Count(from.detail.Consumers, func(c cluster.Consumer) bool { return !c.Own() })
	if from.side.Overview.StatisticsOff { // they are counted over AMQP, and not named
		others = int(from.Consumers.Value)
	}
	if others > 0 && m.Only.IsZero() { // a selection blocks on them
		c.add(otherConsumers, m.From, "%s", text.Count(others, "consumer"))
	}
	if r := cluster.FollowerRecords.In(from.side.Snapshot, cluster.FollowerKey(m.From)); r.Fault != nil {
		c.plan.Check(plan.UnreadableRecord(r.Fault))
	} else if f := r.Value; r.Readable && f.Alive(c.o.Now) {
		c.add(followed, m.From, "to %s, by %s, %s ago", f.To, f.Operator, text.Duration(max(c.o.Now.Sub(f.Beat), 0)))
	}
	c.checkParking(m, from)
}

func (c *checker) checkAvailable(e end) {
	if health := e.side.Health(e.Queue); health.Members > 0 && !health.Available() {
		c.add(unavailable, e.id, "%d of %d members live on %s", health.Live, health.Members, e.side.Context)
	}
}

func (c *checker) checkParking(m Move, from end) {
	id := m.parking()
	q, exists := from.side.Queue(id)
	if !exists {
		q = &cluster.Queue{QueueID: id, Type: cluster.Quorum}
	}
	// Most queues have no such setting, and a closer look copies the snapshot.
	if s := c.policies[from.role].Settings(q); s.MessageTTL.Known || s.Expires.Known || s.Bounded() {
		if _, threat := judgeParking(from.side.Snapshot, id); threat != "" {
			c.add(parkingDrops, id, "%s", threat)
		}
	}
}
