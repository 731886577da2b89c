package mover

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// ParkingPrefix starts the default name of a parking queue. It comes first, so
// that a policy made for the source's name does not apply.
const ParkingPrefix = "warren.parked."

func ParkingQueue(source string) string { return cluster.Prefixed(ParkingPrefix, source) }

// Park keeps a copy of a message, which is Fresh, in the source's parking queue.
func (s Source) Park(ctx context.Context, m *amqp.Message, reason string) error {
	p := &parking{source: s}
	defer p.close()
	return p.park(ctx, m, reason)
}

// parking publishes beside the source, over a connection that it opens when first needed.
type parking struct {
	source Source

	mu        sync.Mutex
	publisher *amqp.Publisher
	declared  bool
}

func (p *parking) queue() string { return cmp.Or(p.source.Parking, ParkingQueue(p.source.Queue)) }

func (p *parking) park(ctx context.Context, delivered *amqp.Message, reason string) error {
	m := parked(Fresh(delivered), reason)
	// By name, so that parking needs no more permissions than the queue itself.
	if err := p.publish(ctx, amqp.ToQueue(p.queue()), m); err != nil {
		return fmt.Errorf("a message could not be parked in %s: %w", p.queue(), err)
	}
	return nil
}

// renew puts a copy with no returns to its name at the back of the source.
func (p *parking) renew(ctx context.Context, delivered *amqp.Message) error {
	m := renewed(delivered)
	return p.publish(ctx, p.source.complete(m.To(p.source.Queue), m), m)
}

func (p *parking) publish(ctx context.Context, to amqp.Route, m *amqp.Message) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.publisher == nil {
		if p.publisher, err = p.source.Publisher(ctx, "mover (parking)"); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, p.publisher.Close)()
	if to.Queue != p.source.Queue && !p.declared {
		if p.source.BeforeParking != nil {
			err = p.source.BeforeParking(ctx)
		}
		if err == nil {
			err = p.publisher.Ensure(to.Queue)
		}
		p.declared = err == nil
	}
	if err == nil {
		err = p.publisher.Publish(ctx, to, content(m, to))
	}
	if err != nil {
		p.publisher.Close()
		p.publisher, p.declared = nil, false
	}
	return err
}

func (p *parking) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.publisher != nil {
		p.publisher.Close()
	}
}
