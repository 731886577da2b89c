package recorder

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// relapse is how soon a risk must be back to count as the same event, unless it is critical or one
	// that is came between.
	relapse = time.Minute
	// examining is how long the first diagnosis of a cluster's queues may take to show a cause.
	examining = 30 * time.Second
)

// spell is a risk's event. The risk of many queues has one for each group that it befell together,
// so that a queue that has been at risk for days does not hide the next.
type spell struct {
	cluster.Event
	// left says when each of its queues was cured, and is zero for those that are not. A risk that
	// is not about queues has the one entry whole.
	left map[cluster.QueueID]time.Time
	// plural is what its risk says of several queues, after their number.
	plural string
}

var whole cluster.QueueID

func aboutQueues(r *cluster.Risk) bool { return len(r.Queues) > 0 && r.Subject.Kind == "" }

func resumedSpell(e cluster.Event) *spell {
	s := &spell{Event: e, left: map[cluster.QueueID]time.Time{whole: {}}}
	for _, id := range e.Queues {
		s.left[id] = time.Time{}
	}
	return s
}

func (t *tracker) followRisks(d *cluster.Digest) {
	present := map[string]map[cluster.QueueID]bool{}
	for i := range d.Risks {
		r := &d.Risks[i]
		stale := !d.Reachable() && r.Kind != cluster.Unreachable
		if r.Kind == "run-in-progress" || r.Kind == "unexamined" { // a run is an event, and the other is no news
			continue
		}
		ids := []cluster.QueueID{whole}
		if aboutQueues(r) {
			ids = queueIDs(r)
		}
		key := r.Key()
		if present[key] == nil {
			present[key] = make(map[cluster.QueueID]bool, len(ids))
		}
		for _, id := range ids {
			present[key][id] = true
		}
		fresh := slices.DeleteFunc(ids, func(id cluster.QueueID) bool { return t.goesOn(key, id) })
		if len(fresh) > 0 && !stale {
			t.startSpell(d, r, fresh)
		}
	}
	if !d.Reachable() { // nothing can be seen to end
		return
	}
	for _, key := range slice.Keys(t.spells) {
		t.spells[key] = slices.DeleteFunc(t.spells[key], func(s *spell) bool { return t.cure(d, s, present[key]) })
		if len(t.spells[key]) == 0 {
			delete(t.spells, key)
		}
	}
}

func queueIDs(r *cluster.Risk) []cluster.QueueID {
	return slice.Map(r.Queues, func(q cluster.QueueRisk) cluster.QueueID { return q.QueueID })
}

// goesOn reports whether a queue's risk is that of a spell, and takes that up again after a short pause.
func (t *tracker) goesOn(key string, id cluster.QueueID) bool {
	for _, s := range slices.Backward(t.spells[key]) {
		left, had := s.left[id]
		if !had || !left.IsZero() && (s.Severity == cluster.Critical || t.now.Sub(left) > relapse || !left.After(t.crisis)) {
			continue
		}
		if s.left[id] = (time.Time{}); s.End.Known {
			s.End, s.EndUnseen, s.Paused = cluster.Opt[time.Time]{}, false, true
			t.touch(&s.Event)
		}
		return true
	}
	return false
}

// startSpell begins a spell for some queues of a risk, or adds them to one that has just begun.
func (t *tracker) startSpell(d *cluster.Digest, r *cluster.Risk, ids []cluster.QueueID) {
	key := r.Key()
	var s *spell
	if known := t.spells[key]; len(known) > 0 {
		s = known[len(known)-1]
	}
	if s == nil || s.End.Known || t.now.Sub(s.Start) > together {
		s = &spell{left: map[cluster.QueueID]time.Time{}, Event: cluster.Event{
			Kind: r.Kind, Severity: r.Severity, Risk: key, Node: r.Node,
			StartUnseen: t.watching.IsZero() || diagnosed(d, r) && t.now.Sub(t.watching) < examining,
		}}
		// What shows as a stall ends, such as a frozen node, may have begun with that.
		if t.now.Sub(t.stalled.until) < together/3 && !r.Unseen() && r.Kind != cluster.Unreachable {
			s.StartUnseen, s.After = true, t.stalled.from
		}
		if t.spells[key] = append(t.spells[key], s); r.Severity == cluster.Critical {
			t.crisis = t.now
		}
		t.begin(&s.Event)
	}
	for _, id := range ids {
		s.left[id] = time.Time{}
	}
	t.touch(&s.Event)
	if !aboutQueues(r) {
		s.Subject, s.Summary = cmp.Or(r.Subject.Path(), r.Node, d.Overview.ClusterName, d.Context), r.Summary
		if s.Queues = union(queueIDs(r), nil); r.Kind == cluster.Unreachable {
			s.Summary = "No endpoint answers"
		}
		return
	}
	s.Queues = union(s.Queues, ids)
	s.Subject = queuesWords(s.Queues)
	s.Summary = s.summary(d, r)
}

// diagnosed reports whether a risk rests on watching its queues for a while.
func diagnosed(d *cluster.Digest, r *cluster.Risk) bool {
	return r.Kind == cluster.Growing.String() || len(r.Queues) > 0 && d.Verdict(r.Queues[0].QueueID).Risk.Kind == r.Kind
}

// summary words a risk for the spell's queues, which may be fewer or more than it has now.
func (s *spell) summary(d *cluster.Digest, r *cluster.Risk) string {
	rest, counted := strings.CutPrefix(r.Summary, text.Count(len(r.Queues), "queue")+" ")
	if counted && len(r.Queues) > 1 {
		s.plural = rest
	}
	switch own := d.Verdict(s.Queues[0]).Risk; {
	case len(s.Queues) == 1 && own.Kind == r.Kind:
		return own.Summary
	case len(s.Queues) > 1 && s.plural != "":
		return s.Subject + " " + s.plural
	case len(s.Queues) == 1 && len(r.Queues) == 1 && counted:
		return s.Subject + " " + rest
	case len(s.Queues) == 1 && len(r.Queues) > 1:
		return r.Summary + ", now also " + s.Subject
	case len(s.Queues) > len(r.Queues):
		return r.Summary + ", one of " + s.Subject + " in turn"
	}
	return r.Summary
}

// cure marks the queues that are at risk no more, and ends the spell with the last. It reports whether that is
// long enough ago to forget it.
func (t *tracker) cure(d *cluster.Digest, s *spell, present map[cluster.QueueID]bool) (forget bool) {
	if s.End.Known {
		return t.now.Sub(s.End.Value) > relapse
	} else if !t.seesEnd(d, s) {
		return false
	}
	lasts := false
	for id, left := range s.left {
		if left.IsZero() && !present[id] {
			s.left[id] = t.now
		} else if left.IsZero() {
			lasts = true
		}
	}
	if !lasts {
		s.End, s.EndUnseen = cluster.Known(t.now), t.watching.IsZero() && s.Kind != cluster.Unreachable
		t.touch(&s.Event)
	}
	maps.DeleteFunc(s.left, func(_ cluster.QueueID, left time.Time) bool {
		return !left.IsZero() && t.now.Sub(left) > relapse
	})
	return false
}

// seesEnd is false while a risk could be missing only because what it rests on is not read.
func (t *tracker) seesEnd(d *cluster.Digest, s *spell) bool {
	switch {
	case s.Kind == cluster.Unreachable:
		return true
	case !d.Judged():
		return false
	}
	return s.Severity == cluster.Critical || len(s.Queues) == 0 || d.Readings[cluster.PartCauses].Error == ""
}
