package transfer

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/text"
)

const (
	// batchSize keeps a stop short, and what a killed warren leaves running.
	batchSize = 20_000
	// smallBatch stays under the 32 unanswered commands at which a quorum queue's consumer starts to hold acknowledgements back.
	smallBatch = 24
	// fetchedAhead is how many messages a shovel takes beyond its batch, and gives back when it ends.
	fetchedAhead = 1000

	shovelPause = 50 * time.Millisecond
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
	// outruns is a quorum source and any other destination, which confirms so often that they are held back, and lost.
	outruns
	// overtakes is a classic source on another node, which can hear of the exit before them.
	overtakes
)

// batch is the life of one shovel. A count above what is ready is not meant to be reached: warren removes the shovel when the source is empty.
type batch struct{ ready, count int64 }

// batch keeps clear of an ending that repeats messages, if what is allowed lets it. A source wears if it counts what is given back.
func (e ending) batch(ready, allowed int64, wears bool) batch {
	count := min(ready, allowed)
	switch {
	case e == clean || e == inStep || count == 0:
		count = min(count, batchSize)
	case e == outruns && count <= smallBatch:
	case allowed > ready:
		count = min(allowed, ready+ready/10+fetchedAhead) // for what arrives meanwhile
	case e == outruns && !wears:
		count = smallBatch
	}
	return batch{ready, count}
}

type shovelDefinition struct {
	SourceProtocol         string `json:"src-protocol"`
	SourceURI              string `json:"src-uri"`
	SourceQueue            string `json:"src-queue"`
	SourcePredeclared      bool   `json:"src-predeclared"`
	DeleteAfter            int64  `json:"src-delete-after"`
	DestinationProtocol    string `json:"dest-protocol"`
	DestinationURI         string `json:"dest-uri"`
	DestinationQueue       string `json:"dest-queue"`
	DestinationPredeclared bool   `json:"dest-predeclared"`
	AckMode                string `json:"ack-mode"`
	ReconnectDelay         int    `json:"reconnect-delay"`
}

func (s *shovel) definition(count int64) shovelDefinition {
	uri := func(vhost string) string {
		return "amqp://" + url.UserPassword(shovelName(s.From), s.password).String() + "@/" + url.PathEscape(vhost)
	}
	return shovelDefinition{
		SourceProtocol: "local", SourceURI: uri(s.From.Vhost), SourceQueue: s.From.Name, SourcePredeclared: true,
		DestinationProtocol: "local", DestinationURI: uri(s.To.Vhost), DestinationQueue: s.To.Name, DestinationPredeclared: true,
		DeleteAfter: count, AckMode: "on-confirm",
	}
}

func (s *shovel) client() *broker.Client { return cmp.Or(s.host, s.env.Broker) }

func (s *shovel) progress(ctx context.Context) (broker.ShovelProgress, error) {
	return s.client().Shovel(ctx, s.From.Vhost, shovelName(s.From))
}

// moveBatch returns when the shovel has ended or been removed, or with an error.
func (s *shovel) moveBatch(stop context.Context, b batch) error {
	ctx := context.WithoutCancel(stop)
	if err := s.client().PutShovel(ctx, s.From.Vhost, shovelName(s.From), s.definition(b.count)); err != nil {
		return err
	}
	s.status.Returned = true
	done, moved := int64(0), time.Now()
	advance := func(to int64) {
		if more := to - done; more > 0 {
			s.status.Moved, s.status.Into[s.To.Name] = s.status.Moved+more, s.status.Into[s.To.Name]+more
			s.status.Remaining.Value, done, moved = max(s.status.Remaining.Value-more, 0), to, time.Now()
		}
	}
	for ; ; time.Sleep(min(max(shovelPause, time.Since(moved)/4), shovelRest)) {
		now, err := s.progress(ctx)
		if err == nil && !now.Defined {
			advance(b.count)
			s.status.InDoubt += s.repeats(ctx, b)
			return nil
		}
		advance(now.Forwarded.Value)
		if s.status.Waiting = ""; now.Blocked == "blocked" || now.State == "blocked" {
			s.status.Waiting = "the broker has an alarm"
		}
		s.job.Report(s.status)
		still := time.Since(moved)
		idle := still >= shovelIdle
		if (idle || b.count > b.ready && done >= b.ready) && s.status.Waiting == "" {
			if forwarded, removed := s.removeAtRest(ctx, idle); removed {
				advance(forwarded)
				return nil
			}
		}
		switch {
		case stop.Err() != nil && (b.ready-done > batchSize && b.count > batchSize || idle && (s.status.Waiting != "" || still > afterword)):
			last, err := s.remove(ctx)
			if advance(last.Forwarded.Value); !idle || !last.Settled {
				s.status.InDoubt += min(done, fetchedAhead)
			}
			return err
		case idle && now.State == "terminated":
			s.status.InDoubt += min(done, fetchedAhead)
			return fmt.Errorf("the broker's shovel stopped: %s", cmp.Or(now.Reason, "its log says why"))
		case idle && still > s.job.Patience && s.status.Waiting == "":
			s.status.InDoubt += min(done, fetchedAhead)
			return cmp.Or(err, fmt.Errorf("the broker's shovel has moved nothing for %s; its log says why", text.Duration(still)))
		}
	}
}

// remove returns the last that was seen of the shovel.
func (s *shovel) remove(ctx context.Context) (broker.ShovelProgress, error) {
	last, _ := s.progress(ctx) // it has to go all the same
	_, err := broker.Found(s.client().DeleteShovel(ctx, s.From.Vhost, shovelName(s.From)))
	return last, err
}

// removeAtRest removes a shovel that has emptied its source. Meanwhile warren holds whatever arrives, so that
// nothing is under way. It does without that only for a shovel that is idle anyway.
func (s *shovel) removeAtRest(ctx context.Context, idle bool) (forwarded int64, removed bool) {
	if h, err := s.env.Glance(ctx, s.From); err != nil || h.Ready != cluster.Known[int64](0) {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(ctx, afterword)
	defer cancel()
	holding, release := s.intercept(ctx)
	defer release()
	for before := (broker.ShovelProgress{}); idle || holding(); time.Sleep(shovelPause) {
		now, err := s.progress(ctx)
		if err != nil || !now.Defined || !now.Forwarded.Known {
			break
		}
		if before.Settled && now.Settled && now.Forwarded == before.Forwarded && (idle || holding()) {
			found, _ := broker.Found(s.client().DeleteShovel(ctx, s.From.Vhost, shovelName(s.From))) // else the next look tries again
			return now.Forwarded.Value, found
		}
		before = now
	}
	return 0, false
}

// intercept takes the source's new messages ahead of the shovel, as long as holding says so, and gives them back on release.
func (s *shovel) intercept(ctx context.Context) (holding func() bool, release func()) {
	consumer, err := s.job.Source.Consumer(ctx, "mover (in)", s.From.Name)
	if err != nil {
		return func() bool { return false }, func() {}
	}
	context.AfterFunc(ctx, consumer.Abort)
	held, err := consumer.Intercept(fetchedAhead)
	return func() bool { return err == nil && consumer.Err() == nil && len(held) < fetchedAhead },
		func() { _ = consumer.Close() } // a lost link gives them back too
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
