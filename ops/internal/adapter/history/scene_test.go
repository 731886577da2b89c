package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

var (
	dawn = time.Date(2025, 3, 1, 3, 0, 0, 0, time.UTC)
	// roomy limits prune nothing.
	roomy = Limits{Keep: 1000 * time.Hour, MaxSize: 1 << 30}

	vhosts   = []string{"/", "a/b", "größe"}
	oddNames = []string{
		"orders", "a", "ab", "@queues", "=0 1", "two\nlines", `"quoted\`, "<b>&", "日本語", "\x00\x1b[2J", " ", "a,b",
		"password-reset", "rabbit@a", "\u2028", string(bytes.Repeat([]byte("long"), 63)),
	}
	nodeNames = []string{"rabbit@a", "rabbit@b", "rabbit@c"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is a cluster that changes at random. Like a watcher's, its snapshots share what has not changed.
type scene struct {
	*rand.Rand
	now     cluster.Snapshot
	lasting []cluster.Event
	events  int
}

func newScene(seed uint64) *scene {
	return &scene{Rand: rand.New(rand.NewPCG(seed, 17)), now: cluster.Snapshot{Context: "prod", TakenAt: dawn}}
}

func pick[T any](s *scene, from ...T) T { return from[s.IntN(len(from))] }

func (s *scene) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *scene) count() cluster.Opt[int64] {
	return pick(s, cluster.Opt[int64]{}, cluster.Known[int64](0), cluster.Known[int64](0), cluster.Known(s.Int64N(50)),
		cluster.Known(s.Int64N(5000)), cluster.Known(s.Int64N(math.MaxInt64/100)))
}

func (s *scene) id() cluster.QueueID {
	return cluster.QueueID{Vhost: pick(s, vhosts...), Name: pick(s, oddNames...)}
}

func (s *scene) table() cluster.Table {
	return pick(s, nil, cluster.Table{"x-max-length": json.Number("9007199254740993")},
		cluster.Table{pick(s, oddNames[:12]...): []any{true, nil, pick(s, oddNames...)}})
}

// stir leaves a list alone, empties it, shuffles it, or drops, repeats and adds items.
func stir[T any](s *scene, items []T, fresh func() T) []T {
	if s.oneIn(2) {
		return items
	} else if s.oneIn(12) {
		return items[:0]
	}
	items = slice.Filter(items, func(T) bool { return !s.oneIn(6) })
	for range s.IntN(4) {
		item := fresh()
		if len(items) > 0 && s.oneIn(5) {
			item = pick(s, items...)
		}
		items = slices.Insert(items, s.IntN(len(items)+1), item)
	}
	if s.oneIn(5) {
		s.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	return items
}

func stirMap[K comparable, V any](s *scene, m map[K]V, fresh func() (K, V)) map[K]V {
	if s.oneIn(2) {
		return m
	} else if s.oneIn(6) {
		return nil
	}
	next := map[K]V{}
	maps.Copy(next, m)
	gone, _ := fresh()
	delete(next, gone)
	key, value := fresh()
	next[key] = value
	return next
}

func (s *scene) stirQueues() {
	queues := slices.Clone(stir(s, s.now.Queues, func() cluster.Queue {
		return cluster.Queue{QueueID: s.id(), Type: pick(s, cluster.Quorum, cluster.Classic), Arguments: s.table()}
	}))
	slices.SortStableFunc(queues, func(a, b cluster.Queue) int { return a.Compare(b.QueueID) })
	s.now.Queues = slices.CompactFunc(queues, func(a, b cluster.Queue) bool { return a.QueueID == b.QueueID })
	for i := range s.now.Queues {
		q := &s.now.Queues[i]
		if s.oneIn(3) {
			q.Messages, q.Ready, q.Unacked = s.count(), s.count(), s.count()
		} else if s.oneIn(4) {
			q.Messages, q.Ready, q.Unacked = cluster.Known[int64](0), cluster.Known[int64](0), cluster.Known[int64](0)
		}
		if !s.oneIn(8) {
			continue
		}
		nodes := nodeNames[s.IntN(3):]
		pick(s, func() { q.Leader = nodes[0] }, func() { q.Members = nodes }, func() { q.Offline = nodes },
			func() { q.Unsynced = nodes }, func() { q.State = pick(s, "running", "minority") },
			func() { q.Durable = !q.Durable }, func() { q.Exclusive = !q.Exclusive },
			func() { q.AutoDelete = !q.AutoDelete }, func() { q.Arguments = s.table() })()
	}
}

func (s *scene) stirFindings() {
	if s.oneIn(2) {
		return
	} else if s.now.Findings = nil; s.oneIn(4) {
		return
	}
	found := &cluster.Findings{Unexamined: s.IntN(2), Verdicts: cluster.Verdicts{}}
	for range s.IntN(3) {
		id, risk := s.id(), cluster.Risk{Kind: "no-consumers", Summary: pick(s, oddNames...)}
		found.Verdicts[id] = cluster.Verdict{Queue: id, At: s.now.TakenAt, Risk: risk, Why: json.RawMessage("{\n\"a\": 1}")}
		found.Risks = append(found.Risks, risk)
	}
	s.now.Findings = found
}

// next is the cluster some time later, with the events of that moment.
func (s *scene) next(later time.Duration) Moment {
	n := &s.now
	n.TakenAt = n.TakenAt.Add(later)
	s.stirQueues()
	s.stirFindings()
	if s.oneIn(2) {
		n.Nodes = slice.Map(nodeNames[s.IntN(4):], func(name string) cluster.Node {
			return cluster.Node{Name: name, Running: !s.oneIn(4), MemoryUsed: s.count(), DiskFree: s.count()}
		})
		n.Overview.Traffic.In = cluster.Opt[float64]{Value: float64(s.IntN(9)) / 2, Known: true}
		n.Overview.Traffic.Out = pick(s, cluster.Opt[float64]{}, cluster.Known(0.0), cluster.Known(1e6))
		n.UnreachableSince, n.ClusterID = pick(s, time.Time{}, n.TakenAt), pick(s, "", "id")
	}
	n.Policies = stir(s, n.Policies, func() cluster.Policy {
		return cluster.Policy{Name: pick(s, oddNames...), Priority: s.IntN(3), Definition: s.table()}
	})
	n.Bindings = stir(s, n.Bindings, func() cluster.Binding { return cluster.Binding{Source: pick(s, oddNames...)} })
	n.VhostStates = stirMap(s, n.VhostStates, func() (string, cluster.VhostStates) {
		return pick(s, vhosts...), cluster.VhostStates{pick(s, nodeNames...): "running"}
	})
	n.Records = stirMap(s, n.Records, func() (string, json.RawMessage) {
		return "warren." + pick(s, oddNames[:6]...), json.RawMessage(pick(s, `{"a":1}`, `{"b":[]}`, `"@"`, `7`))
	})
	n.Readings = map[cluster.Part]cluster.Reading{}
	for _, part := range []cluster.Part{cluster.PartBacklog, cluster.PartNodes, cluster.PartTraffic} {
		if n.Readings[part] = (cluster.Reading{At: n.TakenAt, Every: time.Second}); s.oneIn(8) {
			n.Readings[part] = pick(s, cluster.Reading{}, cluster.Reading{At: n.TakenAt, Error: "timeout"},
				cluster.Reading{At: n.TakenAt.Add(-time.Minute)})
		}
	}

	m := Moment{Snapshot: new(*n)}
	if len(s.lasting) > 0 && s.oneIn(3) {
		ended := s.lasting[0]
		ended.End = cluster.Known(n.TakenAt)
		m.Changed, s.lasting = append(m.Changed, ended), s.lasting[1:]
	}
	if s.oneIn(2) {
		s.events++
		e := cluster.Event{ID: fmt.Sprint(s.events), Start: n.TakenAt, Summary: pick(s, oddNames...)}
		m.Changed, s.lasting = append(m.Changed, e), append(slices.Clip(s.lasting), e)
	}
	m.Lasting = s.lasting
	return m
}

// play gives moments that are seconds apart, and now and then far enough for a new shard.
func (s *scene) play(moments int) (played []Moment) {
	for i := range moments {
		later := time.Duration(1+s.IntN(6000)) * time.Millisecond
		if s.oneIn(15) || i == moments/2 {
			later = longestShard
		}
		played = append(played, s.next(later))
	}
	return played
}

// reading is a cluster that has answered. Its nodes started at dawn, as that process.
func reading(id, name, process string, at time.Time) *cluster.Snapshot {
	return &cluster.Snapshot{
		TakenAt: at, ClusterID: id, Overview: cluster.Overview{ClusterName: name},
		Nodes:    []cluster.Node{{Name: "rabbit@a", Running: true, Process: process, Uptime: cluster.Known(at.Sub(dawn))}},
		Readings: map[cluster.Part]cluster.Reading{cluster.PartNodes: {At: at}, cluster.PartBacklog: {At: at}},
	}
}

// plain is a moment of one queue that holds so many messages.
func plain(at time.Time, messages int64) Moment {
	s := reading("id", "prod", "1", at)
	s.Queues = []cluster.Queue{{QueueID: orders, Messages: cluster.Known(messages), Ready: cluster.Known(messages)}}
	s.Queues[0].Unacked.Known = true
	return Moment{Snapshot: s}
}

var orders = cluster.QueueID{Vhost: "/", Name: "orders"}

func newHistory(t testing.TB, limits Limits) (*Store, *History) {
	store := In(t.TempDir())
	return store, must(store.Claim(reading("id", "prod", "1", dawn), []string{"http://a"}, limits))
}

func newWriter(t testing.TB, h *History) *Writer {
	w := h.Writer()
	t.Cleanup(w.Close)
	return w
}

func write(t testing.TB, w *Writer, moments ...Moment) {
	t.Helper()
	for _, m := range moments {
		_, err := w.Append(m)
		noError(t, err)
	}
}

func spell(value any) string { return string(must(json.Marshal(value))) }

// requireMoment opens the history at a time, and wants the moment that was written.
func requireMoment(t testing.TB, h *History, at time.Time, want Moment) {
	t.Helper()
	got, err := h.Moment(at)
	if err != nil {
		t.Fatalf("at %s: %v", at, err)
	}
	if got.TakenAt = got.TakenAt.In(want.TakenAt.Location()); spell(got) != spell(want.Snapshot) {
		t.Fatalf("at %s the history has\n%s\nand not\n%s", at, spell(got), spell(want.Snapshot))
	}
}

// requireMoments wants just these, by stepping forwards.
func requireMoments(t testing.TB, h *History, want ...Moment) {
	t.Helper()
	var at time.Time
	for _, m := range want {
		if at = h.After(at); !at.Equal(m.TakenAt) {
			t.Fatalf("the next moment is at %s, and not at %s", at, m.TakenAt)
		}
		requireMoment(t, h, at, m)
	}
	if more := h.After(at); !more.IsZero() {
		t.Fatalf("there is one more moment, at %s", more)
	}
}

func eventsOf(t testing.TB, h *History) cluster.Timeline {
	t.Helper()
	events := h.Events()
	_, err := events.Read()
	noError(t, err)
	return events.All()
}

// told are the events as they stand after some moments.
func told(moments ...Moment) cluster.Timeline {
	byID := map[string]cluster.Event{}
	for _, m := range moments {
		for _, e := range slices.Concat(m.Lasting, m.Changed) {
			byID[e.ID] = e
		}
	}
	all := cluster.Timeline(slices.Collect(maps.Values(byID)))
	all.Sort()
	return all
}

// unpacked are the records of a log.
func unpacked(path string) (records [][]byte) {
	must(0, must(openLog(path, math.MaxInt64)).each(func(_ int64, record []byte) error {
		records = append(records, record)
		return nil
	}))
	return records
}

func sizeOf(path string) int { return int(must(os.Stat(path)).Size()) }
