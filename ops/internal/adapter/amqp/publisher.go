package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// UserHeader keeps a user_id that the broker would not let warren's user claim.
const UserHeader = "x-original-user-id"

// Publisher publishes in order with confirms. One goroutine at a time may send.
type Publisher struct {
	conn    *connection
	channel *confirmChannel
	blocked atomic.Pointer[string]
	renamed atomic.Int64

	// The broker answers a message that is too large, or that names another user,
	// by closing the channel, which leaves all others in flight in doubt. So the
	// first of each kind travels alone.
	largest int
	users   map[string]bool // whether each user_id passed

	inlets map[string]bool // those that it has bound
}

func (e Endpoint) Publisher(ctx context.Context, purpose string) (*Publisher, error) {
	conn, err := e.dial(ctx, purpose)
	if err != nil {
		return nil, err
	}
	p := &Publisher{conn: conn, users: map[string]bool{"": true}, inlets: map[string]bool{}}
	blockings := conn.NotifyBlocked(make(chan amqp091.Blocking, 1))
	go func() {
		for b := range blockings {
			p.blocked.Store(&b.Reason)
		}
	}()
	if p.channel, err = openConfirmChannel(conn); err != nil {
		conn.socket.abort()
		return nil, err
	}
	return p, nil
}

// Send publishes and calls done once, with nil only if the broker confirmed the
// message and did not return it. Calls to done come in order and must not
// block. Send itself blocks while the broker does not read, until Close.
func (p *Publisher) Send(to Route, content Content, done func(error)) {
	if len(to.Key) > MaxName || len(to.Exchange) > MaxName {
		p.channel.drain()
		done(fmt.Errorf("%w: its routing key has %d bytes, and AMQP allows %d", ErrUnfit, len(to.Key), MaxName))
		return
	}
	if err := p.openInlet(to); err != nil {
		p.channel.drain()
		done(err)
		return
	}
	passed, tried := p.users[content.UserId]
	if tried && !passed {
		content.Headers = maps.Clone(content.Headers)
		if content.Headers == nil {
			content.Headers = Table{}
		}
		content.Headers[UserHeader], content.UserId = content.UserId, ""
		p.renamed.Add(1)
	}
	if err := checkHeaders(&content, p.conn.Config.FrameSize); err != nil {
		p.channel.drain()
		done(err)
		return
	}
	if tried && len(content.Body) <= p.largest {
		p.channel.send(to, content, done)
		return
	}
	err := p.sendAlone(to, content)
	if errors.Is(err, ErrUnfit) && !tried && strings.Contains(err.Error(), "user_id") {
		p.users[content.UserId] = false
		p.Send(to, content, done)
		return
	}
	done(err)
}

// openInlet makes the route's inlet, if it has one. Being auto-delete, that goes with its queue.
func (p *Publisher) openInlet(to Route) error {
	if !to.Inlet() || p.inlets[to.Exchange] {
		return nil
	}
	err := p.conn.onChannel(func(ch *amqp091.Channel) error {
		if err := ch.ExchangeDeclare(to.Exchange, amqp091.ExchangeFanout, true, true, false, false, nil); err != nil {
			return err
		}
		return ch.QueueBind(to.Queue, "", to.Exchange, false, nil)
	})
	p.inlets[to.Exchange] = err == nil
	return err
}

func (p *Publisher) sendAlone(to Route, content Content) (err error) {
	p.channel.drain()
	if p.channel.ch.IsClosed() {
		return ErrClosed
	}
	p.channel.send(to, content, func(result error) { err = result })
	p.channel.drain()
	switch {
	case err == nil:
		p.largest, p.users[content.UserId] = max(p.largest, len(content.Body)), true
	case errors.Is(err, errPrecondition):
		reopened, openErr := openConfirmChannel(p.conn)
		if openErr != nil {
			return openErr
		}
		p.channel = reopened
		return fmt.Errorf("%w: %s", ErrUnfit, strings.TrimPrefix(err.Error(), "PRECONDITION_FAILED - "))
	}
	return err
}

// Publish is Send, and waits for the result. If ctx ends first, so does the Publisher.
func (p *Publisher) Publish(ctx context.Context, to Route, content Content) error {
	defer context.AfterFunc(ctx, p.Close)()
	result := make(chan error, 1)
	p.Send(to, content, func(err error) { result <- err })
	return <-result
}

// Probe waits until the broker accepts publishes. It only tells of an alarm
// after one, so this sends an empty message that no queue can receive.
func (p *Publisher) Probe(ctx context.Context) error { return p.Takes(ctx, 0) }

// Takes is Probe with a body of so many bytes. It is ErrUnfit if the broker refuses that size.
func (p *Publisher) Takes(ctx context.Context, size int) error {
	err := p.Publish(ctx, ToQueue("warren.probe."+rand.Text()), Content{Body: make([]byte, size)})
	if errors.Is(err, ErrUnroutable) {
		return nil
	}
	return err
}

// Ensure declares a replicated queue that drops nothing, unless one of that name exists.
func (p *Publisher) Ensure(queue string) error {
	if _, err := p.conn.depth(queue); errors.Is(err, ErrNoCount) {
		return nil
	} else if !errors.Is(err, ErrNoQueue) {
		return err
	}
	arguments := Table{"x-queue-type": "quorum"}
	if p.conn.version().AtLeast(4, 0, 0) { // before 4.0 there is no default limit, and -1 drops on the first return
		arguments["x-delivery-limit"] = int64(-1)
	}
	return p.conn.onChannel(func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
		return err
	})
}

// Blocked is the alarm for which the broker has stopped reading, such as "low on memory", or "".
func (p *Publisher) Blocked() string {
	if reason := p.blocked.Load(); reason != nil {
		return *reason
	}
	return ""
}

// Renamed counts the messages whose user_id went into UserHeader.
func (p *Publisher) Renamed() int64 { return p.renamed.Load() }

// Close ends the connection, from any goroutine. What is not confirmed by then fails.
func (p *Publisher) Close() {
	if p.Blocked() != "" {
		p.conn.socket.abort()
	}
	_ = p.conn.close()
}
