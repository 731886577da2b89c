package history

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// measured is a figure as a snapshot has it. ok is false if it was not read just then.
func measured(s *cluster.Snapshot, m cluster.Measure) (figure cluster.Opt[int64], ok bool) {
	node, _ := s.Node(m.Of.Name)
	rate := func(r cluster.Opt[float64]) cluster.Opt[int64] {
		return cluster.Opt[int64]{Value: int64(math.Ceil(r.Value)), Known: r.Known}
	}
	part := cluster.PartTraffic
	switch m.Kind {
	case cluster.Backlog:
		part, figure = cluster.PartBacklog, cluster.Known[int64](0) // one that is gone holds nothing
		if q, listed := s.Queue(m.Of); listed {
			figure = q.Messages
		}
	case cluster.MemoryUsed:
		part, figure = cluster.PartNodes, node.MemoryUsed
	case cluster.DiskFree:
		part, figure = cluster.PartNodes, node.DiskFree
	case cluster.TrafficIn:
		figure = rate(s.Overview.Traffic.In)
	case cluster.TrafficOut:
		figure = rate(s.Overview.Traffic.Out)
	}
	return figure, s.Readings[part].At.Equal(s.TakenAt) && s.Readings[part].Error == ""
}

// course is every known figure of a measure, and the last one, known or not.
func course(moments []Moment, m cluster.Measure) (all cluster.Trend, last cluster.Opt[int64]) {
	for _, moment := range moments {
		if figure, ok := measured(moment.Snapshot, m); ok {
			if last = figure; figure.Known {
				all = append(all, cluster.Sample{At: moment.TakenAt.UnixMilli(), Value: figure.Value})
			}
		}
	}
	return all, last
}

func everyMeasure() []cluster.Measure {
	all := []cluster.Measure{{Kind: cluster.TrafficIn}, {Kind: cluster.TrafficOut}}
	for _, node := range nodeNames {
		id := cluster.QueueID{Name: node}
		all = append(all, cluster.Measure{Kind: cluster.MemoryUsed, Of: id}, cluster.Measure{Kind: cluster.DiskFree, Of: id})
	}
	for _, vhost := range vhosts {
		for _, name := range oddNames {
			all = append(all, cluster.Measure{Kind: cluster.Backlog, Of: cluster.QueueID{Vhost: vhost, Name: name}})
		}
	}
	return all
}

func naiveTrend(all cluster.Trend, step time.Duration) (trend cluster.Trend) {
	steps := map[int64]cluster.Sample{}
	for _, s := range all {
		n := s.At / step.Milliseconds()
		steps[n] = cluster.Sample{At: s.At, Value: max(s.Value, steps[n].Value)}
	}
	for _, s := range all {
		if highest := steps[s.At/step.Milliseconds()]; highest.At == s.At {
			trend = append(trend, highest)
		}
	}
	return trend
}

func naivePeak(all cluster.Trend, last cluster.Opt[int64]) Peak {
	p, top := Peak{Last: last}, 0
	if len(all) == 0 {
		return p
	}
	for i, s := range all {
		if s.Value > p.Most {
			p.Most, p.At, top = s.Value, time.UnixMilli(s.At), i
		}
	}
	p.Before = cluster.Known(all[0].Value)
	rise := p.Most - all[0].Value
	drained := slices.IndexFunc(all[top:], func(s cluster.Sample) bool { return s.Value-all[0].Value <= rise/10 })
	if rise > 0 && drained >= 0 {
		p.Drained = time.UnixMilli(all[top+drained].At)
	}
	return p
}

func TestTrendsAndPeaksAgreeWithANaiveModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		_, h := newHistory(t, roomy)
		s := newScene(seed)
		moments := s.play(60)
		write(t, newWriter(t, h), moments...)
		for range 8 {
			within := moments[s.IntN(30) : 31+s.IntN(30)]
			from, to := within[0].TakenAt, within[len(within)-1].TakenAt
			step := pick(s, time.Millisecond, 10*time.Second, time.Hour)
			trends, peaks := must(h.Trends(t.Context(), everyMeasure(), from, to, step)), must(h.Peaks(t.Context(), from, to))
			for _, m := range everyMeasure() {
				all, last := course(within, m)
				if want := naiveTrend(all, step); !slices.Equal(trends[m], want) {
					t.Fatalf("seed %d, %v: the trend is %v, and not %v", seed, m, trends[m], want)
				}
				want, got := naivePeak(all, last), peaks[m.Of]
				if got == nil { // which says that it was always empty
					got = &Peak{Before: cluster.Known[int64](0), Last: cluster.Known[int64](0)}
				}
				if m.Kind == cluster.Backlog && *got != want {
					t.Fatalf("seed %d, %v: the peak is %+v, and not %+v", seed, m, *got, want)
				}
			}
		}
	}
}

func TestAMomentsTrendDoesNotDependOnWhereShardsBegin(t *testing.T) {
	t.Parallel()
	backlogs := []int64{0, 10, 900, 0, 0, 0, 0, 5, 0}
	for cut := range backlogs {
		_, h := newHistory(t, roomy)
		w, want, at := newWriter(t, h), cluster.Trend{}, dawn
		for i, messages := range backlogs {
			if i == cut {
				w.Close()
			}
			if at = at.Add(5 * time.Second); i > 0 {
				want = append(want, cluster.Sample{At: at.UnixMilli(), Value: messages})
			}
			write(t, w, plain(at, messages))
		}
		s := must(h.Moment(at))
		if noError(t, h.AddTrends(s)); !slices.Equal(s.Queues[0].Trend, want) {
			t.Errorf("with a shard from moment %d the trend is %v, and not %v", cut, s.Queues[0].Trend, want)
		}
	}
}
