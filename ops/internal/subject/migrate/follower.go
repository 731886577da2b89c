package migrate

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// carryPause is the least time between two comparisons of the sides.
const carryPause = 5 * time.Second

// follower starts a mover for each queue that has something to move, so that a
// thousand quiet queues cost no connection and one large backlog holds no other up.
type follower struct {
	activeMigration
	ctx    context.Context
	cancel context.CancelFunc
	slots  chan struct{}
	work   sync.WaitGroup
	// heartbeat is kept under the name of one of the queues.
	heartbeat *record.Lease[cluster.Follower]
	rebound   bool
	nextCarry time.Time

	mu      sync.Mutex
	moving  map[cluster.QueueID]bool
	refused map[cluster.QueueID]string
	err     error
}

func newFollower(ctx context.Context, r activeMigration) *follower {
	f := &follower{
		activeMigration: r, nextCarry: time.Now().Add(carryPause), slots: make(chan struct{}, transfer.AtOnce),
		moving: map[cluster.QueueID]bool{}, refused: map[cluster.QueueID]string{},
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// advance starts what the status calls for, and reports whether that was anything.
func (f *follower) advance(s *Status, staying bool) (started bool) {
	from, to := f.direction()
	if s.Route == ToQueue {
		started = f.advanceQueue(s)
	}
	back := map[string]string{}
	for _, pair := range s.Queues {
		leaving, arriving := s.Ends(pair)
		if !arriving.Exists() {
			continue
		}
		back[leaving.Name] = arriving.Name
		if staying && f.heartbeat == nil {
			f.heartbeat = record.Heartbeat(f.env, leaving.QueueID, to.name, func(beat *cluster.Follower) {
				beat.Waiting = f.refusal()
			})
			f.heartbeat.Hold()
		}
		if leaving.Ready.Value > 0 && !leaving.stays {
			step := moveBacklog{Guard: f.guard(), Move: f.move(leaving.QueueID), Always: true, Renew: arriving.expires}
			started = f.start(leaving.QueueID, step.Run) || started
		}
	}
	if s.Back() && s.Celery && s.leavingDelayed().Value > 0 {
		recall := transfer.Recall{Vhost: from.Vhost, Prefix: s.CeleryPrefix, ToRole: to.role, ToVhost: to.Vhost, Queues: back}
		f.start(cluster.QueueID{Vhost: from.Vhost}, recall.Run)
	}
	return started
}

// advanceQueue sees to a single queue's bindings, and to a new queue that has expired while it waited for them.
func (f *follower) advanceQueue(s *Status) bool {
	leaving, arriving := s.Ends(s.firstPair())
	if !arriving.Exists() && !s.Back() {
		if err := f.env.Do(f.ctx, steps.DeclareQueue(plan.Main, f.New.at(arriving.QueueID))); err != nil {
			f.settled(arriving.QueueID, err)
		}
		return false
	}
	if s.bound == 0 || leaving.stays {
		return false
	}
	if s.boundThere > 0 && !f.rebound && !f.busy() {
		f.rebound = true
		f.env.Warn("A client bound %s again, or bound %s itself, so both queues may have got the same messages for a while",
			leaving.Name, arriving.Name)
	}
	return f.start(cluster.QueueID{}, f.switchLate)
}

// switchLate judges the bindings again, since the plan may be hours old.
func (f *follower) switchLate(ctx context.Context, _ *run.Env) error {
	from, _ := f.direction()
	return f.replan(ctx, func(p *planner) {
		first := steps.CheckSwitch(&p.Plan, plan.Main, p.o.Sides[from.side], from.id())
		p.Then("Switch", p.m.subject(), append(first, switchWhenRead{p.m}.step())...)
	})
}

// catchUp brings the other side up to date: now, or if it is time to. A large cluster is compared less often.
func (f *follower) catchUp(now bool) {
	if began := time.Now(); !f.ofQueue() && (now || began.After(f.nextCarry)) {
		err := f.carryOver(f.ctx)
		f.nextCarry = time.Now().Add(max(carryPause, 10*time.Since(began)))
		f.settled(cluster.QueueID{}, err)
	}
}

func (f *follower) start(id cluster.QueueID, task func(context.Context, *run.Env) error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.moving[id] {
		return false
	}
	f.moving[id] = true
	f.work.Go(func() {
		f.slots <- struct{}{}
		err := f.ctx.Err()
		if err == nil {
			err = task(f.ctx, f.env)
		}
		<-f.slots
		f.settled(id, err)
	})
	return true
}

// settled takes note of how the work on a queue ended. The zero id is the work on topology.
func (f *follower) settled(id cluster.QueueID, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.moving, id)
	delete(f.refused, id)
	// These may pass, as when a worker is still declaring its delay levels.
	if errors.Is(err, run.ErrRefused) || errors.Is(err, run.ErrWaiting) || errors.Is(err, broker.ErrUnreachable) {
		f.refused[id] = text.Error(err)
	} else if f.err == nil {
		f.err = err
	}
}

// behind reports whether the last work on topology was refused.
func (f *follower) behind() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.ofQueue() && f.refused[cluster.QueueID{}] != ""
}

func (f *follower) busy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.moving) > 0
}

func (f *follower) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// refusal says why some queue cannot be moved yet, or is "".
func (f *follower) refusal() (why string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, reason := range f.refused {
		why = min(cmp.Or(why, reason), reason)
	}
	return why
}

func (f *follower) close() {
	f.cancel()
	f.work.Wait()
	if f.heartbeat != nil {
		f.heartbeat.Release()
	}
}

// tidy removes what a move that was cut short has left, in either direction. No later one does if its queue is empty.
func (f *follower) tidy(ctx context.Context, s *Status) error {
	var moves []transfer.Move
	for _, pair := range s.Queues {
		if leaving, arriving := s.Ends(pair); leaving.Exists() && arriving.Exists() {
			moves = append(moves, f.move(leaving.QueueID), transfer.Move{From: arriving.QueueID, To: leaving.QueueID})
		}
	}
	return transfer.Tidy(ctx, f.env, moves...)
}

// giveUp lets the moves under way end, and says what stands then.
func (f *follower) giveUp(ctx context.Context, refilled bool) error {
	f.work.Wait()
	status, err := f.read(ctx, true)
	if err := cmp.Or(f.failure(), err); err != nil {
		return err
	}
	totals := status.totals()
	f.env.Count("remaining", totals.ready+totals.unacked)
	waits := status.waits()
	if firm := slice.Filter(waits, func(w waitReason) bool { return w.firm }); firm != nil {
		waits = firm
	} else if refilled && status.ofQueue() {
		waits = []waitReason{status.publishersWait()}
	}
	if refusal := f.refusal(); refusal != "" {
		waits = append(waits, waitReason{what: "this to be put right: " + refusal})
	}
	if len(waits) == 0 {
		waits = []waitReason{{what: "the queues to stay empty"}}
	}
	next := strings.TrimSpace(waits[0].next + " Then run this again; --wait DURATION keeps following meanwhile.")
	return text.Fail(run.ErrWaiting, "Waiting for %s. %s", strings.Join(reasons(waits), "; and for "), next)
}
