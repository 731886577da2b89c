package mover

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// model is a quorum queue with a delivery limit, its parking queue and a
// destination, for the faults and orderings that a broker cannot be made to show on cue.
type model struct {
	mu       sync.Mutex
	ready    []stored
	limit    int64 // negative is none
	bodySize int

	arrived, parked, destroyed []int
	returned, mostUnacked      int
	flying, mostFlying         int64 // bytes

	link *link
	// deaf is the first tag whose acknowledgement is lost with the link. With withholds, nothing is delivered.
	deaf      uint64
	withholds bool
	// With lags, what the queue hands out never comes.
	lags bool
	// deposed is the first tag whose acknowledgement is lost although the link stays up.
	deposed uint64
	// late are published just before a cancel. The first is then onItsWay, and comes back after a few looks:
	// inFront if its channel has closed, or if there is a limit.
	late, onItsWay []stored
	looks          int
	inFront        bool
	// thaw is when a link that stands still moves again, and cancelled when a subscription last ended.
	thaw, cancelled time.Time
	// elected is when the queue has a leader again, until which its counts are zeros.
	elected time.Time
	// answer says how the destination answers its nth send, and after how long.
	answer func(n int) (time.Duration, error)
	sends  int
}

type stored struct {
	number  int
	returns int64
}

func newModel(messages int, limit int64) *model {
	m := &model{limit: limit, answer: func(int) (time.Duration, error) { return time.Millisecond, nil }}
	for n := range messages {
		m.ready = append(m.ready, stored{number: n})
	}
	return m
}

func (m *model) run(ctx context.Context, job Job) (Status, error) {
	if job.Transform == nil {
		job.Transform = ToQueue("to")
	}
	if job.Budget == nil {
		job.Budget = NewBudget(DefaultBudget)
	}
	job.Source.DeliveryLimit.Value, job.Source.DeliveryLimit.Known = m.limit, m.limit >= 0
	job.Open = func(context.Context) (Sink, error) { return &modelSink{model: m, closed: make(chan struct{})}, nil }
	connect := func(context.Context) (queue, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.link = &link{model: m}
		return m.link, nil
	}
	return newMover(job, connect, m).run(ctx)
}

func (m *model) remaining() (numbers []int) {
	for _, s := range m.ready {
		numbers = append(numbers, s.number)
	}
	return numbers
}

func number(m *amqp.Message) int {
	n, _ := strconv.Atoi(m.MessageId)
	return n
}

func (m *model) park(_ context.Context, message *amqp.Message, _ string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parked = append(m.parked, number(message))
	return nil
}

func (m *model) renew(_ context.Context, message *amqp.Message) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ready = append(m.ready, stored{number: number(message)})
	return nil
}

func (m *model) close() {}

// link is one connection to the model's queue.
type link struct {
	*model
	unacked      []delivered
	out          chan *amqp.Message
	tag          uint64
	turn, credit int
	paused       bool
	err          error
}

type delivered struct {
	stored
	tag  uint64
	turn int
}

func (l *link) Subscribe(prefetch int) (<-chan *amqp.Message, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, l.err
	}
	l.out, l.credit = make(chan *amqp.Message, prefetch), prefetch
	l.turn++
	l.deliver()
	return l.out, nil
}

func (l *link) deliver() {
	for ; l.out != nil && !l.withholds && !time.Now().Before(l.thaw) && l.credit > 0 && len(l.ready) > 0; l.credit-- {
		s := l.ready[0]
		l.tag++
		l.ready, l.unacked = l.ready[1:], append(l.unacked, delivered{s, l.tag, l.turn})
		l.mostUnacked = max(l.mostUnacked, len(l.unacked))
		if l.lags {
			continue
		}
		l.out <- &amqp.Message{Tag: l.tag, Returns: s.returns, Content: amqp.Content{
			MessageId: strconv.Itoa(s.number), Body: make([]byte, l.bodySize),
		}}
	}
}

func (l *link) Cancel() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancelled = time.Now(); len(l.late) > 0 && l.credit > 0 {
		l.onItsWay, l.ready, l.late, l.looks = l.late[:1:1], append(l.ready, l.late[1:]...), nil, 0
	}
	l.unsubscribe()
	return l.err
}

func (l *link) Reopen() error {
	err := l.Cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.cut()
		l.err, l.inFront = nil, true
	}
	return err
}

func (l *link) Shed() error { return errors.ErrUnsupported }

func (l *link) unsubscribe() {
	if l.out != nil {
		close(l.out)
		l.out = nil
	}
}

func (l *link) Ack(tag uint64, upTo bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil && !slices.ContainsFunc(l.unacked, func(d delivered) bool { return d.tag == tag }) {
		panic("unknown delivery tag")
	}
	if l.deaf > 0 && tag >= l.deaf {
		l.deaf = 0
		l.cut()
		return nil
	}
	var back []stored
	unheard := l.deposed > 0 && tag >= l.deposed
	l.unacked = slices.DeleteFunc(l.unacked, func(d delivered) bool {
		acked := d.tag == tag || upTo && d.tag < tag
		if acked && unheard {
			back, l.deposed = append(back, stored{d.number, d.returns + 1}), 0
		}
		if acked && d.turn == l.turn {
			l.credit++
		}
		return acked
	})
	l.ready = slices.Insert(l.ready, 0, back...)
	l.deliver()
	return l.err
}

func (l *link) Pause(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paused = paused
}

func (l *link) Depth(string) (depth amqp.Depth, _ error) {
	l.mu.Lock()
	thaw := l.thaw
	l.mu.Unlock()
	time.Sleep(time.Until(thaw))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.looks++; len(l.onItsWay) > 0 && l.looks > 3 {
		at := len(l.ready)
		if l.inFront || l.limit >= 0 {
			at = 0
		}
		l.ready, l.onItsWay = slices.Insert(l.ready, at, l.onItsWay...), nil
	}
	l.deliver()
	if time.Now().Before(l.elected) {
		return amqp.Depth{}, l.err
	}
	if depth.Ready, depth.Consumers = int64(len(l.ready)), int64(len(l.onItsWay)); l.out != nil {
		depth.Consumers++
	}
	return depth, l.err
}

func (l *link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.err
	l.cut()
	return err
}

func (l *link) Abort() { _ = l.Close() }

func (l *link) cut() {
	l.unsubscribe()
	for _, d := range slices.Backward(l.unacked) {
		l.returned++
		if d.returns++; l.limit >= 0 && d.returns > l.limit {
			l.destroyed = append(l.destroyed, d.number)
		} else {
			l.ready = slices.Insert(l.ready, 0, d.stored)
		}
	}
	l.unacked, l.err = nil, amqp.ErrClosed
}

// Answers of the destination that are not what Send reports.
var (
	errCutSource    = errors.New("it arrives, and the source's link breaks")
	errConfirmLost  = errors.New("it arrives, and the confirm does not")
	errNeverAnswers = errors.New("it neither arrives nor fails")
)

type modelSink struct {
	*model
	closed chan struct{}
	work   sync.WaitGroup
}

func (s *modelSink) Send(_ context.Context, m *amqp.Message, _ amqp.Route, done func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sends++
	delay, err := s.answer(s.sends)
	switch {
	case errors.Is(err, errNeverAnswers):
		return
	case errors.Is(err, errCutSource):
		s.link.cut()
		err = nil
	}
	if err == nil || errors.Is(err, errConfirmLost) {
		s.arrived = append(s.arrived, number(m))
	}
	s.flying += int64(len(m.Body))
	s.mostFlying = max(s.mostFlying, s.flying)
	s.work.Go(func() {
		select {
		case <-time.After(delay):
		case <-s.closed:
			err = amqp.ErrClosed
		}
		s.mu.Lock()
		s.flying -= int64(len(m.Body))
		s.mu.Unlock()
		done(err)
	})
}

func (s *modelSink) Waiting() string { return "" }
func (s *modelSink) Close()          { close(s.closed) }
