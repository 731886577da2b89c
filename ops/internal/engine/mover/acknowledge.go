package mover

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// acknowledge removes from the source the settled messages at the front.
func (r *round) acknowledge() {
	n := 0
	for n < len(r.held) && r.held[n].settled {
		n++
	}
	want := int64(r.prefetch())
	outgrown := min(want, r.allowed) >= 2*r.window || 4*want <= r.window
	spent := r.acked+int64(n)+r.window > r.allowed || r.reached.Load()
	if spent || 2*r.left >= r.window || outgrown && r.received > 0 {
		r.windDown()
	}
	if r.needsTransaction(r.held[:n]) { // it waits for an answer, which only finish may do
		r.windDown()
		return
	}
	if n == 0 || r.windingDown() && r.subscribed || r.source.Err() != nil {
		return
	}
	r.release(r.held[:n])
	clear(r.held[:n])
	r.held = r.held[n:]
}

// needsTransaction reports whether a quorum queue's messages would be acknowledged singly. The channel holds
// acknowledgements back while the queue is 32 commands behind, and drops them as it closes.
func (s *session) needsTransaction(items []*item) bool {
	_, can := s.source.(transactor)
	return can && !s.Source.Classic && (s.gaps || slices.ContainsFunc(items, (*item).stays))
}

// together sends the acknowledgements for items.
func (s *session) together(ctx context.Context, items []*item, acks func()) error {
	if !s.needsTransaction(items) || s.source.Err() != nil {
		acks()
		return nil
	}
	return s.ask(ctx, func() error { return s.source.(transactor).Together(acks) })
}

// release acknowledges the items that are settled, and notes those that stay.
func (r *round) release(items []*item) {
	for i, it := range items {
		if it.stays() {
			r.stay(it)
			continue
		}
		var err error
		if last := i == len(items)-1 || items[i+1].stays(); r.gaps || last {
			err = r.source.Ack(it.Tag, !r.gaps)
		}
		if err != nil {
			r.fail(err)
		}
		r.acked++
		r.record(it)
	}
}

func (r *round) stay(it *item) {
	r.gaps, r.status.Returned = true, true
	r.passed++
	if it.keep {
		r.kept = append(r.kept, it.Message)
	}
	if it.doubtful {
		r.status.InDoubt++
	}
	if it.settled {
		r.status.Left++
		tally(r.leftBy, it.Reason)
		tally(r.status.Labels, it.Reason)
	}
}

func (r *round) record(it *item) {
	if it.Disposition == Left {
		r.status.Left, r.status.Aside = r.status.Left+1, r.status.Aside+1
		tally(r.status.Labels, it.Reason)
		return
	}
	r.status.Remaining.Value = max(r.status.Remaining.Value-1, 0)
	switch it.Disposition {
	case Parked:
		r.status.Parked++
		tally(r.status.Reasons, it.Reason)
		return
	case Discarded:
		r.status.Discarded++
	default:
		r.status.Moved++
		r.status.Into[it.Route.Queue]++
	}
	tally(r.status.Labels, it.Reason)
}

// finish acknowledges all that is settled, whatever else happened.
func (r *round) finish(ctx context.Context) {
	r.shut(r.unsettled > 0)
	for len(r.results) > 0 {
		r.settle(<-r.results)
	}
	lost := r.source.Err() != nil
	for _, it := range r.held {
		if it.inFlight.Load() { // never answered
			it.doubtful, it.keep = true, r.endangered(it.Message)
		}
		if lost && !it.stays() {
			it.settled, it.doubtful, it.echo.Decision = false, true, it.Decision
			r.echoes = append(r.echoes, it.echo)
		}
	}
	if err := r.together(ctx, r.held, func() { r.release(r.held) }); err != nil {
		r.err, lost = cmp.Or(r.err, err), true
	}
	r.status.Returned = r.status.Returned || lost
	// The last acknowledgements may have been lost with the link, unless the message that broke it came in answer to them.
	if lost && (r.window > 1 || !errors.Is(r.source.Err(), amqp.ErrUnreadable)) {
		r.expectAgain(min(r.window, r.acked))
	}
}
