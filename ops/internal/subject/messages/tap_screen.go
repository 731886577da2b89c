package messages

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// tapScreen listens in the background, for as long as the console goes on reading it.
type tapScreen struct {
	viewer *inspect.Viewer
	// ended gives the outcome of the tap that runs, if one does, and idle ends that tap.
	ended chan error
	idle  *time.Timer
	over  bool

	mu sync.Mutex
	sieve
	kept  []*inspect.Message
	bytes int64
	notes []text.Line
}

// abandoned is the time without a read after which the screen has been left.
const abandoned = 5 * time.Second

func (s *tapScreen) read(ctx context.Context, conn *run.Conn) (*resource.Report, error) {
	const redraw = 300 * time.Millisecond
	if s.over {
		return s.report(), nil
	} else if s.ended == nil {
		s.start(ctx, conn)
	}
	s.idle.Reset(abandoned)
	select {
	case err := <-s.ended:
		if s.ended = nil; err != nil && !errors.Is(err, context.Canceled) {
			return nil, err
		}
		s.over = err == nil
	case <-ctx.Done(): // the console has quit, or gone to another cluster
		s.idle.Reset(0)
		return nil, ctx.Err()
	case <-time.After(redraw):
	}
	return s.report(), nil
}

func (s *tapScreen) start(ctx context.Context, conn *run.Conn) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	s.ended, s.idle, s.notes = ended, time.AfterFunc(abandoned, cancel), nil
	if s.seen > 0 {
		s.tell(text.Warn.Text("The tap was off while this screen was not shown."))
	}
	go func() {
		defer cancel()
		err := s.listen(ctx, conn, s.keep, s.tell)
		if ctx.Err() != nil {
			err = context.Canceled
		}
		ended <- err
	}()
}

func (s *tapScreen) keep(delivered *amqp.Message) {
	const mostKept, mostOfABody = 1000, 1 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.pass(delivered)
	if m == nil {
		return
	}
	if len(m.Body) > mostOfABody {
		m.Body = slices.Clone(m.Body[:mostOfABody])
	}
	s.kept, s.bytes = append(s.kept, m), s.bytes+m.Size()
	for ; len(s.kept) > mostKept || s.bytes > tapBytes; s.kept = s.kept[1:] {
		s.bytes, s.kept[0] = s.bytes-s.kept[0].Size(), nil
	}
}

func (s *tapScreen) tell(note text.Line) {
	const mostNotes = 4
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes[max(len(s.notes)+1-mostNotes, 0):], note)
}

func (s *tapScreen) report() *resource.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &resource.Report{Title: "Tap of " + s.subject(), List: s.table().Of(slices.Clone(s.kept))}
	if s.over {
		return r.Say(text.Facts(text.Plainf("Ended after %s", text.Duration(s.limit)), s.tally()))
	}
	r.Every = time.Millisecond
	return r.Say(s.tally(), text.JoinWith(" ", s.notes...))
}

func (s *tapScreen) table() resource.Table[*inspect.Message] {
	type row = *inspect.Message
	details := func(m row) *resource.Report { return s.viewer.Details(m, time.Now()) }
	return resource.Table[row]{
		Title: "Messages", Follows: true, Dense: true, Empty: "No message has come yet.", Details: details,
		Ref: func(m row) resource.Ref {
			return resource.Ref{Kind: "message", Name: m.From.Key, Row: strconv.FormatInt(m.Position, 10)}
		},
		Search: func(m row) string {
			shown := s.viewer.Summary(m)
			return strings.ToLower(text.Redact(shown.Exchange + " " + shown.Key + " " + shown.Body))
		},
		Columns: []resource.Column[row]{
			{Title: "TIME", Cell: clock, Rank: func(m row) int { return int(m.Position) }},
			{Title: "KEY", Shrink: 16, Cell: func(m row) text.Line { return s.route(s.viewer.Summary(m)) }},
			resource.Figures("SIZE", text.Bytes, func(m row) cluster.Opt[int64] { return cluster.Known(m.Length) }).Drops(1),
			{Title: "BODY", Shrink: 20, Cell: func(m row) text.Line {
				shown := s.viewer.Summary(m)
				return text.Plain(shown.Body).Or(shown.Format)
			}},
		},
	}
}
