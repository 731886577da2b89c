package transfer

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
)

// parkNested is for a stream, which silently drops an application's header that is a table or an array.
func parkNested(next mover.Transform) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		for name, value := range m.Headers {
			switch value.(type) {
			case amqp.Table, []any:
				if !strings.HasPrefix(name, "x-") && name != "CC" {
					return mover.Park("a stream would drop its headers that are tables or arrays"), nil
				}
			}
		}
		return next(m)
	}
}

// dropsExpired reports whether a message that expires in the destination would be gone.
func (m Move) dropsExpired(to cluster.Settings) bool {
	return m.Standalone && !m.Keep && m.Celery == nil && !to.DeadLetterExchange.Known
}

// passesOnExpired reports whether a queue sends its expired messages on. An aside queue only parks them.
func passesOnExpired(s cluster.Settings) bool {
	return s.DeadLetterExchange.Known && !strings.HasPrefix(s.DeadLetterRoutingKey.Value, mover.ParkingPrefix)
}

// mayLoop reports whether the destination dead-letters by itself, and elsewhere than the source does. The broker drops
// a message that it would so send to a queue in which it has died, unless it was rejected since.
func (m Move) mayLoop(from, to cluster.Settings) bool {
	return m.Standalone && !m.Keep && to.DeadLetterExchange.Known && (to.MessageTTL.Known || to.Bounded()) &&
		(from.DeadLetterExchange != to.DeadLetterExchange || from.DeadLetterRoutingKey != to.DeadLetterRoutingKey)
}

// guardCycles takes its history off a message that would be dropped for it. From 4.0 on, the broker itself ignores
// a history that a client has published.
func guardCycles(ctx context.Context, to *balance, job *mover.Job) error {
	if to.version.AtLeast(4, 0, 0) {
		return nil
	}
	onward, err := diesInto(ctx, to.conn, to.QueueID)
	next := job.Transform
	job.Transform = func(m *amqp.Message) (mover.Decision, error) {
		for _, death := range m.Deaths() {
			if death.Reason == "rejected" {
				break
			} else if _, returns := onward[death.Queue]; returns {
				m.ForgetDeaths()
			}
		}
		return next(m)
	}
	return err
}

// diesInto has the queues to which one dead-letters, and for each whether that dead-letters too.
func diesInto(ctx context.Context, conn *run.Conn, id cluster.QueueID) (map[string]bool, error) {
	s, err := steps.Observe(ctx, conn, id.Vhost, cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies,
		cluster.PartExchanges, cluster.PartBindings)
	if err != nil {
		return nil, err
	}
	policies, onward := s.CompilePolicies(), map[string]bool{}
	if q, exists := s.Queue(id); exists {
		for _, name := range cluster.NewRouter(s).DeadLetterTargets(id.Vhost, policies.Settings(q)) {
			if next, exists := s.Queue(cluster.QueueID{Vhost: id.Vhost, Name: name}); exists {
				onward[name] = policies.Settings(next).DeadLetterExchange.Known
			}
		}
	}
	return onward, nil
}

// guardDelays ends the move at a message that its source would soon dead-letter, and that an
// unread destination would drop.
func (m Move) guardDelays(ctx context.Context, conn *run.Conn, job *mover.Job) {
	read := sync.OnceValue(func() bool {
		h, _ := conn.Glance(context.WithoutCancel(ctx), m.To)
		return h.Consumers.Value > 0
	})
	next := job.Transform
	job.Transform = func(message *amqp.Message) (mover.Decision, error) {
		if ms, err := strconv.ParseInt(message.Expiration, 10, 64); err == nil && ms < shortTTL.Milliseconds() && !read() {
			return mover.Decision{},
				fmt.Errorf("the next message expires after %s, and %s would drop it where %s dead-letters it; "+
					"give the destination a dead-letter exchange or a consumer, or keep the messages with `warren purge --aside`",
					milliseconds(ms), m.To, m.From)
		}
		return next(message)
	}
}

// guardLimits keeps a drop-head destination from overflowing, since the plan's counts may be old by now.
func (m Move) guardLimits(ctx context.Context, env *run.Env, job *mover.Job, to *balance) error {
	if to.MaxLength.Known {
		endpoint, err := Endpoint(ctx, to.conn, m.To.Vhost)
		if err != nil {
			return err
		}
		job.Room = func(ctx context.Context) (int64, error) {
			depth, err := endpoint.Count(ctx, m.To.Name)
			if err != nil || to.Type != cluster.Quorum {
				return to.MaxLength.Value - depth.Ready, err
			}
			h, err := to.count(ctx)
			return to.MaxLength.Value - max(depth.Ready, to.filled(h)), err
		}
	}
	if !to.MaxBytes.Known || m.Follow { // there is no fresh count of bytes to follow by
		return nil
	}
	guardBytes(env, job, to)
	return nil
}

// guardBytes ends a move at the first message that does not fit. The run's next move starts only once that one
// would, since a quorum queue puts a message that comes back alone behind those that came back before.
func guardBytes(env *run.Env, job *mover.Job, to *balance) {
	refused, byLength, next := &to.remembered(env).refused, job.Room, job.Transform
	job.Room = func(ctx context.Context) (int64, error) {
		if room, err := to.roomLeft(ctx, env); err != nil || room.bytes < refused.Load() {
			return 0, err
		} else if byLength == nil {
			return math.MaxInt64, nil
		}
		return byLength(ctx)
	}
	job.Transform = func(message *amqp.Message) (mover.Decision, error) {
		size := int64(len(message.Body))
		if size > to.room.bytes {
			refused.Store(size)
			return mover.Decision{}, mover.ErrFull
		}
		to.room.bytes -= size
		refused.Store(0)
		return next(message)
	}
}
