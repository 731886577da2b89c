package tui

import (
	"context"
	"errors"
	"time"
	"weak"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// source keeps one list or report fresh, in the background.
type source struct {
	// session is of the time that it reads.
	session *actions.Session
	reader  *actions.Reader
	loader  loader[outcome]
	// once is for a look, which no poll repeats, and no timer unless its report asks for one.
	once bool
	// watched and stale are the cluster as the last read was given it. A screen out of sight must not hold on to that.
	watched weak.Pointer[cluster.Digest]
	stale   bool

	// report is that of the last success, and err that of the last attempt.
	report *resource.Report
	err    error
	wanted *cluster.Want
}

type outcome struct {
	report *resource.Report
	wanted *cluster.Want
	err    error
}

func (c *console) newSource(request plan.Request) *source {
	reader, err := c.session.Reader(request)
	spec, _ := actions.Find(request.Action)
	return &source{session: c.session, reader: reader, err: err, once: spec.MayPlan}
}

func (s *source) take(read outcome) {
	if s.wanted, s.err = read.wanted, read.err; read.err == nil {
		s.report = read.report
	}
}

// refresh starts a read if one is due, and takes its result at once if that comes within patience.
func (s *source) refresh(c *console, patience time.Duration) {
	if s.loader.arrived() {
		s.take(s.loader.value)
	}
	if s.reader == nil || s.loader.busy() || !s.due(c) {
		return
	}
	s.watched, s.stale = weak.Make(c.cluster), c.stale()
	reader, keys, done := s.reader, c.keymap, make(chan outcome, 1)
	to := resource.Audience{
		Format: resource.OnScreen, Now: c.now(), Watched: c.cluster, Stale: s.stale,
		KeyFor: func(binding string) string { return keys.Key(keymap.Command(binding)) },
		Tell:   func(line text.Line) { c.post(func() { c.say(line) }) },
	}
	s.loader.load(c, func(ctx context.Context) (read outcome, _ error) {
		read.report, read.wanted, read.err = reader.Read(ctx, to)
		done <- read
		return read, nil
	})
	if patience > 0 {
		select {
		case read := <-done:
			s.take(read)
		case <-time.After(patience):
		}
	}
}

func (s *source) begun() bool { return s.watched != weak.Pointer[cluster.Digest]{} }

func (s *source) due(c *console) bool {
	const retryAfter = 3 * time.Second
	since, changed := c.now().Sub(s.loader.ended), s.watched.Value() != c.cluster || s.stale != c.stale()
	switch {
	case !s.begun(), s.loader.reloads != c.reloads:
		return true
	case s.pending() != "":
		return changed
	case s.once && (s.err != nil || s.report.Every == 0):
		return false
	case s.err != nil:
		return since >= retryAfter && (s.wanted != nil || !errors.Is(s.err, plan.ErrBadInput))
	case s.report.Every > 0:
		return since >= s.report.Every
	}
	return s.wanted != nil && changed
}

// pending says for which reading of the cluster the report waits, if for any.
func (s *source) pending() string {
	if pending, ok := errors.AsType[actions.Pending](s.err); ok {
		return pending.Error()
	}
	return ""
}
