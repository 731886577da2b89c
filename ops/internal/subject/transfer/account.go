package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// accountLimit bounds the closing counts, which are made after a stop too.
const accountLimit = 45 * time.Second

// balance is a queue at either end of a move, as it was before the move touched it.
// Publishers can only hide a shortfall, so what it finds lacking is the least that is.
type balance struct {
	queue
	conn     *run.Conn
	version  cluster.Version
	before   cluster.Holdings
	flow     cluster.Flow
	counters *broker.Counters // nil where they cannot be read
	opened   bool
	// mayExpire is set once a message with an expiration of its own may have been sent to it.
	mayExpire bool
	// needsZero is set if its order rests on a priority of 0, which the mover cannot send.
	needsZero bool
	// meanSize is that of its messages' bodies, as far as the statistics have seen them. Their bytes can be newer than
	// their count, so it is spread over no fewer than a shovel fetches.
	meanSize int64
	// room is what its length limit still allows, once that has been measured.
	room *amount
}

// newBalance reads a queue and its settings. A move reads each queue once.
func newBalance(ctx context.Context, conn *run.Conn, id cluster.QueueID) (*balance, error) {
	q, err := conn.Broker.Queue(ctx, id)
	if errors.Is(err, broker.ErrNotFound) {
		return nil, run.Refuse("%s has no queue %s", conn.Access.Name, id)
	} else if err != nil {
		return nil, err
	}
	s, err := steps.Observe(ctx, conn, id.Vhost, cluster.PartOverview, cluster.PartPolicies)
	if err != nil {
		return nil, err
	}
	return &balance{conn: conn, version: s.Overview.Version, queue: queue{q, s.CompilePolicies().Settings(&q)}}, nil
}

func openBalance(ctx context.Context, env *run.Env, conn *run.Conn, id cluster.QueueID) (*balance, error) {
	b, err := newBalance(ctx, conn, id)
	if err != nil {
		return nil, err
	}
	return b, b.open(ctx, env)
}

// open takes the figures that the closing ones are held against, unless it has them.
func (b *balance) open(ctx context.Context, env *run.Env) (err error) {
	if b.opened {
		return nil
	}
	// Once for the run, since a scrape is costly: a longer span only excuses more.
	b.counters = run.Shared(env, "counters of "+b.conn.Access.Name, func() func() *broker.Counters {
		return sync.OnceValue(func() *broker.Counters {
			if counters, err := b.conn.Broker.Counters(ctx); err == nil {
				return &counters
			}
			return nil
		})
	})()
	detail, _ := b.conn.Broker.Detail(ctx, b.QueueID) // without it, all that it ever delivered counts as recent
	b.before, err = b.count(ctx)
	b.flow, b.needsZero, b.opened = detail.Flow, needsZero(detail), err == nil
	b.meanSize = detail.Bytes.Value / max(detail.Messages.Value, fetchedAhead)
	return err
}

// count takes its time over a queue that delays retries, since only its next report shows what has just come back.
func (b *balance) count(ctx context.Context) (cluster.Holdings, error) {
	if b.Retry.On() {
		return b.conn.Holdings(ctx, b.QueueID)
	}
	return b.conn.Glance(ctx, b.QueueID)
}

// change is what a move did to a queue.
type change struct {
	added, taken int64
	// returned is true if messages were delivered to warren and went back.
	returned bool
	// passed is true if warren has acknowledged others too, and put them back.
	passed bool
	// mayDrop is true if the operator accepted that the queue drops messages at its length limit.
	mayDrop bool
}

// closing is how a queue stands after a move. Of those that it lacks, gone have a reason and missing have none.
type closing struct {
	after         cluster.Holdings
	gone, missing int64
}

// close counts the queue again. Where messages are lacking it gives them the time to come back,
// and the statistics the time to show who took them.
func (b *balance) close(ctx context.Context, c change) (closing, error) {
	for began := (time.Time{}); ; {
		after, err := b.count(ctx)
		began = cmp.Or(began, time.Now()) // a node that held up the first count has held up the messages too
		if none := cluster.Known[int64](0); errors.Is(err, broker.ErrNotFound) {
			after = cluster.Holdings{Ready: none, Unacked: none, Held: none}
		} else if err != nil && !errors.Is(err, amqp.ErrNoCount) {
			return closing{}, err
		}
		lacking := b.before.Total().Value + c.added - c.taken - after.Total().Value
		last := time.Since(began) > cluster.StatisticsLag+time.Second
		switch {
		case !after.Total().Known && last:
			return closing{}, errors.New("the broker gives no count of " + b.String())
		case !after.Total().Known:
		case lacking <= 0 || b.Type == cluster.Stream:
			return closing{after: after}, nil
		case c.returned && time.Since(began) < time.Second: // they are on their way back
		case b.hasOutlet(after, c), b.expired(ctx, lacking, c), b.takenByOthers(ctx, c):
			return closing{after: after, gone: lacking}, nil
		case last && b.mayBeUnlisted(ctx, lacking):
			return closing{after: after}, fmt.Errorf(
				"%s lacks %s. Clients of AMQP 1.0 or MQTT took as many meanwhile, but the broker does not say from which queues",
				b.QueueID, text.Count(lacking, "message"))
		case last:
			return closing{after: after, missing: lacking}, nil
		}
		if err := run.Pause(ctx, max(100*time.Millisecond, time.Since(began)/2)); err != nil {
			return closing{}, err
		}
	}
}

// hasOutlet reports whether the queue loses messages in the course of its work.
func (b *balance) hasOutlet(after cluster.Holdings, c change) bool {
	overflows := b.Bounded() && b.Overflow == cluster.DropHead && (c.added == 0 || c.mayDrop || b.DeadLetterExchange.Known)
	leaving := b.before.Held.Value > 0 && (b.AtLeastOnce || !b.Retry.On()) // retries stay
	return b.before.Consumers.Value+after.Consumers.Value > 0 || b.before.Unacked.Value > 0 || leaving ||
		b.MessageTTL.Known || overflows
}

// expired reports whether the messages' own expirations can be the reason.
func (b *balance) expired(ctx context.Context, lacking int64, c change) bool {
	if lacking > b.before.Total().Value && !b.mayExpire {
		return false
	}
	worn := c.returned && b.DeliveryLimit.Known
	if b.counters == nil {
		return !worn
	}
	now, err := b.conn.Broker.Counters(ctx)
	if was := b.counters; err == nil && now.Expired >= was.Expired { // else a node has restarted
		return now.Expired-was.Expired >= lacking && (!worn || now.OverLimit == was.OverLimit)
	}
	return !worn
}

// takenByOthers reports whether the statistics show a client that polled, or came and went. They show only AMQP 0-9-1.
func (b *balance) takenByOthers(ctx context.Context, c change) bool {
	detail, err := b.conn.Broker.Detail(ctx, b.QueueID)
	more := func(now, was cluster.Counter) int64 { return now.Total.Value - was.Total.Value }
	now, was := detail.Flow, b.flow
	return err == nil &&
		(more(now.Polls, was.Polls) > 0 || more(now.AutoAck, was.AutoAck) > 0 ||
			!c.passed && (more(now.Ack, was.Ack) > c.taken || !c.returned && more(now.Deliver, was.Deliver) > c.taken))
}

func (b *balance) mayBeUnlisted(ctx context.Context, lacking int64) bool {
	if b.counters == nil {
		return false
	}
	now, err := b.conn.Broker.Counters(ctx)
	return err == nil && now.Unlisted-b.counters.Unlisted >= lacking
}

// ledger holds the balances of one move.
type ledger struct {
	env             *run.Env
	source, parking *balance
	// destinations are the queues that were sent to, by name. Kafka's confirms, and those of Celery's delay
	// levels, are taken at their word.
	destinations map[string]*balance
	// waiting are the source's messages that could not be put back, and lost those that went missing as they waited.
	waiting, lost int64
}

// close enters the move in the run's account, and returns what the source still holds. It
// fails if messages are missing.
func (l *ledger) close(ctx context.Context, to string, status mover.Status) (cluster.Holdings, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), accountLimit)
	defer cancel()
	source, unchecked := l.source.close(ctx,
		change{taken: status.Taken() + l.waiting + l.lost, returned: status.Returned, passed: status.Aside > 0})
	tally := plan.Tally{
		Taken: status.Taken(), Arrived: status.Moved, Parked: status.Parked, Discarded: status.Discarded,
		Left: source.after.Total().Or(status.Remaining.Value) + l.waiting, Gone: source.gone,
		Missing: source.missing + l.lost,
	}
	check := func(b *balance, added int64, figure *int64) {
		if b == nil || added == 0 {
			return
		}
		end, err := b.close(ctx, change{added: added, mayDrop: dropsAccepted(l.env.Plan, b.QueueID)})
		*figure -= min(end.missing, added)
		tally.Missing, unchecked = tally.Missing+end.missing, errors.Join(unchecked, err)
	}
	for name, b := range l.destinations {
		check(b, status.Into[name], &tally.Arrived)
	}
	check(l.parking, status.Parked, &tally.Parked)
	err := l.env.Account(plan.Entry{QueueID: l.source.QueueID, To: to, Tally: tally})
	if err == nil && unchecked != nil {
		err = text.Fail(run.ErrUnknown, "the move could not be checked against the broker's counts: %w", unchecked)
	}
	return source.after, err
}

// destination is a queue's balance, opened when the first message is about to go there.
func (l *ledger) destination(ctx context.Context, conn *run.Conn, id cluster.QueueID) (*balance, error) {
	b := l.destinations[id.Name]
	if b == nil {
		var err error
		if b, err = newBalance(ctx, conn, id); err != nil {
			return nil, err
		}
		l.destinations[id.Name] = b
	}
	return b, b.open(ctx, l.env)
}
