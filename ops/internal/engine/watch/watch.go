// Package watch keeps a Snapshot fresh. Each part is polled by itself, with one
// request in flight, so that one that hangs holds no other up.
package watch

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

// Source is where parts are read from: a broker, or a stand-in in a test.
type Source interface {
	Read(ctx context.Context, part cluster.Part, want cluster.Want, known *cluster.Snapshot) (cluster.Patch, error)
	// Describe fills in the names and endpoints, without I/O.
	Describe(*cluster.Snapshot)
}

// Always are the parts that tell what is at risk, whatever is on screen.
var Always = []cluster.Part{
	cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog,
	cluster.PartPolicies, cluster.PartRecords,
	cluster.PartEndpoints, cluster.PartHealth, cluster.PartSlowHealth, cluster.PartReach, cluster.PartFeatureFlags,
	cluster.PartUnroutable,
	cluster.PartCauses,
	cluster.PartShovelLinks, cluster.PartFederation, cluster.PartStreams,
	cluster.PartVhostStates, cluster.PartLimitUse, cluster.PartChurn, cluster.PartChurners,
}

// Background are the parts that are read for the history as well, and seldom while no screen wants them.
var Background = []cluster.Part{cluster.PartTraffic, cluster.PartConsumers, cluster.PartBindings, cluster.PartExchanges}

// Watcher polls one cluster. None of its methods waits for the network.
type Watcher struct {
	source  Source
	now     func() time.Time
	updates chan *cluster.Snapshot
	panics  chan string

	// applying serialises patches, which can take a while; mu guards only the fields below.
	applying sync.Mutex
	mu       sync.Mutex
	ctx      context.Context // of Run
	latest   *cluster.Snapshot
	want     cluster.Want
	pollers  map[cluster.Part]*poller
	// background is Background while the cluster is being recorded.
	background []cluster.Part
	// changed is when the cluster was last known to be changing, in a way that takes a while.
	changed time.Time
}

// New makes a watcher that polls once Run is called.
func New(source Source) *Watcher {
	first := &cluster.Snapshot{Readings: map[cluster.Part]cluster.Reading{}}
	for _, part := range Always {
		first.Readings[part] = cluster.Reading{} // awaited
	}
	source.Describe(first)
	w := Recorded(first)
	w.source, w.panics = source, make(chan string, 1)
	return w
}

// Recorded makes a watcher that only ever shows s.
func Recorded(s *cluster.Snapshot) *Watcher {
	w := &Watcher{now: time.Now, latest: s, want: cluster.Want{Parts: Always}}
	w.updates, w.pollers = make(chan *cluster.Snapshot, 1), map[cluster.Part]*poller{}
	w.updates <- s
	return w
}

// Run polls until ctx ends. Failures are marked in the Snapshot and retried for ever.
func (w *Watcher) Run(ctx context.Context) {
	w.mu.Lock()
	w.ctx = ctx
	w.arrange()
	w.mu.Unlock()
	select {
	case <-ctx.Done():
	case report := <-w.panics:
		panic(report)
	}
}

// passPanic hands a poller's panic to Run, whose caller may have a terminal to restore.
func (w *Watcher) passPanic() {
	if cause := recover(); cause != nil {
		select {
		case w.panics <- fmt.Sprintf("%v\n\n%s", cause, debug.Stack()):
		default:
		}
	}
}

// Digests shows each new picture to take, until ctx ends. One that comes while take is busy is dropped for the next.
func (w *Watcher) Digests(ctx context.Context, last *cluster.Digest, take func(*cluster.Digest)) {
	for {
		select {
		case <-ctx.Done():
			return
		case snapshot := <-w.updates:
			if snapshot != last.Snapshot {
				last = last.Next(newest(snapshot, w.updates))
				take(last)
			}
		}
	}
}

// newest waits a moment for later snapshots: the parts are polled together, and one picture will do for them all.
func newest(snapshot *cluster.Snapshot, later <-chan *cluster.Snapshot) *cluster.Snapshot {
	for moment := time.After(60 * time.Millisecond); ; {
		select {
		case snapshot = <-later:
		case <-moment:
			return snapshot
		}
	}
}

// ReadBackground says whether to read the Background parts too.
func (w *Watcher) ReadBackground(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.background = nil; on {
		w.background = Background
	}
	w.arrange()
}

// Amend adds to the picture what does not come from the cluster.
func (w *Watcher) Amend(patch cluster.Patch) {
	w.applying.Lock()
	defer w.applying.Unlock()
	next := *w.Latest()
	patch(&next)
	w.publish(&next)
}

func (w *Watcher) publish(next *cluster.Snapshot) {
	w.mu.Lock()
	w.latest = next
	w.mu.Unlock()
	select {
	case <-w.updates:
	default:
	}
	w.updates <- next
}

// Latest is the newest Snapshot. Before any reply it has only names, and every part is awaited.
func (w *Watcher) Latest() *cluster.Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest
}

// Focus says what is wanted beside the overview, nodes, queues, backlogs,
// policies and records, which are always read for every vhost. It is cheap to repeat.
func (w *Watcher) Focus(want cluster.Want) {
	want.Parts = slices.Concat(Always, want.Parts)
	w.mu.Lock()
	defer w.mu.Unlock()
	if reflect.DeepEqual(want, w.want) {
		return
	}
	old := w.want
	w.want = want
	for part, p := range w.pollers {
		selected := !slices.Equal(old.Details, want.Details) || !slices.Equal(old.Raft, want.Raft)
		scrolled := !slices.Equal(old.Rates, want.Rates)
		if selected && part == cluster.PartDetails || scrolled && part == cluster.PartShownRates ||
			!slices.Equal(old.Details, want.Details) && part == cluster.PartAges ||
			slices.Contains(want.Parts, part) && !slices.Contains(old.Parts, part) ||
			old.Vhost != want.Vhost && !slices.Contains(Always, part) && !w.inBackground(part) {
			p.hurry()
		}
	}
	w.arrange()
}

// Refresh polls every part now, as after a change.
func (w *Watcher) Refresh() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = time.Now()
	for part, p := range w.pollers {
		if !w.inBackground(part) || !p.costly.Load() {
			p.hurry()
		}
	}
}

// stretch is 1 for a part that is read because it is on screen, and while a change settles.
func (w *Watcher) stretch(part cluster.Part) float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(Always, part) || time.Since(w.changed) < settling {
		return 1
	}
	return stretch(part, len(w.latest.Queues))
}

// follow acts on what one reading says of the other parts.
func (w *Watcher) follow(part cluster.Part, previous, next *cluster.Snapshot) {
	if alarming(previous, next) {
		w.Refresh()
	}
	moved := part == cluster.PartQueues && replicasMoved(previous, next)
	stretched := w.stretch(part) > 1
	w.mu.Lock()
	defer w.mu.Unlock()
	if moved {
		w.changed = time.Now()
	}
	if p := w.pollers[part]; moved && stretched && p != nil { // its next poll was set for a quiet cluster
		p.hurry()
	}
	for _, part := range outdated(part, previous, next) {
		if p := w.pollers[part]; p != nil {
			signal(p.hint)
		}
	}
}

// inBackground reports whether only the history wants a part. The caller holds mu.
func (w *Watcher) inBackground(part cluster.Part) bool {
	return slices.Contains(w.background, part) && !slices.Contains(w.want.Parts, part)
}

// arrange starts and stops pollers to fit the want. The caller holds mu.
func (w *Watcher) arrange() {
	if w.ctx == nil || w.source == nil {
		return
	}
	parts := slices.Concat(w.want.AllParts(), w.background)
	for part, p := range w.pollers {
		if !slices.Contains(parts, part) {
			p.stop()
			delete(w.pollers, part)
		}
	}
	for _, part := range parts {
		if w.pollers[part] == nil {
			ctx, stop := context.WithCancel(w.ctx)
			w.pollers[part] = &poller{part: part, stop: stop, wake: make(chan struct{}, 1), hint: make(chan struct{}, 1)}
			go w.pollers[part].run(ctx, w)
		}
	}
}

func (w *Watcher) wantFor(part cluster.Part) (_ cluster.Want, background bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if background = w.inBackground(part); background || slices.Contains(Always, part) {
		return cluster.Want{}, background
	}
	return w.want, false
}

func (w *Watcher) apply(
	part cluster.Part, vhost string, patch cluster.Patch, started time.Time, every time.Duration, err error,
) {
	w.applying.Lock()
	defer w.applying.Unlock()
	previous := w.Latest()
	next := *previous
	next.TakenAt, next.Readings = w.now(), maps.Clone(previous.Readings)
	reading := broker.Recorded(next.Readings[part], started, err)
	reading.Every, reading.Aside = every, !slices.Contains(Always, part)
	if err != nil && reading.Vhost != "" && reading.Vhost != vhost {
		reading.At = time.Time{} // what was read is of another vhost
	}
	if err == nil || reading.At.IsZero() {
		reading.Vhost = vhost
	}
	next.Readings[part] = reading

	switch {
	case err == nil:
		patch(&next)
		recordTrends(part, previous, &next)
		// The listing that all hold already will do, as long as the counts renew what is worked out from it.
		if part == cluster.PartQueues && next.Readings[cluster.PartBacklog].Error == "" &&
			slices.EqualFunc(previous.Queues, next.Queues, cluster.Queue.SameShape) {
			next.Queues = previous.Queues
		}
		// Another part may have been worked out from what was known, without asking.
		if part == cluster.PartOverview || part == cluster.PartNodes || part == cluster.PartQueues {
			next.UnreachableSince = time.Time{}
		}
	case broker.Lost(err) && next.Reachable():
		next.UnreachableSince = started
	}
	dropStaleRaft(&next)
	w.source.Describe(&next)
	w.publish(&next)
	w.follow(part, previous, &next)
}

// raftLifetime is how long a Raft state may speak for a queue's members.
const raftLifetime = 15 * time.Second

func dropStaleRaft(s *cluster.Snapshot) {
	hasRaft := func(d cluster.QueueDetail) bool { return d.Raft != nil }
	if time.Since(s.Readings[cluster.PartDetails].At) < raftLifetime || !slices.ContainsFunc(s.Details, hasRaft) {
		return
	}
	s.Details = slices.Clone(s.Details)
	for i := range s.Details {
		s.Details[i].Raft = nil
	}
}
