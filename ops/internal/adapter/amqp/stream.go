package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

const (
	// offsetName is a consumer's argument, which the broker refuses for any queue but a stream, and a delivery's header.
	offsetName = "x-stream-offset"
	// silenceLimit is how long a message that is known to be there may take.
	silenceLimit = 30 * time.Second
	// emptyLimit is how long the last message may take while a stream's statistics count none.
	emptyLimit = time.Second
)

// ErrNoReplica is for a stream that none of the nodes in reach has a copy of.
var ErrNoReplica = errors.New("only a node with a replica serves a stream")

// Stream reads a stream as it was when it was opened. That has no effect, so it is allowed in read-only mode.
type Stream struct {
	// First and Last are offsets, and Last is below First in an empty stream. Not every offset between them
	// has a message, since what readers store in a stream takes offsets too.
	First, Last int64

	conn    *connection
	name    string
	unwatch func() bool
}

// Stream opens a stream until Close, or until ctx ends. It fails for any other kind of queue, and takes nothing of it.
func (e Endpoint) Stream(ctx context.Context, name string) (*Stream, error) {
	var failure error
	for i := range max(len(e.URLs), 1) {
		one := e
		one.URLs = e.URLs[i:min(i+1, len(e.URLs))]
		conn, err := one.dialToRead(ctx, "read stream")
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		s := &Stream{conn: conn, name: name, Last: -1, unwatch: context.AfterFunc(ctx, conn.socket.abort)}
		if err = s.findEnds(); err == nil {
			return s, nil
		}
		if s.Close(); !errors.Is(err, errPrecondition) || !strings.Contains(err.Error(), "replica on the local node") {
			return nil, cmp.Or(ctx.Err(), err)
		}
		failure = ErrNoReplica
	}
	return nil, failure
}

func (s *Stream) Close() {
	s.unwatch()
	_ = s.conn.close() // nothing is left to say
}

// findEnds rests on the broker sending in one go all that it has, and that the prefetch allows.
// "last" is the start of the last chunk, which may hold more than any prefetch.
func (s *Stream) findEnds() (err error) {
	var from any = "last"
	for came := math.MaxUint16; err == nil && came >= math.MaxUint16; from = s.Last {
		came = 0
		err = s.onChannel(func(c *streamChannel) error {
			tail, err := c.subscribe("tail", from, math.MaxUint16)
			if err != nil {
				return err
			}
			see := func(offset int64) { s.Last, came = offset, came+1 }
			if err := s.awaitAny(c, tail, see); err != nil {
				return err
			}
			// The answer to this comes behind whatever a slow link or broker has kept back.
			return c.drain("tail", tail, see)
		})
	}
	if err == nil && s.Last >= 0 {
		s.First, err = s.resolve("first")
	}
	return err
}

// awaitAny waits for one message for as long as the stream is said to have any. Its statistics are asked again
// and again: they trail, and count one in an empty stream if they were taken while its writer started.
func (s *Stream) awaitAny(c *streamChannel, deliveries <-chan amqp091.Delivery, see func(offset int64)) error {
	for range silenceLimit / emptyLimit {
		if offset, _, err := c.next(deliveries, emptyLimit); err == nil {
			see(offset)
			return nil
		} else if !errors.Is(err, errSilent) {
			return err
		}
		if depth, err := s.conn.depth(s.name); err != nil || depth.Ready == 0 && s.Last < 0 {
			return err
		}
	}
	return errSilent
}

// OffsetAt is the start of the first chunk that was written at or after a time, to the second, or else past Last.
func (s *Stream) OffsetAt(at time.Time) (int64, error) {
	if s.Last < s.First || at.Unix() <= 0 {
		return s.First, nil
	}
	return s.resolve(at)
}

// resolve finds the offset at which a reader would start. The broker serves a channel's readers together,
// so once a later one has the last message, this one has whatever it will get.
func (s *Stream) resolve(from any) (start int64, err error) {
	start = s.Last + 1
	err = s.onChannel(func(c *streamChannel) error {
		asked, err := c.subscribe("asked", from, 1)
		if err != nil {
			return err
		}
		witness, err := c.subscribe("witness", s.Last, 1)
		if err == nil {
			_, _, err = c.next(witness, silenceLimit)
		}
		if err != nil {
			return err
		}
		return c.drain("asked", asked, func(offset int64) { start = min(start, offset) })
	})
	return start, err
}

// Read shows see each message from an offset up to Last, in flat memory, until see fails.
func (s *Stream) Read(from int64, see func(offset int64, m *Message) error) error {
	const prefetch = 1000
	if from = max(from, s.First); from > s.Last {
		return nil
	}
	return s.onChannel(func(c *streamChannel) error {
		deliveries, err := c.subscribe("read", from, prefetch)
		for offset := int64(-1); err == nil && offset < s.Last; {
			var m *Message
			if offset, m, err = c.next(deliveries, silenceLimit); err != nil || offset > s.Last {
				break
			}
			s.conn.socket.pause(true) // or large ones would pile up
			err = see(offset, m)
			if s.conn.socket.pause(false); err == nil && m.Tag%(prefetch/4) == 0 {
				err = explain(c.Ack(m.Tag, true)) // in a stream this only asks for more
			}
		}
		if err != nil { // a goodbye would wait behind all that is on its way
			s.conn.socket.abort()
		}
		return err
	})
}

type streamChannel struct {
	*amqp091.Channel
	name   string
	closed chan *amqp091.Error
}

func (s *Stream) onChannel(calls func(*streamChannel) error) error {
	return s.conn.onChannel(func(ch *amqp091.Channel) error {
		return calls(&streamChannel{ch, s.name, ch.NotifyClose(make(chan *amqp091.Error, 1))})
	})
}

func (c *streamChannel) subscribe(tag string, from any, prefetch int) (<-chan amqp091.Delivery, error) {
	if err := c.Qos(prefetch, 0, false); err != nil {
		return nil, c.explain(err)
	}
	deliveries, err := c.Consume(c.name, cluster.ClientName+"-"+tag, false, false, false, false, Table{offsetName: from})
	return deliveries, c.explain(err)
}

var errSilent = fmt.Errorf("the stream delivered nothing for %s; its replica may be far behind, or its messages "+
	"may be in compressed batches, which only the stream protocol reads", silenceLimit)

func (c *streamChannel) next(deliveries <-chan amqp091.Delivery, patience time.Duration) (int64, *Message, error) {
	select {
	case d, open := <-deliveries:
		if !open {
			return 0, nil, c.explain(ErrClosed)
		}
		offset, _ := d.Headers[offsetName].(int64)
		delete(d.Headers, offsetName)
		return offset, received(&d), nil
	case <-time.After(patience):
		return 0, nil, errSilent
	}
}

// drain ends a subscription, and shows the offset of each message that was on its way.
func (c *streamChannel) drain(tag string, deliveries <-chan amqp091.Delivery, see func(offset int64)) error {
	cancelled := make(chan error, 1)
	go func() { cancelled <- c.Cancel(cluster.ClientName+"-"+tag, false) }()
	for d := range deliveries {
		offset, _ := d.Headers[offsetName].(int64)
		see(offset)
	}
	if err := <-cancelled; err != nil || !c.IsClosed() {
		return c.explain(err)
	}
	return c.explain(ErrClosed) // the library drops what it has not handed over
}

// explain prefers the reason for which the channel closed.
func (c *streamChannel) explain(err error) error {
	if err != nil && c.IsClosed() {
		if cause := <-c.closed; cause != nil {
			return explainDelivery(cause)
		}
	}
	return explain(err)
}
