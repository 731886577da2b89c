// Package mover takes messages from a queue, through a transform, to a sink. A
// message leaves its queue only when the sink has confirmed it, so a crash can
// repeat at most one window of messages, and loses none.
package mover

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// DefaultWindow is the most messages that a mover holds unacknowledged.
const DefaultWindow = 2000

type Job struct {
	Source    Source
	Transform Transform
	// To names the destination for people.
	To string
	// Open connects the sink. It is called again after a failure that may pass. A job that sends nothing has none.
	Open func(context.Context) (Sink, error)

	// Limit ends the move when this many messages have been taken. 0 is no limit.
	Limit int64
	// Copies is for a Transform that leaves every message. Those then count towards the Limit. It needs Once.
	Copies bool
	// BacklogOnly looks at no more messages than were ready at the start, for
	// a move whose messages may come round again. After a lost link it may look at a window more.
	BacklogOnly bool
	// Expected is how many were ready at the caller's own count. Only a round can show that they have gone.
	Expected int64
	// Chooses, if set, picks the messages that Transform gets, by their position from 1. The others are Left.
	Chooses func(position int64, m *amqp.Message) bool
	// Once ends the move at the first lost link, after which it would meet messages again, in other positions.
	Once bool
	// Verbatim gives Transform each message with the headers of its parking, and its expiration suspended if it was.
	Verbatim bool
	// Follow keeps going when the source is empty, and reconnects for ever.
	Follow bool
	// Room, if set, says how many more messages the sink can hold without dropping
	// any. With none a follower waits, and any other move ends with ErrFull.
	Room func(context.Context) (int64, error)
	// CanFill, if set, is asked after a rejection, with the Route's queue. One that cannot be full rejects only while
	// its node is away, so the mover then tries again.
	CanFill func(ctx context.Context, queue string) bool
	// Rate is the most messages a second. 0 is no limit.
	Rate float64
	// Wary is for a source in which an unreadable message was met before: the next ends the move.
	Wary bool
	// Window replaces DefaultWindow.
	Window int
	// Budget bounds the bytes in flight. Nil is one that all such jobs share.
	Budget *Budget
	// Patience is how long to reconnect, or to wait for a delivery, without progress; two minutes if 0.
	Patience time.Duration
	// Report, if set, is told the status a few times a second, from one goroutine.
	Report func(Status)
}

// Source is the queue to empty. It must not be auto-delete: it would go, with
// its messages, when the mover's subscription ends.
type Source struct {
	amqp.Endpoint
	Queue string
	// DeliveryLimit is how many returns a message survives there. Unknown is any number.
	DeliveryLimit cluster.Opt[int64]
	// Bounded is true for a queue with a length limit, where adding a message might drop another.
	Bounded bool
	// Parking is the queue, beside the source, for messages that cannot be moved.
	// It is declared when first needed. Empty is ParkingQueue(Queue).
	Parking string
	// BeforeParking, if set, makes the parking queue fit to keep messages. Its error ends the move.
	BeforeParking func(context.Context) error
	// Classic is true for a queue that puts what comes back in its old place, and does not count it.
	Classic bool
	// Waiting, if set, is a queue beside the source to which those that are Left go, in order, so that none is
	// given back. BeforeWaiting is called before each goes there, and makes the queue the first time.
	Waiting       string
	BeforeWaiting func(context.Context) error
}

// Sink is where messages go.
type Sink interface {
	// Send starts to deliver a message, after all those sent before it, and may
	// block until ctx ends or Close is called. It calls done once, from any
	// goroutine and in any order: with nil when the message is safe, with an
	// error that is ErrUnfit to have it parked, with a Fatal one to end the move,
	// and with any other to have the sink opened again and the message sent again.
	Send(ctx context.Context, m *amqp.Message, to amqp.Route, done func(error))
	// Waiting says what holds the sink up, such as an alarm, or is "".
	Waiting() string
	// Close may be called while Send blocks.
	Close()
}

// ErrUnfit marks a message that the sink can never take, while others may pass.
var ErrUnfit = amqp.ErrUnfit

// ErrFull ends a move whose sink has no Room.
var ErrFull = errors.New("the destination is full")

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks an error of a sink as one that trying again will not cure.
func Fatal(err error) error { return fatalError{err} }

// Transform decides what becomes of a message, and may change it: it gets a
// copy, whose body it may replace but not write to. An error ends the move,
// with that message and those after it still in the source.
type Transform func(*amqp.Message) (Decision, error)

type Decision struct {
	Disposition Disposition
	Route       amqp.Route
	// Reason says why a message is parked. For any other it is a label to count it under, or "".
	Reason string
}

type Disposition int

const (
	Sent      Disposition = iota
	Parked                // goes, as it came, to the parking queue
	Left                  // held until the move ends, or sent to Source.Waiting; not for a follower
	Discarded             // acknowledged and sent nowhere
)

// Send delivers a message by a route. For a sink other than RabbitMQ, the route means what that sink says.
func Send(to amqp.Route) Decision { return Decision{Route: to} }

func Park(reason string) Decision { return Decision{Disposition: Parked, Reason: reason} }

// NotChosen is the label of the messages that Job.Chooses passes over, or that come after the limit.
const NotChosen = "not chosen"

func Leave(label string) Decision { return Decision{Disposition: Left, Reason: label} }

// Discard drops a message, such as one that the sink is known to have.
func Discard(label string) Decision { return Decision{Disposition: Discarded, Reason: label} }

// ToQueue is the transform that sends everything, unchanged and with its routing key, to one queue.
func ToQueue(name string) Transform {
	return func(m *amqp.Message) (Decision, error) { return Send(m.To(name)), nil }
}

// Status is how far a move is, or how it ended.
type Status struct {
	Moved, Parked, Left, Discarded int64
	// Remaining are the messages still in the source, those Left included, but
	// not those that other consumers hold.
	Remaining cluster.Opt[int64]
	// Aside are those of Left that went to Source.Waiting.
	Aside int64
	// Renewed are those put at the back of the source as fresh copies, to keep them from its delivery limit.
	Renewed int64
	// InDoubt is the most messages that may have arrived twice, through failures in this run.
	InDoubt int64
	// Renamed are those whose user_id went into amqp.UserHeader.
	Renamed int64
	// Returned is true once a message may have gone back to the source, which counts towards a delivery limit.
	Returned bool
	// Labels counts messages by Decision.Reason, Reasons the parked ones, and Into the moved
	// ones by Route.Queue. They are set only at the end.
	Labels, Reasons, Into map[string]int64
	// Rate is messages a second, lately.
	Rate float64
	// Waiting says what holds the move up, or is "".
	Waiting string
}

func (s Status) Taken() int64 { return s.Moved + s.Parked + s.Discarded }

// Chosen is how many the Transform has decided on.
func (s Status) Chosen() int64 { return s.Taken() + s.Left - s.Labels[NotChosen] }

// Used is how much of the Limit a move has used.
func (j *Job) Used(s Status) int64 {
	if j.Copies {
		return s.Chosen()
	}
	return s.Taken()
}
