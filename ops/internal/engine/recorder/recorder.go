// Package recorder writes a cluster's history as it is watched, makes its timeline, and opens its past.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/history"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	silence = history.Silence
	// pace is the bytes a second to which the moments are spaced out, between shortestRest and longestRest.
	// With the shards' beginnings it keeps a day under 100 MB. An event is written at once.
	pace         = 800
	shortestRest = 1500 * time.Millisecond
	longestRest  = 8 * time.Second
	// idle is how long the recorder waits for a reading before it records that none came.
	idle = 3 * time.Second
	// firstWait is how long the first moment waits for every part.
	firstWait = 4 * time.Second
	// retryAfter is the pause after a write has failed.
	retryAfter = 5 * time.Second
	// mostEvents bounds those that have ended and are held in memory.
	mostEvents = 10_000
)

// Status is how the recording goes.
type Status struct {
	// Dir is the history's folder, once the cluster is known.
	Dir    string
	Limits history.Limits
	// Shared is true while another warren records, and this one reads along.
	Shared bool
	// Problem says why nothing is being written.
	Problem string
	// Naming is true while the broker tells who makes changes, and Nameless says why it does not, if it should.
	Naming   bool
	Nameless string
	// Looked is when a console had last shown the cluster, before this one.
	Looked time.Time
}

// Recorder keeps the history of a watcher's cluster, and gives the watcher its timeline. Where it may not or cannot
// write, it still has the timeline of what it has seen.
type Recorder struct {
	archive  *Archive
	watcher  *watch.Watcher
	settings config.History
	console  bool
	readings chan *cluster.Digest
	status   atomic.Pointer[Status]
	// Changed and Found, if set, are told of a new Status, and of each event that begins or changes.
	Changed func(Status)
	Found   func(cluster.Event)

	history *history.History
	label   string // what the history was claimed with
	writer  *history.Writer
	stored  *history.Events
	// tracker is nil while another warren records.
	tracker *tracker
	kept    *cluster.Snapshot
	// listener is nil unless this warren records, and is to say who made a change.
	listener *listener
	// events are by id, and unwritten are those that the history lacks.
	events, unwritten map[string]cluster.Event
	runs              cluster.Timeline
	news              bool

	began, written, due, runsRead, tended time.Time
}

// Recorder makes one for a watcher. A console's also notes when the cluster was looked at.
func (a *Archive) Recorder(w *watch.Watcher, settings config.History, console bool) *Recorder {
	r := &Recorder{
		archive: a, watcher: w, settings: settings, console: console, readings: make(chan *cluster.Digest, 1),
		kept: &cluster.Snapshot{}, events: map[string]cluster.Event{}, unwritten: map[string]cluster.Event{}, news: true,
	}
	r.status.Store(&Status{})
	return r
}

// Take hands over the newest picture, and does not wait.
func (r *Recorder) Take(d *cluster.Digest) {
	select {
	case <-r.readings:
	default:
	}
	r.readings <- d
}

func (r *Recorder) Status() Status { return *r.status.Load() }

func (r *Recorder) writes() bool { return r.settings.Record == nil || *r.settings.Record }

// Run records until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	r.watcher.ReadBackground(r.writes())
	defer r.close()
	var latest *cluster.Digest
	for r.began = time.Now(); ; {
		wait := idle
		if latest != nil && r.tracker != nil && r.kept.TakenAt.After(r.written) && time.Until(r.due) > 0 {
			wait = min(wait, time.Until(r.due)+shortestRest) // unless a reading comes first
		}
		select {
		case <-ctx.Done():
			if latest != nil && r.tracker != nil {
				r.due = time.Time{}
				r.step(latest, time.Now())
			}
			return
		case latest = <-r.readings:
		case <-time.After(wait):
		}
		if latest != nil && (latest.Judged() || time.Since(r.began) > firstWait || !latest.Reachable()) {
			r.step(latest, time.Now())
		}
	}
}

func (r *Recorder) close() {
	if r.stopListening(); r.writer != nil {
		r.writer.Close()
	}
	if r.history != nil && r.console && r.writes() {
		_ = r.history.SetLooked(time.Now()) // the next console then tells of more
	}
}

func (r *Recorder) step(d *cluster.Digest, now time.Time) {
	now = time.UnixMilli(now.UnixMilli())
	if now.Equal(r.kept.TakenAt) {
		now = now.Add(time.Millisecond)
	}
	status := r.Status()
	err := r.identify(d, now, &status)
	r.kept = keep(d.Snapshot, r.kept, now)
	if r.writer != nil {
		r.writer.Pass(r.kept)
		err = r.writer.Turn(r.sight(d))
	}
	if status.Shared = errors.Is(err, history.ErrOtherRecorder); !status.Shared {
		r.track(d)
		if r.writer != nil && (!now.Before(r.due) || len(r.unwritten) > 0 && status.Problem == "") {
			err = r.write(r.sight(d))
			status.Shared, status.Problem = errors.Is(err, history.ErrOtherRecorder), text.Error(err)
		} else if r.writer == nil && err != nil {
			status.Problem = text.Error(err)
		}
	}
	if status.Shared {
		r.tracker, status.Problem = nil, text.Error(r.readAlong())
	}
	r.listen(d, &status)
	r.tend(d, now)
	r.publish(status)
}

// sight ranks what a picture is worth to a history: by what its user can read, and then by whether this warren
// says who made a change.
func (r *Recorder) sight(d *cluster.Digest) (sight history.Sight) {
	switch {
	case !d.Reachable():
	case d.SeesOnlyOwn() || d.Reach.None:
		sight = 2
	case d.Readings[cluster.PartRecords].Denied:
		sight = 4
	default:
		sight = 6
	}
	if r.settings.Who && !r.archive.conn.Access.ReadOnly {
		sight++
	}
	return sight
}

// identify finds the cluster's history, and another if its address comes to lead to another cluster.
func (r *Recorder) identify(d *cluster.Digest, now time.Time, status *Status) (err error) {
	store, addresses := r.archive.store, r.archive.addresses()
	awaited := func(part cluster.Part) bool { return slices.Contains(d.Awaited(), part) }
	leads := r.tracker != nil && r.writer != nil
	label := fmt.Sprint(d.ClusterID, d.Overview.ClusterName, d.NodeNames(), leads)
	found := r.history
	switch {
	case !d.Reachable() && r.history == nil:
		found = store.At(addresses)
	case !d.Reachable(), !d.Has(cluster.PartOverview), awaited(cluster.PartNodes), label == r.label:
	case !r.writes():
		found, r.label = store.Of(d.Snapshot, addresses), label
	case r.history == nil && now.Before(r.due):
	default:
		if found, err = store.Claim(d.Snapshot, addresses, r.limits(d, leads)); err != nil {
			r.due = now.Add(retryAfter)
			return err
		}
		r.label, status.Limits = label, found.Limits.Or(history.DefaultLimits)
	}
	if found == nil || r.history != nil && found.Dir() == r.history.Dir() {
		return nil
	}
	r.close()
	r.history, r.stored, r.tracker, r.due, r.runsRead = found, found.Events(), nil, time.Time{}, time.Time{}
	r.archive.known.Store(found)
	r.archive.replaced.Store(false)
	status.Dir, status.Looked = found.Dir(), found.Looked()
	if r.writes() {
		r.writer = found.Writer()
	}
	return nil
}

// limits are those to set. Only the warren that records lowers one, since that deletes what another was to keep.
func (r *Recorder) limits(d *cluster.Digest, leads bool) (limits history.Limits) {
	limits.Keep, limits.MaxSize = r.settings.Limits()
	if leads || limits == (history.Limits{}) {
		return limits
	}
	if h := r.archive.store.Of(d.Snapshot, r.archive.addresses()); h != nil {
		has := h.Limits.Or(history.DefaultLimits)
		limits = history.Limits{Keep: max(limits.Keep, has.Keep), MaxSize: max(limits.MaxSize, has.MaxSize)}
	}
	return limits
}

// readAlong takes the events from the history.
func (r *Recorder) readAlong() error {
	changed, err := r.stored.Read()
	if changed || len(r.unwritten) > 0 {
		r.events, r.unwritten, r.news = map[string]cluster.Event{}, map[string]cluster.Event{}, true
		for _, e := range r.stored.All() {
			r.events[e.ID] = e
		}
	}
	return err
}

// track compares a picture with the one before, which at first is the last of the history.
func (r *Recorder) track(d *cluster.Digest) {
	if r.tracker == nil {
		var last *cluster.Snapshot
		if r.written = (time.Time{}); r.history != nil {
			clear(r.events)
			r.stored = r.history.Events()
			_ = r.readAlong()                      // what cannot be read is begun anew
			last, _ = r.history.Moment(time.Now()) // the same
			r.stored = r.history.Events()          // it need not hold them while this warren records
		}
		if r.tracker = newTracker(last, slices.Collect(maps.Values(r.events))); last != nil {
			r.written = last.TakenAt
		}
		if r.tracker.author = r.author; r.writer == nil {
			r.noteGap()
		}
	}
	for _, e := range r.tracker.compare(d, r.kept) {
		r.note(e)
	}
}

func (r *Recorder) note(e cluster.Event) {
	r.events[e.ID], r.news = e, true
	if r.writer != nil {
		r.unwritten[e.ID] = e
	}
	if r.Found != nil {
		r.Found(e)
	}
}

// noteGap tells of the time since the last moment, if that is long. A write that fails again makes it longer.
func (r *Recorder) noteGap() {
	if !r.written.IsZero() && r.kept.TakenAt.Sub(r.written) > silence {
		r.note(gap(r.written, cluster.Known(r.kept.TakenAt)))
	}
}

func gap(from time.Time, to cluster.Opt[time.Time]) cluster.Event {
	return cluster.Event{
		ID: fmt.Sprintf("%d-gap", from.UnixMilli()), Start: from, End: to, Kind: cluster.Gap, Severity: cluster.Notice,
		Subject: "history", Summary: "Nothing was recorded",
	}
}

func (r *Recorder) write(sight history.Sight) error {
	r.noteGap()
	now := r.kept.TakenAt
	size, err := r.writer.Append(history.Moment{
		Snapshot: r.kept, Sight: sight, Lasting: r.tracker.lasting(),
		Changed: slice.Map(slice.Keys(r.unwritten), func(id string) cluster.Event { return r.unwritten[id] }),
	})
	if err != nil {
		r.due, r.label = now.Add(retryAfter), "" // its folder may have been deleted
		return err
	}
	clear(r.unwritten)
	r.written, r.due = now, now.Add(min(max(time.Duration(size)*time.Second/pace, shortestRest), longestRest))
	return nil
}

// tend does what is due now and then.
func (r *Recorder) tend(d *cluster.Digest, now time.Time) {
	const readRunsEvery, tendEvery = 5 * time.Second, time.Minute
	if now.Sub(r.runsRead).Abs() >= readRunsEvery && (r.history != nil || d.Has(cluster.PartOverview)) {
		runs := r.archive.runs(r.history, d.Snapshot, now)
		r.news, r.runs, r.runsRead = r.news || !reflect.DeepEqual(runs, r.runs), runs, now
	}
	if now.Sub(r.tended).Abs() < tendEvery || r.history == nil || !r.writes() {
		return
	}
	if r.tended = now; r.console {
		_ = r.history.SetLooked(now) // for a console that is cut off
	}
	r.archive.store.Expire(now)
	oldest := now.Add(-max(r.Status().Limits.Keep, r.history.Limits.Or(history.DefaultLimits).Keep))
	maps.DeleteFunc(r.events, func(_ string, e cluster.Event) bool { return e.End.Known && e.End.Value.Before(oldest) })
}

func (r *Recorder) publish(status Status) {
	if r.news {
		timeline := cluster.Timeline(slices.Collect(maps.Values(r.events)))
		timeline.Sort()
		for _, e := range timeline[:max(len(timeline)-mostEvents, 0)] {
			if e.End.Known {
				delete(r.events, e.ID)
				delete(r.unwritten, e.ID)
			}
		}
		timeline = withRuns(timeline, r.runs)
		r.watcher.Amend(func(s *cluster.Snapshot) { s.Timeline = timeline })
	}
	r.news = false
	if before := r.status.Swap(&status); *before != status && r.Changed != nil {
		r.Changed(status)
	}
}
