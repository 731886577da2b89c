package mover

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

var errHalted = errors.New("not sent, after an earlier failure")

// item is a message in hand. From push to its result, the pipeline alone writes to it.
type item struct {
	*amqp.Message
	Decision
	echo     echo
	position int64
	size     int64
	sent     bool
	inFlight atomic.Bool // sent and not answered; it holds its size of the budget

	settled  bool // its decision is carried out
	doubtful bool // it stays in the source, and may have arrived too
	keep     bool // it needs a rescue if it stays
}

// stays reports whether the item is not to be acknowledged, as things stand.
func (it *item) stays() bool { return !it.settled || it.Disposition == Left && !it.sent }

type result struct {
	item *item
	err  error
}

// pipeline carries items to the sink or to parking, and gives one result for
// each. It does all that can block, so that the round never does.
type pipeline struct {
	s       *session
	own     *Budget // its share, in case messages turn out larger than the prefetch was chosen for
	inbox   chan *item
	unfit   chan *item
	results chan result

	halted context.Context // ends when no more may be sent
	halt   context.CancelFunc
	alive  context.Context // ends when what was sent is given up
	kill   context.CancelFunc
	work   sync.WaitGroup

	taken   int64       // towards the job's limit, those in flight included
	reached atomic.Bool // that limit

	mu      sync.Mutex
	ahead   int64 // bytes read from the source and not yet sent
	pausing bool
	flying  map[*item]struct{}
}

func startPipeline(stop context.Context, s *session, window int) *pipeline {
	p := &pipeline{
		s: s, own: NewBudget(s.Budget.share()), flying: map[*item]struct{}{}, taken: s.Used(s.status),
		inbox: make(chan *item, window), unfit: make(chan *item, window), results: make(chan result, window),
	}
	p.alive, p.kill = context.WithCancel(context.WithoutCancel(stop))
	p.halted, p.halt = context.WithCancel(p.alive)
	sink := s.sink
	p.work.Go(func() {
		// A stop hurries the few messages in hand through, rather than return them.
		pace, hurry := context.WithCancel(p.halted)
		defer hurry()
		defer context.AfterFunc(stop, hurry)()
		for it := range p.inbox {
			p.forward(pace, sink, it)
		}
	})
	p.work.Go(p.parkAll)
	return p
}

func (p *pipeline) push(it *item) {
	p.readAhead(it.size)
	p.inbox <- it
}

// readAhead keeps the source's socket paused while too much waits to be sent.
func (p *pipeline) readAhead(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ahead += bytes
	if pause := p.ahead > p.s.Budget.share(); pause != p.pausing {
		p.pausing = pause
		p.s.source.Pause(pause)
	}
}

func (p *pipeline) paused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pausing
}

func (p *pipeline) awaitsAnswer() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.flying) > 0
}

func (p *pipeline) forward(pace context.Context, sink *sinks, it *item) {
	m := p.s.view(it.Message)
	chosen := p.halted.Err() == nil && !p.reached.Load() && (p.s.Chooses == nil || p.s.Chooses(it.position, m))
	if chosen && p.s.limiter != nil && !p.s.worn(it.Message) {
		_ = p.s.limiter.Wait(pace)
	}
	err := p.acquire(it)
	p.readAhead(-it.size)
	if err != nil {
		p.results <- result{it, errHalted}
		return
	}
	p.mu.Lock()
	p.flying[it] = struct{}{}
	p.mu.Unlock()
	it.inFlight.Store(true)

	if it.Decision = Leave(NotChosen); chosen {
		it.Decision, err = p.s.Transform(m)
	}
	if it.Disposition != Left || chosen && p.s.Copies {
		p.taken++
		p.reached.Store(p.taken == p.s.Limit)
	}
	switch {
	case err != nil:
		p.answer(it, Fatal(err))
	case it.Disposition == Left && sink.waiting != nil:
		p.setAside(sink.waiting, it)
	case it.Disposition == Parked:
		p.unfit <- it
	case it.Disposition == Sent:
		it.sent = true
		sink.Send(p.alive, m, p.s.Source.complete(it.Route, m), func(err error) {
			if !errors.Is(err, ErrUnfit) {
				p.answer(it, err)
				return
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			if _, ok := p.flying[it]; ok {
				it.Decision = Park(err.Error())
				p.unfit <- it
			}
		})
	default:
		p.answer(it, nil)
	}
}

func (p *pipeline) setAside(sink Sink, it *item) {
	if err := p.s.Source.BeforeWaiting(p.alive); err != nil {
		p.answer(it, Fatal(err))
		return
	}
	it.sent = true
	sink.Send(p.alive, wrapped(it.Message), amqp.ToQueue(p.s.Source.Waiting), func(err error) {
		if fatal(err) { // and not the destination's fault, as its kind would say
			err = Fatal(fmt.Errorf("%s did not take one of the others: %s", p.s.Source.Waiting, err.Error()))
		}
		p.answer(it, err)
	})
}

func (p *pipeline) acquire(it *item) error {
	if err := p.own.acquire(p.halted, it.size); err != nil {
		return err
	}
	return p.s.Budget.acquire(p.halted, it.size) // after a failure nothing asks for its share again
}

func (p *pipeline) release(it *item) {
	p.own.release(it.size)
	p.s.Budget.release(it.size)
}

func (p *pipeline) parkAll() {
	for {
		select {
		case it := <-p.unfit:
			p.answer(it, p.s.fallback.park(p.alive, it.Message, it.Reason))
		case <-p.alive.Done():
			return
		}
	}
}

// answer gives an item's result, unless it was given up.
func (p *pipeline) answer(it *item, err error) {
	if err != nil {
		p.halt()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.flying[it]; ok {
		delete(p.flying, it)
		it.inFlight.Store(false)
		p.release(it)
		p.results <- result{it, err}
	}
}

// shut ends the pipeline, after which no result comes. To abandon what is in flight closes the sink.
func (p *pipeline) shut(abandon bool) {
	p.kill()
	if abandon {
		p.s.closeSink()
	}
	close(p.inbox)
	p.work.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for it := range p.flying {
		p.release(it)
	}
	clear(p.flying)
}
