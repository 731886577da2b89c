package mover

import (
	"cmp"
	"context"
)

// sinks are where one session sends to. A job that sends nothing has no Sink, and most have no waiting queue.
type sinks struct {
	Sink
	waiting Sink
}

func openSinks(ctx context.Context, job Job) (s *sinks, err error) {
	if s = new(sinks); job.Open != nil {
		if s.Sink, err = job.Open(ctx); err != nil {
			return nil, err
		}
	}
	if job.Source.Waiting != "" {
		if s.waiting, err = Into(job.Source.Endpoint)(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *sinks) each(do func(Sink)) {
	for _, sink := range [...]Sink{s.Sink, s.waiting} {
		if sink != nil {
			do(sink)
		}
	}
}

// probe returns when the destination accepts messages.
func (s *sinks) probe(ctx context.Context) error {
	if prober, ok := s.Sink.(interface{ Probe(context.Context) error }); ok {
		return prober.Probe(ctx)
	}
	return nil
}

func (s *sinks) Waiting() (reason string) {
	s.each(func(sink Sink) { reason = cmp.Or(reason, sink.Waiting()) })
	return reason
}

func (s *sinks) Close() { s.each(Sink.Close) }
