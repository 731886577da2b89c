package dr

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
)

const (
	// roundShare is the most copies that one queue gives up in a round, so that the others get their turn.
	roundShare = 50_000
	skimLanes  = 8
)

// trimmable are the copied queues, but for those with a link that does not stamp.
func (p *pair) trimmable() []protected {
	links := p.linksByQueue()
	return slice.Filter(p.record.Queues, func(q protected) bool {
		return q.Mode == Copy && (links[q.Name].Name == "" || links[q.Name].managed() && links[q.Name].Stamps)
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
	var failure error
	count := func(queue string, into *tracked, stuck *bool) (gone mark) {
		if into.counted != queue {
			into.counted, into.marks = queue, nil
		}
		var depth amqp.Depth
		var err error
		if t.pair.standby.hasQueue(queue) {
			if len(t.pair.standby.impaired(t.pair.standby.id(queue))) > 0 {
				return gone
			}
			depth, err = t.skimmer.Depth(ctx, queue)
		} else if into.marks.copies() == 0 { // it may have been declared since
			return gone
		}
		if err != nil && !errors.Is(err, amqp.ErrNoQueue) {
			failure = err
			return gone
		} else if depth.Consumers > 0 { // what somebody else holds is not counted
			into.marks = nil
			return gone
		}
		gone = into.marks.add(time.Now(), depth.Ready)
		*stuck = *stuck && gone.copies == 0 && depth.Ready > 0
		return gone
	}
	for _, q := range t.pair.trimmable() {
		entry, track := t.known.Queues[q.Name], t.queues[q.Name]
		gone := count(q.destination(), track, &entry.Stuck)
		if t.known.Queues[q.Name] = entry; gone.copies > 0 {
			// What has expired may be in the catch.
			if count(catchName(Copy), &t.caught, &t.known.Caught.Stuck); !q.DeadLetters || t.caught.marks.copies() == 0 {
				track.noteTaken(gone, time.Now())
			}
		}
	}
	count(catchName(Copy), &t.caught, &t.known.Caught.Stuck)
	count(catchName(dropped), &t.dropped, &t.known.Dropped.Stuck)
	return failure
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
		if q, ok := t.pair.standby.queue(job.Queue); !ok || !toleratesRequeue(t.pair.standby.policySet.Settings(q)) ||
			track.counted != job.Queue {
			at.Count = 0
		}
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
	entries := r.byName()
	var all, exposed []time.Time
	for name, track := range t.queues {
		if all = append(all, track.through); entries[name].DeadLetters {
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
	skimCatch := func(catch Mode, track *tracked, at *point, sources []time.Time) {
		if err == nil && len(sources) > 0 {
			track.through = slices.MinFunc(sources, time.Time.Compare)
			*at, _ = t.locate(track, *at, cluster.Opt[int64]{})
			*at, err = skim(track, r.skimCatch(catch, *at, t.known.Queues), *at)
		}
	}
	skimCatch(Copy, &t.caught, &t.known.Caught, exposed)
	skimCatch(dropped, &t.dropped, &t.known.Dropped, all)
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
