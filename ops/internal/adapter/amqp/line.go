package amqp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// maxUnconfirmed is also the room for returns, which the library drops if they find none.
const maxUnconfirmed = 4096

// line is a channel in confirm mode, and the publishes that await an answer on it.
type line struct {
	ch      *amqp091.Channel
	returns chan amqp091.Return
	cause   func() error // why the channel closed

	mu       sync.Mutex
	changed  sync.Cond
	pending  []*publish
	settling bool
}

type publish struct {
	to   Route
	body []byte
	done func(error)
	// The library's stream of confirms can turn a nack that came early into an
	// ack. Its deferred confirmations cannot.
	confirm *amqp091.DeferredConfirmation
	err     error
}

func openLine(conn *connection) (*line, error) {
	ch, err := conn.Channel()
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		return nil, explain(err)
	}
	closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
	l := &line{
		ch:      ch,
		returns: ch.NotifyReturn(make(chan amqp091.Return, maxUnconfirmed)),
		cause:   sync.OnceValue(func() error { return explain(<-closed) }),
	}
	l.changed.L = &l.mu
	return l, nil
}

func (l *line) send(to Route, content Content, done func(error)) {
	p := &publish{to: to, body: content.Body, done: done}
	l.mu.Lock()
	for len(l.pending) >= maxUnconfirmed {
		l.changed.Wait()
	}
	l.pending = append(l.pending, p) // before it can be returned
	l.mu.Unlock()

	confirm, err := l.ch.PublishWithDeferredConfirmWithContext(context.Background(), to.Exchange, to.Key, true, false, content)

	l.mu.Lock()
	defer l.mu.Unlock()
	if p.confirm = confirm; err != nil {
		p.err = explain(err)
	}
	if !l.settling {
		l.settling = true
		go l.settle()
	}
}

// settle reports results in order, until it comes to a publish that is still being written.
func (l *line) settle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 && (l.pending[0].confirm != nil || l.pending[0].err != nil) {
		p := l.pending[0]
		confirm := p.confirm
		l.mu.Unlock()
		acked := confirm != nil && confirm.Wait()
		l.mu.Lock()
		l.noteReturns()
		switch {
		case acked:
		case l.ch.IsClosed(): // the library reports a closed channel as a nack
			p.err = l.cause()
		case p.err == nil:
			p.err = ErrRejected
		}
		if p.to.Inlet() && (errors.Is(p.err, ErrNoQueue) || errors.Is(p.err, ErrUnroutable)) {
			// Binding it again either cures this, or shows that the queue is gone.
			p.err = brokerError{ErrClosed, "the way into " + p.to.Queue + " was removed"}
		}
		p.done(p.err)
		l.pending[0], l.pending = nil, l.pending[1:]
		l.changed.Broadcast()
	}
	l.settling = false
}

// noteReturns marks what came back. A return arrives before its confirm and has
// no number, so it fails every publish that it could be.
func (l *line) noteReturns() {
	for len(l.returns) > 0 {
		r := <-l.returns
		for _, p := range l.pending {
			if p.err == nil && p.to.Exchange == r.Exchange && p.to.Key == r.RoutingKey && bytes.Equal(p.body, r.Body) {
				p.err = unroutable(p.to)
			}
		}
	}
}

func unroutable(to Route) error {
	if to.Exchange == "" {
		return fmt.Errorf("%w: there is no queue %q", ErrUnroutable, to.Key)
	}
	return fmt.Errorf("%w: exchange %q has no binding for %q", ErrUnroutable, to.Exchange, to.Key)
}

func (l *line) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 {
		l.changed.Wait()
	}
}
