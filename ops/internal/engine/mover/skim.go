package mover

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

const (
	skimBatch, skimBytes = 1000, 16 << 20
	// firstBatch is taken before the size of the messages is known.
	firstBatch = 16
	// overtakers is how many messages of a high priority a quorum queue serves in a row.
	overtakers = 2
	// dry is the silence after which a queue is taken to have no more.
	dry = 2 * time.Second
)

// Skimmer takes a few messages each off the heads of many queues, over one pair of
// connections. Its methods may run side by side. After an error, close it and open another.
type Skimmer struct {
	in *amqp.Consumer

	mu      sync.Mutex
	out     *amqp.Publisher
	ensured map[string]bool
}

// Skim is what to take from one queue. It ends where the messages that stay begin.
type Skim struct {
	Queue string
	// Most is how many may go. With Exact, that many are expected to.
	Most  int64
	Exact bool
	// Goes judges a message, and may say in its Parked where it is from.
	Goes func(*amqp.Message) bool
	// Into is the queue in which those that go are parked, in order. Without one they are discarded.
	Into string
	// Back is a fanout exchange that leads to Queue alone. With one, a message that
	// stays but has overtaken others goes round to the back, and the skim goes on.
	Back string
	// Allowed is asked while messages are in hand, before anything becomes of them.
	Allowed func(context.Context) error
}

func NewSkimmer(ctx context.Context, e amqp.Endpoint) (*Skimmer, error) {
	in, err := e.Consumer(ctx, "skim (in)", "")
	if err != nil {
		return nil, err
	}
	out, err := e.Publisher(ctx, "skim (out)")
	if err != nil {
		in.Abort()
		return nil, err
	}
	return &Skimmer{in: in, out: out, ensured: map[string]bool{}}, nil
}

func (s *Skimmer) Close() {
	s.out.Close()
	_ = s.in.Close() // what it held goes back either way
}

// Depth is a queue's own count.
func (s *Skimmer) Depth(ctx context.Context, queue string) (amqp.Depth, error) {
	defer context.AfterFunc(ctx, s.Close)()
	return s.in.Depth(queue)
}

// Run returns how many messages went, and those that it looked at and gave back. Both are good whatever the error.
func (s *Skimmer) Run(ctx context.Context, job Skim) (went int64, stayed []*amqp.Message, err error) {
	defer context.AfterFunc(ctx, s.Close)()
	if err := s.prepare(ctx, job.Into); err != nil {
		return 0, nil, err
	}
	source, err := s.in.Beside(job.Queue)
	if err != nil {
		return 0, nil, err
	}
	defer func() { err = cmp.Or(err, source.Leave()) }()
	for room := int64(firstBatch); went < job.Most && len(stayed) <= job.patience(); {
		want := min(room, job.Most-went)
		if !job.Exact { // so that few are taken only to be given back
			want = min(want, 1+went/8)
		}
		batch, err := take(source, int(want))
		if len(batch) == 0 {
			return went, stayed, err
		}
		going, round, rest := job.sort(stayed, batch)
		if err == nil && len(going) > 0 {
			err = s.settle(ctx, job, source, going, round)
		}
		if err != nil {
			return went, append(round, rest...), err
		}
		went, stayed = went+int64(len(going)), rest
		largest := slices.MaxFunc(batch, func(a, b *amqp.Message) int { return cmp.Compare(a.Size(), b.Size()) })
		room = max(1, min(skimBatch, skimBytes/largest.Size()))
	}
	return went, stayed, nil
}

func (job Skim) patience() int {
	if job.Back == "" {
		return 0
	}
	return overtakers
}

// sort divides a batch, behind those that were in hand, into those that go, those that go round, and the rest.
func (job Skim) sort(inHand, batch []*amqp.Message) (going, round, rest []*amqp.Message) {
	rest = inHand
	for _, delivered := range batch {
		if m := Fresh(delivered); len(rest) <= job.patience() && job.Goes(m) {
			going, round, rest = append(going, m), append(round, rest...), nil
		} else {
			rest = append(rest, delivered)
		}
	}
	return going, round, rest
}

// prepare returns when messages can be parked, so that none is taken only to wait in hand.
func (s *Skimmer) prepare(ctx context.Context, into string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if into != "" && !s.ensured[into] {
		err = cmp.Or(s.out.Probe(ctx), s.out.Ensure(into))
		s.ensured[into] = err == nil
	}
	return err
}

// take subscribes for one batch. Nothing is acknowledged meanwhile, so no more can come.
func take(source *amqp.Consumer, n int) (batch []*amqp.Message, err error) {
	deliveries, err := source.Subscribe(n)
	if err != nil {
		return nil, err
	}
	for waiting := true; waiting && len(batch) < n; {
		select {
		case m, open := <-deliveries:
			if waiting = open; open {
				batch = append(batch, m)
			}
		case <-time.After(dry):
			waiting = false
		}
	}
	if err := source.Cancel(); err != nil {
		return batch, err
	}
	for m := range deliveries {
		batch = append(batch, m)
	}
	return batch, source.Err()
}

// settle acknowledges all up to the last that goes, once the broker has each where it belongs.
func (s *Skimmer) settle(ctx context.Context, job Skim, source *amqp.Consumer, going, round []*amqp.Message) error {
	if err := job.Allowed(ctx); err != nil {
		return err
	}
	results := make(chan error, len(going)+len(round))
	sent := 0
	send := func(to amqp.Route, content amqp.Content) {
		s.out.Send(to, content, func(err error) { results <- err })
		sent++
	}
	s.mu.Lock()
	for _, m := range going {
		if to := amqp.ToQueue(job.Into); job.Into != "" {
			send(to, content(inLine(m), to))
		}
	}
	for _, delivered := range round {
		m := renewed(delivered)
		send(amqp.Route{Exchange: job.Back, Key: m.From.Key}, m.Content)
	}
	s.mu.Unlock()
	for range sent {
		if err := <-results; err != nil {
			return err
		}
	}
	return source.Ack(going[len(going)-1].Tag, true)
}
