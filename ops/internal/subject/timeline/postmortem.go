package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/history"
	"github.com/warren/warren/ops/slice"
)

// postMortem is what a history says of a stretch of time.
type postMortem struct {
	Cluster string    `json:"cluster"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	// Incidents are the worst first. Standing are the warnings that were there throughout, and belong to none.
	Incidents []incident       `json:"incidents"`
	Standing  cluster.Timeline `json:"standing"`
	Queues    []sufferer       `json:"queues"`
	Runs      cluster.Timeline `json:"runs"`
	Gaps      cluster.Timeline `json:"gaps"`
	Events    cluster.Timeline `json:"events"`
}

// incident is a time in which risks of one severity followed each other without a pause.
type incident struct {
	Start    time.Time              `json:"start"`
	End      cluster.Opt[time.Time] `json:"end"`
	Severity cluster.Severity       `json:"severity"`
	// Recovery is unknown while it lasts. With Unseen, it may have been longer.
	Recovery cluster.Opt[float64] `json:"seconds_to_recover"`
	Unseen   bool                 `json:"unseen,omitzero"`
	Risks    []string             `json:"risks"`
}

// sufferer is a queue that a warning or a critical risk named.
type sufferer struct {
	cluster.QueueID
	Severity cluster.Severity `json:"severity"`
	Risks    []string         `json:"risks"`
	// Before is its backlog as the time began, and After as it ended.
	Before  cluster.Opt[int64] `json:"before"`
	Peak    cluster.Opt[int64] `json:"peak"`
	PeakAt  time.Time          `json:"peak_at,omitzero"`
	Drained time.Time          `json:"drained_at,omitzero"`
	After   cluster.Opt[int64] `json:"after"`
}

// newPostMortem takes the events as they stood at to, of a history that begins at first.
func newPostMortem(
	events cluster.Timeline, peaks map[cluster.QueueID]*history.Peak, first, from, to time.Time,
) postMortem {
	of := func(keep func(cluster.Event) bool) cluster.Timeline {
		return append(cluster.Timeline{}, slice.Filter(events, keep)...)
	}
	standing := func(e cluster.Event) bool {
		older := e.Start.Before(from) || e.StartUnseen && e.Start.Sub(first) < time.Minute // found by the first readings
		return e.Trouble() && e.Severity == cluster.Warning && older && !e.End.Known
	}
	p := postMortem{
		From: from, To: to, Standing: of(standing), Events: of(func(cluster.Event) bool { return true }),
		Runs: of(func(e cluster.Event) bool { return e.Kind == cluster.Run }),
		Gaps: of(func(e cluster.Event) bool { return e.Kind == cluster.Gap }),
	}
	critical := incidents(of(func(e cluster.Event) bool { return e.Trouble() && e.Severity == cluster.Critical }))
	// A warning that ends with an outage, or soon after, is a part of that.
	apart := func(e cluster.Event) bool {
		const slack = time.Minute
		return e.Trouble() && e.Severity == cluster.Warning && !standing(e) && !slices.ContainsFunc(critical,
			func(i incident) bool {
				within := !e.Start.Before(i.Start.Add(-slack)) && !e.End.Or(to).After(i.End.Or(to).Add(slack))
				return within && (e.End.Known || !i.End.Known)
			})
	}
	p.Incidents = append(append([]incident{}, critical...), incidents(of(apart))...)
	p.Queues = sufferers(events, peaks)
	return p
}

func incidents(risks cluster.Timeline) (all []incident) {
	const pause = 15 * time.Second // as when one node is back, and the next risk is yet to be read
	for _, e := range risks {
		if last := len(all) - 1; last < 0 || all[last].End.Known && e.Start.Sub(all[last].End.Value) > pause {
			all = append(all, incident{Start: e.Start, End: e.End, Severity: e.Severity, Unseen: e.StartUnseen})
		}
		i := &all[len(all)-1]
		if i.End.Known && (!e.End.Known || e.End.Value.After(i.End.Value)) {
			i.End = e.End
		}
		if i.Unseen = i.Unseen || e.EndUnseen; !slices.Contains(i.Risks, e.Summary) {
			i.Risks = append(i.Risks, e.Summary)
		}
		if i.Recovery = (cluster.Opt[float64]{}); i.End.Known {
			i.Recovery = cluster.Known(i.End.Value.Sub(i.Start).Seconds())
		}
	}
	return all
}

// sufferers are those with the worst risks first, and then those whose backlogs rose most.
func sufferers(events cluster.Timeline, peaks map[cluster.QueueID]*history.Peak) []sufferer {
	found := map[cluster.QueueID]sufferer{}
	for _, e := range events {
		for _, id := range e.Queues {
			if !e.Trouble() && e.Kind != cluster.ConsumersGone {
				break
			} else if cluster.IsTap(id.Name) {
				continue
			}
			s := found[id]
			if s.QueueID = id; e.Severity.Rank() > s.Severity.Rank() {
				s.Severity = e.Severity
			}
			if !slices.Contains(s.Risks, e.Kind) {
				s.Risks = append(s.Risks, e.Kind)
			}
			// One that has no peak was empty whenever the queues were counted.
			empty := cluster.Opt[int64]{Known: peaks != nil}
			p := cmp.Or(peaks[id], &history.Peak{Before: empty, Last: empty})
			s.Before, s.After, s.PeakAt, s.Drained = p.Before, p.Last, p.At, p.Drained
			s.Peak = cluster.Opt[int64]{Value: p.Most, Known: p.Before.Known}
			found[id] = s
		}
	}
	return append([]sufferer{}, slices.SortedFunc(maps.Values(found), func(a, b sufferer) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(),
			cmp.Compare(b.Peak.Value-b.Before.Value, a.Peak.Value-a.Before.Value), cmp.Compare(b.Peak.Value, a.Peak.Value),
			a.Compare(b.QueueID))
	})...)
}
