package firstaid

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// justBefore is how far before a trouble a change is worth naming.
	justBefore = 10 * time.Minute
	// seenLate allows for a node's state being read just after that of its queues.
	seenLate  = 3 * time.Second
	mostNamed = 5
)

// Onset is when a trouble began, and what the history saw change just before.
type Onset struct {
	Since time.Time `json:"since"`
	// Unseen is set if it may have begun earlier.
	Unseen bool `json:"unseen,omitzero"`
	// TroubledSince is when other risks began that led into this one without a pause.
	TroubledSince time.Time `json:"troubled_since,omitzero"`
	// Changes are the latest first.
	Changes []cluster.Event `json:"changes"`
}

// onsetOf takes the first of the worst troubles that last, and the events that may have led to it:
// those with the most bearing, where 0 is none.
func onsetOf(s *cluster.Snapshot, troubles func(*cluster.Event) bool, bearing func(*cluster.Event) int) *Onset {
	var first *cluster.Event
	for i := range s.Timeline {
		if e := &s.Timeline[i]; e.Risk != "" && e.Lasts() && troubles(e) &&
			(first == nil || e.Severity.Rank() > first.Severity.Rank()) {
			first = e
		}
	}
	if first == nil {
		return nil
	}
	o, began := &Onset{Since: first.Start, Unseen: first.StartUnseen}, first.Start
	for _, e := range slices.Backward(s.Timeline) {
		if e.Trouble() && troubles(&e) && e.Start.Before(began) && e.End.Known && began.Sub(e.End.Value) < seenLate {
			began, o.TroubledSince = e.Start, e.Start
		}
	}
	changes := slice.Filter(s.Timeline, func(e cluster.Event) bool {
		// A change may have been made at any time since the reading before the one that showed it.
		before := cmp.Or(e.After, e.Start.Add(-seenLate)).Before(first.Start)
		// A risk that was found with the first reading is no change.
		news := e.Risk == "" && e.Kind != cluster.Gap ||
			e.Trouble() && (!e.StartUnseen || !e.After.IsZero()) && !troubles(&e)
		return before && news && e.Start.After(began.Add(-justBefore)) && bearing(&e) > 0
	})
	latestFirst := func(a, b cluster.Event) int { return b.Start.Compare(a.Start) }
	slices.SortStableFunc(changes, func(a, b cluster.Event) int {
		return cmp.Or(bearing(&b)-bearing(&a), latestFirst(a, b))
	})
	o.Changes = append([]cluster.Event{}, changes[:min(len(changes), mostNamed)]...)
	slices.SortStableFunc(o.Changes, latestFirst)
	for i := range o.Changes {
		e := &o.Changes[i]
		e.Queues, e.Changes = nil, e.Changes[:min(len(e.Changes), resource.Printed)]
	}
	return o
}

func queueOnset(s *cluster.Snapshot, q *cluster.Queue) *Onset {
	own := func(e *cluster.Event) bool { return e.BearsOn(q.QueueID) }
	troubles := func(e *cluster.Event) bool { return own(e) && e.Kind != cluster.Undersized.String() }
	return onsetOf(s, troubles, func(e *cluster.Event) int {
		switch inVhost := (cluster.QueueID{Vhost: q.Vhost}).String(); {
		case own(e):
			return 3
		case len(e.Queues) == 0 && q.HasMember(e.Node):
			return 2
		case e.Kind == cluster.Run, strings.HasSuffix(e.Kind, "-alarm"),
			(e.Kind == "exchange-removed" || e.Kind == "exchange-changed") && strings.HasPrefix(e.Subject, inVhost):
			return 1
		}
		return 0
	})
}

func clusterOnset(s *cluster.Snapshot) *Onset {
	ofCluster := func(e *cluster.Event) bool {
		return e.Trouble() && e.Node != "" || e.Severity == cluster.Critical
	}
	return onsetOf(s, ofCluster, func(e *cluster.Event) int {
		switch {
		case e.Kind == cluster.LeadersMoved: // they follow from most troubles, and cause few
			return 0
		case e.Node != "", e.Kind == cluster.Run:
			return 2
		}
		return 1
	})
}

func (o *Onset) addTo(r *resource.Report, now time.Time) {
	if o == nil {
		return
	}
	since := text.Clock(o.Since, now) + ", " + text.Ago(o.Since, now)
	if o.Unseen {
		since += ", or earlier: its beginning was not seen"
	} else if !o.TroubledSince.IsZero() {
		since += "; at risk in other ways since " + text.Clock(o.TroubledSince, now)
	}
	r.Section("").Field("Since", text.Plain(since))
	if len(o.Changes) == 0 {
		r.Field("Before it", text.Dim.If(!o.Unseen, "No change that bears on it was recorded in the "+
			text.Duration(justBefore)+" before."))
		return
	}
	r.Field("Before it", text.Dim.Text("These changed shortly before. That is evidence, not proof."),
		slice.Map(o.Changes, func(e cluster.Event) resource.Block {
			return resource.Field{Label: text.Dim.Text(text.Clock(e.Start, now)), Value: text.Join(
				text.Plain(e.Summary), text.Dim.If(e.By != "", " ("+e.By+")"))}
		})...)
}
