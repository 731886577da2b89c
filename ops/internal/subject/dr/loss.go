package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// lossDetector is what shows, from one look to the next, that a queue may have lost messages. It is then
// empty without having processed them, and the standby has the only copies.
type lossDetector struct {
	// Log is how far a quorum queue's has come.
	Log int64 `json:"log,omitzero"`
	// Uptime is that of a classic queue's node, and Unsynced are its mirrors that lack messages.
	Uptime   time.Duration `json:"uptime,omitzero"`
	Unsynced []string      `json:"unsynced,omitempty"`
	// Lost stands until the standby's clock has been read, and it has become a doubt.
	Lost loss `json:"lost,omitzero"`
}

type loss int

const (
	noLoss loss = iota
	lossOfTransient
	lossOfAll
)

// uptimeSlack covers the age of a node's statistics, and clocks that differ a little between two watchers.
const uptimeSlack = 30 * time.Second

// follow takes in a look at q, which is nil if it is not listed. The last was a time ago.
func (l *lossDetector) follow(primary *site, q *cluster.Queue, s queueReading, ago time.Duration) {
	starting := func(n cluster.Node) bool { return !primary.uptime(n.Name).Known }
	switch {
	case q == nil && !slices.ContainsFunc(primary.Nodes, starting):
		*l = lossDetector{Lost: lossOfAll}
	case q == nil:
	case s.raft.Term > 0:
		if s.raft.Last < l.Log {
			l.Lost = lossOfAll
		}
		l.Log = s.raft.Last
	case q.Type == cluster.Classic:
		if uptime := primary.uptime(q.Leader); uptime.Known {
			if uptime.Value < max(l.Uptime, l.Uptime+ago-uptimeSlack) && l.Uptime > 0 && !q.Mirrored() {
				l.Lost = max(l.Lost, lossOfTransient)
			}
			l.Uptime = uptime.Value
		}
		if slices.Contains(l.Unsynced, q.Leader) {
			l.Lost = lossOfAll
		}
		l.Unsynced = q.Unsynced
	}
}

// doubt has the stamps before which copies may be of messages that the primary has lost.
type doubt struct {
	All       int64 `json:"doubt,omitzero"`
	Transient int64 `json:"doubt_transient,omitzero"`
}

func (d *doubt) raise(lost loss, stamp int64) {
	if lost == lossOfAll {
		d.All = stamp
	} else if lost == lossOfTransient {
		d.Transient = stamp
	}
}

func (d doubt) covers(m *amqp.Message, stamp int64) bool {
	return stamp < d.All || stamp < d.Transient && m.DeliveryMode != amqp.Persistent
}
