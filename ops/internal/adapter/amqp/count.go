package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/text"
)

const (
	// countingChannels is how many queues are asked at once, so that a distant broker's round trips overlap.
	countingChannels = 8
	// The broker answers with zeros for a quorum queue whose leader has been silent for 250 ms. Zeros that took
	// leaderSilence longer than the link needs are asked for again, for as long as leaderPatience.
	leaderSilence, leaderPatience = 200 * time.Millisecond, 5 * time.Second
)

// ErrNoCount is a quorum queue that may hold anything.
var ErrNoCount = errors.New("the queue's leader does not answer")

// Depth is a queue's own count, fresher than the management API's. It leaves
// out messages that are delivered and not yet acknowledged.
type Depth struct{ Ready, Consumers int64 }

// Blank is the depth of an idle, empty queue, and also of a quorum queue that has no leader.
func (d Depth) Blank() bool { return d == Depth{} }

// Count asks a queue for its depth, and consumes nothing. It fails with ErrNoQueue or ErrNoCount.
func (e Endpoint) Count(ctx context.Context, queue string) (Depth, error) {
	depths, err := e.CountAll(ctx, queue)
	return depths[queue], err
}

// CountAll is Count for many queues over one connection. With an error come the depths of those that answered.
func (e Endpoint) CountAll(ctx context.Context, queues ...string) (map[string]Depth, error) {
	counter := NewCounter(func(context.Context) (Endpoint, error) { return e, nil })
	defer counter.Close()
	return counter.CountAll(ctx, queues...)
}

// Counter counts queues over a connection that it opens when first asked, and keeps. Goroutines may share it.
type Counter struct {
	locate func(context.Context) (Endpoint, error)
	// kept holds the connection, or nil, while nobody is dialling.
	kept chan *connection
}

func NewCounter(locate func(context.Context) (Endpoint, error)) *Counter {
	c := &Counter{locate: locate, kept: make(chan *connection, 1)}
	c.kept <- nil
	return c
}

func (c *Counter) CountAll(ctx context.Context, queues ...string) (depths map[string]Depth, err error) {
	err = c.use(ctx, func(conn *connection) (err error) {
		depths, err = conn.depths(queues)
		return err
	})
	return depths, err
}

// Head takes the first message of a classic queue and gives it back, which keeps its place and marks it as
// redelivered. It is nil if there is none.
func (c *Counter) Head(ctx context.Context, queue string) (head *Message, err error) {
	err = c.use(ctx, func(conn *connection) error {
		if conn.readOnly {
			return ErrReadOnly
		}
		return conn.onChannel(func(ch *amqp091.Channel) error {
			delivery, found, err := ch.Get(queue, false)
			if found {
				head = received(&delivery)
			}
			return err
		})
	})
	return head, err
}

// use tries once more if a connection that was kept turns out to have ended.
func (c *Counter) use(ctx context.Context, calls func(*connection) error) error {
	for tried := false; ; tried = true {
		conn, fresh, err := c.connect(ctx)
		if err != nil {
			return err
		}
		unwatch := context.AfterFunc(ctx, conn.socket.abort)
		err = calls(conn)
		if unwatch(); err == nil || fresh || tried || !conn.IsClosed() || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Counter) connect(ctx context.Context) (conn *connection, fresh bool, err error) {
	select {
	case conn = <-c.kept:
		defer func() { c.kept <- conn }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	if conn != nil && !conn.IsClosed() {
		return conn, false, nil
	}
	endpoint, err := c.locate(ctx)
	if err != nil {
		return nil, false, err
	}
	conn, err = endpoint.dialToRead(ctx, "count")
	return conn, true, err
}

func (c *Counter) Close() {
	if conn := <-c.kept; conn != nil {
		_ = conn.close()
	}
	c.kept <- nil
}

func (c *connection) depth(queue string) (Depth, error) {
	depths, err := c.depths([]string{queue})
	return depths[queue], err
}

func (c *connection) depths(queues []string) (map[string]Depth, error) {
	depths, failures := make([]Depth, len(queues)), make([]error, len(queues))
	share := max(countingChannels, (len(queues)+countingChannels-1)/countingChannels)
	deadline := time.Now().Add(leaderPatience)
	var channels sync.WaitGroup
	for from := 0; from < len(queues); from += share {
		channels.Go(func() {
			// A queue that refuses closes the channel, and the next gets a new one.
			for i, end := from, min(from+share, len(queues)); i < end; i++ {
				err := c.onChannel(func(ch *amqp091.Channel) (err error) {
					for ; i < end; i++ {
						if depths[i], err = askDepth(ch, queues[i], deadline); err != nil {
							return err
						}
					}
					return nil
				})
				if err != nil {
					failures[i] = c.explainCount(err)
				}
			}
		})
	}
	channels.Wait()
	answered := make(map[string]Depth, len(queues))
	for i, queue := range queues {
		if failures[i] == nil {
			answered[queue] = depths[i]
		}
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, ErrNoCount) }); i >= 0 {
		return answered, failures[i] // no other may hide it
	}
	return answered, cmp.Or(failures...)
}

func askDepth(ch *amqp091.Channel, queue string, deadline time.Time) (Depth, error) {
	for tries := 1; ; tries++ {
		asked := time.Now()
		q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		depth, took := Depth{Ready: int64(q.Messages), Consumers: int64(q.Consumers)}, time.Since(asked)
		switch {
		case err != nil || !depth.Blank() || took < leaderSilence || took-roundTrip(ch) < leaderSilence:
			return depth, err
		case tries > 1 && asked.After(deadline):
			return depth, text.Fail(ErrNoCount,
				"there is no count of %s, whose leader does not answer; try again when its node has recovered", queue)
		}
	}
}

// roundTrip is the quickest of a few calls that concern no queue.
func roundTrip(ch *amqp091.Channel) time.Duration {
	var took [3]time.Duration
	for i := range took {
		asked := time.Now()
		if ch.Qos(0, 0, false) == nil {
			took[i] = time.Since(asked)
		}
	}
	return slices.Min(took[:])
}

// explainCount says what a passive declare takes. The broker's refusal names configure either way.
func (c *connection) explainCount(err error) error {
	switch v := c.version(); {
	case !errors.Is(err, ErrDenied) || !strings.Contains(err.Error(), "configure access"):
		return err
	case v.CountNeedsConfigure():
		return fmt.Errorf("%w; RabbitMQ %s counts a queue only for a user who may configure it: grant that, or upgrade",
			err, v)
	}
	return fmt.Errorf("%w; grant the user a permission on that queue, such as read", err)
}
