package mover

import (
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

func (r *round) windingDown() bool { return !r.woundAt.IsZero() }

func (r *round) windDown() {
	if !r.windingDown() {
		r.woundAt = time.Now()
	}
}

func (r *round) full() bool { return r.received == r.acked+r.window }

// still reports whether no delivery is on its way, which a quorum queue would take back at a cancel.
func (r *round) still() bool {
	switch {
	case r.full():
		return true
	case r.paused():
		return false
	case r.emptyAt.IsZero(): // time tells only while the link answers, since acknowledgements may be held up in it
		return min(r.lastCount.Sub(r.woundAt), r.lastCount.Sub(r.lastLag)) > stall
	case r.received < r.ready && !r.Source.Classic: // its member on this node delivers, and may lag
		return time.Since(r.lastDelivery) > stall
	}
	// Under traffic there is no such moment, but what is taken back then is new.
	return time.Since(r.lastDelivery) >= tick/2 || time.Since(r.emptyAt) > 10*tick
}

func (r *round) endWhenStill() {
	if !r.windingDown() || r.cancelling || !r.subscribed || !r.still() {
		return
	}
	if r.cancelling, r.takesBack = true, !r.full(); r.takesBack {
		r.recent.expectReturn()
	}
	if r.takesBack && r.mayHangUp() {
		r.hungUp, r.subscribed = true, false
		return
	}
	go func() {
		if err := r.source.Cancel(); err != nil {
			r.answers <- func() { r.fail(err) }
		}
	}()
}

// mayHangUp reports whether to take no more, and end with the channel. A quorum queue without a delivery limit puts
// what it takes back at a cancel behind newer messages, and what a channel leaves in front of them.
func (r *round) mayHangUp() bool {
	_, can := r.source.(reopener)
	return can && !r.Source.Classic && !r.Source.DeliveryLimit.Known && !r.emptyAt.IsZero() &&
		r.err == nil && r.left == 0 && !r.gaps
}

// closeChannel gives back what has come since the round hung up.
func (r *round) closeChannel(untaken <-chan *amqp.Message) error {
	go func() {
		for open := true; open; {
			_, open = <-untaken
		}
	}()
	if r.gaps { // those that stay would come again
		return r.source.Cancel()
	}
	return r.source.(reopener).Reopen()
}
