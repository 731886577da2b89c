package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// start finds the offset from which to read a number of messages.
type start func(s *amqp.Stream, limit int64) (int64, error)

func parseOffset(offset string, now time.Time) (start, error) {
	at := func(t time.Time) start {
		return func(s *amqp.Stream, _ int64) (int64, error) { return s.OffsetAt(t) }
	}
	if offset == "" || offset == "first" {
		return func(s *amqp.Stream, _ int64) (int64, error) { return s.First, nil }, nil
	} else if offset == "last" {
		return func(s *amqp.Stream, limit int64) (int64, error) { return s.Last - limit + 1, nil }, nil
	} else if n, err := strconv.ParseUint(offset, 10, 63); err == nil {
		return func(*amqp.Stream, int64) (int64, error) { return int64(n), nil }, nil
	} else if t, err := time.Parse(time.RFC3339, offset); err == nil {
		return at(t), nil
	} else if ago, err := text.ParseDuration(offset); err == nil {
		return at(now.Add(-ago)), nil
	}
	return nil, plan.BadInput("--offset: %q is not a place in a stream; write first, last, a number, "+
		"a time such as 2026-01-31T03:00:00Z, or a duration ago such as 15m", offset)
}

func openStream(ctx context.Context, conn *run.Conn, id cluster.QueueID) (*amqp.Stream, error) {
	endpoint, err := conn.AMQP(ctx, id.Vhost)
	if err != nil {
		return nil, err
	}
	s, err := endpoint.Stream(ctx, id.Name)
	if errors.Is(err, amqp.ErrNoReplica) {
		q, _ := conn.Broker.Queue(ctx, id) // only for the remedy
		err = fmt.Errorf("%w; give the address of one that runs with --url or --amqp-url (its replicas are on %s)", err,
			text.List(q.Members, 7))
	}
	if err != nil {
		return nil, fmt.Errorf("the stream %s cannot be read: %w", id, err)
	}
	return s, nil
}

// Gaps counts the offsets of a stream that gave no message, in runs of more than one. A lone one is a new segment.
type Gaps struct{ next, offsets int64 }

func (g *Gaps) Saw(offset int64) {
	if skipped := offset - g.next; g.next > 0 && skipped > 1 {
		g.offsets += skipped
	}
	g.next = offset + 1
}

// Doubt is "" if there were none.
func (g *Gaps) Doubt() string {
	if g.offsets == 0 {
		return ""
	}
	return text.Count(g.offsets, "offset") + " gave no message: they hold either what readers have stored, " +
		"or compressed batches, which only the stream protocol reads"
}

// WalkStream shows see each message that a stream has now, with its offset as its Position and no Mark,
// until see fails. It has no effect, and takes flat memory.
func WalkStream(ctx context.Context, conn *run.Conn, id cluster.QueueID, see func(*Message) error) error {
	s, err := openStream(ctx, conn, id)
	if err != nil {
		return err
	}
	defer s.Close()
	err = s.Read(s.First, func(offset int64, m *amqp.Message) error { return see(At(offset, mover.Fresh(m))) })
	return cmp.Or(ctx.Err(), err)
}

func readStream(ctx context.Context, conn *run.Conn, into *Collector) (*Look, error) {
	look := into.look
	s, err := openStream(ctx, conn, look.Queue)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	from, err := into.start(s, look.Query.Limit)
	reached, gaps := s.First-1, Gaps{}
	if err == nil {
		err = s.Read(from, func(offset int64, m *amqp.Message) error {
			gaps.Saw(offset)
			if err := into.add(At(offset, mover.Fresh(m))); err != nil {
				return err
			} else if reached = offset; int64(len(look.Messages)) == look.Query.Limit {
				return errFull
			}
			return nil
		})
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil, errors.Is(err, errFull):
	case len(look.Messages) == 0:
		return nil, fmt.Errorf("the stream %s cannot be read: %w", look.Queue, err)
	default:
		into.note("The read ended early, after offset %d: %s.", reached, text.Error(err))
	}
	if doubt := gaps.Doubt(); doubt != "" {
		into.note("%s.", doubt)
	}
	look.First, look.Last = s.First, s.Last
	of := s.Last - s.First + 1
	if from <= s.First && reached == s.Last { // not every offset has a message
		of = int64(len(look.Messages))
	}
	return into.Done(Streamed, cluster.Known(of)), nil
}
