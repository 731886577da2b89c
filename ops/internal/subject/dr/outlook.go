package dr

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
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

// Watcher is `warren dr watch`, as its heartbeat shows it.
type Watcher struct {
	Running bool      `json:"running"`
	By      string    `json:"by"`
	Beat    time.Time `json:"beat"`
	// Read is when it last read the primary.
	Read time.Time `json:"read,omitzero"`
}

// weigh works out what a failover would do to one queue: from the primary, or else from the last reading of it.
func (p *pair) weigh(l *Link, known progress) {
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

func (p *pair) outlook(links []Link, known progress, now time.Time) (o Outlook) {
	if len(links) == 0 || p.record.Phase == Promoted || p.record.Phase == Moving {
		return o
	}
	sum := func(of func(Link) cluster.Opt[int64]) cluster.Opt[int64] {
		total := cluster.Known[int64](0)
		for _, n := range slice.Map(links, of) {
			if total.Value += n.Value; !n.Known {
				return cluster.Opt[int64]{}
			}
		}
		return total
	}
	o.Lose = sum(func(l Link) cluster.Opt[int64] { return l.lose })
	if o.Replay = sum(func(l Link) cluster.Opt[int64] { return l.WouldReplay }); o.Replay.Known {
		o.Replay.Value += max(p.standby.depth(p.standby.id(catchName(Copy))).Value-known.Caught.Count, 0)
	}
	o.fromRecord = slices.ContainsFunc(links, func(l Link) bool { return l.fromRecord })
	if o.fromRecord {
		o.KnownAt = known.At
	} else if o.Lose.Known || o.Replay.Known {
		o.KnownAt = now.UTC()
	}
	return o
}

// checkTaken blocks on copies whose loss only the watcher has seen, since later ones have made up the count.
func (p *planner) checkTaken(links []Link) {
	var found objects
	for _, l := range slice.Filter(links, func(l Link) bool { return l.taken }) {
		found.about(l.linked.from, "at most %s", messages(l.Missing))
	}
	p.flag(plan.Block, "missing-copies", found, "queue", untilProcessed,
		"Copies that are not known to be processed were purged, deleted or have expired on %s", p.standby)
}

// checkUnfinished puts a change that is under way, or has died, before the faults that it explains.
func (p *planner) checkUnfinished() {
	if change, found := p.unfinished(); found && p.record.Phase == Protected {
		check := plan.Check{
			ID: checkChangeUnfinished, Verdict: plan.Warn,
			Summary: fmt.Sprintf("%s began %q, which has not finished", change.By, change.Title),
			Remedy:  "unless it is still running, finish it with `warren resume`, or run it again",
		}
		if change.Failover {
			check.Verdict, check.Fix = plan.Block, p.request("dr failover")
		}
		p.Checks = slices.Insert(p.Checks, 0, check)
	}
}

const (
	checkNoWatcher      = "no-watcher"
	checkWatcherStopped = "watcher-stopped"
	// stale is the age of a reading that has been missed several times.
	stale = time.Minute
)

// checkWatcher warns of whatever makes a failover repeat more than it need.
func (p *planner) checkWatcher(known progress) *Watcher {
	if p.record.Phase != Protected || !p.standby.Has(cluster.PartRecords) {
		return nil
	}
	var unstamped, stuck objects
	for _, q := range p.linkedQueues() {
		if q.mode == Copy && q.link.managed() && q.link.DestinationExchange != "" && !q.link.Stamps {
			unstamped.about(q.to, "")
		}
		if known.Queues[q.entry.Name].Stuck {
			stuck.about(p.standby.id(q.entry.destination()), "")
		}
	}
	p.Flag(plan.Check{
		ID: "link-outdated", Verdict: plan.Warn, Fix: p.request("dr protect"),
		Summary: "A link does not stamp its copies, so a failover repeats them all",
		Remedy:  "`warren dr protect` makes these links anew, and keeps their copies",
	}, unstamped)
	p.flag(plan.Warn, "copy-stuck", stuck, "queue",
		"they are at the head: take them out with `warren move --limit`, to "+p.primary.Context+" if they are needed",
		"The watcher cannot get past messages on %s that no link brought, or that %s may have lost in a restart or deletion",
		p.standby, p.primary)
	beat := cluster.DRWatcherRecords.In(p.standby.Snapshot, p.vhost)
	alive, behind := beat.Value.Alive(p.records.now), p.records.now.Sub(known.At)
	switch {
	case !beat.Readable:
		p.Warn(checkNoWatcher, "run `warren dr watch` as a service", "No watcher runs, so a failover repeats the whole copy")
		return nil
	case !alive:
		p.Warn(checkWatcherStopped, "start `warren dr watch` again", "The watcher %s", beat.Value.Silence(p.records.now))
	case known.Fault != "":
		p.Warn("not-trimmed", "", "The watcher cannot set processed copies aside: %s", known.Fault)
	case behind > stale && !known.At.IsZero() && p.primary.Reachable():
		p.Warn("not-trimmed", "see whether its host reaches both clusters, and finish any change to the pair",
			"The watcher runs, but has noted nothing for %s",
			text.Duration(behind))
	}
	return &Watcher{alive, beat.Value.Operator, beat.Value.Beat, known.At}
}
