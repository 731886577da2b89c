package dr

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
)

// hearing plays readings of one queue to a witness. Its times are seconds since the watcher started.
type hearing struct {
	t       *testing.T
	eu, us  *cluster.Snapshot
	witness witness
	stored  era
	// skew is how far the leader's clock is ahead.
	skew      time.Duration
	disturbed string
}

const never = -1 << 20

func second(n int) time.Time { return started.Add(time.Duration(n) * time.Second) }

func newHearing(t *testing.T, nodes int) *hearing {
	h := &hearing{t: t}
	h.eu, h.us = protectedPair()
	for _, name := range []string{"rabbit@two", "rabbit@three"}[:nodes-1] {
		h.eu.Nodes = append(h.eu.Nodes, cluster.Node{Name: name, Running: true})
	}
	return h
}

func (h *hearing) expect(s queueReading, want int) {
	h.t.Helper()
	p := newPair(observed(h.eu, h.us), shop)
	q, _ := p.primary.queue("orders")
	got := never
	if moment := h.witness.prove(p, q, s, h.disturbed, &h.stored); !moment.IsZero() {
		got = int(moment.Sub(started).Seconds())
	}
	if got != want {
		h.t.Errorf("at second %v it proves %d, want %d", s.began.Sub(started).Seconds(), got, want)
	}
}

// leader answers for a queue that gets one message a second, whose place in the log is 1000 more than that second.
func (h *hearing) leader(at int, term int64, oldest int) queueReading {
	clock := func(n int) int64 { return now.Add(h.skew).UnixMilli() + int64(n)*1000 }
	state := raftState{Term: term, Last: int64(1000 + at), Limited: true, Now: clock(at)}
	if oldest != never {
		state.Messages, state.First, state.Arrived = 1, int64(1000+oldest), clock(oldest)
	}
	return queueReading{began: second(at), ended: second(at), raft: state, messages: cluster.Known(state.Messages)}
}

func unlimited(s queueReading) queueReading {
	s.raft.Limited, s.raft.First, s.raft.Arrived = false, 0, 0
	return s
}

func TestAnElectionHidesWhenMessagesArrived(t *testing.T) {
	h := newHearing(t, 3)
	h.expect(h.leader(0, 1, -600), -600)
	h.skew = time.Hour
	h.expect(h.leader(5, 2, -590), never)
	h.expect(h.leader(10, 2, never), never) // channels may not have sent everything again
	h.expect(h.leader(20, 2, 12), never)
	h.expect(h.leader(25, 2, 20), never)
	h.expect(h.leader(30, 2, 21), 21)

	h.witness = witness{} // the next watcher
	h.expect(h.leader(40, 2, 22), 22)
	h.witness, h.stored = witness{}, era{} // one that finds no record
	h.expect(h.leader(50, 2, 23), never)
}

func TestARequeueWithoutALimitProvesNothing(t *testing.T) {
	h := newHearing(t, 1)
	h.expect(unlimited(h.leader(0, 1, -5)), never)
	h.expect(unlimited(h.leader(5, 1, never)), 5)
	h.expect(unlimited(h.leader(10, 1, 9)), never)
	h.expect(h.leader(15, 1, 9), never) // the limit has come after the requeue
	h.expect(h.leader(20, 1, 16), 16)

	h = newHearing(t, 1)
	h.eu.Policies = append(h.eu.Policies, queuePolicy(shop, "limit", "^orders$", 0, cluster.Table{"delivery-limit": 5}))
	h.expect(h.leader(0, 1, -5), never)
}

func TestWhatMakesOldMessagesLookNewProvesNothing(t *testing.T) {
	for name, upset := range map[string]func(*hearing){
		"a clock is set back":         func(h *hearing) { h.skew = -time.Minute },
		"a switchover is rolled back": func(h *hearing) { h.disturbed = "token" },
		"a migration holds messages":  func(h *hearing) { addQueue(h.eu, steps.HoldingPrefix+"orders") },
		"the others were put back as fresh copies": func(h *hearing) {
			id := cluster.QueueID{Vhost: shop, Name: "orders"}
			h.eu.Records[cluster.SiftingRecords.Name(id.Digest())] = cluster.SiftingRecords.Encode(
				cluster.Sifting{Queue: id, Run: "run", Phase: cluster.Returned})
		},
		"a node is cut off": func(h *hearing) { h.eu.Nodes[0].Partitions = []string{"rabbit@two"} },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHearing(t, 1)
			h.expect(h.leader(0, 1, -50), -50)
			upset(h)
			h.expect(h.leader(5, 1, 3), never)
		})
	}
}

func TestAZeroInTheStatisticsProvesOnlyWhatItIsNewerThan(t *testing.T) {
	h := newHearing(t, 1)
	report := func(at int, work, messages int64) queueReading {
		return queueReading{began: second(at), work: work, messages: cluster.Known(messages)}
	}
	h.expect(report(0, 10, 0), never)
	h.expect(report(60, 10, 0), never)
	h.expect(report(65, 11, 0), never)
	h.expect(report(70, 12, 0), 60)
	h.expect(report(600, 12, 0), 60)
	h.expect(report(605, 13, 4), never)
	h.expect(report(610, 14, 0), 600)
	h.expect(report(615, 2, 0), never)
}

func TestMarksNeverCountACopyThatCameLater(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m marks
	var queue []int // the second in which each copy came
	for at := range 3 * mostMarks {
		for range random.IntN(5) {
			queue = append(queue, at)
		}
		if m.add(second(at), int64(len(queue))); at < 2*mostMarks || random.IntN(3) > 0 {
			continue
		}
		through := at - random.IntN(mostMarks)
		n := m.upTo(second(through)).Value
		if n > 0 && queue[n-1] > through {
			t.Fatalf("up to second %d it counts a copy of second %d", through, queue[n-1])
		}
		queue = queue[n:]
		m.remove(n)
	}
	if len(queue) > 2*mostMarks {
		t.Errorf("%d copies are left", len(queue))
	}
}

func TestAStampIsByTheSlowestClock(t *testing.T) {
	c := clocks{}
	for _, step := range []struct {
		node   string
		offset time.Duration
		want   int64
	}{
		{"one", 5000 * time.Second, 5010}, {"two", 4000 * time.Second, 4010},
		{"two", 9000 * time.Second, 4010}, {"one", 3000 * time.Second, 3010},
	} {
		c.note(step.node, step.offset, step.offset+time.Second)
		if got := c.stamp(second(10)); got != step.want {
			t.Errorf("after %v the stamp is %d", step, got)
		}
	}
	if c.cover([]string{"one", "three"}) || !c.cover([]string{"one", "two"}) {
		t.Error("it is wrong about which clocks it has read")
	}
}

func TestAQueueThatMayHaveLostMessagesIsNoticed(t *testing.T) {
	const hour = time.Hour
	classic := cluster.Queue{Type: cluster.Classic, Leader: "one"}
	for name, c := range map[string]struct {
		was         lossDetector
		q           *cluster.Queue
		log         int64
		uptime, ago time.Duration
		want        loss
	}{
		"it runs on":                    {lossDetector{Uptime: hour}, &classic, 0, 2 * hour, hour, noLoss},
		"its node restarts":             {lossDetector{Uptime: hour}, &classic, 0, time.Second, time.Second, lossOfTransient},
		"it restarts while unwatched":   {lossDetector{Uptime: hour}, &classic, 0, 2 * hour, 5 * hour, lossOfTransient},
		"a mirror that lags takes over": {lossDetector{Unsynced: []string{"one"}}, &classic, 0, hour, 0, lossOfAll},
		"it is deleted":                 {lossDetector{}, nil, 0, hour, 0, lossOfAll},
		"its node is not up yet":        {lossDetector{}, nil, 0, 0, 0, noLoss},
		"its log goes on":               {lossDetector{Log: 9}, &cluster.Queue{}, 9, hour, 0, noLoss},
		"it is made anew":               {lossDetector{Log: 9}, &cluster.Queue{}, 2, hour, 0, lossOfAll},
	} {
		eu, us := protectedPair()
		eu.Nodes[0] = cluster.Node{Name: "one", Running: true,
			Uptime: cluster.Opt[time.Duration]{Value: c.uptime, Known: c.uptime > 0}}
		c.was.follow(newPair(observed(eu, us), shop).primary, c.q,
			queueReading{raft: raftState{Term: min(c.log, 1), Last: c.log}}, c.ago)
		if c.was.Lost != c.want {
			t.Errorf("%s: got %v, want %v", name, c.was.Lost, c.want)
		}
	}
}

func TestACopyStaysUntilTheQueueThatItFeedsIsPastIt(t *testing.T) {
	var retry, work tracked
	retry.advance(second(10), second(40), &work)
	work.advance(second(41), second(45), nil)
	if retry.advance(second(15), second(45), &work); !retry.through.IsZero() {
		t.Fatal("its dead letters may still be in the next queue")
	}
	work.advance(second(44), second(50), nil)
	if retry.advance(second(20), second(50), &work); !retry.through.Equal(second(10)) {
		t.Fatalf("it is through second %v", retry.through.Sub(started).Seconds())
	}
}
