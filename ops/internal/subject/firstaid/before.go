package firstaid

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// justBefore is how far before a trouble a change is worth naming. seenLate allows for its being read seldom.
	justBefore = 10 * time.Minute
	seenLate   = 15 * time.Second
	mostNamed  = 5
)

// Onset is when a trouble began, and what the history saw change just before.
type Onset struct {
	Since time.Time `json:"since"`
	// Unseen is set if it was there when the recording began.
	Unseen bool `json:"unseen,omitzero"`
	// Changes are the latest first.
	Changes []cluster.Event `json:"changes"`
}

// onsetOf takes the first of the worst risks that last and are of interest, and the events that may have led to it.
func onsetOf(s *cluster.Snapshot, troubles, bears func(*cluster.Event) bool) *Onset {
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
	o := &Onset{Since: first.Start, Unseen: first.StartUnseen, Changes: []cluster.Event{}}
	for _, e := range slices.Backward(s.Timeline) {
		near := e.Start.After(first.Start.Add(-justBefore)) && e.Start.Before(first.Start.Add(seenLate))
		// A risk that was found with the first reading is no change.
		news := e.Risk == "" || e.Trouble() && !e.StartUnseen && !troubles(&e)
		if near && news && len(o.Changes) < mostNamed && e.Kind != cluster.Gap && (e.Kind == cluster.Run || bears(&e)) {
			e.Queues, e.Changes = nil, e.Changes[:min(len(e.Changes), resource.Printed)]
			o.Changes = append(o.Changes, e)
		}
	}
	return o
}

func queueOnset(s *cluster.Snapshot, q *cluster.Queue) *Onset {
	own := func(e *cluster.Event) bool { return e.Risk != "" && e.BearsOn(q.QueueID) }
	return onsetOf(s, func(e *cluster.Event) bool { return own(e) && e.Severity != cluster.Notice },
		func(e *cluster.Event) bool {
			around := strings.HasPrefix(e.Kind, "exchange-") && strings.HasPrefix(e.Subject, q.Vhost)
			return e.BearsOn(q.QueueID) || around || e.Node != "" && len(e.Queues) == 0
		})
}

func clusterOnset(s *cluster.Snapshot) *Onset {
	return onsetOf(s, func(e *cluster.Event) bool { return e.Trouble() && (e.Node != "" || e.Severity == cluster.Critical) },
		func(e *cluster.Event) bool { return e.Kind != cluster.LeadersMoved })
}

func (o *Onset) addTo(r *resource.Report, now time.Time) {
	if o == nil {
		return
	}
	since := text.Clock(o.Since, now) + ", " + text.Ago(o.Since, now)
	if o.Unseen {
		since += ", or earlier: it was there when the recording began"
	}
	r.Section("").Field("Since", text.Plain(since))
	if len(o.Changes) == 0 {
		r.Field("Before it", text.Dim.If(!o.Unseen, "No change that bears on it was recorded in the "+
			text.Duration(justBefore)+" before."))
		return
	}
	r.Field("Before it", text.Dim.Text("These came just before. That is evidence, and not proof."),
		slice.Map(o.Changes, func(e cluster.Event) resource.Block {
			return resource.Field{Label: text.Dim.Text(text.Clock(e.Start, now)), Value: text.Join(
				text.Plain(e.Summary), text.Dim.If(e.By != "", " ("+e.By+")"))}
		})...)
}

// recalled is the diagnosis that was made at the time, for a recording that lacks the samples to make one.
func recalled(s *cluster.Snapshot, d Diagnosis) Diagnosis {
	if detail, ok := s.Detail(d.QueueID); ok && detail.History != nil || d.Has(NoMajority, NoLeader, VhostDown) ||
		s.Findings == nil {
		return d
	}
	var then Diagnosis
	if verdict := s.Verdict(d.QueueID); json.Unmarshal(verdict.Why, &then) == nil {
		then.Notes = append(then.Notes, "This is as the queue was examined at "+text.Clock(verdict.At, s.TakenAt)+".")
		return then
	} else if !s.Has(cluster.PartQueueStats) && len(d.Causes) == 0 {
		d.Summary, d.Settled = "Cannot tell: the queue was not examined at that moment.", false
		if q, ok := s.Queue(d.QueueID); ok {
			d.Ready, d.Unacked = q.Ready, q.Unacked
		}
	}
	return d
}
