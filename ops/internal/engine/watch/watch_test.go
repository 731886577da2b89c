package watch

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

// scripted answers each part after a set time, on the fake clock of synctest.
type scripted struct {
	mu    sync.Mutex
	takes map[cluster.Part]time.Duration
	reads map[cluster.Part]int
	err   error
	down  bool
	// queues are those of the listing, and total their number in the overview.
	queues []cluster.Queue
	total  int64
}

func (*scripted) Describe(*cluster.Snapshot) {}

func (s *scripted) Read(
	ctx context.Context, part cluster.Part, _ cluster.Want, _ *cluster.Snapshot,
) (cluster.Patch, error) {
	s.mu.Lock()
	s.reads[part]++
	takes, err, down, queues, total := s.takes[part], s.err, s.down, s.queues, s.total
	s.mu.Unlock()
	rest(ctx, takes)
	return func(snapshot *cluster.Snapshot) {
		switch part {
		case cluster.PartNodes:
			snapshot.Nodes = []cluster.Node{{Name: "rabbit@mq1", Running: !down}}
		case cluster.PartQueues:
			snapshot.Queues = queues
		case cluster.PartOverview:
			snapshot.Overview.Totals.Queues = total
		default:
		}
	}, err
}

// during changes the script, lets time pass, and returns the reads made since the last call, or the start.
func (s *scripted) during(d time.Duration, change func()) map[cluster.Part]int {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	reads := s.reads
	s.reads = map[cluster.Part]int{}
	return reads
}

func watching(t *testing.T, takes map[cluster.Part]time.Duration, test func(*testing.T, *scripted, *Watcher)) {
	synctest.Test(t, func(t *testing.T) {
		source := &scripted{takes: takes, reads: map[cluster.Part]int{}}
		w := New(source)
		go w.Run(t.Context())
		test(t, source, w)
	})
}

func TestAPartThatHangsHoldsNoOtherUp(t *testing.T) {
	watching(t, map[cluster.Part]time.Duration{cluster.PartBacklog: time.Hour},
		func(t *testing.T, s *scripted, w *Watcher) {
			reads := s.during(time.Minute, func() {})
			if reads[cluster.PartBacklog] != 1 || reads[cluster.PartNodes] < 29 || w.Latest().Has(cluster.PartBacklog) {
				t.Errorf("got reads %v", reads)
			}
		})
}

func TestACostlyPartIsPolledLessUntilANodeGoesDown(t *testing.T) {
	watching(t, map[cluster.Part]time.Duration{cluster.PartQueues: 3 * time.Second},
		func(t *testing.T, s *scripted, w *Watcher) {
			w.Focus(cluster.Want{Details: []cluster.QueueID{{Name: "selected"}}})
			reads := s.during(time.Minute, func() {})
			if every := w.Latest().Readings[cluster.PartQueues].Every; every != restFactor*3*time.Second ||
				reads[cluster.PartQueues] > 2 || reads[cluster.PartDetails] < 29 {
				t.Errorf("queues are read every %s, with reads %v", every, reads)
			}
			w.Focus(cluster.Want{})
			if reads := s.during(3*time.Second, func() { s.down = true }); reads[cluster.PartQueues] != 1 ||
				reads[cluster.PartDetails] > 1 {
				t.Errorf("after a node went down the reads were %v", reads)
			}
		})
}

func quorumQueues(n int, leader string) []cluster.Queue {
	queues := make([]cluster.Queue, n)
	for i := range queues {
		queues[i] = cluster.Queue{
			QueueID: cluster.QueueID{Name: fmt.Sprintf("%05d", i)}, Type: cluster.Quorum, Leader: leader,
		}
	}
	return queues
}

func TestAListingThatHasNotChangedIsNotHeldTwice(t *testing.T) {
	watching(t, nil, func(t *testing.T, s *scripted, w *Watcher) {
		s.during(time.Minute, func() { s.queues = quorumQueues(3, "a") })
		first := w.Latest().Queues
		if s.during(time.Minute, func() { s.queues = quorumQueues(3, "a") }); &w.Latest().Queues[0] != &first[0] {
			t.Error("the same queues have another listing")
		}
		if s.during(time.Minute, func() { s.queues = quorumQueues(3, "b") }); w.Latest().Queues[0].Leader != "b" {
			t.Error("the new leader is not listed")
		}
	})
}

// watchingQueues begins just after a listing, once the cluster has been quiet for a while. A listing takes 0.5 s.
func watchingQueues(t *testing.T, n int, test func(t *testing.T, s *scripted, every func() time.Duration)) {
	watching(t, map[cluster.Part]time.Duration{cluster.PartQueues: time.Second / 2},
		func(t *testing.T, s *scripted, w *Watcher) {
			s.during(5*time.Minute, func() { s.queues = quorumQueues(n, "a") })
			for s.during(time.Second, func() {})[cluster.PartQueues] == 0 {
			}
			test(t, s, func() time.Duration { return w.Latest().Readings[cluster.PartQueues].Every })
		})
}

func TestOnlyALargeClusterIsListedSeldom(t *testing.T) {
	for queues, want := range map[int]time.Duration{largeCluster: 12 * time.Second, 10_000: time.Minute} {
		watchingQueues(t, queues, func(t *testing.T, _ *scripted, every func() time.Duration) {
			if every() != want {
				t.Errorf("%d queues are listed every %s", queues, every())
			}
		})
	}
}

func TestANewQueueIsListedEarlyAndChurnAddsNoListings(t *testing.T) {
	watchingQueues(t, 10_000, func(t *testing.T, s *scripted, _ func() time.Duration) {
		if reads := s.during(11*time.Second, func() { s.total++ }); reads[cluster.PartQueues] != 1 {
			t.Errorf("after a queue was declared the reads were %v", reads)
		}
		listings := 0
		for range 600 {
			listings += s.during(time.Second, func() { s.total++ })[cluster.PartQueues]
		}
		if listings > 10 {
			t.Errorf("ten minutes of churn took %d listings", listings)
		}
	})
}

func TestALargeClusterIsFollowedCloselyUntilItSettles(t *testing.T) {
	for name, change := range map[string]func(*scripted){
		"a node goes down": func(s *scripted) { s.down = true },
		"leaders move":     func(s *scripted) { s.queues = quorumQueues(10_000, "b") },
	} {
		watchingQueues(t, 10_000, func(t *testing.T, s *scripted, every func() time.Duration) {
			s.during(55*time.Second, func() {})
			if s.during(10*time.Second, func() { change(s) }); every() != 12*time.Second {
				t.Errorf("after %s, queues are listed every %s", name, every())
			}
			if s.during(2*settling, func() {}); every() != time.Minute {
				t.Errorf("long after %s, queues are listed every %s", name, every())
			}
		})
	}
}

func TestTheLastDataOutlivesTheCluster(t *testing.T) {
	watching(t, nil, func(t *testing.T, s *scripted, w *Watcher) {
		s.during(5*time.Second, func() {})
		s.during(time.Hour, func() { s.err = fmt.Errorf("no route: %w", broker.ErrUnreachable) })
		if lost := w.Latest(); len(lost.Nodes) != 1 || time.Since(lost.UnreachableSince) < 59*time.Minute ||
			lost.Reachable() {
			t.Errorf("got %+v", lost)
		}
		if s.during(3*time.Second, func() { s.err = nil }); !w.Latest().Reachable() {
			t.Error("the cluster's return went unseen")
		}
	})
}

func TestScrollingReadsTheRowsOnScreenAtMostTwiceASecond(t *testing.T) {
	watching(t, nil, func(t *testing.T, s *scripted, w *Watcher) {
		var reads int
		for row := range 200 {
			w.Focus(cluster.Want{Rates: []cluster.QueueID{{Name: fmt.Sprint(row)}}})
			reads += s.during(50*time.Millisecond, func() {})[cluster.PartShownRates]
		}
		atRest := s.during(time.Minute, func() {})
		if reads < 15 || reads > 21 || atRest[cluster.PartShownRates] > 13 || atRest[cluster.PartRates] > 0 {
			t.Errorf("10 s of scrolling took %d reads, and a minute at rest %v", reads, atRest)
		}
	})
}
