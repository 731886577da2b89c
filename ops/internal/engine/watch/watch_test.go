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
}

func (*scripted) Describe(*cluster.Snapshot) {}

func (s *scripted) Read(
	ctx context.Context, part cluster.Part, _ cluster.Want, _ *cluster.Snapshot,
) (cluster.Patch, error) {
	s.mu.Lock()
	s.reads[part]++
	takes, err, down := s.takes[part], s.err, s.down
	s.mu.Unlock()
	rest(ctx, takes, nil)
	return func(snapshot *cluster.Snapshot) {
		if part == cluster.PartNodes {
			snapshot.Nodes = []cluster.Node{{Name: "rabbit@mq1", Running: !down}}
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
