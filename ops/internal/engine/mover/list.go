package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// mostRefused ends a move from a list whose messages the sink plainly does not want.
const mostRefused = 100

// List is a source from which nothing is removed, such as a file. Where a queue forgets what
// was acknowledged, a List has its Progress kept.
type List struct {
	Length int64
	// Read gives a message by its index from 0, which mostly rises. Its error ends the move.
	Read func(index int64) (*amqp.Message, error)

	Progress Progress
	// Keep makes the progress last. A crash repeats at most DefaultWindow messages.
	Keep func(Progress) error
	// Refused has the reason for each message that would have been parked. Those stay to be done.
	Refused map[int64]string
}

// Progress says which messages of a List have arrived: those before Next, but for the Skipped.
type Progress struct {
	Next    int64   `json:"next"`
	Skipped []int64 `json:"skipped,omitempty"`
	// Exact is false while the mover runs, and so after a crash.
	Exact bool `json:"exact,omitzero"`
}

// Left is how many have not arrived.
func (l *List) Left() int64 { return l.Length - l.Progress.Next + int64(len(l.Progress.Skipped)) }

// Run is the package's Run with the list as the source. Job.Source only names the inlets.
func (l *List) Run(ctx context.Context, job Job) (Status, error) {
	moving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l.Refused, l.Progress.Exact = map[int64]string{}, false
	if err := l.Keep(l.Progress); err != nil {
		return Status{}, err
	}
	f := &feed{List: l, stop: stop, keptAt: time.Now()}
	f.changed.L = &f.mu
	job.Window = DefaultWindow * 3 / 4 // the rest is for those that have arrived since the progress was kept
	status, err := newMover(job, f.connect, f).run(moving)
	status.Parked, status.Reasons = 0, nil
	l.Progress.Exact = true
	return status, cmp.Or(f.err, err, l.Keep(l.Progress))
}

// feed serves a List as a broker does a queue. A message's tag is its index and 1.
type feed struct {
	*List
	stop context.CancelCauseFunc
	work sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	again   []int64 // skipped ones still to deliver, before those from next on
	next    int64
	unacked []int64
	credit  int
	paused  bool
	ended   bool          // the subscription
	closed  chan struct{} // the connection
	unkept  int
	keptAt  time.Time
	err     error
}

func (f *feed) connect(context.Context) (queue, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.again = slices.DeleteFunc(slices.Clone(f.Progress.Skipped), func(index int64) bool { return f.Refused[index] != "" })
	f.next, f.unacked, f.paused, f.closed = f.Progress.Next, nil, false, make(chan struct{})
	return f, nil
}

func (f *feed) Subscribe(prefetch int) (<-chan *amqp.Message, error) {
	f.change(func() { f.credit, f.ended = prefetch, false })
	out := make(chan *amqp.Message)
	f.work.Go(func() {
		defer close(out)
		for index, more := f.take(); more; index, more = f.take() {
			m, err := f.Read(index)
			if err != nil {
				f.change(func() { f.fail(err) })
				return
			}
			m.Tag = uint64(index + 1)
			select {
			case out <- m:
			case <-f.closed:
			}
		}
	})
	return out, nil
}

// take waits until a message may be delivered, or the subscription ends.
func (f *feed) take() (index int64, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.ended && (f.paused || f.credit == 0 || f.ready() == 0) {
		f.changed.Wait()
	}
	if f.unkept+len(f.unacked) >= DefaultWindow || f.unkept > 0 && time.Since(f.keptAt) > time.Second {
		f.fail(f.Keep(f.Progress))
		f.unkept, f.keptAt = 0, time.Now()
	}
	if f.ended || f.err != nil {
		return 0, false
	}
	if index = f.next; len(f.again) > 0 {
		index, f.again = f.again[0], f.again[1:]
	} else {
		f.next++
	}
	f.credit, f.unacked = f.credit-1, append(f.unacked, index)
	delete(f.Refused, index)
	return index, true
}

// fail stops the move as an operator would, so that what has been confirmed is noted.
func (f *feed) fail(err error) {
	if err != nil && f.err == nil {
		f.err = err
		f.stop(err)
	}
}

func (f *feed) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	f.changed.Broadcast()
}

func (f *feed) Ack(tag uint64, upTo bool) error {
	f.change(func() {
		first, _ := slices.BinarySearch(f.unacked, int64(tag-1))
		end := first + 1
		if upTo {
			first = 0
		}
		for _, index := range f.unacked[first:end] {
			f.Progress.note(index, f.Refused[index] == "")
		}
		f.unacked, f.credit, f.unkept = slices.Delete(f.unacked, first, end), f.credit+end-first, f.unkept+end-first
	})
	return nil
}

func (p *Progress) note(index int64, arrived bool) {
	for ; p.Next <= index; p.Next++ {
		p.Skipped = append(p.Skipped, p.Next)
	}
	if at, found := slices.BinarySearch(p.Skipped, index); found && arrived {
		p.Skipped = slices.Delete(p.Skipped, at, at+1)
	}
}

func (f *feed) ready() int64 { return int64(len(f.again)) + f.Length - f.next }

func (f *feed) Depth(string) (amqp.Depth, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return amqp.Depth{Ready: f.ready()}, nil
	}
	return amqp.Depth{Ready: f.ready(), Consumers: 1}, nil
}

func (f *feed) Pause(paused bool) { f.change(func() { f.paused = paused }) }

func (f *feed) Cancel() error {
	f.change(func() { f.ended = true })
	return nil
}

func (f *feed) Close() error {
	_ = f.Cancel()
	close(f.closed)
	f.work.Wait()
	return nil
}

// A list has no link to lose, and holds nothing for those that it has delivered.

func (f *feed) Err() error  { return nil }
func (f *feed) Shed() error { return nil }
func (f *feed) Abort()      {}

// A list is its own fallback, since it keeps every message.

func (f *feed) park(_ context.Context, m *amqp.Message, reason string) error {
	f.change(func() {
		if f.Refused[int64(m.Tag-1)] = reason; len(f.Refused) >= mostRefused {
			f.fail(fmt.Errorf("it gave up after %d messages were refused", mostRefused))
		}
	})
	return nil
}

func (f *feed) renew(context.Context, *amqp.Message) error { return nil }
func (f *feed) close()                                     {}
