package history

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// scan shows visit the figures of each moment between two times. They are others for each shard.
func (h *History) scan(
	ctx context.Context, from, to time.Time, only map[subject]bool, visit func(at int64, f *figures),
) error {
	shards := h.shards()
	for i, shard := range shards {
		until := min(to.UnixMilli(), lastOf(shards, i))
		if until < from.UnixMilli() || shard > until {
			continue
		}
		log, err := openLog(h.path(shard, figuresLog), until)
		if err != nil {
			return err
		}
		f := newFigures(only)
		err = log.each(func(at int64, record []byte) error {
			err := f.apply(record)
			if err == nil && at >= from.UnixMilli() {
				visit(at, f)
			}
			return err
		})
		if err != nil {
			return unreadable(err)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return h.tooNew()
}

// Trends gives the course of some measures, with the highest figure of each step, so that no peak is lost.
func (h *History) Trends(
	ctx context.Context, measures []cluster.Measure, from, to time.Time, step time.Duration,
) (map[cluster.Measure]cluster.Trend, error) {
	trends, width := map[cluster.Measure]cluster.Trend{}, step.Milliseconds()
	only := map[subject]bool{}
	for _, m := range measures {
		of, _ := place(m)
		only[of] = true
	}
	err := h.scan(ctx, from, to, only, func(at int64, f *figures) {
		for _, m := range measures {
			figure, trend := f.measure(m), trends[m]
			if last := len(trend) - 1; figure.Known && last >= 0 && trend[last].At/width == at/width {
				trend[last] = cluster.Sample{At: at, Value: max(trend[last].Value, figure.Value)}
			} else if figure.Known {
				trends[m] = append(trend, cluster.Sample{At: at, Value: figure.Value})
			}
		}
	})
	return trends, err
}

// AddTrends gives a moment the recent course of its queues, nodes and traffic, as a watcher would have had it.
func (h *History) AddTrends(s *cluster.Snapshot) error {
	length := cluster.TrendLength(len(s.Queues))
	extend := func(trend *cluster.Trend, at int64, figure cluster.Opt[int64], length int) {
		if trend.Takes(at, figure) {
			*trend = append(trend.Before(figure.Value, length), cluster.Sample{At: at, Value: figure.Value})
		}
	}
	var of *figures
	var queues []*cluster.Queue // by their numbers in a shard; nil for other subjects
	// A shard leaves out the queues that are empty.
	empty := map[*cluster.Queue]bool{}
	var previous int64
	from := s.TakenAt.Add(-cluster.TrafficSpan)
	err := h.scan(context.Background(), from, s.TakenAt, nil, func(at int64, f *figures) {
		if f != of {
			for _, q := range queues {
				if q != nil {
					empty[q] = true
				}
			}
			of, queues = f, nil
		}
		for _, subject := range f.subjects[len(queues):] {
			q, _ := s.Queue(subject.id)
			queues = append(queues, q)
			delete(empty, q)
		}
		if f.fresh(ofQueue) {
			for number, q := range queues {
				if q != nil {
					extend(&q.Trend, at, restored(f.rows[number][0]), length)
				}
			}
			for q := range empty {
				extend(&q.Trend, at, restored(0), length)
			}
		}
		for i := range s.Nodes {
			n, length := &s.Nodes[i], cluster.TrendLength(len(s.Nodes))
			id := cluster.QueueID{Name: n.Name}
			extend(&n.MemoryTrend, at, f.measure(cluster.Measure{Kind: cluster.MemoryUsed, Of: id}), length)
			extend(&n.DiskTrend, at, f.measure(cluster.Measure{Kind: cluster.DiskFree, Of: id}), length)
		}
		in, out := f.measure(cluster.Measure{Kind: cluster.TrafficIn}), f.measure(cluster.Measure{Kind: cluster.TrafficOut})
		if step := cluster.HistoryStep.Milliseconds(); in.Known && out.Known && at-previous >= step*3/4 {
			s.Overview.Traffic.History, previous = append(s.Overview.Traffic.History, cluster.TrafficSample{
				From: max(previous, at-step), To: at, In: float64(in.Value), Out: float64(out.Value),
			}), at
		}
	})
	for i := range s.Queues {
		if s.Queues[i].Trend.Flat() {
			s.Queues[i].Trend = nil
		}
	}
	return err
}

// Peak is the course of one queue's backlog.
type Peak struct {
	// Before is the first backlog that was recorded, and Last the last.
	Before, Last cluster.Opt[int64]
	Most         int64
	At           time.Time
	// Drained is when, after At, the backlog was first within a tenth of the way from Before to Most.
	Drained time.Time
}

// Peaks has every queue that held a message between two times, or whose backlog was unknown.
func (h *History) Peaks(ctx context.Context, from, to time.Time) (map[cluster.QueueID]*Peak, error) {
	peaks := map[cluster.QueueID]*Peak{}
	var of *figures
	var numbered []*Peak
	counted := false
	note := func(p *Peak, at, messages int64) {
		if p.Last = restored(messages); !p.Last.Known {
			return
		} else if !p.Before.Known {
			p.Before = p.Last
		}
		if messages > p.Most {
			p.Most, p.At, p.Drained = messages, time.UnixMilli(at), time.Time{}
		} else if rise := p.Most - p.Before.Value; rise > 0 && p.Drained.IsZero() && messages <= p.Before.Value+rise/10 {
			p.Drained = time.UnixMilli(at)
		}
	}
	err := h.scan(ctx, from, to, nil, func(at int64, f *figures) {
		if !f.fresh(ofQueue) {
			return
		}
		if f != of {
			of, numbered = f, nil
			for id, p := range peaks { // a shard leaves out the queues that are empty
				if _, has := f.numbers[subject{ofQueue, id}]; !has {
					note(p, at, 0)
				}
			}
		}
		for _, s := range f.subjects[len(numbered):] {
			if s.kind == ofQueue && peaks[s.id] == nil {
				peaks[s.id] = &Peak{Before: cluster.Opt[int64]{Known: counted}}
			}
			numbered = append(numbered, peaks[s.id])
		}
		for number, p := range numbered {
			if p != nil {
				note(p, at, f.rows[number][0])
			}
		}
		counted = true
	})
	return peaks, err
}
