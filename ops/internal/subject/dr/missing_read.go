package dr

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// countLimit is for a fresh count. Without one, the queues' own reports serve.
	countLimit = 3 * time.Second
	countPause = 500 * time.Millisecond
)

// earlierSpans are the samples that a broker keeps by default, as a span and a step.
var earlierSpans = [][2]time.Duration{{5 * time.Minute, cluster.HistoryStep}, {59 * time.Minute, time.Minute}}

// evidenceReader reads what it takes to tell what a standby lacks. What is costly it asks only of queues in doubt.
type evidenceReader struct {
	evidence
	clusters *observe.Clusters
	primary  *run.Conn
	o        plan.Observation
	vhost    string
}

// readEvidence gives the observation with fresh counts, and the evidence. What fails stays unknown.
func readEvidence(
	ctx context.Context, c *observe.Clusters, o plan.Observation, vhost string,
) (plan.Observation, evidence) {
	side := o.Sides[plan.Primary]
	conn, err := c.Conn(side.Target)
	if err != nil || !side.Has(cluster.PartBacklog) {
		return o, evidence{}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*impairedLimit)
	defer cancel()
	q := evidenceReader{evidence{reported: side.Snapshot, inFlight: map[cluster.QueueID]bool{}}, c, conn, o, vhost}
	q.readSamples(ctx)
	q.count(ctx, q.suspects(func(shortfall) bool { return true }))
	for _, span := range earlierSpans {
		q.readEarlier(ctx, span[0], span[1])
	}
	q.readAges(ctx)
	q.waitForTheLink(ctx)
	return q.o, q.evidence
}

func (q *evidenceReader) suspects(is func(shortfall) bool) []shortfall {
	return slice.Filter(slices.Collect(maps.Values(newPair(q.o, q.vhost).shortfalls(q.evidence))), is)
}

func inDoubt(s shortfall) bool { return s.total() > s.least }

func (q *evidenceReader) readSamples(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, impairedLimit)
	defer cancel()
	if _, now, err := q.primary.Broker.Clock(ctx); err == nil {
		q.now = now.UnixMilli()
	}
	if histories, err := q.primary.Broker.Histories(ctx, q.vhost, recentSpan); err == nil {
		q.histories = histories
	}
}

// count counts queues, then their taps, then their copies, which is the way that messages go.
func (q *evidenceReader) count(ctx context.Context, queues []shortfall) {
	p := newPair(q.o, q.vhost)
	var originals, taps, copies []cluster.QueueID
	for _, s := range queues {
		originals, taps = append(originals, s.from), append(taps, s.tap())
		copies = append(copies, s.to, p.standby.id(heldName(s.to.Name)))
	}
	q.o.Sides = maps.Clone(q.o.Sides)
	countOn := func(s *site, ids []cluster.QueueID) {
		ids = slice.Filter(ids, func(id cluster.QueueID) bool {
			queue, ok := s.Queue(id)
			return ok && queue.Messages.Known
		})
		conn, err := q.clusters.Conn(s.Target)
		if err != nil || len(ids) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, countLimit)
		defer cancel()
		// To ask a classic queue over AMQP would keep it from expiring.
		if counts, err := conn.Count(ctx, cluster.Counting{Queues: ids, Quick: true, SkipConsumers: true}); err == nil {
			s.Snapshot = s.WithHoldings(counts)
			q.o.Sides[s.role] = s.Side
		}
	}
	countOn(p.primary, append(originals, taps...))
	countOn(p.standby, copies)
}

// readEarlier puts older samples before those of the queues in doubt, since they may show a gap closed.
func (q *evidenceReader) readEarlier(ctx context.Context, span, step time.Duration) {
	var names []string
	for _, s := range q.suspects(inDoubt) {
		if levels := s.reading.queue.Messages; len(levels) > 2 && s.undecided.Value <= levels[2].At {
			names = append(names, "", s.from.Name, s.tap().Name)
		}
	}
	earlier, err := q.primary.Broker.HistoriesOf(ctx, q.vhost, slice.Distinct(names), span, step)
	if err != nil {
		return
	}
	for name, h := range earlier {
		q.histories[name] = q.histories[name].After(h)
	}
}

func (q *evidenceReader) readAges(ctx context.Context) {
	primary := q.o.Sides[plan.Primary]
	policies := primary.CompilePolicies()
	ids := slice.Map(q.suspects(func(s shortfall) bool {
		queue, ok := primary.Queue(s.from)
		return ok && inDoubt(s) && policies.Settings(queue).DeliveryLimit.Known
	}), func(s shortfall) cluster.QueueID { return s.from })
	q.ages, _ = q.primary.Ages(ctx, primary.Snapshot, ids) // there may be no node command
}

// waitForTheLink counts again where only the count shows a gap. The messages
// may be in the shovel's hands, of which a tap tells in its next report.
func (q *evidenceReader) waitForTheLink(ctx context.Context) {
	lastNeeded := map[cluster.QueueID]int64{}
	for deadline := time.Now().Add(cluster.StatisticsLag); ; {
		p := newPair(q.o, q.vhost)
		short := q.suspects(func(s shortfall) bool {
			known := slices.ContainsFunc(s.stored.Gaps, func(g gap) bool { return g.Cause == byCount && g.Count >= s.least })
			if s.most[byCount] == 0 || s.least < s.total() || known {
				return false
			}
			needed, kept, _ := p.balance(s.linkedQueue)
			least := needed
			if before, ok := lastNeeded[s.from]; ok {
				least = min(needed, before)
			}
			lastNeeded[s.from], q.inFlight[s.from] = needed, least-kept <= s.total()-s.most[byCount]
			return !q.inFlight[s.from]
		})
		if len(short) == 0 || time.Now().After(deadline) || run.Pause(ctx, countPause) != nil {
			return
		}
		q.count(ctx, short)
	}
}

// rememberGaps stores what a status has found, so that a gap outlasts the broker's samples and stays closed once it is.
// It leaves alone a record that is gone, and a queue that has been stamped meanwhile.
func rememberGaps(ctx context.Context, c *observe.Clusters, s Status) error {
	changed := slice.Filter(slices.Collect(maps.Values(s.shortfalls)), func(s shortfall) bool {
		return s.unknown == "" && s.entry.Name != "" && !sameJSON(s.stored, s.next)
	})
	conn, err := c.Conn(s.Primary.Target)
	if err != nil || len(changed) == 0 || conn.Access.ReadOnly {
		return err
	}
	stored, err := record.Read(ctx, conn.Broker, tapsRecords, s.Vhost)
	if err != nil || !stored.Readable {
		return err
	}
	r := tapsRecord{map[string]gapLedger{}}
	maps.Copy(r.Queues, stored.Value.Queues)
	for _, q := range changed {
		if sameJSON(r.Queues[q.from.Name], q.stored) {
			r.Queues[q.from.Name] = q.next
		}
	}
	return record.Write(ctx, conn.Broker, tapsRecords, s.Vhost, r)
}
