package dr

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	roundLimit = time.Minute
	// roundShare is the most copies that one queue gives up in a round, so that the others get their turn.
	roundShare = 50_000
	skimLanes  = 8
	// takeOver is the silence after which a watcher carries on for another.
	takeOver = 30 * time.Second
)

// trimmer takes the processed copies out of one vhost's queues on the standby, so that a failover need not:
//
//	a queue's copy ── provably processed ──▶ warren.dr.processed.N ── after keep ──▶ discarded
//
// It acts only in a round in which it has read the primary, so all stays as it is from the moment of a disaster.
type trimmer struct {
	clusters       *observe.Clusters
	interval, keep time.Duration
	// status is the watcher's latest, which names the clusters and says what the standby lacks.
	status atomic.Pointer[Status]

	id string
	// claimed is true once the record has had this id, and looked once the pair's queues have been looked at.
	claimed, looked bool
	// pair is as the last round found it, and nil while there is nothing to do.
	pair    *pair
	known   progress
	queues  map[string]*tracked
	caught  tracked
	clocks  clocks
	skimmer *mover.Skimmer
	// discardAt is when the oldest of the processed copies will have been kept for long enough.
	discardAt time.Time
}

// tracked is what the trimmer knows of one queue beyond its record.
type tracked struct {
	witness witness
	through time.Time
	marks   marks
}

func newTrimmer(c *observe.Clusters, interval, keep time.Duration) *trimmer {
	return &trimmer{clusters: c, interval: interval, keep: keep, id: rand.Text()}
}

// run counts the copies twice in each interval, since a count is how finely it can tell them apart.
func (t *trimmer) run(ctx context.Context) {
	defer t.hangUp()
	tick := time.NewTicker(t.interval / 2)
	defer tick.Stop()
	for whole := true; ctx.Err() == nil; whole = !whole {
		if s := t.status.Load(); s.Phase != Protected || s.Standby.readOnly {
			t.pair = nil
		} else if t.work(ctx, whole); t.pair != nil && !t.looked {
			whole = false // the sooner the first look, the less is beyond proof
			continue
		}
		if t.pair == nil {
			t.hangUp()
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

func (t *trimmer) work(ctx context.Context, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	err := t.count(ctx)
	if whole {
		err = t.round(ctx, err)
	}
	if err != nil {
		t.hangUp()
	}
}

func (t *trimmer) hangUp() {
	if t.skimmer != nil {
		t.skimmer.Close()
		t.skimmer = nil
	}
}

func (t *trimmer) conn(s *site) *run.Conn {
	conn, _ := t.clusters.Conn(s.Target) // it has been read
	return conn
}

// trimmable are the queues whose links stamp their copies.
func (p *pair) trimmable() []protected {
	links := p.linksByQueue()
	return slice.Filter(p.record.Queues, func(q protected) bool {
		there, ok := p.standby.queue(q.destination())
		return ok && q.Mode == Copy && links[q.Name].managed() && links[q.Name].Stamps &&
			bearsLooks(p.standby.policySet.Settings(there))
	})
}

func (t *trimmer) count(ctx context.Context) error {
	if t.pair == nil || len(t.queues) == 0 {
		return nil
	}
	if t.skimmer == nil {
		endpoint, err := t.conn(t.pair.standby).AMQP(ctx, t.pair.vhost)
		if err == nil {
			t.skimmer, err = mover.NewSkimmer(ctx, endpoint)
		}
		if err != nil {
			return err
		}
	}
	count := func(queue string, into *tracked) (cleared bool, err error) {
		if len(t.pair.standby.impaired(t.pair.standby.id(queue))) > 0 {
			return false, nil
		}
		depth, err := t.skimmer.Depth(ctx, queue)
		if err != nil || depth.Consumers > 0 { // what somebody else holds is not counted
			into.marks = nil
			return false, err
		}
		return into.marks.add(time.Now(), depth.Ready) || depth.Ready == 0, nil
	}
	cleared, failure := count(catchName(Copy), &t.caught)
	t.known.Caught.Stuck = t.known.Caught.Stuck && !cleared
	for _, q := range t.pair.trimmable() {
		cleared, err := count(q.destination(), t.queues[q.Name])
		if entry := t.known.Queues[q.Name]; cleared && entry.Stuck {
			entry.Stuck = false
			t.known.Queues[q.Name] = entry
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// round looks at the primary's queues first, and then at what makes those looks worth anything.
func (t *trimmer) round(ctx context.Context, fault error) error {
	status := t.status.Load() // if it is from after the primary was lost, so is the rest of this round
	var seen map[string]sighting
	if t.looked = true; t.pair != nil {
		seen = sight(ctx, t.conn(t.pair.primary), t.pair.primary, slice.Keys(t.queues))
	}
	p, err := t.observe(ctx, status)
	if p == nil {
		for _, track := range t.queues {
			track.witness = witness{} // anything may happen meanwhile
		}
		return cmp.Or(err, fault)
	}
	if t.adopt(p, status.Links); t.pair == nil {
		return nil
	} else if !t.looked {
		seen = nil
	}
	t.judge(seen)
	if fault == nil && t.skimmer != nil {
		fault = t.trim(ctx)
	}
	t.known.By, t.known.At, t.known.Fault = t.id, time.Now().UTC(), text.Error(fault)
	// Also as the watcher is stopped: what was given back must be remembered.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordLimit)
	defer cancel()
	standby := t.conn(p.standby)
	if err = p.record.stillStandby(standby)(ctx); err == nil {
		err = record.Write(ctx, standby.Broker, progressRecords, p.vhost, t.known)
	}
	t.claimed = t.claimed || err == nil
	return cmp.Or(fault, err)
}

// observe gives nil unless both clusters answer, agree that the one protects the other, and nobody is changing that.
func (t *trimmer) observe(ctx context.Context, s *Status) (*pair, error) {
	parts := []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies}
	want := func(more ...cluster.Part) cluster.Want {
		return cluster.Want{Parts: slices.Concat(parts, more), Vhost: s.Vhost}
	}
	ctx, cancel := context.WithTimeout(ctx, impairedLimit)
	defer cancel()
	o, err := t.clusters.Sides(ctx, observe.Look{Role: plan.Primary, Target: s.Primary.Target, Want: want()},
		observe.Look{Role: plan.Standby, Target: s.Standby.Target, Want: want(cluster.PartShovels)})
	if err != nil {
		return nil, err
	}
	p := newPair(o, s.Vhost)
	if parts = append(parts, cluster.PartRecords); !p.primary.Has(parts...) ||
		!p.standby.Has(append(parts, cluster.PartShovels)...) {
		return nil, nil
	}
	// A primary that was built anew is empty too, and has processed nothing.
	agrees := func(on, other *site) bool {
		r := recordOn(on.Side, p.vhost)
		return r != nil && r.Phase == Protected && r.Role == on.role && r.Began == p.record.Began &&
			!r.aboutAnother(other.Side)
	}
	if _, changing := p.unfinished(); changing || !agrees(p.primary, p.standby) || !agrees(p.standby, p.primary) {
		t.pair = nil
		return nil, nil
	}
	return p, nil
}

// adopt goes on with a pair, or starts afresh. Of two watchers, the one that started last does the work.
func (t *trimmer) adopt(p *pair, links []Link) {
	stored, _ := p.progress()
	if stored.By != t.id && stored.By != "" && t.claimed && time.Since(stored.At) < takeOver {
		t.pair = nil
		return
	}
	if t.pair == nil || t.known.Began != p.record.Began || t.known.Disturbed != stored.Disturbed {
		t.claimed, t.looked = false, false
		t.known, t.queues, t.caught, t.clocks = stored, nil, tracked{}, clocks{}
		t.known.Began, t.discardAt = p.record.Began, time.Time{}
		t.hangUp()
	}
	was, entries := t.queues, t.known.Queues
	t.pair, t.queues, t.known.Queues = p, map[string]*tracked{}, map[string]queueProgress{}
	for _, q := range p.trimmable() {
		t.queues[q.Name], t.known.Queues[q.Name] = cmp.Or(was[q.Name], &tracked{}), entries[q.Name]
	}
	for _, l := range links {
		entry := t.known.Queues[l.Queue]
		entry.Backlog, entry.AtRisk = l.backlog, l.atRisk
		t.known.Queues[l.Queue] = entry
	}
}

func (t *trimmer) judge(seen map[string]sighting) {
	for name, track := range t.queues {
		q, _ := t.pair.primary.queue(name)
		entry := t.known.Queues[name]
		s, sighted := seen[name]
		if entry.follow(t.pair.primary, q, s, time.Since(t.known.At)); q == nil || !sighted {
			track.witness, t.known.Queues[name] = witness{}, entry
			continue
		}
		if moment := track.witness.hear(t.pair, q, s, t.known.Disturbed, &entry.era); moment.After(track.through) {
			track.through = moment
		}
		if entry.Method, entry.Lack = s.method(); s.raft.Term > 0 {
			entry.Backlog = s.messages
		}
		t.known.Queues[name] = entry
	}
}

// locate finds the point in a queue. Where no count is old enough, the stamps must do, and so every clock be known.
func (t *trimmer) locate(track *tracked, at point, backlog cluster.Opt[int64]) (_ point, counted bool) {
	if at.Count = 0; track.through.IsZero() {
		return at, false
	}
	moment := track.through.Add(-crossing)
	copies := track.marks.upTo(moment.Add(-rounding))
	if at.Before, at.Count = t.clocks.stamp(moment), copies.Value; !copies.Known && backlog.Known &&
		t.known.Began > 0 && t.clocks.cover(t.pair.standby.NodeNames()) {
		at.Count = track.marks.copies() - backlog.Value
	}
	if !at.due() {
		at.Count = 0
	}
	return at, copies.Known
}

func (t *trimmer) trim(ctx context.Context) error {
	r, standby := &t.pair.record, t.conn(t.pair.standby)
	if err := t.clocks.read(ctx, standby.Broker, t.pair.standby.Endpoints); err != nil {
		return err
	}
	allowed, enough := r.stillStandby(standby), time.Now().Add(max(t.interval, lastWordLimit))
	skim := func(track *tracked, job mover.Skim, at point) (point, error) {
		if at.Count == 0 || time.Now().After(enough) {
			return at, nil
		}
		job.Most, job.Allowed = min(job.Most, roundShare), allowed
		went, stayed, err := t.skimmer.Run(ctx, job)
		if track.marks.remove(went); len(stayed) > 0 && job.Exact {
			track.marks.remove(at.Count - went) // the count was too high
		}
		return r.after(at, went, stayed), err
	}

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(skimLanes)
	entries, exposed := r.byName(), []time.Time{}
	for name, track := range t.queues {
		if entries[name].DeadLetters {
			exposed = append(exposed, track.through)
		}
		group.Go(func() (err error) {
			mu.Lock()
			entry := t.known.Queues[name]
			mu.Unlock()
			if len(track.marks) == 0 || track.marks.copies() > 0 {
				entry.raise(entry.Lost, t.clocks.stamp(time.Now().Add(rounding)))
			}
			entry.Lost = noLoss
			at, counted := t.locate(track, entry.point, entry.Backlog)
			job := r.skim(entries[name], at)
			job.Exact = counted
			entry.point, err = skim(track, job, at)
			mu.Lock()
			defer mu.Unlock()
			t.known.Queues[name] = entry
			return err
		})
	}
	err := group.Wait()
	if err == nil && len(exposed) > 0 {
		t.caught.through = slices.MinFunc(exposed, time.Time.Compare)
		t.known.Caught, _ = t.locate(&t.caught, t.known.Caught, cluster.Opt[int64]{})
		t.known.Caught, err = skim(&t.caught, r.skimCatch(t.known), t.known.Caught)
	}
	if err != nil {
		return err
	}
	return t.discard(ctx, allowed)
}

func (t *trimmer) discard(ctx context.Context, allowed func(context.Context) error) error {
	name := t.pair.record.processedName()
	if !t.pair.standby.hasQueue(name) || time.Now().Before(t.discardAt) {
		return nil
	}
	depth, err := t.skimmer.Depth(ctx, name)
	if err != nil || depth.Consumers > 0 {
		return err
	}
	_, _, err = t.skimmer.Run(ctx, mover.Skim{
		Queue: name, Most: min(depth.Ready, 4*roundShare), Allowed: allowed,
		Goes: func(m *amqp.Message) bool {
			t.discardAt = m.Parked.At.Add(t.keep)
			return m.Parked.Reason == reasonProcessed && time.Now().After(t.discardAt)
		},
	})
	return err
}

var errRolesChange = errors.New("a change of roles has begun")

// stillStandby makes the check that the queues hold copies yet, and not what a change of roles has put there.
func (r *pairRecord) stillStandby(standby *run.Conn) func(context.Context) error {
	var stored sharedReading[cluster.Record[pairRecord]]
	return func(ctx context.Context) error {
		now, err := stored.get(func() (cluster.Record[pairRecord], error) {
			return record.Read(ctx, standby.Broker, pairRecords, r.Vhost)
		})
		if err == nil && (now.Value.Phase != Protected || now.Value.Began != r.Began) {
			return errRolesChange
		}
		return err
	}
}
