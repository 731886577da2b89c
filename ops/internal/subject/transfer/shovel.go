package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/text"
)

// catchUps bounds the batches that find a source refilled, unless the move follows it.
const catchUps = 3

// errShovel is a failure of the shovel itself, after which it is gone and the mover may go on.
var errShovel = errors.New("the broker's shovel does not work")

var (
	errStalled  = errors.New("the shovel stood still, with nothing under way")
	errVanished = text.Fail(errShovel, "the broker does not run its shovel; its log says why")
)

// shovel has the broker move messages within its cluster, by the "local" protocol, which converts nothing.
type shovel struct {
	Move
	*ledger
	to *balance

	// host is the node on which a shovel is defined, and so runs. It is nil where that cannot be the right one.
	host     *broker.Client
	job      mover.Job
	status   mover.Status
	password string
	unlock   func()
	// most is the size of the next batch, if nothing else bounds it.
	most int64
	// name is that of the last batch's shovel. renames is set once each needs a new one.
	name    string
	renames bool
	// unheld is set once the source has had a message that warren cannot receive, and so cannot hold.
	unheld bool
}

// shovelName begins the shovel's name. It is that of its lock and of its user, who keeps the operator's password out
// of its definition.
func shovelName(from cluster.QueueID) string { return cluster.ShovelPrefix + from.Digest() }

// place finds the node of a classic source. From any other, a shovel's end can overtake its last acknowledgements.
func (s *shovel) place(ctx context.Context) {
	if s.host = s.env.Broker; s.source.Type == cluster.Classic {
		s.host = s.env.Broker.On(ctx, s.source.Leader)
	}
}

// isQuicker reports whether to use a shovel that no message needs. It must then keep every promise of the mover's:
// it ends without repeats, has no limit to keep to, and the messages need no look, to judge by the first.
func (s *shovel) isQuicker(ctx context.Context) bool {
	const (
		least = fetchedAhead // fewer do not repay its set-up
		// largest bounds what it holds in the broker's memory, since it fetches ahead by count.
		largest = 16 << 10
	)
	from := s.source
	if s.ending() != clean || s.Follow || s.Keep || s.Limit > 0 || s.to.Bounded() || s.to.Exclusive ||
		s.mayLoop(from.Settings, s.to.Settings) ||
		from.before.Ready.Value < least || from.before.Consumers != cluster.Known[int64](0) || from.meanSize > largest {
		return false
	}
	if s.StopAtETA && s.to.Type == cluster.Quorum { // Celery binds a queue to an exchange of its name
		bindings, err := s.env.Broker.QueueBindings(ctx, s.From)
		if err != nil || slices.ContainsFunc(bindings, func(b cluster.Binding) bool { return b.Source == s.From.Name }) {
			return false
		}
	}
	counter, release := s.env.Counter(s.From.Vhost)
	defer release()
	head, err := counter.Head(ctx, s.From.Name)
	return err == nil && head != nil && head.Size() <= largest && !celery.MayBeTask(head) && !mover.Marked(head)
}

// run goes on from what the mover has done.
func (s *shovel) run(ctx context.Context, job mover.Job, before mover.Status) (_ mover.Status, err error) {
	s.job, s.status, s.most = job, before, firstBatch
	if s.status.Into == nil {
		s.status.Into = map[string]int64{}
	}
	if err := s.to.open(ctx, s.env); err != nil {
		return s.status, err
	}
	s.to.mayExpire = true
	defer func() {
		if s.unlock != nil {
			defer s.unlock()
		}
		if s.password != "" {
			removing := removeShovel(context.WithoutCancel(ctx), s.env, s.From, s.name)
			switch {
			case broker.Lost(removing):
				err = text.Fail(run.ErrUnknown, "warren lost sight of the broker's shovel after %s (%w). "+
					"It may move more; run this again, which finishes the move and removes the shovel",
					text.Count(s.status.Moved, "message"), removing)
			case removing != nil && (err == nil || errors.Is(err, errShovel)):
				err = removing // nothing else may take from the source while it might
			}
		}
	}()
	for caughtUp := 0; err == nil && (job.Follow || caughtUp < catchUps); {
		var next batch
		next, err = s.nextBatch(ctx)
		switch {
		case job.Follow && (errors.Is(err, mover.ErrFull) || err == nil && next.count == 0 && !s.spent()):
			if s.status.Waiting = ""; err != nil {
				s.status.Waiting = "the destination is full"
			}
			job.Report(s.status)
			err = run.Pause(ctx, shovelRest)
		case err != nil || next.count == 0:
			return s.status, err
		default:
			if err = cmp.Or(s.prepare(ctx), ctx.Err()); err == nil {
				err = s.moveBatch(ctx, next)
			}
			switch {
			case errors.Is(err, errStalled):
				err = nil
			case errors.Is(err, errVanished) && !s.renames:
				// A node that has crashed can take a name that it has run before for one that it still runs.
				s.renames, err = true, nil
			case next.count >= next.ready:
				caughtUp++
			}
			err = cmp.Or(err, ctx.Err())
		}
	}
	return s.status, err
}

func (s *shovel) spent() bool { return s.job.Limit > 0 && s.status.Taken() >= s.job.Limit }

// nextBatch takes what is ready and fits: the shovel tries a rejected message again at once.
func (s *shovel) nextBatch(ctx context.Context) (batch, error) {
	h, err := s.env.Glance(ctx, s.From)
	if err != nil || s.spent() {
		return batch{}, err
	}
	if s.status.Remaining = h.Ready; !h.Ready.Known {
		return batch{}, errors.New("the broker gives no count of " + s.From.String())
	}
	ready, allowed, wears := h.Ready.Value, int64(math.MaxInt64), s.source.DeliveryLimit.Known
	if s.job.Limit > 0 {
		allowed = s.job.Limit - s.status.Taken()
	}
	if ready > 0 && s.to.Bounded() && !dropsAccepted(s.env.Plan, s.To) {
		room, err := s.room(ctx, ready)
		if err != nil {
			return batch{}, err
		}
		// What a batch gives back to a quorum queue counts as delivered, and goes behind what an earlier one gave back.
		givesBack := room < min(ready, fetchedAhead)
		if room <= 0 || givesBack && (wears || s.source.Type == cluster.Quorum && ready > fetchedAhead) {
			return batch{}, mover.ErrFull
		}
		if room == ready && (s.to.rejects() || s.Succeeds) {
			room++ // so the count is not reached; one more is rejected, or overflows as it would have unmoved
		}
		allowed = min(allowed, room)
	}
	if wears && s.to.rejects() { // others may fill it meanwhile, and no more than these are each tried only once
		allowed = min(allowed, ready, fetchedAhead)
	}
	return s.ending().batch(ready, allowed, s.most, wears), nil
}

func (s *shovel) ending() ending {
	switch {
	case s.host == nil:
		return overtakes
	case s.source.Type != cluster.Quorum:
		return clean
	case s.to.Type == cluster.Quorum:
		return inStep
	}
	return outruns
}

// room leaves some for what the destination's own publishers send during a batch.
func (s *shovel) room(ctx context.Context, ready int64) (int64, error) {
	h, counting := s.env.Glance(ctx, s.To)
	there, err := s.env.Broker.Detail(ctx, s.To)
	if err = cmp.Or(counting, err); err != nil {
		return 0, err
	}
	most := s.to.MaxLength.Or(math.MaxInt64)
	if limit := s.to.MaxBytes; limit.Known {
		here, err := s.env.Broker.Detail(ctx, s.From)
		if err == nil && here.Messages.Value == 0 { // the statistics have not seen them yet
			var held amount
			held, err = s.source.weigh(ctx, s.env, true)
			here.Messages, here.Bytes = cluster.Known(held.messages), cluster.Known(held.bytes)
		}
		bytes, messages := here.Bytes.Value+there.Bytes.Value, here.Messages.Value+there.Messages.Value
		switch {
		case err != nil || !here.Bytes.Known || bytes > limit.Value:
			return 0, err
		case bytes == 0 || messages == 0:
			most = min(most, h.Queued().Value+ready)
		default: // bytes are only in the statistics, so what has come since counts at the average size
			most = min(most, int64(float64(limit.Value)/float64(bytes)*float64(messages)))
		}
	}
	return most - h.Queued().Value - int64(there.Flow.Publish.Rate.Value), nil
}

// prepare takes the lock and makes, once, the shovel's user, and somewhere for kept messages to expire into.
func (s *shovel) prepare(ctx context.Context) (err error) {
	if s.password != "" {
		return nil
	}
	if s.unlock, err = lockShovel(ctx, s.env, s.From); err != nil {
		return err
	}
	if s.Keep && !s.to.DeadLetterExchange.Known {
		parking := cluster.QueueID{Vhost: s.To.Vhost, Name: mover.ParkingQueue(s.To.Name)}
		expiring := steps.ShelterExpiringInto(s.env.Role(), s.To, parking.Name)
		if err := cmp.Or(s.env.Do(ctx, steps.Shelter(s.env.Role(), parking)), s.env.Do(ctx, expiring)); err != nil {
			return err
		}
		s.env.Note("A message with a TTL of its own keeps it, and goes from %s to %s when that is up",
			s.To.Name, parking.Name)
	}
	user, queues := shovelName(s.From), cluster.ExactPattern(s.From.Name, s.To.Name)
	s.password = rand.Text()
	err = s.env.Broker.PutUser(ctx, cluster.User{Name: user, Tags: []string{}}, s.password)
	for _, vhost := range slices.Compact([]string{s.From.Vhost, s.To.Vhost}) {
		if err == nil {
			err = s.env.Broker.PutPermission(ctx, cluster.Permission{
				User: user, Vhost: vhost, Configure: queues, Write: queues, Read: queues,
			})
		}
	}
	s.env.PassOnSigns(s.From, s.To)
	run.Shared(s.env, "shovel told", func() *sync.Once { return new(sync.Once) }).Do(func() {
		s.env.Note("The broker's own shovel moves the messages, so that they stay in the cluster, and whole")
	})
	return refusedShovel(err)
}

// refusedShovel marks the broker's refusal of a shovel or its user, as where passwords must follow a rule.
func refusedShovel(err error) error {
	if err == nil || broker.Lost(err) || errors.Is(err, broker.ErrOtherCluster) {
		return err
	}
	return text.Fail(errShovel, "the broker refused its shovel: %w", err)
}
