package dr

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Outlook is what a failover would do to the protected queues now.
type Outlook struct {
	// Lose are the unprocessed messages that the standby lacks, and Replay the processed ones that it would deliver.
	Lose   cluster.Opt[int64] `json:"would_lose"`
	Replay cluster.Opt[int64] `json:"would_replay"`
	// KnownAt is now, or the watcher's last reading where they rest on that.
	KnownAt    time.Time `json:"known_at,omitzero"`
	fromRecord bool
}

// WatcherStatus is `warren dr watch`, as its heartbeat shows it.
type WatcherStatus struct {
	Running bool      `json:"running"`
	By      string    `json:"by"`
	Beat    time.Time `json:"beat"`
	// Read is when it last read the primary.
	Read time.Time `json:"read,omitzero"`
}

// estimateFailover works out what one would do to a queue: from the primary, or else from the last reading of it.
func (p *pair) estimateFailover(l *LinkStatus, known progress) {
	q := l.linked
	entry := known.Queues[l.Queue]
	l.ProcessedBy, l.Lack = entry.Method, entry.Lack
	if l.backlog = p.primary.depth(q.from); l.Missing.Known && min(entry.Taken, l.backlog.Value) > l.Missing.Value {
		l.Missing.Value, l.taken = min(entry.Taken, l.backlog.Value), true
	}
	l.atRisk = cluster.Opt[int64]{Value: l.Missing.Value + l.Pending.Value, Known: l.Missing.Known && l.Pending.Known}
	if l.backlog.Known { // what waits in a tap may be processed already
		l.atRisk.Value = min(l.atRisk.Value, l.backlog.Value)
	}
	backlog := cmp.Or(l.backlog, entry.Backlog)
	if l.lose = l.atRisk; !l.lose.Known && entry.AtRisk.Known {
		l.lose, l.fromRecord = entry.AtRisk, true
	}
	if q.mode == Move {
		l.WouldReplay = cluster.Known[int64](0)
	} else if backlog.Known && l.OnStandby.Known {
		needed := max(backlog.Value-l.lose.Value, 0)
		l.WouldReplay = cluster.Known(max(l.OnStandby.Value-entry.Count-needed, 0))
	}
}

func (p *pair) outlook(links []LinkStatus, known progress, now time.Time) (o Outlook) {
	if len(links) == 0 || p.record.Phase == Promoted || p.record.Phase == Moving {
		return o
	}
	sum := func(of func(LinkStatus) cluster.Opt[int64]) cluster.Opt[int64] {
		total := cluster.Known[int64](0)
		for _, n := range slice.Map(links, of) {
			if total.Value += n.Value; !n.Known {
				return cluster.Opt[int64]{}
			}
		}
		return total
	}
	o.Lose = sum(func(l LinkStatus) cluster.Opt[int64] { return l.lose })
	if o.Replay = sum(func(l LinkStatus) cluster.Opt[int64] { return l.WouldReplay }); o.Replay.Known {
		o.Replay.Value += max(p.standby.depth(p.standby.id(catchName(Copy))).Value-known.Caught.Count, 0)
	}
	o.fromRecord = slices.ContainsFunc(links, func(l LinkStatus) bool { return l.fromRecord })
	if o.fromRecord {
		o.KnownAt = known.At
	} else if o.Lose.Known || o.Replay.Known {
		o.KnownAt = now.UTC()
	}
	return o
}
