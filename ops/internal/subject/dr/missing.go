package dr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// evidence is what a status reads beside the two snapshots. Its queues are the primary's.
type evidence struct {
	// now is the primary's time in milliseconds, if it tells it.
	now int64
	// histories are by name, and "" has the default exchange's.
	histories map[string]cluster.History
	// reported has the queues as they last reported, before they were counted afresh.
	reported *cluster.Snapshot
	ages     map[cluster.QueueID]cluster.Ages
	// inFlight are the queues that held more than their copies only for a moment.
	inFlight map[cluster.QueueID]bool
}

// shortfall is the reckoning of one copied queue.
type shortfall struct {
	linkedQueue
	missingCopies
	reading copyReading
	// unknown says why there is no figure.
	unknown      string
	stored, next gapLedger
}

// tap is the queue on the primary that the link reads, or would.
func (q linkedQueue) tap() cluster.QueueID {
	if q.link.Name == "" {
		return cluster.QueueID{Vhost: q.from.Vhost, Name: tapName(q.from.Name)}
	}
	return q.link.source
}

// shortfalls reckons the copied queues, by the primary's name for them.
func (p *pair) shortfalls(e evidence) map[cluster.QueueID]shortfall {
	all, queues := map[cluster.QueueID]shortfall{}, p.linkedQueues()
	tallies := tapsRecords.In(p.primary.Snapshot, p.vhost).Value.Queues
	stray := strayTraffic(queues, e.histories)
	otherProtocols := !p.primary.Has(cluster.PartConnections) ||
		slices.ContainsFunc(p.primary.Connections, func(c cluster.Connection) bool {
			return c.Vhost == p.vhost && c.Described() && !strings.HasSuffix(c.Protocol, "0-9-1")
		})
	e.now = cmp.Or(e.now, max(lastSampled(e.histories)-sampleStep, 0))
	for _, q := range queues {
		if q.mode != Copy {
			continue
		}
		s := shortfall{linkedQueue: q, stored: tallies[q.from.Name]}
		if s.reading, s.unknown = p.readCopy(q, e); s.unknown == "" {
			s.reading.stray, s.reading.otherProtocols = stray, otherProtocols
			s.next, s.missingCopies = s.stored.reckon(s.reading)
		}
		all[q.from] = s
	}
	return all
}

// lastSampled is the primary's time, rounded up to a step, or 0.
func lastSampled(histories map[string]cluster.History) (at int64) {
	for _, h := range histories {
		if len(h.Messages) > 0 {
			at = max(at, h.Messages[len(h.Messages)-1].At)
		}
	}
	return at
}

// strayTraffic is what the default exchange routed, less all that the queues without a tap got.
func strayTraffic(queues []linkedQueue, histories map[string]cluster.History) cluster.Trend {
	tapped := map[string]bool{"": true}
	for _, q := range queues {
		if q.mode == Copy {
			tapped[q.from.Name], tapped[q.tap().Name] = true, true
		}
	}
	stray := slices.Clone(lately(histories[""].Published, recentSpan))
	for name, h := range histories {
		for i := 0; i < len(stray) && !tapped[name]; i++ {
			stray[i].Value -= valueAt(h.Published, stray[i].At)
		}
	}
	return stray
}

func (p *pair) readCopy(l linkedQueue, e evidence) (r copyReading, unknown string) {
	q, exists := p.primary.Queue(l.from)
	tap, tapped := p.primary.Queue(l.tap())
	copied := p.onStandby(l)
	switch {
	case p.record.Phase != Protected && p.record.Phase != "" || !p.primary.Has(cluster.PartQueues):
		return r, "the primary was not read"
	case !exists && l.from.Name != "":
		return r, ""
	case l.from.Name == "" || l.tap().Name == "" || l.from.Vhost != p.vhost:
		return r, "its shovel reads an exchange or another vhost, or fills no one queue"
	case !q.Messages.Known:
		return r, "it gives no count"
	case q.Messages.Value == 0: // then nothing else matters
	case tapped && !tap.Messages.Known:
		return r, "its tap gives no count"
	case !copied.Known:
		return r, "its copy gives no count"
	case e.histories == nil:
		return r, "the statistics could not be read"
	}
	r = copyReading{
		now: e.now, queue: e.histories[q.Name], tap: e.histories[l.tap().Name], direct: e.histories[""].Published,
		unprocessed: q.Messages.Value, inHand: q.Messages.Value - q.Ready.Value,
		trailing: q.Type == cluster.Quorum && q.Consumers != cluster.Known[int64](0),
		pending:  p.primary.depth(l.tap()).Value, copied: copied.Value,
		overflowed: ours(l.tap().Name) && p.primary.depth(p.primary.id(overflowQueue)).Value > 0,
		unbound:    len(p.primary.bindings.lacking(q.Name, l.tap().Name, l.tap().Name)) > 0,
		priorities: q.Arguments.Has("x-max-priority"),
	}
	if r.trailing && e.reported != nil { // what is no longer ready may be in a consumer's hands
		if before, ok := e.reported.Queue(l.from); ok && before.Messages.Value > r.unprocessed {
			r.unprocessed, r.inHand = before.Messages.Value, before.Messages.Value-q.Ready.Value
		}
	}
	if age := e.ages[l.from]; age.Oldest.Known && !age.AtLeast {
		r.clearBefore = r.now - age.Oldest.Value.Milliseconds()
	}
	needed, kept, full := p.balance(l)
	if r.full = full; full || !e.inFlight[l.from] {
		r.short = max(needed-kept, 0)
	}
	return r, ""
}

// balance is how many messages a copy must have, how many it and the tap do have, and whether it is at its bound.
func (p *pair) balance(l linkedQueue) (needed, kept int64, full bool) {
	q, ok := p.primary.Queue(l.from)
	if !ok {
		return 0, 0, false
	}
	needed, kept = q.Messages.Value, p.primary.depth(l.tap()).Value+p.onStandby(l).Value
	there, ok := p.standby.queue(heldName(l.to.Name))
	if !ok {
		there, ok = p.standby.Queue(l.to)
	}
	if ok {
		bound := p.standby.policySet.Settings(there).MaxLength
		full = bound.Known && there.Messages.Value >= bound.Value
	}
	// The catch has what expired, and what was unroutable. It does not say of which queues.
	expiring := slices.ContainsFunc(p.record.Queues, func(q protected) bool { return q.DeadLetters })
	if !full && (l.entry.DeadLetters || !expiring) {
		kept += p.standby.depth(p.standby.id(catchName(Copy))).Value
	}
	return needed, kept, full
}

// missing is the figure for a link. One that moves takes every message, so all that it lacks is pending.
func missing(q linkedQueue, pending cluster.Opt[int64], all map[cluster.QueueID]shortfall) cluster.Opt[int64] {
	if q.mode != Copy {
		return cluster.Opt[int64]{Known: pending.Known}
	}
	return cluster.Opt[int64]{Value: all[q.from].total(), Known: all[q.from].unknown == ""}
}
