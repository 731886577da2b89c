package dr

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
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
	pair            *pair
	known           progress
	queues          map[string]*tracked
	caught, dropped tracked
	clocks          clocks
	skimmer         *mover.Skimmer
	// discardAt is when the oldest of the processed copies will have been kept for long enough.
	discardAt time.Time
}

// tracked is what the trimmer knows of one queue beyond its record.
type tracked struct {
	witness    witness
	through    time.Time
	handedOver []handOver
	// marks are those of the queue counted.
	marks   marks
	counted string
	taken   []removal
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

// round looks at the primary's queues first, and then at what makes those looks worth anything.
func (t *trimmer) round(ctx context.Context, fault error) error {
	status := t.status.Load() // if it is from after the primary was lost, so is the rest of this round
	var seen map[string]queueReading
	if t.looked = true; t.pair != nil {
		seen = readQueues(ctx, t.conn(t.pair.primary), t.pair.primary, slice.Keys(t.queues))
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
func (t *trimmer) adopt(p *pair, links []LinkStatus) {
	stored := p.progress()
	if stored.By != t.id && stored.By != "" && t.claimed && time.Since(stored.At) < takeOver {
		t.pair = nil
		return
	}
	if t.pair == nil || t.known.Began != p.record.Began || t.known.Disturbed != stored.Disturbed {
		t.claimed, t.looked = false, false
		t.known, t.queues, t.caught, t.dropped, t.clocks = stored, nil, tracked{}, tracked{}, clocks{}
		t.known.Began, t.discardAt = p.record.Began, time.Time{}
		t.hangUp()
	}
	was, entries := t.queues, t.known.Queues
	t.pair, t.queues, t.known.Queues = p, map[string]*tracked{}, map[string]queueProgress{}
	for _, q := range p.trimmable() {
		fresh := &tracked{}
		if n := entries[q.Name].Taken; n > 0 {
			fresh.taken = []removal{{mark{time.Now(), n}, time.Time{}}}
		}
		t.queues[q.Name], t.known.Queues[q.Name] = cmp.Or(was[q.Name], fresh), entries[q.Name]
	}
	for _, l := range links {
		entry := t.known.Queues[l.Queue]
		entry.Backlog, entry.AtRisk = l.backlog, l.atRisk
		t.known.Queues[l.Queue] = entry
	}
}

func (t *trimmer) judge(seen map[string]queueReading) {
	entries := t.pair.record.byName()
	for name, track := range t.queues {
		q, _ := t.pair.primary.queue(name)
		entry := t.known.Queues[name]
		s, sighted := seen[name]
		if entry.follow(t.pair.primary, q, s, time.Since(t.known.At)); q == nil || !sighted {
			track.witness, t.known.Queues[name] = witness{}, entry
			continue
		}
		var next *tracked
		if fed := t.pair.feeds(q, entries); fed != "" {
			next = cmp.Or(t.queues[fed], &tracked{})
		}
		track.advance(track.witness.prove(t.pair, q, s, t.known.Disturbed, &entry.era), time.Now(), next)
		entry.Taken = track.stillTaken(time.Now())
		if entry.Method, entry.Lack = s.method(); s.raft.Term > 0 {
			entry.Backlog = s.messages
		}
		t.known.Queues[name] = entry
	}
}
