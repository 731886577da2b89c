package messages

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// What the tap's queue holds at most. It drops the oldest.
const (
	tapMessages = 10_000
	tapBytes    = 32 << 20
)

// patience is how long the tap waits for any answer of the broker.
const patience = 15 * time.Second

var tapParts = []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies}

// follower keeps a tap's bindings like those of the other queues. Nothing that it does waits for the one who reads
// the messages, who may be held up by a pager.
type follower struct {
	*tap
	conn  *run.Conn
	name  string
	queue *amqp.Tap

	mirror atomic.Pointer[mirror]
	// size is that of the last body.
	size  atomic.Int64
	notes chan text.Line
	bound map[string]tapBinding
	// denied are the bindings that the broker refused, which it would log each time.
	denied map[string]bool
	told   []string
}

// listen gives each message of the tap to see and each remark to tell, until ctx or the time is over.
func (r *tap) listen(ctx context.Context, conn *run.Conn, see func(*amqp.Message), tell func(text.Line)) error {
	f := &follower{
		tap: r, conn: conn, name: cluster.TapPrefix + strings.ToLower(rand.Text()[:12]),
		notes: make(chan text.Line, 64), bound: map[string]tapBinding{}, denied: map[string]bool{},
	}
	f.mirror.Store(&mirror{needsQueues: true})
	endpoint, err := conn.AMQP(ctx, r.vhost)
	if err == nil {
		f.queue, err = endpoint.Tap(ctx, f.name, tapMessages, tapBytes)
	}
	if errors.Is(err, amqp.ErrDenied) {
		return fmt.Errorf("%w; the user needs all three permissions on %s*, and to read the exchange",
			err, cluster.TapPrefix)
	} else if err != nil {
		return err
	}
	const prefetch = 32
	messages, err := f.queue.Subscribe(prefetch)
	if err != nil {
		_ = f.queue.Close()
		return err
	}
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		stop(f.follow(following))
		_ = f.queue.Close() // the broker deletes the queue however the connection ends
	}()
	for open := true; open; {
		var m *amqp.Message
		select {
		case note := <-f.notes:
			tell(note)
		case m, open = <-messages:
		}
		if m != nil {
			if f.size.Store(int64(len(m.Body))); f.mirror.Load().shows(m) {
				see(m)
			}
			_ = f.queue.Ack(m.Tag, false) // a lost link closes the channel of messages
		}
	}
	stop(errors.New("the tap has ended, as its queue or its connection is gone; start it again"))
	for <-closed; len(f.notes) > 0; {
		tell(<-f.notes)
	}
	if cause := context.Cause(following); ctx.Err() == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// follow ends with an error as soon as it cannot know the bindings, since the tap may then do harm.
func (f *follower) follow(ctx context.Context) error {
	const often = 500 * time.Millisecond
	for first := true; ; first = false {
		began := time.Now()
		m, err := f.read(ctx)
		took := time.Since(began)
		if err == nil {
			err = f.rebind(ctx, m)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("the tap has ended, since it cannot follow the bindings of %s: %w", f.exchange, err)
		}
		if first {
			f.tell(text.Dim.Textf("Tapping %s through %s.", f.subject(), f.name))
		}
		if first && f.limit > 0 {
			var expire context.CancelFunc
			ctx, expire = context.WithTimeout(ctx, f.limit)
			defer expire()
		}
		f.remark(m)
		if run.Pause(ctx, max(often, 2*took)) != nil {
			return nil
		}
	}
}

func (f *follower) read(ctx context.Context) (*mirror, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	parts := tapParts
	if f.mirror.Load().needsQueues {
		parts = append(slices.Clip(parts), cluster.PartQueues)
	}
	s, err := f.conn.Broker.Observe(ctx, cluster.Want{Vhost: f.vhost, Parts: parts})
	if err == nil {
		err = s.Missing(tapParts...)
	}
	if err != nil {
		return nil, err
	}
	return newMirror(s, f.vhost, f.exchange, f.key), nil
}

func (f *follower) rebind(ctx context.Context, m *mirror) error {
	watchdog := time.AfterFunc(patience, f.queue.Abort) // a call over AMQP has no time limit of its own
	defer watchdog.Stop()
	f.mirror.Store(m)
	for id, b := range f.bound {
		if _, wanted := m.bindings[id]; !wanted {
			watchdog.Reset(patience)
			if err := f.queue.Unbind(b.exchange, b.key, b.arguments); err != nil && !errors.Is(err, amqp.ErrNoQueue) {
				return err
			}
			delete(f.bound, id)
		}
	}
	// An exchange that was deleted and declared again has lost them.
	lost := len(m.router.Into(f.vhost, cluster.ToQueue, f.name)) < len(f.bound)
	for _, id := range slice.Keys(m.bindings) {
		if _, bound := f.bound[id]; bound && !lost || f.denied[id] || ctx.Err() != nil {
			continue
		}
		watchdog.Reset(patience)
		b := m.bindings[id]
		switch err := f.queue.Bind(b.exchange, b.key, b.arguments); {
		case err == nil:
			f.bound[id] = b
		case errors.Is(err, amqp.ErrDenied):
			f.denied[id] = true
			f.tell(text.Warn.Textf("What %s routes by %q is not shown: %s", b.exchange, b.key, text.Error(err)))
		case !errors.Is(err, amqp.ErrNoQueue): // else the exchange has just gone
			return err
		}
	}
	if len(f.bound) == 0 && len(f.denied) > 0 {
		return fmt.Errorf("the user may not read from %s; grant that", text.List(m.exchanges(), 3))
	}
	return nil
}

// remark tells what is not shown, as it changes.
func (f *follower) remark(m *mirror) {
	defer time.AfterFunc(patience, f.queue.Abort).Stop()
	limits := m.limits()
	if ready, _ := f.queue.Ready(); 10*ready > 9*tapMessages || 10*ready*f.size.Load() > 9*tapBytes {
		limits = append(limits, "Messages come faster than they are shown, and the tap drops the oldest.")
	}
	for _, limit := range limits {
		if !slices.Contains(f.told, limit) {
			f.tell(text.Dim.Text(limit))
		}
	}
	f.told = limits
}

func (f *follower) tell(note text.Line) {
	select {
	case f.notes <- note:
	default:
	}
}
