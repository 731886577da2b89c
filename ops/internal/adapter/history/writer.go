package history

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/warren/warren/ops/cluster"
)

const (
	// Silence is the longest time between two moments that is no gap. A recorder writes more often.
	Silence = 15 * time.Second
	// longestShard bounds what is unpacked to open a moment. Each shard costs the whole cluster once more.
	longestShard = 30 * time.Minute
	// shardsAtLeast is into how many a history is cut, so that deleting one leaves most of it.
	shardsAtLeast = 8
	syncEvery     = 5 * time.Second
	recorderFile  = "recorder.json"
)

// Sight is how much of a cluster a recorder can read. Of several, the one that sees the most records.
type Sight int

// recorder says who records. It is alive while it holds the lock on its shard, and writes to that.
type recorder struct {
	Shard int64 `json:"shard"`
	Sight Sight `json:"sight"`
}

func (h *History) recorder(now time.Time) (r recorder, alive bool) {
	if readJSON(filepath.Join(h.dir, recorderFile), &r) != nil {
		return r, false
	}
	if _, written := h.stat(r.Shard); now.Sub(written) > Silence*4/5 {
		return r, false
	}
	held := flock.New(h.path(r.Shard, stateLog), flock.SetFlag(os.O_RDONLY))
	defer held.Close()
	free, err := held.TryRLock()
	return r, err == nil && !free
}

// ErrOtherRecorder says that another warren records the cluster.
var ErrOtherRecorder = errors.New("another warren records this cluster")

// Writer appends to a History for as long as no other warren does.
type Writer struct {
	history *History
	// shard is nil before the first moment, and after a failure.
	shard *shard
	sight Sight
}

type shard struct {
	start, last int64
	// until is where a shard from a clock that was ahead would hide this one.
	until   int64
	state   stateWriter
	figures figuresWriter
	events  *logWriter
	held    *flock.Flock
	limits  Limits
	// first is the size of its first moment.
	first  int64
	synced time.Time
}

func (h *History) Writer() *Writer { return &Writer{history: h} }

// Turn is nil if this writer may append now, and else ErrOtherRecorder.
func (w *Writer) Turn(sight Sight) error {
	switch r, alive := w.history.recorder(time.Now()); {
	case w.shard != nil && r.Shard == w.shard.start:
		return nil
	case w.shard != nil && r.Shard != 0, alive && r.Sight >= sight: // what it knows is out of date in the first case
		w.Close()
		return ErrOtherRecorder
	}
	w.Close()
	return nil
}

// Moment is what a recorder has to tell at one time.
type Moment struct {
	// Snapshot's TakenAt is the time, in whole milliseconds.
	*cluster.Snapshot
	Sight Sight
	// Changed are the events that are new, or have changed, since the last moment that was appended.
	// Lasting are all that have not ended, which each shard repeats so that it stands by itself.
	Changed, Lasting []cluster.Event
}

// Append adds a moment, and gives its size. After an error, the next one begins a new shard.
func (w *Writer) Append(m Moment) (size int64, err error) {
	unlock, err := lock(w.history.dir)
	if err != nil {
		return 0, err
	}
	defer unlock()
	if err := w.Turn(m.Sight); err != nil {
		return 0, err
	}
	at, events := m.TakenAt.UnixMilli(), m.Changed
	fresh := w.shard == nil || w.shard.full(at)
	if fresh {
		events, err = append(m.Lasting[:len(m.Lasting):len(m.Lasting)], events...), w.begin(at)
	}
	if err == nil && (fresh || m.Sight != w.sight) {
		w.sight, err = m.Sight, writeJSON(filepath.Join(w.history.dir, recorderFile), recorder{w.shard.start, m.Sight})
	}
	if err == nil {
		size, err = w.shard.append(m.Snapshot, events)
	}
	if err != nil {
		if w.Close(); fresh && !errors.Is(err, os.ErrExist) {
			w.history.remove(at)
		}
		return 0, err
	}
	if fresh {
		w.shard.first, size = size, 0 // it says nothing of the pace
	}
	if s := w.shard; fresh || s.size() > s.largest() || time.Since(s.synced) >= syncEvery {
		w.tend(m.TakenAt, fresh)
	}
	return size, nil
}

// Pass shows the writer a reading that is not to be appended, so that it need not keep an older one in memory.
func (w *Writer) Pass(s *cluster.Snapshot) {
	if w.shard != nil {
		w.shard.state.pass(s.Queues)
	}
}

func (s *shard) size() int64 { return s.state.size + s.figures.size + s.events.size }

// largest is the size at which the next shard begins.
func (s *shard) largest() int64 { return max(s.limits.MaxSize/shardsAtLeast, 2*s.first) }

// full is true too if the clock was set back.
func (s *shard) full(at int64) bool {
	span := min(max(s.limits.Keep/shardsAtLeast, Silence), longestShard)
	return at <= s.last || at > s.until || at-s.start >= span.Milliseconds() || s.size() >= s.largest()
}

func (w *Writer) begin(at int64) (err error) {
	w.Close()
	h, s := w.history, &shard{start: at, limits: w.history.limits()}
	h.prune(time.UnixMilli(at), s.limits, 0, 0) // first, for a disk that is full
	w.shard, s.held = s, flock.New(h.path(at, stateLog))
	for i, log := range []**logWriter{&s.state.logWriter, &s.figures.logWriter, &s.events} {
		if *log, err = createLog(h.path(at, logs[i])); err != nil {
			return unwritable(err)
		}
	}
	shards := h.shards()
	s.until = lastOf(shards, slices.Index(shards, at))
	_, err = s.held.TryLock()
	return unwritable(err)
}

// append writes the events last, so that each has a moment to lead to.
func (s *shard) append(moment *cluster.Snapshot, events []cluster.Event) (size int64, err error) {
	before := s.size()
	s.last = moment.TakenAt.UnixMilli()
	s.state.write(moment)
	s.figures.write(moment)
	if err = s.state.commit(s.last); err == nil {
		err = s.figures.commit(s.last)
	}
	if err == nil && len(events) > 0 {
		for _, e := range events {
			s.events.add(encodeLine(e))
		}
		err = s.events.commit(s.last)
	}
	return s.size() - before, unwritable(err)
}

// tend puts what was written on the disk, and makes room for all that the shard can still take.
func (w *Writer) tend(now time.Time, fresh bool) {
	s := w.shard
	for _, log := range s.logs() {
		_ = log.file.Sync() // a disk that has failed fails the next write too
	}
	s.synced = time.Now()
	if limits := w.history.limits(); fresh || s.size() > s.largest() || limits != s.limits {
		s.limits = limits
		w.history.prune(now, limits, s.start, max(s.largest()-s.size(), 0))
	}
}

func (s *shard) logs() []*logWriter {
	return []*logWriter{s.state.logWriter, s.figures.logWriter, s.events}
}

// Close lets another warren take over at once.
func (w *Writer) Close() {
	if w.shard == nil {
		return
	}
	for _, log := range w.shard.logs() {
		if log != nil {
			_ = log.file.Close()
		}
	}
	_ = w.shard.held.Close()
	w.shard = nil
}
