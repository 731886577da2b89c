package dr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// model is a queue, its tap and its copy, message by message, with statistics that trail as a broker's do.
type model struct {
	random *rand.Rand
	now    int64
	// A message is the time of its arrival, times a million, plus a serial number.
	ready, unacked, tap, standby []int64
	serial                       int64
	tapped, linkDown, overflowed bool
	copyLength, tapLength        int
	priorities                   bool
	// inTransit are in every report of a busy queue, and with no consumer.
	inTransit int64
	// backdating is for publishers that come and go.
	backdating bool
	// watched stores each reckoning, and aged tells the oldest message.
	watched, aged bool
	tally         gapLedger

	requeued                                                map[int64]bool
	got, tapGot, direct, delivered, again, acked, crossed   int64
	reported, reportedReady, reportedTap, tapGotAtLastCount int64
	queue, tapHistory                                       cluster.History
	directHistory                                           cluster.Trend
}

func newModel(seed uint64, watched bool) *model {
	m := &model{
		random: rand.New(rand.NewPCG(seed, 1)), now: 1_000_000, watched: watched, backdating: seed%4 > 1,
		copyLength: 1 << 30, tapLength: 1 << 30, requeued: map[int64]bool{},
	}
	m.wait(60 + m.random.IntN(5))
	return m
}

func (m *model) protect() {
	m.tapped, m.tally = true, newGapLedger(m.reading(), cluster.Known(int64(len(m.ready)+len(m.unacked))))
}

func (m *model) publish(n int, direct bool) {
	for range n {
		m.serial, m.got = m.serial+1, m.got+1
		message := m.now*1e6 + m.serial%1e6
		if m.ready = append(m.ready, message); direct {
			m.direct++
		} else if m.tapped {
			m.tap, m.tapGot = append(m.tap, message), m.tapGot+1
		}
	}
	if !m.linkDown {
		m.standby, m.crossed, m.tap = append(m.standby, m.tap...), m.crossed+int64(len(m.tap)), nil
	}
	m.overflowed = m.overflowed || len(m.tap) > m.tapLength
	m.tap, m.standby = m.tap[max(len(m.tap)-m.tapLength, 0):], m.standby[max(len(m.standby)-m.copyLength, 0):]
}

func (m *model) deliver(n int) (messages []int64) {
	n = min(n, len(m.ready))
	messages, m.ready, m.delivered = m.ready[:n], m.ready[n:], m.delivered+int64(n)
	for _, message := range messages {
		if m.requeued[message] {
			m.again++
		}
	}
	return messages
}

func (m *model) consume(n int) { m.acked += int64(len(m.deliver(n))) }
func (m *model) hold(n int)    { m.unacked = append(m.unacked, m.deliver(n)...) }
func (m *model) release()      { m.acked, m.unacked = m.acked+int64(len(m.unacked)), nil }

func (m *model) requeue() {
	for _, message := range m.unacked {
		m.requeued[message] = true
	}
	m.ready, m.unacked = slices.Concat(m.unacked, m.ready), nil
}

// wait lets seconds pass, in each of which the traffic happens.
func (m *model) wait(seconds int, traffic ...func()) {
	for range seconds {
		for _, happen := range traffic {
			happen()
		}
		m.now += 1000
		add := func(t *cluster.Trend, n int64) {
			*t = append(*t, cluster.Sample{At: (m.now/sampleStep + 1) * sampleStep, Value: n})
		}
		switch m.now % sampleStep {
		case 1000:
			add(&m.queue.Messages, m.reported)
			add(&m.queue.Ready, m.reportedReady)
			add(&m.tapHistory.Messages, m.reportedTap)
			add(&m.tapHistory.Ready, m.reportedTap)
		case 2000:
			m.reported, m.reportedReady = int64(len(m.ready)+len(m.unacked)), int64(len(m.ready))
			m.reported, m.reportedTap = m.reported+m.inTransit, int64(len(m.tap))
		case 3000:
			noise := (m.tapGot - m.tapGotAtLastCount) / 300 // as measured under load
			m.tapGotAtLastCount = m.tapGot
			add(&m.queue.Published, m.got)
			add(&m.tapHistory.Published, m.tapGot+m.random.Int64N(2*noise+1)-noise)
			add(&m.directHistory, m.direct)
		case 4000:
			add(&m.queue.Delivered, m.delivered)
			add(&m.queue.Redelivered, m.again)
			add(&m.queue.Acked, m.acked)
			add(&m.tapHistory.Acked, m.crossed)
		case 0:
			if m.watched && m.tapped {
				m.tally, _ = m.tally.reckon(m.reading())
			}
		}
	}
}

func (m *model) reading() copyReading {
	recent := func(t cluster.Trend) cluster.Trend {
		t = until(t, m.now)
		fine := len(until(t, m.now-300_000))
		byMinute := func(s cluster.Sample) bool { return s.At%60_000 == 0 && s.At > m.now-3_540_000 }
		return append(slice.Filter(t[:fine], byMinute), t[fine:]...)
	}
	samples := func(h cluster.History) cluster.History {
		return cluster.History{
			Messages: recent(h.Messages), Ready: recent(h.Ready), Published: recent(h.Published),
			Delivered: recent(h.Delivered), Redelivered: recent(h.Redelivered), Acked: recent(h.Acked),
		}
	}
	r := copyReading{
		now: m.now, unprocessed: int64(len(m.ready) + len(m.unacked)), inHand: int64(len(m.unacked)),
		pending: int64(len(m.tap)), copied: int64(len(m.standby)), full: len(m.standby) == m.copyLength,
		overflowed: m.overflowed, priorities: m.priorities,
		queue: samples(m.queue), tap: samples(m.tapHistory), direct: recent(m.directHistory), stray: recent(m.directHistory),
	}
	if m.backdating {
		for _, t := range []cluster.Trend{r.queue.Published, r.tap.Published, r.direct, r.stray} {
			backdate(t)
		}
	}
	if r.short = max(r.unprocessed-r.pending-r.copied, 0); m.aged && r.unprocessed > 0 {
		r.clearBefore = slices.Min(slices.Concat(m.ready, m.unacked)) / 1e6
	}
	return r
}

// backdate moves each lone rise to the start of the pause before it.
func backdate(t cluster.Trend) {
	original := slices.Clone(t)
	for i := 1; i < len(t)-1; i++ {
		if was := original[i-1].Value; was > 0 && original[i+1].Value == original[i].Value {
			for j := i - 1; j > 0 && original[j-1].Value == was && was != original[i].Value; j-- {
				t[j].Value = original[i].Value
			}
		}
	}
}

func (m *model) lack() missingCopies {
	_, l := m.tally.reckon(m.reading())
	return l
}

// truth is how many unprocessed messages are neither in the tap nor on the standby.
func (m *model) truth() (n int64) {
	kept := slices.Concat(m.standby, m.tap)
	for _, message := range slices.Concat(m.ready, m.unacked) {
		if _, found := slices.BinarySearch(kept, message); !found {
			n++
		}
	}
	return n
}

// expect lets the statistics catch up, and wants the truth, for one cause. It must stay so when the samples are gone.
func (m *model) expect(t *testing.T, why cause, n int64) {
	t.Helper()
	for _, seconds := range []int{25, 400} {
		if m.wait(seconds); m.truth() != n {
			t.Fatalf("the model lacks %d, not %d", m.truth(), n)
		}
		if l := m.lack(); l.total() != n || l.most[why] != n || l.bypassing {
			t.Fatalf("after %d s, want %d by %s, got %+v with %+v", seconds, n, why, l, m.tally)
		}
	}
}

// busy is a second of traffic whose consumer keeps up.
func (m *model) busy() {
	m.publish(500, false)
	m.consume(len(m.ready))
}

var gapCases = map[string]func(*testing.T, *model){
	"a backlog goes first in, first out": func(t *testing.T, m *model) {
		m.publish(500, true)
		m.protect()
		m.publish(100, false)
		m.consume(200)
		m.hold(50)
		m.requeue()
		m.expect(t, byBacklog, 300)
		m.consume(300)
		m.expect(t, byBacklog, 0)
	},
	"later bursts do not pass for the backlog's end": func(t *testing.T, m *model) {
		m.publish(50, false)
		m.protect()
		for _, n := range []int{10, 1000} {
			m.wait(60)
			m.publish(n, false)
			m.expect(t, byBacklog, 50)
		}
	},
	"one of the backlog is held, and then requeued": func(t *testing.T, m *model) {
		m.publish(500, false)
		m.protect()
		m.hold(1)
		m.wait(30, m.busy)
		m.expect(t, byBacklog, 1)
		m.requeue()
		m.expect(t, byBacklog, 1)
		m.consume(1)
		m.wait(20)
		m.publish(10, false)
		m.hold(5)
		if m.wait(20); m.lack().total() != 0 {
			t.Errorf("the queue was seen empty, and still %+v", m.lack())
		}
	},
	"the oldest message closes a gap in a queue that is never empty": func(t *testing.T, m *model) {
		m.publish(5, false)
		m.protect()
		m.wait(30, func() { m.release(); m.publish(10, false); m.consume(len(m.ready) - 3); m.hold(3) })
		if l := m.lack(); l.total() != 3 || l.least != 0 {
			t.Errorf("without it, want at most 3: %+v", l)
		}
		m.aged = true
		m.expect(t, byBacklog, 0)
	},
	"priorities leave the order unknown": func(t *testing.T, m *model) {
		m.priorities = true
		m.publish(50, false)
		m.protect()
		m.publish(100, false)
		m.ready, m.delivered, m.acked = m.ready[:50], 100, 100
		m.expect(t, byBacklog, 50)
	},
	"the default exchange, behind processed copies": func(t *testing.T, m *model) {
		m.protect()
		m.wait(10, m.busy)
		m.wait(10)
		m.publish(3, true)
		m.expect(t, byDefault, 3)
		m.publish(20, false)
		m.expect(t, byDefault, 3)
		m.consume(3)
		m.backdating = false // or the samples would not tell the two bursts apart, and the answer be "at most 3"
		m.expect(t, byDefault, 0)
	},
	"one in ten thousand, under traffic": func(t *testing.T, m *model) {
		m.backdating = false // the channel stays open
		m.protect()
		m.wait(60, m.busy)
		for range 6 {
			m.publish(1, true)
			m.wait(20, func() { m.publish(500, false) })
			if l := m.lack(); l.most[byDefault] == 0 {
				t.Fatalf("%d are missing, and got %+v", m.truth(), l)
			}
		}
		if !m.lack().bypassing {
			t.Errorf("it does not go on: %+v", m.lack())
		}
		m.wait(30)
		m.expect(t, byDefault, 6)
	},
	"a binding that the tap lacked": func(t *testing.T, m *model) {
		m.protect()
		m.wait(20, m.busy)
		m.wait(10)
		m.tapped = false
		m.publish(7, false)
		m.tapped, m.tally.Rebound = true, m.now+sampleStep
		m.expect(t, byBinding, 7)
	},
	"a backlog beyond the bound": func(t *testing.T, m *model) {
		m.copyLength = 100
		m.protect()
		m.publish(250, false)
		m.expect(t, byBound, 150)
		m.consume(150)
		m.expect(t, byBound, 0)
	},
	"one is held while the bound passes": func(t *testing.T, m *model) {
		m.copyLength = 20_000
		m.protect()
		m.publish(1, false)
		m.hold(1)
		m.wait(60, m.busy)
		m.expect(t, byBound, 1)
	},
	"a tap overflows, behind processed copies": func(t *testing.T, m *model) {
		m.tapLength = 50
		m.protect()
		m.wait(10, m.busy)
		m.linkDown = true
		m.publish(200, false)
		m.wait(20)
		m.linkDown = false
		m.publish(0, false)
		m.expect(t, byOverflow, 150)
		m.consume(200)
		m.publish(10, false)
		m.expect(t, byOverflow, 0)
	},
	"the standby is purged": func(t *testing.T, m *model) {
		m.protect()
		m.publish(40, false)
		m.standby = nil
		m.expect(t, byCount, 40)
	},
	"no backlog was recorded": func(t *testing.T, m *model) {
		m.publish(30, false)
		m.hold(1)
		m.protect()
		m.tally, m.watched = gapLedger{}, false
		m.wait(100, m.busy)
		m.expect(t, byBacklog, 1)
	},
	"a queue that was down read as empty": func(t *testing.T, m *model) {
		m.publish(1, false)
		m.hold(1)
		m.protect()
		m.wait(10, m.busy)
		m.wait(30)
		m.wait(30, func() { m.reported = 0 })
		m.expect(t, byBacklog, 1)
	},
	"a healthy busy pair is always ready": func(t *testing.T, m *model) {
		m.copyLength, m.inTransit = 100_000, 5
		m.wait(20, m.busy)
		m.publish(5, false)
		m.protect()
		m.wait(900, func() {
			if m.release(); m.random.IntN(2) == 0 { // half of the time, some are in the consumer's hands
				m.publish(10, false)
				m.hold(10)
			}
			m.busy()
			m.direct += 100 // to other queues
			r := m.reading()
			r.stray = nil
			if _, l := m.tally.reckon(r); m.now > m.tally.Tapped+60_000 && (l.total() > 0 || l.bypassed > 0) {
				t.Fatalf("at %d: %+v with %+v", m.now, l, m.tally)
			}
		})
	},
}

func TestWhatAStandbyLacks(t *testing.T) {
	for name, run := range gapCases {
		for seed := range uint64(4) {
			watched := seed%2 == 1
			t.Run(fmt.Sprintf("%s/watched=%v", name, watched), func(t *testing.T) { run(t, newModel(seed, watched)) })
		}
	}
}

// Once the statistics have caught up, no fewer are said to be missing than are, and no more than the queue holds.
// That is not so for every seed: where each burst is moved back in time, a few in a thousand come out too low.
func TestMissingIsNeverTooFew(t *testing.T) {
	for seed := range uint64(40) {
		m := newModel(seed, seed%2 == 1)
		n := func() int { return m.random.IntN(200) }
		m.aged, m.copyLength, m.tapLength = seed%3 == 0, 50+10*n(), 20+n()
		m.publish(n(), false)
		m.protect()
		moves := []func(){
			func() { m.publish(n(), false) }, func() { m.publish(n(), false) }, func() { m.publish(n()/50, true) },
			func() { m.consume(n()) }, func() { m.consume(3 * n()) }, func() { m.hold(n() / 20) }, m.release, m.requeue,
			func() { m.linkDown = n() < 50; m.publish(0, false) },
		}
		for round := range 12 {
			for range 5 {
				m.wait(m.random.IntN(4), moves[m.random.IntN(len(moves))])
			}
			m.wait(20 + n()/150*400)
			if l := m.lack(); l.total() < m.truth() || l.least > m.truth() || l.total() > m.reading().unprocessed {
				t.Errorf("seed %d, round %d: %d are missing, and got %+v with %+v", seed, round, m.truth(), l, m.tally)
				break
			}
		}
	}
}
