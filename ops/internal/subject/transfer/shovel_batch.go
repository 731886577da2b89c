package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/text"
)

const (
	// A batch is sized to last batchTime, which keeps a stop short, and what a killed warren leaves running.
	firstBatch = 10_000
	batchTime  = 3 * time.Second
	// stopsWithin is the most messages for which a stop waits, where a shovel takes a whole backlog.
	stopsWithin = 20_000
	// smallBatch stays under the 32 unanswered commands at which a quorum queue's consumer starts to
	// hold acknowledgements back.
	smallBatch = 24
	// fetchedAhead is how many messages a shovel takes beyond its batch, and gives back when it ends.
	fetchedAhead = 1000

	shovelPause = 25 * time.Millisecond
	shovelRest  = time.Second
	// shovelIdle is how long a shovel may stand still before warren asks why.
	shovelIdle = 5 * time.Second
)

// ending is what becomes of a shovel's last acknowledgements when it reaches its count, at which it exits at once.
// Those that are lost leave their messages in both queues.
type ending int

const (
	// clean is a classic source on the shovel's node, which gets them all.
	clean ending = iota
	// inStep is a quorum source and a quorum destination. They are lost only if the source is 32 writes behind.
	inStep
	// outruns is a quorum source and a classic destination, which confirms so often that they are held back, and lost.
	outruns
	// overtakes is a classic source on another node, which can hear of the exit before them.
	overtakes
)

// batch is the life of one shovel. A count above what is ready is not meant to be reached: warren removes the shovel
// when the source is empty.
type batch struct{ ready, count int64 }

// batch keeps clear of an ending that repeats messages, if what is allowed lets it. A source wears
// if it has a delivery limit.
func (e ending) batch(ready, allowed, most int64, wears bool) batch {
	count := min(ready, allowed)
	switch {
	case e == clean || e == inStep || count == 0:
		count = min(count, most)
	case e == outruns && count <= smallBatch:
	case allowed > ready:
		count = min(allowed, ready+ready/10+fetchedAhead) // for what arrives meanwhile
	case e == outruns && !wears && ready <= fetchedAhead: // each fetches them all, so their order holds
		count = smallBatch
	}
	return batch{ready, count}
}

func (s *shovel) definition(count int64) broker.ShovelSpec {
	uri := func(vhost string) string {
		return "amqp://" + url.UserPassword(shovelName(s.From), s.password).String() + "@/" + url.PathEscape(vhost)
	}
	return broker.ShovelSpec{
		SourceProtocol: "local", SourceURIs: []string{uri(s.From.Vhost)}, SourceQueue: s.From.Name,
		DestinationProtocol: "local", DestinationURI: uri(s.To.Vhost), DestinationQueue: s.To.Name,
		SourcePredeclared: true, DestinationPredeclared: true,
		DeleteAfter: count, AckMode: "on-confirm", ReconnectDelay: new(0),
	}
}

func (s *shovel) client() *broker.Client { return cmp.Or(s.host, s.env.Broker) }

func (s *shovel) progress(ctx context.Context) (broker.ShovelProgress, error) {
	return s.client().Shovel(ctx, s.From.Vhost, s.name)
}

// moveBatch returns when the shovel is gone. It counts what was forwarded, so after any mishap the
// source has the last word.
func (s *shovel) moveBatch(stop context.Context, b batch) error {
	switch {
	case s.renames:
		s.name = shovelName(s.From) + "." + strings.ToLower(rand.Text()[:6])
	case s.name == "":
		s.name = shovelName(s.From)
	default:
		s.awaitUnlisted(stop)
	}
	if err := stop.Err(); err != nil {
		return err
	}
	ctx, before, began := context.WithoutCancel(stop), s.status.Moved, time.Now()
	// The broker can store a definition and yet fail, or not answer.
	defining := s.client().PutShovel(ctx, s.From.Vhost, s.name, s.definition(b.count))
	s.status.Returned = true
	cut, unseen, err := s.watch(stop, b, defining != nil)
	s.most = max(firstBatch, min(b.count, s.most)*int64(batchTime)/int64(time.Since(began)))
	mayHaveRestarted := unseen && (defining == nil || errors.Is(defining, broker.ErrOutcomeUnknown))
	unsettled := unseen
	if cut {
		last, _ := s.progress(ctx) // it has to go all the same
		if removing := endShovel(ctx, s.env, s.client(), s.From, s.name); removing != nil {
			err = removing
		}
		s.advance(max(last.Forwarded.Value-(s.status.Moved-before), 0))
		unsettled, unseen = unseen || !last.Settled, unseen || !last.Forwarded.Known
	}
	forwarded := s.status.Moved - before
	s.review(ctx)
	if cut || unseen || s.filled(ctx) {
		alone := s.source.before.Consumers.Value == 0
		if gone, known := s.gone(ctx, b); known && (gone < forwarded || unseen && alone) {
			s.advance(gone - forwarded) // the destination's count will tell if they went elsewhere
		}
	}
	moved := s.status.Moved - before
	if mayHaveRestarted { // another node takes over from a silent one, whose return can end them both
		s.status.InDoubt += 2 * min(b.ready, fetchedAhead)
	} else if unsettled {
		s.status.InDoubt += min(max(forwarded, moved), fetchedAhead)
	}
	switch {
	case errors.Is(err, errVanished) && moved > 0:
		return nil
	case defining != nil && moved == 0 && (err == nil || errors.Is(err, errShovel)):
		return refusedShovel(defining)
	}
	return err
}

// awaitUnlisted lets the broker clear the last batch's shovel away, which takes seconds when many end at once. Until
// then its figures would pass for those of the next, which has the same name.
func (s *shovel) awaitUnlisted(ctx context.Context) {
	_ = s.env.Until(ctx, 3*cleanupLimit, "the last shovel to go", func(ctx context.Context) (bool, error) {
		last, err := s.progress(ctx)
		return !cluster.LinkAlive(last.State), err
	}) // the next one's start replaces what stays
}

// gone is how many fewer the source holds than before the batch. A node that has just started cannot say at once.
func (s *shovel) gone(ctx context.Context, b batch) (n int64, known bool) {
	others := s.source.before.Unacked.Value + s.source.before.Held.Value
	err := s.env.Until(ctx, cleanupLimit, "a count", func(ctx context.Context) (bool, error) {
		h, err := s.env.Glance(ctx, s.From)
		n = max(b.ready-max(h.Total().Value-others, h.Ready.Value), 0)
		return h.Total().Known, err
	})
	return n, err == nil
}

func (s *shovel) advance(by int64) {
	s.status.Moved, s.status.Into[s.To.Name] = s.status.Moved+by, s.status.Into[s.To.Name]+by
	s.status.Remaining.Value = max(s.status.Remaining.Value-by, 0)
}

// review reads the destination's settings again while there is more to move, since a policy can give it a limit.
func (s *shovel) review(ctx context.Context) {
	if h, err := s.env.Glance(ctx, s.From); err != nil || h.Ready.Value == 0 {
		return
	}
	if now, err := newBalance(ctx, s.to.conn, s.To); err == nil {
		s.to.queue = now.queue
	}
}

// filled reports whether the destination may have rejected some of the last batch.
func (s *shovel) filled(ctx context.Context) bool {
	if !s.to.rejects() {
		return false
	}
	room, err := s.room(ctx, 1)
	return err != nil || room <= 0
}

// watch follows a shovel until it has gone, or is to be cut off. If it was unseen for a while, it may have started
// again and counted from 0.
func (s *shovel) watch(stop context.Context, b batch, unseen bool) (cut, _ bool, _ error) {
	ctx, done, moved := context.WithoutCancel(stop), int64(0), time.Now()
	listed := moved
	reach := func(forwarded int64) {
		if forwarded > done {
			s.advance(forwarded - done)
			done, moved = forwarded, time.Now()
		}
	}
	// Each look has the broker ask all of the vhost's shovels, so a busy one is asked less often.
	for look := time.Duration(0); ; time.Sleep(min(max(shovelPause, 2*look, time.Since(moved)/4), shovelRest)) {
		asked := time.Now()
		now, err := s.progress(ctx)
		look = time.Since(asked)
		unseen = unseen || err != nil || look >= shovelIdle || now.Defined && now.Forwarded.Or(done) < done
		if err == nil && !now.Defined {
			if !unseen {
				reach(b.count)
				s.status.InDoubt += s.repeats(ctx, b)
			}
			return false, unseen, nil
		}
		if reach(now.Forwarded.Value); err != nil || now.State != "" {
			listed = time.Now()
		}
		if s.status.Waiting = ""; now.Blocked == "blocked" || now.State == "blocked" {
			s.status.Waiting = "the broker has an alarm"
		}
		s.job.Report(s.status)
		still := time.Since(moved)
		idle := still >= shovelIdle
		if (idle || b.count > b.ready && done >= b.ready) && s.status.Waiting == "" {
			if forwarded, removed := s.removeAtRest(ctx, idle); removed {
				reach(forwarded)
				return false, unseen, nil
			}
		}
		switch long := min(b.ready, b.count)-done > max(stopsWithin, s.most); {
		case stop.Err() != nil && (long || idle && (s.status.Waiting != "" || still > cleanupLimit)):
			return true, unseen, nil
		case time.Since(listed) > 2*shovelRest: // once a node has crashed, one that ends can leave its definition
			return true, unseen, errVanished
		case idle && now.State == "terminated":
			return true, unseen, text.Fail(errShovel, "the broker's shovel stopped: %s", cmp.Or(now.Reason, "its log says why"))
		case idle && done > 0 && now.Settled && s.status.Waiting == "": // it can stall for good; a new one goes on
			return true, unseen, errStalled
		case idle && still > s.job.Patience && s.status.Waiting == "":
			return true, unseen, cmp.Or(err,
				text.Fail(errShovel, "the broker's shovel has moved nothing for %s; its log says why", text.Duration(still)))
		}
	}
}

// removeAtRest removes a shovel that has emptied its source. Meanwhile warren holds whatever arrives, so that
// nothing is under way. Where it cannot, it takes a moment in which nothing arrives.
func (s *shovel) removeAtRest(ctx context.Context, idle bool) (forwarded int64, removed bool) {
	if h, err := s.env.Glance(ctx, s.From); err != nil || h.Ready != cluster.Known[int64](0) {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(ctx, cleanupLimit)
	defer cancel()
	holding, release := s.intercept(ctx)
	defer release()
	for looks, before := 0, (broker.ShovelProgress{}); looks < 2 || holding(); looks++ {
		now, err := s.progress(ctx)
		if err != nil || !now.Defined || !now.Forwarded.Known {
			break
		}
		if before.Settled && now.Settled && now.Forwarded == before.Forwarded {
			// If this fails, the next look tries again.
			removed, _ = broker.Found(s.client().DeleteShovel(ctx, s.From.Vhost, s.name))
			if removed && !idle && !holding() {
				s.status.InDoubt += smallBatch
			}
			return now.Forwarded.Value, removed
		}
		before = now
		time.Sleep(2 * shovelPause)
	}
	return 0, false
}

// intercept takes the source's new messages ahead of the shovel, as long as holding says so, and
// gives them back on release.
func (s *shovel) intercept(ctx context.Context) (holding func() bool, release func()) {
	holding, release = func() bool { return false }, func() {}
	if s.unheld {
		return holding, release
	}
	consumer, err := s.job.Source.Consumer(ctx, "mover (in)", s.From.Name)
	if err != nil {
		return holding, release
	}
	context.AfterFunc(ctx, consumer.Abort)
	held, err := consumer.Intercept(fetchedAhead)
	return func() bool { return err == nil && consumer.Err() == nil && len(held) < fetchedAhead }, func() {
		s.unheld = errors.Is(consumer.Err(), amqp.ErrUnreadable)
		_ = consumer.Close() // a lost link gives them back too
	}
}

// repeats is the most messages that a shovel which has reached its count may have left in both queues.
func (s *shovel) repeats(ctx context.Context, b batch) int64 {
	e, most := s.ending(), min(b.count, fetchedAhead)
	if e == overtakes {
		return most
	}
	if e == clean || b.count <= smallBatch {
		return 0
	}
	h, err := s.env.Glance(ctx, s.From)
	if err != nil || !h.Ready.Known {
		return most
	}
	surplus := h.Ready.Value - max(b.ready-b.count, 0)
	if surplus > 0 && e == inStep {
		time.Sleep(shovelRest)
		if later, err := s.env.Glance(ctx, s.From); err == nil && later.Ready.Value > h.Ready.Value {
			return 0 // publishers are the likelier cause by far
		}
	}
	return max(min(surplus, most), 0)
}
