package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/history"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Archive is the way to one cluster's history. It is safe for concurrent use.
type Archive struct {
	store   *history.Store
	journal *journal.Journal
	conn    *run.Conn
	known   atomic.Pointer[history.History]
	// replaced is set if the history is of another cluster than the one that answers now.
	replaced atomic.Bool
}

func NewArchive(stateDir string, conn *run.Conn) *Archive {
	return &Archive{store: history.In(stateDir), journal: journal.At(stateDir), conn: conn}
}

func (a *Archive) addresses() []string { return slice.Map(a.conn.Access.URLs, (*url.URL).String) }

// History asks the cluster who it is, and goes by its address if it does not say so at once.
func (a *Archive) History(ctx context.Context) (*history.History, error) {
	if h := a.known.Load(); h != nil {
		return h, nil
	}
	found, patience := a.store.At(a.addresses()), 10*time.Second
	if found != nil {
		patience = 400 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	identity := []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartRecords}
	s, _ := a.conn.Broker.Observe(ctx, cluster.Want{Parts: identity}) // it has what was read
	if s.Has(cluster.PartOverview) {
		own := a.store.Of(s, a.addresses())
		a.replaced.Store(own == nil && found != nil)
		found = cmp.Or(own, found)
	}
	if found == nil {
		if err := a.store.Unlabelled(); err != nil {
			return nil, fmt.Errorf("%s has no history that can be found, and %w", a.conn.Access.Name, err)
		}
		return nil, fmt.Errorf("%s has no history on this account; the console records it while it is open, "+
			"and `warren record` does so unattended", a.conn.Access.Name)
	}
	a.known.Store(found)
	return found, nil
}

// Caveat is a warning about the History that was found, or "".
func (a *Archive) Caveat() string {
	if h := a.known.Load(); h != nil && a.replaced.Load() {
		return fmt.Sprintf("This is the history of %s, to which %s used to lead. Another cluster answers there now.",
			h.Name, a.conn.Access.Name)
	}
	return ""
}

// Doubt says what a moment of the history cannot be trusted for, or "".
func Doubt(s *cluster.Snapshot) string {
	switch oldest, stale := s.Freshness(s.TakenAt); {
	case stale && !oldest.At.IsZero():
		return "It was not answering, so its nodes and queues are as last seen at " + text.Clock(oldest.At, s.TakenAt) + "."
	case stale:
		return "It was not answering."
	case s.SeesOnlyOwn():
		return "It was recorded as user " + s.User + ", who is shown only their own vhosts."
	}
	return ""
}

// events are those of a history as they stood at a time, with this account's runs.
func (a *Archive) events(h *history.History, at time.Time) (cluster.Timeline, error) {
	stored := h.Events()
	_, err := stored.Read()
	return withRuns(stored.All(), a.runs(h, nil, time.Now())).AsOf(at), err
}

// Timeline is what a history holds up to a time. If nobody recorded then, it ends with a gap.
func (a *Archive) Timeline(h *history.History, at time.Time) (cluster.Timeline, error) {
	timeline, err := a.events(h, at)
	last := h.Before(at)
	if last.IsZero() || at.Sub(last) <= silence {
		return timeline, err
	}
	timeline = slices.DeleteFunc(timeline, func(e cluster.Event) bool { return e.Kind == cluster.Gap && !e.End.Known })
	for i := range timeline {
		if e := &timeline[i]; !e.End.Known && !e.Start.After(last) {
			e.EndUnseen = true
		}
	}
	timeline = append(timeline, gap(last, cluster.Opt[time.Time]{}))
	timeline.Sort()
	return timeline, err
}

// TimelineOf is the Timeline of a cluster that has just been read. It is nil without a history that can be read.
func (a *Archive) TimelineOf(s *cluster.Snapshot) cluster.Timeline {
	if h := a.store.Of(s, a.addresses()); h != nil {
		if timeline, err := a.Timeline(h, time.Now()); err == nil {
			return timeline
		}
	}
	return nil
}

// Open gives the cluster as it was at a time.
func (a *Archive) Open(ctx context.Context, at time.Time) (*cluster.Snapshot, error) {
	h, err := a.History(ctx)
	if err != nil {
		return nil, err
	}
	s, err := h.Moment(at)
	if errors.Is(err, history.ErrNotRecorded) || err == nil && at.Sub(s.TakenAt) > silence {
		return nil, notRecorded(h, at)
	} else if err != nil {
		return nil, err
	}
	timeline, err := a.events(h, s.TakenAt)
	if err = cmp.Or(err, h.AddTrends(s)); err != nil {
		return nil, err
	}
	s.Context, s.Timeline = a.conn.Access.Name, timeline
	for _, part := range []cluster.Part{cluster.PartNodes, cluster.PartQueues} {
		if reading := s.Readings[part]; reading.Error == "" && reading.Overdue(s.TakenAt) {
			reading.Error = "the answer was overdue, as it is beside a frozen node"
			s.Readings[part] = reading
		}
	}
	if listsConsumers(s) {
		for i := range s.Queues {
			s.Queues[i].Consumers.Known = s.Queues[i].Reports()
		}
		for _, c := range s.Consumers {
			if q, ok := s.Queue(c.Queue); ok && q.Consumers.Known {
				q.Consumers.Value++
			}
		}
	}
	watch.Complete(s)
	return s, nil
}

func notRecorded(h *history.History, at time.Time) error {
	spell := func(t time.Time) string { return t.Local().Format(time.RFC3339) }
	nearest := "the history is empty"
	switch before, after := h.Before(at), h.After(at); {
	case !before.IsZero() && !after.IsZero():
		nearest = "choose up to " + spell(before) + ", or from " + spell(after)
	case !before.IsZero():
		nearest = "the history ends at " + spell(before)
	case !after.IsZero():
		nearest = "the history begins at " + spell(after)
	}
	return plan.BadInput("%w at %s; %s", history.ErrNotRecorded, spell(at), nearest)
}

// Nearest is the moment to show for a time, coming from another. It crosses a gap in the direction of travel.
func (a *Archive) Nearest(ctx context.Context, at, from time.Time) (time.Time, error) {
	h, err := a.History(ctx)
	if err != nil {
		return at, err
	}
	before := h.Before(at)
	if before.IsZero() || at.After(from) && (!before.After(from) || at.Sub(before) > silence) {
		before = cmp.Or(h.After(at), before)
	}
	if before.IsZero() {
		return at, notRecorded(h, at)
	}
	return before, nil
}

// runs are this account's on the cluster, from its journal, so that they show although nobody recorded then.
// The cluster is that of a history or, without one, of a reading.
func (a *Archive) runs(h *history.History, s *cluster.Snapshot, now time.Time) (events cluster.Timeline) {
	var label history.Label
	var nodes []string
	if h != nil {
		label, nodes = h.Label, slice.Keys(h.Nodes)
	} else {
		label.ID, nodes = s.ClusterID, s.NodeNames()
	}
	here := func(c plan.Identity) bool {
		if c.ID != "" && label.ID != "" {
			return c.ID == label.ID && cluster.MayBeNodesOf(c.Nodes, nodes)
		}
		return c.Target == a.conn.Access.Target
	}
	runs, _ := a.journal.Since(now.Add(-label.Limits.Or(history.DefaultLimits).Keep)) // `warren runs` says why not
	for _, run := range runs {
		if run.Outcome == plan.Refused || !slices.ContainsFunc(slices.Collect(maps.Values(run.Clusters)), here) {
			continue
		}
		e := cluster.Event{
			ID: run.ID, Start: run.Started.Truncate(time.Millisecond), Kind: cluster.Run, Severity: cluster.Notice,
			Subject: run.ID, Summary: run.Title, By: run.Operator, Run: run.ID,
		}
		if run.Outcome != plan.Running {
			e.End, e.EndUnseen = cluster.Known(cmp.Or(run.Ended, e.Start).Truncate(time.Millisecond)), run.Ended.IsZero()
		}
		if run.Outcome != plan.Running && run.Outcome != plan.Done {
			e.Summary += " (" + string(run.Outcome) + ")"
		}
		e.Summary = text.Redact(e.Summary)
		events = append(events, e)
	}
	return events
}

// withRuns puts the journal's runs in the place of their announcements, which tell less.
func withRuns(timeline, runs cluster.Timeline) cluster.Timeline {
	own := slice.Set(slice.Map(runs, func(e cluster.Event) string { return e.Run }))
	all := append(cluster.Timeline{}, runs...)
	all = append(all, slice.Filter(timeline, func(e cluster.Event) bool { return !own[e.Run] })...)
	all.Sort()
	return all
}
