package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

const (
	tick   = 50 * time.Millisecond // between looks at the clock
	stall  = 3 * time.Second       // without a confirm, after which the sink counts as stuck
	grace  = 10 * time.Second      // without a confirm, after which a stop gives up on those in flight
	redial = time.Second

	suspicion    = 5 * time.Minute // for which a second sign of an unreadable message confirms the first
	firstSilence = 2 * time.Minute // without a confirm or a reason, after which it connects again
)

// queue is the source as the mover uses it; see amqp.Consumer.
type queue interface {
	Subscribe(prefetch int) (<-chan *amqp.Message, error)
	Cancel() error
	Shed() error
	Ack(tag uint64, upTo bool) error
	Pause(paused bool)
	Depth(queue string) (amqp.Depth, error)
	Err() error
	Close() error
	Abort()
}

// reopener is a queue that gives again what was delivered and not taken, as a broker does and a list does not.
type reopener interface{ Reopen() error }

// transactor is a queue with a channel in between; see session.together.
type transactor interface{ Together(acks func()) error }

// fallback takes the messages that can go neither on nor back; see parking.
type fallback interface {
	park(ctx context.Context, m *amqp.Message, reason string) error
	renew(ctx context.Context, m *amqp.Message) error
	close()
}

// mover is the state of a Job that outlives its connections.
type mover struct {
	Job
	connect  func(context.Context) (queue, error)
	fallback fallback
	limiter  *rate.Limiter
	meter    *meter

	status  Status
	leftBy  map[string]int64 // the part of status.Labels that was left
	backlog int64            // the most messages to look at; negative until the source is counted
	silence time.Duration    // how long to wait for an answer now
	started bool             // both ends were reached once

	rejected    map[string]int64 // by queue, in this session
	echoes      []echo
	suspectedAt time.Time // when a link last ended as on an unreadable message
}

// Run moves messages until the source is empty, the limit is reached, or ctx
// ends. In the last case it finishes what is in flight, and returns ctx's error.
// The Status is good whatever the error.
func Run(ctx context.Context, job Job) (Status, error) {
	connect := func(ctx context.Context) (queue, error) {
		return job.Source.Consumer(ctx, "mover (in)", job.Source.Queue)
	}
	return newMover(job, connect, &parking{source: job.Source}).run(ctx)
}

func newMover(job Job, connect func(context.Context) (queue, error), s fallback) *mover {
	job.Window = min(cmp.Or(job.Window, DefaultWindow), MostAtOnce)
	job.Budget = cmp.Or(job.Budget, sharedBudget)
	job.Patience = cmp.Or(job.Patience, 2*time.Minute)
	m := &mover{Job: job, connect: connect, fallback: s, backlog: math.MaxInt64, silence: firstSilence}
	m.status.Labels, m.status.Reasons, m.status.Into = map[string]int64{}, map[string]int64{}, map[string]int64{}
	if job.Wary {
		m.suspectedAt = time.Now()
	}
	if job.BacklogOnly {
		m.backlog = -1
	}
	if job.Rate > 0 {
		// The burst makes up for a late timer, and is too small to see.
		m.limiter = rate.NewLimiter(rate.Limit(job.Rate), int(min(1+job.Rate/50, DefaultWindow)))
	}
	return m
}

func (m *mover) run(ctx context.Context) (Status, error) {
	m.Budget.movers.Add(1)
	defer m.Budget.movers.Add(-1)
	defer m.fallback.close()
	m.meter = startMeter(m.Report)
	defer m.meter.stop()

	var failingSince time.Time
	for {
		before := m.status.Taken()
		m.rejected = map[string]int64{}
		err := m.session(ctx)
		if failingSince.IsZero() || m.status.Taken() > before {
			failingSince, m.silence = time.Now(), firstSilence
		}
		if errors.Is(err, errSilent) {
			// It may be a slow link or a long outage: keep waiting, and repeat few messages meanwhile.
			failingSince, m.silence = time.Now(), 2*m.silence
		}
		if full := m.judgeRejections(ctx); errors.Is(err, amqp.ErrRejected) && !full {
			err = errors.New("the destination could not store a message, as when its node is away")
		}
		if errors.Is(err, amqp.ErrUnreadable) && !m.tryAgainSingly() {
			err = Fatal(err)
		}
		switch {
		case err == nil, fatal(err):
			return m.status, err
		case ctx.Err() != nil:
			return m.status, ctx.Err()
		case !m.started, m.Once:
			return m.status, err
		case !m.Follow && time.Since(failingSince) > m.Patience:
			return m.status, fmt.Errorf("gave up after trying for %s: %w", text.Duration(m.Patience), err)
		}
		m.meter.set(m.status, 0)
		m.meter.hold("reconnecting: " + text.Error(err))
		if err := run.Pause(ctx, redial); err != nil {
			return m.status, err
		}
	}
}

// judgeRejections reports whether a queue can have been full. One whose node has fallen silent is said to reject what
// it may have all the same.
func (m *mover) judgeRejections(ctx context.Context) (full bool) {
	full = len(m.rejected) == 0 // no message was rejected, but a probe or a copy
	for queue, n := range m.rejected {
		if m.CanFill == nil || m.CanFill(ctx, queue) {
			full = true
		} else {
			m.status.InDoubt += n
		}
	}
	return full
}

// tryAgainSingly allows one more try at what looks like an unreadable message, which moves
// those before it and tells it from a crash of the broker. Each try uses up one of its returns.
func (m *mover) tryAgainSingly() bool {
	again := !m.suspicious() && WindowFor(m.Source.DeliveryLimit) > 1
	m.suspectedAt = time.Now()
	return again
}

func (m *mover) suspicious() bool { return time.Since(m.suspectedAt) < suspicion }

func fatal(err error) bool {
	for _, kind := range []error{
		amqp.ErrReadOnly, amqp.ErrNoQueue, amqp.ErrDenied, amqp.ErrRejected, amqp.ErrUnroutable, ErrUnfit, ErrFull,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return errors.As(err, new(fatalError))
}

// allowance is how many more messages may be fetched. A limit does not bound that once some have been passed over
// in a way that does no harm, since there may be any number of those before the next one to take.
func (m *mover) allowance() int64 {
	allowed, wanted := m.backlog-m.status.Taken()-m.status.Left, m.Limit-m.Used(m.status)
	passing := m.status.Aside > 0 || m.status.Taken()+m.status.Left > m.Used(m.status) && m.Source.Classic
	if m.Limit > 0 && (wanted <= 0 || !passing) {
		allowed = min(allowed, wanted)
	}
	return allowed
}

// view is a delivery as the job sees it.
func (m *mover) view(delivered *amqp.Message) *amqp.Message {
	if m.Verbatim {
		return uncounted(delivered)
	}
	return Fresh(delivered)
}

func (m *mover) counted(ready, held int64) {
	m.status.Remaining = cluster.Known(ready + held + m.status.Left)
	if m.backlog < 0 {
		m.backlog = ready
	}
}

// tally counts under a label, of which there can be only so many.
func tally(counts map[string]int64, label string) {
	const most = 1000
	if label == "" {
		return
	}
	if _, known := counts[label]; !known && len(counts) >= most {
		label = "others"
	}
	counts[label]++
}
