package recorder

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// together is for how long an event takes in more queues to which the same happens.
	together = 15 * time.Second
	// bridged is the longest gap through which a risk that is there on both sides is taken to have lasted.
	bridged = 2 * time.Minute
	// mostChanges bounds the befores and afters of one event.
	mostChanges = 1000
)

// tracker makes events by comparing each reading with what came before. It does no I/O.
type tracker struct {
	// before has the newest reading of each part that is compared, and last is the time of the last comparison.
	before *cluster.Snapshot
	last   time.Time
	// watching is since when every reading has been compared, and zero until the first that is complete.
	watching time.Time
	// fresh is the last time at which the nodes and queues were not overdue. stalled is the last at which they were,
	// with the fresh before that. crisis is when the latest critical risk began.
	fresh, crisis time.Time
	stalled       struct{ from, until time.Time }

	spells map[string][]*spell
	runs   map[string]*cluster.Event
	bursts map[string]*cluster.Event
	nodes  map[string]nodeMemory
	// leaders are the last ones of the queues that name none now, and deserted the queues that lost their consumers.
	leaders  map[cluster.QueueID]string
	deserted map[cluster.QueueID]bool
	// author says who last changed something, if that is known.
	author func(thing) string

	now     time.Time
	found   int
	changed []*cluster.Event
}

// newTracker carries on from the last moment of a history, which may be nil, and its events.
func newTracker(last *cluster.Snapshot, events cluster.Timeline) *tracker {
	t := &tracker{
		before: &cluster.Snapshot{}, spells: map[string][]*spell{}, runs: map[string]*cluster.Event{},
		bursts: map[string]*cluster.Event{}, nodes: map[string]nodeMemory{}, leaders: map[cluster.QueueID]string{},
		deserted: map[cluster.QueueID]bool{}, author: func(thing) string { return "" },
	}
	if last != nil {
		t.before, t.last = last, last.TakenAt
		t.rememberNodes(last)
	}
	for _, e := range events {
		if e.End.Known {
			continue
		} else if t.last.Before(e.Start) { // its moments are lost
			t.last = e.Start
		}
		if e.Kind == cluster.Run {
			t.runs[e.Run] = &e
		} else {
			t.spells[e.Risk] = append(t.spells[e.Risk], resumedSpell(e))
		}
	}
	return t
}

// compare gives the events that begin or change with a reading. kept is what the history takes of it.
func (t *tracker) compare(d *cluster.Digest, kept *cluster.Snapshot) []cluster.Event {
	t.now, t.found, t.changed = kept.TakenAt, 0, nil
	if _, stale := d.Freshness(t.now); stale {
		t.stalled.from, t.stalled.until = t.fresh, t.now
	} else {
		t.fresh = t.now
	}
	// What one user does not see is not gone.
	if t.before.User != kept.User && (t.before.SeesOnlyOwn() || kept.SeesOnlyOwn()) {
		t.loseSight()
		t.before = &cluster.Snapshot{}
	} else if silent := t.now.Sub(t.last); silent > bridged {
		t.loseSight()
	} else if silent > silence {
		t.watching = time.Time{}
	}
	now := carried(kept, t.before, func(part cluster.Part) bool {
		return kept.Readings[part].At.Before(t.before.Readings[part].At)
	})
	if cluster.MayBeNodesOf(t.before.NodeNames(), now.NodeNames()) {
		t.compareParts(d, now)
	}
	t.followRisks(d)
	t.followRuns(d)
	if t.before, t.last = now, t.now; t.watching.IsZero() && d.Judged() && d.Reachable() {
		t.watching = t.now
	}
	maps.DeleteFunc(t.bursts, func(_ string, e *cluster.Event) bool { return t.now.Sub(e.Start) > together })
	return slice.Map(t.changed, func(e *cluster.Event) cluster.Event { return *e })
}

// loseSight ends all that lasted where it was last seen.
func (t *tracker) loseSight() {
	for _, e := range t.open() {
		e.End, e.EndUnseen = cluster.Known(t.last), true
		t.touch(e)
	}
	clear(t.spells)
	clear(t.runs)
	t.watching = time.Time{}
}

func (t *tracker) open() []*cluster.Event {
	open := slices.Collect(maps.Values(t.runs))
	for _, spells := range t.spells {
		for _, s := range spells {
			if !s.End.Known {
				open = append(open, &s.Event)
			}
		}
	}
	return open
}

// lasting are the events that have not ended.
func (t *tracker) lasting() []cluster.Event {
	return slice.Map(t.open(), func(e *cluster.Event) cluster.Event { return *e })
}

func (t *tracker) touch(e *cluster.Event) {
	if !slices.Contains(t.changed, e) {
		t.changed = append(t.changed, e)
	}
}

// begin makes e an event that starts now.
func (t *tracker) begin(e *cluster.Event) *cluster.Event {
	t.found++
	e.ID, e.Start = fmt.Sprintf("%d-%04d", t.now.UnixMilli(), t.found), t.now
	t.touch(e)
	return e
}

// happen tells of a change that a part shows. It happened at some time since that was last read.
func (t *tracker) happen(part cluster.Part, e cluster.Event) *cluster.Event {
	if e.Severity == "" {
		e.Severity = cluster.Notice
	}
	was := t.before.Readings[part]
	e.After = was.At.Add(-was.Took)
	e.End, e.StartUnseen = cluster.Known(t.now), t.now.Sub(was.At) > was.Every+was.Took+silence
	return t.begin(&e)
}

// burst is happen for what befalls many queues within seconds, and is one line. word makes its summary.
func (t *tracker) burst(part cluster.Part, key string, more cluster.Event, word func(*cluster.Event) string) {
	if len(more.Queues) == 0 {
		return
	}
	e := t.bursts[key]
	if e == nil || t.now.Sub(e.Start) > together {
		e = t.happen(part, cluster.Event{Kind: more.Kind, Severity: more.Severity})
		t.bursts[key] = e
	}
	e.End, e.Queues = cluster.Known(t.now), union(e.Queues, more.Queues)
	e.Changes = slices.Concat(e.Changes, more.Changes[:min(len(more.Changes), mostChanges-len(e.Changes))])
	e.Subject, e.Summary = queuesWords(e.Queues), word(e)
	t.touch(e)
}

func union(a, b []cluster.QueueID) []cluster.QueueID {
	all := slices.Concat(a, b)
	slices.SortFunc(all, cluster.QueueID.Compare)
	return slices.Compact(all)
}

// queuesWords is one queue's name, or else their number.
func queuesWords(ids []cluster.QueueID) string {
	if len(ids) == 1 {
		return ids[0].String()
	}
	return text.Count(len(ids), "queue")
}

// followRuns tells of the runs that announce themselves on the cluster, whoever runs them.
func (t *tracker) followRuns(d *cluster.Digest) {
	if !d.Has(cluster.PartRecords) || !d.Reachable() {
		return
	}
	live, _ := d.Announcements(t.now)
	for _, a := range live {
		if t.runs[a.Run] == nil {
			t.runs[a.Run] = t.begin(&cluster.Event{
				Kind: cluster.Run, Severity: cluster.Notice, Subject: a.Run, Summary: a.Title, By: a.Operator, Run: a.Run,
				StartUnseen: t.watching.IsZero(),
			})
		}
	}
	for id, e := range t.runs {
		if !slices.ContainsFunc(live, func(a cluster.Announcement) bool { return a.Run == id }) {
			e.End = cluster.Known(t.now)
			t.touch(e)
			delete(t.runs, id)
		}
	}
}
