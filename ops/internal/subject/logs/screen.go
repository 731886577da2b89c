package logs

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

const (
	redraw = 500 * time.Millisecond
	// abandoned is the time without a read after which the screen has been left, and its command is ended.
	abandoned = 5 * time.Second
)

// screen follows a log in the background, for as long as the console goes on reading it.
type screen struct {
	*request
	tail *tail
	// ended gives the outcome of the command that runs, if one does, and idle ends that command.
	ended chan error
	idle  *time.Timer

	mu       sync.Mutex
	kept     []line
	file     string
	caughtUp bool
	report   *resource.Report // of kept
}

func (s *screen) read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if s.ended == nil {
		s.start(ctx)
	}
	for {
		s.idle.Reset(abandoned)
		select {
		case err := <-s.ended:
			if s.ended = nil; err != nil {
				return nil, explain(ctx, env, s.tail.node, err)
			}
			s.start(ctx)
		case <-ctx.Done(): // the console has quit, or gone to another cluster
			s.idle.Reset(0)
			return nil, ctx.Err()
		case <-time.After(redraw):
			if report := s.current(); report != nil {
				return report, nil
			}
		}
	}
}

func (s *screen) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	s.ended, s.idle, s.caughtUp = ended, time.AfterFunc(abandoned, cancel), false
	go func() {
		defer cancel()
		err := s.tail.read(ctx, followTime, func(lines []line, caughtUp bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.file, s.caughtUp = s.tail.file, s.caughtUp || caughtUp; len(lines) > 0 {
				s.kept, s.report = s.add(s.kept, lines, keptLines), nil
			}
		})
		if ctx.Err() != nil { // it was abandoned, which is no failure to show on a return
			err = nil
		}
		ended <- err
	}()
}

// current is nil until the command has reached the end of the file.
func (s *screen) current() *resource.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.caughtUp {
		return nil
	}
	if s.report == nil {
		s.report = &resource.Report{
			Title: "Log of " + s.tail.node, About: resource.NodeRef(s.tail.node), Every: time.Millisecond,
			List: table(s.file).Of(slices.Clip(s.kept)),
		}
	}
	return s.report
}

func table(file string) resource.Table[line] {
	return resource.Table[line]{
		Follows: true, Dense: true, Empty: "There is no such line yet in " + file + ".",
		Ref: func(l line) resource.Ref {
			return resource.Ref{Kind: "line", Name: l.Message, Row: strconv.Itoa(l.number)}
		},
		Search: func(l line) string { return l.search },
		Columns: []resource.Column[line]{
			{Title: "DAY", Drop: 2, Cell: func(l line) text.Line { return l.clock("Jan 02") }, Rank: number},
			{Title: "TIME", Cell: func(l line) text.Line { return l.clock(time.TimeOnly) }, Rank: number},
			{
				Title: "LEVEL", Cell: func(l line) text.Line { return l.tone().Text(l.Level) },
				Rank: func(l line) int { return -slices.Index(levels, l.Level) },
			},
			resource.Text("MESSAGE", text.Normal, func(l line) string { return l.Message }).Shrinks(56),
		},
		Links: func(l line) []resource.Link {
			return []resource.Link{{
				Key: resource.Open, Label: "whole line", Help: "Show the whole line",
				Report: func() *resource.Report {
					return (&resource.Report{Title: "Line"}).Say(l.text()).Section("").Field("File", text.Dim.Text(file))
				},
			}}
		},
	}
}

func number(l line) int { return l.number }
