package mover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

var (
	errStuck     = errors.New("the destination does not confirm")
	errSilent    = errors.New("the destination left a message unanswered")
	errCancelled = errors.New("the source queue ended the subscription")
	errStarved   = Fatal(text.Fail(run.ErrWaiting,
		"the source delivers nothing, as when it serves only its one active consumer; stop that consumer"))
	errLagging = Fatal(text.Fail(run.ErrWaiting,
		"the source's messages do not come, as when its member on this node lags; try again through its leader's node"))
)

// round is one subscription at one prefetch. The broker sends a message for
// each one acknowledged, so a round winds down by withholding acknowledgements
// until nothing more can come, and only then cancels. Thus it never takes a
// message that it must give back, which would count towards a delivery limit.
type round struct {
	*session
	*pipeline
	window, allowed int64

	held                  []*item // in order of delivery, until acknowledged or left
	received, acked, left int64
	unsettled             int64

	cancelling, subscribed, counting    bool
	hungUp                              bool        // it has stopped taking deliveries, without a cancel
	answers                             chan func() // results of calls to the source, to apply
	lastDelivery, lastResult, lastCount time.Time
	lastExcuse                          time.Time // when no answer was last due
	lastFall                            time.Time // of the source's depth
	lastLag                             time.Time // when a count was answered late
	woundAt, emptyAt, stoppedAt         time.Time // zero until it winds down, finds the source empty, is told to stop
	err                                 error
}

// round returns with every message that it took settled, or with an error.
func (s *session) round(ctx context.Context, allowed int64) (sawEmpty bool, err error) {
	now := time.Now()
	r := &round{
		session: s, allowed: allowed, subscribed: true, answers: make(chan func(), 2),
		lastDelivery: now, lastResult: now, lastCount: now, lastExcuse: now, lastFall: now,
	}
	r.window = min(int64(s.prefetch()), r.allowed)
	var deliveries <-chan *amqp.Message
	subscribe := func() (err error) {
		s.shed()
		deliveries, err = s.source.Subscribe(int(r.window))
		return err
	}
	if err := s.ask(ctx, subscribe); err != nil {
		return false, err
	}
	r.pipeline = startPipeline(ctx, s, int(r.window))
	r.loop(ctx, deliveries)
	if r.finish(ctx); r.hungUp {
		r.err = cmp.Or(r.err, s.ask(ctx, func() error { return r.closeChannel(deliveries) }))
	}
	return !r.emptyAt.IsZero(), r.err
}

func (r *round) loop(ctx context.Context, deliveries <-chan *amqp.Message) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	stop := ctx.Done()
	for r.subscribed || r.unsettled > 0 {
		select {
		case m, open := <-deliveries:
			if open {
				r.take(m)
				break
			}
			deliveries, r.subscribed = nil, false
			if err := r.source.Err(); err != nil || !r.cancelling {
				r.fail(cmp.Or(err, errCancelled))
			}
		case result := <-r.results:
			r.settle(result)
			for len(r.results) > 0 {
				r.settle(<-r.results)
			}
			// In batches, the source delivers in batches too, which costs the broker much less.
			if r.unsettled == 0 || int64(len(r.held))-r.unsettled >= r.window/4 {
				r.acknowledge()
			}
		case apply := <-r.answers:
			apply()
		case <-stop:
			stop, r.stoppedAt = nil, time.Now()
			r.windDown()
		case <-ticker.C:
			if r.stuck() {
				r.fail(errStuck)
				return
			}
			if r.unanswered() {
				r.fail(errSilent)
				return
			}
			if r.starved() {
				r.fail(errStarved)
			}
			r.acknowledge()
			r.count()
			r.meter.set(r.status, r.unsettled)
		}
		if len(deliveries) == 0 {
			r.endWhenStill()
		}
		if r.hungUp {
			deliveries = nil
		}
	}
}

func (r *round) take(m *amqp.Message) {
	r.position++
	it := &item{Message: m, position: r.position, size: m.Size(), echo: echoOf(m)}
	r.lastDelivery = time.Now()
	if r.unsettled == 0 {
		r.lastResult = r.lastDelivery
	}
	r.held = append(r.held, it)
	r.received++
	r.unsettled++
	r.meanSize += (float64(it.size) - r.meanSize) / float64(min(r.received, 64))
	if r.caution--; r.worn(m) {
		r.caution = max(r.caution, 8)
	}
	r.noticeRepeat(it)
	if r.recognise(it) {
		r.results <- result{it, nil}
		return
	}
	r.push(it)
}

func (r *round) settle(result result) {
	it := result.item
	r.unsettled--
	r.lastResult = time.Now()
	if result.err != nil {
		it.doubtful = it.sent && !fatal(result.err)
		if errors.Is(result.err, amqp.ErrRejected) {
			r.rejected[it.Route.Queue]++
		}
		r.fail(result.err)
	} else {
		it.settled, r.proven = true, true
	}
	if it.stays() && it.settled {
		r.left++
	}
	// Keep only what a rescue would need, so that bodies are freed before a withheld acknowledgement.
	if !it.stays() || !r.endangered(it.Message) {
		it.Message = &amqp.Message{Tag: it.Tag}
	} else {
		it.keep = true
	}
}

// fail ends the round. What has been sent may still be confirmed; no more is.
func (r *round) fail(err error) {
	if r.err == nil || errors.Is(r.err, errHalted) {
		r.err = err
	}
	r.windDown()
	r.halt()
}

// count asks the source for its depth, often when the move may be about to end.
func (r *round) count() {
	every := 10 * tick
	switch {
	case r.windingDown() && r.emptyAt.IsZero():
		every = 0
	case r.Follow:
		every *= 4
	case r.unsettled == 0 && r.status.Remaining.Value <= r.status.Left+r.window:
		every = 0
	}
	if r.counting || r.cancelling || time.Since(r.lastCount) < every {
		return
	}
	r.counting = true
	asked := time.Now()
	go func() {
		depth, err := r.source.Depth(r.Source.Queue)
		r.answers <- func() {
			if r.counting, r.lastCount = false, time.Now(); r.lastCount.Sub(asked) > stall/3 {
				r.lastLag = r.lastCount
			}
			switch {
			case errors.Is(err, amqp.ErrNoCount), err == nil && depth.Blank(): // a true count includes this round
				return
			case err != nil:
				r.fail(err)
				return
			}
			before := r.status.Remaining.Value
			if r.counted(depth.Ready, int64(len(r.held))); r.status.Remaining.Value < before {
				r.lastFall = r.lastCount
			}
			if depth.Ready == 0 && r.emptyAt.IsZero() && (!r.Follow || r.windingDown()) {
				r.emptyAt = time.Now()
				r.windDown()
			}
		}
	}()
}

// unanswered reports whether the sink has long been silent for no stated reason. When a
// quorum queue loses its leader, 3.13.7 can leave a publish so for good, while a new channel works.
func (r *round) unanswered() bool {
	if !r.awaitsAnswer() || r.sink.Waiting() != "" {
		r.lastExcuse = time.Now()
	}
	return min(time.Since(r.lastExcuse), time.Since(r.lastResult)) > r.silence
}

// starved reports whether the source has long given its messages neither to the mover nor to anyone else.
func (r *round) starved() bool {
	return !r.Follow && !r.windingDown() && len(r.held) == 0 &&
		min(time.Since(r.lastDelivery), time.Since(r.lastResult), time.Since(r.lastFall)) > r.Patience
}

// stuck reports whether a failure, a stop or a delivery limit allows no more waiting for what is in flight.
func (r *round) stuck() bool {
	idle := time.Since(r.lastResult)
	switch {
	case r.err != nil:
		return idle > grace
	case !r.stoppedAt.IsZero():
		return min(idle, time.Since(r.stoppedAt)) > grace
	case idle < stall:
		return false
	}
	return slices.ContainsFunc(r.held, func(it *item) bool {
		return !it.settled && it.Strikes() > 0 && r.endangered(it.Message) && it.inFlight.Load()
	})
}
