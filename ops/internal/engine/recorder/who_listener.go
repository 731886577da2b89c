package recorder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

const (
	eventExchange = "amq.rabbitmq.event"
	// The listener's queue holds at most so many events. They have no bodies.
	queuedEvents, queuedBytes = 10_000, 1 << 20
	eventPrefetch             = 500
	// transit is given to an event that the broker has sent, to get here.
	transit = 150 * time.Millisecond
	// patience is how long the recorder waits for the listener, and linkLimit how long that waits for the broker.
	patience, linkLimit = time.Second, 10 * time.Second
	// The listener connects again after redial, or after refusedRedial if only an operator can help.
	redial, refusedRedial = 2 * time.Second, 15 * time.Second
)

var errNoEventExchange = errors.New("no vhost that this user can see has " + eventExchange +
	"; run `rabbitmq-plugins enable rabbitmq_event_exchange` on every node")

// listener hears from the broker's event exchange who changes what.
type listener struct {
	conn *run.Conn
	// latest is the newest picture, and refresh asks for another.
	latest  func() *cluster.Snapshot
	refresh func()
	cancel  context.CancelFunc
	ended   chan struct{}
	// asks are answered with whether every event until then has been noted.
	asks chan chan bool
	// asked and caughtUp are the last question and its answer, which serve all changes of a reading.
	asked    time.Time
	caughtUp bool

	mu sync.Mutex
	// notes is nil while nothing is heard, and begins anew with each connection.
	notes *notes
	// ready is set once the cluster has been read since then.
	ready   bool
	problem string
}

func startListener(conn *run.Conn, latest func() *cluster.Snapshot, refresh func()) *listener {
	ctx, cancel := context.WithCancel(context.Background()) // it outlasts the recorder's last moment
	l := &listener{
		conn: conn, latest: latest, refresh: refresh, cancel: cancel, ended: make(chan struct{}),
		asks: make(chan chan bool),
	}
	go l.run(ctx)
	return l
}

func (l *listener) stop() {
	l.cancel()
	select {
	case <-l.ended:
	case <-time.After(patience): // the broker deletes the queue however the connection ends
	}
}

func (l *listener) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *listener) state() (naming bool, problem string) {
	l.locked(func() { naming, problem = l.ready, l.problem })
	return naming, problem
}

func (l *listener) author(o object, s sighting) (user string) {
	var hearing bool
	if l.locked(func() { hearing = l.notes != nil }); hearing && l.asked.Before(s.after.At) {
		l.asked, l.caughtUp = time.Now(), l.catchUp()
	}
	l.locked(func() {
		if hearing && l.notes != nil {
			user = l.notes.author(o, s, l.caughtUp)
		}
	})
	return user
}

func (l *listener) catchUp() (caughtUp bool) {
	answer, limit := make(chan bool, 1), time.After(patience)
	select {
	case l.asks <- answer:
	case <-limit:
		return false
	}
	select {
	case caughtUp = <-answer:
	case <-limit:
	}
	return caughtUp
}

func (l *listener) run(ctx context.Context) {
	defer close(l.ended)
	for ctx.Err() == nil {
		err, rest := l.connect(ctx), redial
		if errors.Is(err, amqp.ErrDenied) {
			err = fmt.Errorf("%w; the user needs all three permissions on %s*, and to read %s",
				err, cluster.TapPrefix, eventExchange)
			rest = refusedRedial
		} else if errors.Is(err, amqp.ErrNoQueue) {
			err, rest = errNoEventExchange, refusedRedial
		}
		l.locked(func() { l.notes, l.ready, l.problem = nil, false, text.Error(err) })
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// eventVhost is the broker's default vhost, unless event_exchange.vhost names another. The API tells of neither.
func eventVhost(s *cluster.Snapshot) (string, error) {
	for _, x := range s.Exchanges {
		if x.Name == eventExchange {
			return x.Vhost, nil
		}
	}
	if reading := s.Readings[cluster.PartExchanges]; reading.Error == "" && reading.Vhost == "" {
		return "", errNoEventExchange
	}
	return "/", nil
}

// connect listens for as long as one connection lasts.
func (l *listener) connect(ctx context.Context) error {
	s := l.latest()
	if reading := s.Readings[cluster.PartExchanges]; reading.At.IsZero() && reading.Error == "" {
		return nil // they are yet to be read
	}
	vhost, err := eventVhost(s)
	if err != nil {
		return err
	}
	endpoint, err := l.conn.AMQP(ctx, vhost)
	if err != nil {
		return err
	}
	id := cluster.QueueID{Vhost: vhost, Name: cluster.TapPrefix + "who-" + strings.ToLower(rand.Text()[:12])}
	tap, err := endpoint.Tap(ctx, id.Name, queuedEvents, queuedBytes)
	if err != nil {
		return err
	}
	limit := time.AfterFunc(linkLimit, tap.Abort)
	events, err := tap.Subscribe(eventPrefetch)
	for i := 0; err == nil && i < len(eventKeys); i++ {
		limit.Reset(linkLimit)
		err = tap.Bind(eventExchange, eventKeys[i], nil)
	}
	if limit.Stop(); err == nil {
		err = l.hear(ctx, id, tap, events)
	}
	l.locked(func() { l.notes = nil })
	_ = tap.Close()
	if events != nil {
		for range events { // lets their sender end
		}
	}
	return err
}

func (l *listener) hear(ctx context.Context, id cluster.QueueID, tap *amqp.Tap, events <-chan *amqp.Message) error {
	// The other nodes begin to publish a moment after the first binding.
	began := time.Now().Add(transit)
	l.locked(func() { l.notes, l.problem = newNotes(began), "" })
	// Only a change after the next reading can be told from one that was missed.
	defer time.AfterFunc(transit+2*rounding, l.refresh).Stop()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var (
		sinceEmpty int // events since the queue was last seen empty
		answer     chan bool
		empty      bool
		arrived    <-chan time.Time
	)
	isEmpty := func() bool {
		defer time.AfterFunc(linkLimit, tap.Abort).Stop()
		ready, err := tap.Ready()
		if sinceEmpty >= queuedEvents-eventPrefetch { // it may have been full, and have dropped some
			l.locked(func() { l.notes.forget(time.Now()) })
		}
		if err == nil && ready == 0 {
			sinceEmpty = 0
		}
		return err == nil && ready == 0
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case m, open := <-events:
			if !open {
				return errors.New("the connection to " + eventExchange + " was lost")
			}
			l.locked(func() { l.notes.add(m.From.Key, m.Headers, time.Now()) })
			_ = tap.Ack(m.Tag, false) // a lost link closes the channel of events
			if sinceEmpty++; sinceEmpty%(queuedEvents/4) == 0 {
				isEmpty()
			}
		case answer = <-l.asks:
			empty, arrived = isEmpty(), time.After(transit)
		case <-arrived:
			answer <- empty && len(events) < eventPrefetch/10
		case now := <-tick.C:
			if err := l.tend(id, began, now); err != nil {
				return err
			}
		}
	}
}

// tend notices that the plugin was disabled, which takes the bindings away without a word.
func (l *listener) tend(id cluster.QueueID, began, now time.Time) error {
	s := l.latest()
	readSince := func(part cluster.Part) bool {
		return s.Readings[part].Vhost == "" && sighting{before: s.Readings[part]}.from().After(began)
	}
	own := func(b cluster.Binding) bool { return b.Destination == id.Name && b.Vhost == id.Vhost }
	if readSince(cluster.PartBindings) && !slices.ContainsFunc(s.Bindings, own) {
		return errors.New("its bindings to " + eventExchange + " have gone")
	}
	l.locked(func() {
		l.ready = l.ready || readSince(cluster.PartQueues)
		if now.Sub(l.notes.since) > notesKept+time.Minute {
			l.notes.forget(now.Add(-notesKept))
		}
	})
	return nil
}
