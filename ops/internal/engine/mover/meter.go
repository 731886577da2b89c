package mover

import (
	"cmp"
	"sync"
	"time"

	"github.com/warren/warren/ops/text"
)

const (
	reportEvery = 250 * time.Millisecond
	rateSamples = 20
)

// meter reports on its own clock, so that a move that is held up still says why.
type meter struct {
	done chan struct{}
	work sync.WaitGroup

	mu       sync.Mutex
	status   Status
	inFlight int64
	changed  time.Time
	sink     Sink
	held     string
}

func startMeter(report func(Status)) *meter {
	m := &meter{done: make(chan struct{}), changed: time.Now()}
	if report != nil {
		m.work.Go(func() { m.run(report) })
	}
	return m
}

func (m *meter) run(report func(Status)) {
	type sample struct {
		at    time.Time
		taken int64
	}
	samples := []sample{{at: time.Now()}}
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-m.done:
			return
		case now := <-ticker.C:
			status, oldest := m.read(), samples[0]
			status.Rate = float64(max(status.Taken()+status.Left-oldest.taken, 0)) / now.Sub(oldest.at).Seconds()
			samples = append(samples[max(0, len(samples)-rateSamples):], sample{now, status.Taken() + status.Left})
			report(status)
		}
	}
}

func (m *meter) read() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	status.Labels, status.Reasons, status.Into, status.Waiting = nil, nil, nil, m.held
	if m.sink != nil {
		status.Waiting = cmp.Or(m.sink.Waiting(), m.held)
	}
	if status.Waiting == "" && time.Since(m.changed) > stall {
		if m.inFlight > 0 {
			status.Waiting = text.Count(m.inFlight, "message") + " in hand, not yet confirmed by the destination"
		} else if status.Remaining.Value > status.Left {
			status.Waiting = "the source delivers nothing; another consumer may have it to itself"
		}
	}
	return status
}

func (m *meter) set(status Status, inFlight int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	idle := inFlight == 0 && status.Remaining.Value <= status.Left
	if idle || status.Taken() != m.status.Taken() || status.Left != m.status.Left {
		m.changed = time.Now()
	}
	m.status, m.inFlight = status, inFlight
}

func (m *meter) watch(sink Sink) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sink = sink
}

func (m *meter) hold(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = reason
}

func (m *meter) stop() {
	close(m.done)
	m.work.Wait()
}
