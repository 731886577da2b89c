package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
)

// session is a move over one connection to each end.
type session struct {
	*mover
	source queue
	sink   *sinks

	// kept are the messages that will go back and are too worn to just be returned.
	kept []*amqp.Message
	// gaps is true once a message stays unacknowledged, after which no Ack may cover a range.
	gaps bool
	// position is that of the last delivery, and passed how many stay unacknowledged since the last Shed.
	position, passed int64
	// ready is what the source had before a round, and others the fewest consumers that it has had between two.
	ready, others int64
	// takesBack is set if the last round ended while a delivery could be on its way.
	takesBack bool
	// emptied is how many rounds have found the source empty.
	emptied int

	recent recent

	proven   bool    // the sink has confirmed a message
	meanSize float64 // of recent messages
	caution  int     // how many more messages to take singly, after a worn one or before an unreadable one
}

func (m *mover) session(ctx context.Context) error {
	source, err := m.connect(ctx)
	if err != nil {
		m.status.Remaining = cluster.Opt[int64]{}
		return err
	}
	s := &session{mover: m, source: source, others: math.MaxInt64}
	if m.suspicious() {
		s.caution = m.Window
	}
	for label, n := range m.leftBy { // they will be met again
		m.status.Labels[label] -= n
	}
	m.status.Left, m.leftBy = m.status.Aside, map[string]int64{}
	if err = s.move(ctx); err != nil && errors.Is(source.Err(), amqp.ErrUnreadable) {
		err = source.Err() // whichever call noticed first
	}
	if s.sink != nil {
		s.closeSink()
	}
	err = cmp.Or(s.rescue(ctx), err)
	return cmp.Or(err, source.Close())
}

func (s *session) move(ctx context.Context) error {
	// Under traffic the queue is never empty for long; finding it so a few times is enough.
	const enough = 3
	for reached := int64(0); ; {
		if err := s.ask(ctx, s.recount); err != nil {
			return err
		}
		s.meter.set(s.status, 0)
		if s.allowance() <= 0 || !s.Follow && s.ready == 0 {
			return nil
		}
		if !s.Follow && s.emptied == enough {
			return s.requireDeliveryAfter(reached)
		}
		reached = s.position
		if err := cmp.Or(ctx.Err(), s.openSink(ctx)); err != nil {
			return err
		}
		room, err := s.awaitRoom(ctx)
		if err != nil {
			return err
		}
		sawEmpty, err := s.round(ctx, min(s.allowance(), room))
		if err != nil {
			return err
		}
		if sawEmpty {
			s.emptied++
		}
	}
}

// requireDeliveryAfter tells traffic from a backlog that a quorum queue counts, and gives to nobody.
func (s *session) requireDeliveryAfter(position int64) error {
	if s.position == position && s.others == 0 && !s.Source.Classic {
		return errLagging
	}
	return nil
}

// recount waits for what a quorum queue takes back from the last round, which it does a little later. The next round
// would overtake that, or find the queue empty. Until then the queue counts that round as a consumer.
func (s *session) recount() error {
	for began := time.Now(); ; time.Sleep(tick / 5) {
		depth, err := s.source.Depth(s.Source.Queue)
		if err != nil {
			return err
		}
		if depth.Blank() && !s.Source.Classic && s.emptied == 0 { // it may have no leader, which a round finds out
			depth.Ready = max(s.Expected-s.status.Taken()-s.status.Left, 0)
		}
		if !s.takesBack || s.allowance() <= 0 || depth.Consumers <= s.others || time.Since(began) > stall {
			s.ready, s.others = depth.Ready, min(s.others, depth.Consumers)
			s.counted(s.ready, 0)
			return nil
		}
	}
}

func (s *session) awaitRoom(ctx context.Context) (int64, error) {
	if s.Room == nil {
		return math.MaxInt64, nil
	}
	defer s.meter.hold("")
	for {
		slow := time.AfterFunc(time.Second, func() { s.meter.hold("measuring the room in the destination") })
		room, err := s.Room(ctx)
		slow.Stop()
		switch {
		case err != nil, room > 0:
			return room, err
		case !s.Follow:
			return 0, ErrFull
		}
		s.meter.hold(ErrFull.Error())
		if err := run.Pause(ctx, redial); err != nil {
			return 0, err
		}
	}
}

// ask makes a call to the source, which a stop waits for only so long.
func (s *session) ask(ctx context.Context, call func() error) error {
	patient, cancel := withGrace(ctx)
	defer cancel()
	defer context.AfterFunc(patient, s.source.Abort)()
	return call()
}

// withGrace is a context that ends a while after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		_ = run.Pause(patient, grace)
		cancel()
	})
	return patient, func() { unwatch(); cancel() }
}

// openSink returns when the sink accepts messages, so that none is taken only to wait in hand.
func (s *session) openSink(ctx context.Context) error {
	if s.sink != nil {
		return nil
	}
	sink, err := openSinks(ctx, s.Job)
	if err != nil {
		return err
	}
	s.sink, s.started = sink, true
	s.meter.watch(sink)
	s.meter.hold("")
	return sink.probe(ctx)
}

func (s *session) closeSink() {
	s.meter.watch(nil)
	s.sink.Close()
	if rabbit, ok := s.sink.Sink.(*rabbitSink); ok {
		s.status.Renamed += rabbit.Renamed()
	}
	s.sink = nil
}

// shed goes on over a new channel when this one holds many, since the broker walks past all of those for each
// acknowledgement. Only a classic queue keeps its order when several channels give messages back.
func (s *session) shed() {
	if s.Source.Classic && s.passed > 100+s.status.Left/400 && s.source.Shed() == nil {
		s.gaps, s.passed = false, 0
	}
}

// prefetch is how many messages to hold at once, from what is known so far.
func (s *session) prefetch() int {
	if !s.proven || s.caution > 0 {
		return 1
	}
	n := min(float64(s.Window), max(2, float64(s.Budget.share())/s.meanSize))
	if s.Rate > 0 {
		n = min(n, 1+s.Rate/4) // a stop need not wait, and a crash returns few
	}
	if taken, left := float64(s.status.Taken()), float64(s.status.Left); s.Source.Classic && taken*left > 0 {
		// The walks that shed is about grow with the square of a window in which the two are mixed.
		mixed := taken * left / ((taken + left) * (taken + left))
		n = min(n, 80/mixed)
	}
	return min(int(n), WindowFor(s.Source.DeliveryLimit))
}

// WindowFor is the most messages to hold from a queue with that delivery limit.
// Where a few crashes would use the limit up, each must touch few messages.
func WindowFor(limit cluster.Opt[int64]) int {
	switch {
	case !limit.Known || limit.Value >= 10:
		return 1 << 16
	case limit.Value >= 3:
		return 32
	}
	return 1
}

// worn reports whether a message has used a quarter of its returns. Those
// behind it may have too, so they are taken one at a time.
func (s *session) worn(m *amqp.Message) bool {
	limit := s.Source.DeliveryLimit
	return limit.Known && m.Strikes() > 0 && 4*m.Strikes() >= limit.Value
}

// endangered reports whether one more return would leave a message with under
// half of them. The other half is kept for crashes, which return without asking.
func (s *session) endangered(m *amqp.Message) bool {
	limit := s.Source.DeliveryLimit
	return limit.Known && 2*(m.Strikes()+1) > limit.Value
}

// rescue replaces each endangered message that is about to go back by a fresh copy.
func (s *session) rescue(ctx context.Context) error {
	patient, cancel := withGrace(ctx)
	defer cancel()
	for _, m := range s.kept {
		if s.source.Err() != nil && m.Strikes() < s.Source.DeliveryLimit.Value {
			continue // the broker has it back already, and it survived
		}
		if err := s.replace(patient, m); err != nil {
			return Fatal(fmt.Errorf("a message near its delivery limit could not be copied before it went back: %w", err))
		}
		// If this is lost there are two, or the limit took the old one.
		_ = s.together(ctx, nil, func() { _ = s.source.Ack(m.Tag, false) })
	}
	return nil
}

func (s *session) replace(ctx context.Context, m *amqp.Message) error {
	const reason = "it was near the delivery limit of its queue"
	for began := time.Now(); ; {
		if !s.Source.Bounded && s.fallback.renew(ctx, m) == nil {
			s.status.Renewed++
			return nil
		}
		err := s.fallback.park(ctx, m, reason)
		if err == nil {
			s.status.Parked++
			s.status.Remaining.Value--
			tally(s.status.Reasons, reason)
			return nil
		}
		if fatal(err) || time.Since(began) > s.Patience || run.Pause(ctx, redial) != nil {
			return err
		}
	}
}
