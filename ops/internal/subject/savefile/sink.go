package savefile

import (
	"cmp"
	"context"
	"sync"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
)

// sink confirms a message once it is on disk. Those that come during one sync share the next.
type sink struct {
	file *writer

	mu      sync.Mutex
	idle    sync.Cond
	waiting []delivery
	busy    bool
}

type delivery struct {
	*amqp.Message
	done func(error)
}

func newSink(file *writer) *sink {
	s := &sink{file: file}
	s.idle.L = &s.mu
	return s
}

func (s *sink) Send(_ context.Context, m *amqp.Message, _ amqp.Route, done func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting = append(s.waiting, delivery{m, done}); !s.busy {
		s.busy = true
		go s.commitAll()
	}
}

func (s *sink) commitAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) > 0 {
		group := s.waiting
		s.waiting = nil
		s.mu.Unlock()
		s.commit(group)
		s.mu.Lock()
	}
	s.busy = false
	s.idle.Broadcast()
}

func (s *sink) commit(group []delivery) {
	results := make([]error, len(group))
	for i, d := range group {
		results[i] = s.file.add(d.Message)
	}
	failure := s.file.sync()
	for i, d := range group {
		if err := cmp.Or(failure, results[i]); err != nil {
			d.done(mover.Fatal(err))
		} else {
			d.done(nil)
		}
	}
}

func (s *sink) Waiting() string { return "" }

// Close waits for the disk.
func (s *sink) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy {
		s.idle.Wait()
	}
}
