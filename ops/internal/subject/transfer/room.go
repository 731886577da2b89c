package transfer

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
)

// amount is some messages, and the bytes of their bodies.
type amount struct{ messages, bytes int64 }

// filling is what a run remembers of a queue from one move to the next.
type filling struct {
	weighed atomic.Bool
	// refused is the size of the message that did not fit.
	refused atomic.Int64
}

func (b *balance) remembered(env *run.Env) *filling {
	return run.Shared(env, "filling "+b.String()+" on "+b.conn.Access.Name, func() *filling { return new(filling) })
}

// reserve takes a message off the room that the queue had when it was first asked, and is false if it does not fit.
// From then on none does, which keeps their order.
func (b *balance) reserve(ctx context.Context, env *run.Env, m *amqp.Message) (bool, error) {
	if !b.Bounded() {
		return true, nil
	}
	room, err := b.roomLeft(ctx, env)
	if err != nil {
		return false, err
	}
	room.messages, room.bytes = room.messages-1, room.bytes-int64(len(m.Body))
	return room.messages >= 0 && room.bytes >= 0, nil
}

func (b *balance) roomLeft(ctx context.Context, env *run.Env) (*amount, error) {
	if b.room == nil {
		held, err := b.weigh(ctx, env, b.MaxBytes.Known)
		if err != nil {
			return nil, err
		}
		b.room = &amount{b.MaxLength.Or(math.MaxInt64) - held.messages, b.MaxBytes.Or(math.MaxInt64) - held.bytes}
	}
	return b.room, nil
}

// weighingLag covers a queue's report, and then its collection.
const weighingLag = 2 * cluster.StatisticsLag

// weigh counts what is ready in the queue. Bytes are only in the statistics, so for those it waits until they have
// seen what came lately, or the queue is empty.
func (b *balance) weigh(ctx context.Context, env *run.Env, bytes bool) (amount, error) {
	again := b.remembered(env).weighed.Swap(true) // the run has sent since, and others may make up the same count
	for began := time.Now(); ; {
		h, err := b.conn.Glance(ctx, b.QueueID)
		if err == nil && !h.Ready.Known {
			err = errors.New("the broker gives no count of " + b.String())
		}
		if err != nil || !bytes || h.Ready.Value == 0 {
			return amount{messages: h.Ready.Value}, err
		}
		detail, err := b.conn.Broker.Detail(ctx, b.QueueID)
		switch late := time.Since(began) > weighingLag; {
		case err != nil:
			return amount{}, err
		case detail.Bytes.Known && detail.Ready.Value > 0 && (late || !again && detail.Ready == h.Ready):
			// What has come since counts at the average size.
			grown := max(1, float64(h.Ready.Value)/float64(detail.Ready.Value))
			return amount{h.Ready.Value, int64(grown * float64(detail.Bytes.Value))}, nil
		case late:
			return amount{}, run.Mark(mover.ErrFull, "the broker's statistics do not say yet how many bytes %s holds",
				b.QueueID)
		}
		if err := run.Pause(ctx, 250*time.Millisecond); err != nil {
			return amount{}, err
		}
	}
}
