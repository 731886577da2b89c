package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// idleLimit covers a closed consumer, or a dead link, that the queue has not noticed yet.
	idleLimit = 45 * time.Second
	// roomLimit is how long a move waits for consumers to make room in a full queue.
	roomLimit = 30 * time.Second
)

// idle waits until some queues have no consumer, and so have all their messages back.
func idle(vhost string, queues ...string) steps.Quiet {
	return steps.Quiet{Vhost: vhost, Queues: queues, Until: steps.NoConsumers, Limit: idleLimit}
}

// awaitBacklog checks the guard, waits until the queue is idle, and reports whether it has messages to move.
func (g guard) awaitBacklog(ctx context.Context, env *run.Env, queue string) (some bool, err error) {
	if err := g.check(ctx, env.Conn); err != nil {
		return false, err
	}
	left, err := idle(g.Vhost, queue).Require(ctx, env)
	return err == nil && left.Messages != 0, err
}

// moveQueue empties a queue that nobody else may consume into one that may have room for only a part at a time.
type moveQueue struct {
	guard
	From   cluster.QueueID `json:"from"`
	To     cluster.QueueID `json:"to"`
	ToRole plan.Role       `json:"to_role"`
	timing
}

// timing says where in a promotion a move is, if it is in one.
type timing struct {
	// Early is for before clients are let in. What cannot be moved then is left for a later step.
	Early bool `json:"early,omitzero"`
	// Late is for when they have been.
	Late bool `json:"late,omitzero"`
}

func (moveQueue) Kind() string { return "dr-hand-over" }

func (s moveQueue) Run(ctx context.Context, env *run.Env) error {
	if err := errors.Join(s.check(ctx, env.Conn), s.check(ctx, env.Cluster(s.ToRole))); err != nil {
		return err
	}
	move := transfer.Move{From: s.From, To: s.To, ToRole: s.ToRole, Succeeds: !isAside(s.From.Name)}
	return s.untilEmpty(ctx, env, s.From, s.ToRole, func() (cluster.QueueID, error) { return s.To, move.Run(ctx, env) })
}

// untilEmpty repeats a move that ends at a full queue, for as long as consumers make room. The move names that queue.
func (t timing) untilEmpty(
	ctx context.Context, env *run.Env, from cluster.QueueID, toRole plan.Role, move func() (cluster.QueueID, error),
) error {
	var to cluster.QueueID
	least, since := int64(-1), time.Now()
	for pass := 1; ; pass++ {
		left, err := idle(from.Vhost, from.Name).Require(ctx, env)
		if err == nil && left.Messages > 0 {
			to, err = move()
		} else if err == nil && !t.Early { // a move that was cut short may have emptied it
			err = transfer.Tidy(ctx, env, transfer.Move{From: from, To: from, ToRole: toRole})
		}
		if least < 0 || left.Messages < least {
			least, since = left.Messages, time.Now()
		}
		switch full := errors.Is(err, mover.ErrFull) || errors.Is(err, amqp.ErrRejected); {
		case err == nil || ctx.Err() != nil:
			return err
		case t.Early && full:
			env.Note("%s is full, so the rest of %s follows once clients are let in", to, from.Name)
			return nil
		case t.Early:
			env.Note("Some of %s must wait until clients are let in: %s", from, text.Error(err))
			return nil
		case !full:
			return err
		case time.Since(since) > env.Limit(roomLimit) && t.Late:
			return text.Fail(run.ErrWaiting,
				"%s is promoted and serves clients, but %s is full, so %s wait in %s; "+
					"once its consumers have made room, finish with `warren resume`",
				env.Access.Name, to, text.Count(left.Messages, "message"), from.Name)
		case time.Since(since) > env.Limit(roomLimit):
			return text.Fail(run.ErrWaiting,
				"%s on %s is full, so messages wait in %s on %s; once its consumers have made room, finish with `warren resume`",
				to, env.Cluster(toRole).Access.Name, from.Name, env.Access.Name)
		case pass == 2:
			env.Note("%s is full, so %s waits for its consumers to make room", to.Name, from.Name)
		}
		if err := run.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

const (
	checkHeld = "held-messages"
	// heldLimit is how long a drain waits for dead letters to be handed on, and for retries to come due.
	heldLimit = 30 * time.Second
)

// drainQueues moves what some queues hold to the other cluster, until it sees them all empty at once.
// A message can expire into one that was emptied before.
type drainQueues struct {
	guard
	// Queues maps each to the other cluster's.
	Queues map[string]string `json:"queues"`
	// ToRole is that cluster. Empty is the standby.
	ToRole plan.Role `json:"to_role,omitempty"`
}

func (drainQueues) Kind() string { return "dr-sweep" }

func (s drainQueues) Run(ctx context.Context, env *run.Env) error {
	const rounds = 10
	began := time.Now()
	// The queues are counted one after another, so a message on its way between two can escape one count.
	for round, clean := 1, 0; ; round++ {
		counts, err := env.Conn.Count(ctx, cluster.Counting{Queues: s.ids(), Quick: clean > 0})
		if err != nil {
			return err
		}
		moved, err := s.moveReady(ctx, env, counts)
		switch stuck := s.stuck(env, counts); {
		case err != nil:
			return err
		case moved.Name != "" && round >= rounds && time.Since(began) > env.Limit(heldLimit):
			return fmt.Errorf("messages still arrive in %s on %s; stop what publishes there, and run this again",
				moved, env.Access.Name)
		case moved.Name != "":
			clean = 0
		case stuck.Name == "":
			if clean++; clean == 2 {
				return errors.Join(s.accountLeft(env, counts), s.tidy(ctx, env))
			}
		case time.Since(began) > env.Limit(heldLimit):
			return errors.Join(s.accountLeft(env, counts), text.Fail(run.ErrWaiting,
				"%s on %s still holds %s, which cannot be moved yet; see `warren why`, and run this again. "+
					"To leave dead letters and retries there, add --accept %s", stuck, env.Access.Name, counts[stuck], checkHeld))
		default:
			if clean = 0; run.Pause(ctx, time.Second) != nil {
				return ctx.Err()
			}
		}
	}
}

func (s drainQueues) ids() []cluster.QueueID { return slice.Map(slice.Keys(s.Queues), s.id) }

// tidy is for the queues that a move which was cut short has emptied.
func (s drainQueues) tidy(ctx context.Context, env *run.Env) error {
	return transfer.Tidy(ctx, env, slice.Map(s.ids(), func(id cluster.QueueID) transfer.Move {
		return transfer.Move{From: id, To: s.id(s.Queues[id.Name]), ToRole: cmp.Or(s.ToRole, plan.Standby)}
	})...)
}

type counts = map[cluster.QueueID]cluster.Holdings

// moveReady names one of the queues that had something to move.
func (s drainQueues) moveReady(ctx context.Context, env *run.Env, counts counts) (moved cluster.QueueID, err error) {
	for _, id := range s.ids() {
		if h := counts[id]; err == nil && h.Ready.Value+h.Consumers.Value > 0 {
			move := moveQueue{guard: s.guard, From: id, To: s.id(s.Queues[id.Name]), ToRole: cmp.Or(s.ToRole, plan.Standby)}
			moved, err = id, move.Run(ctx, env)
		}
	}
	return moved, err
}

// stuck names a queue that is not known to be empty, but for held messages that the operator has agreed to leave.
func (s drainQueues) stuck(env *run.Env, counts counts) cluster.QueueID {
	accepted, _ := env.Plan.AcceptedFor(checkHeld)
	for _, id := range s.ids() {
		h, exists := counts[id]
		if accepted[plan.Object{Vhost: id.Vhost, Name: id.Name}] {
			h.Held.Value = 0
		}
		if exists && !h.Empty() {
			return id
		}
	}
	return cluster.QueueID{}
}

func (s drainQueues) accountLeft(env *run.Env, counts counts) (err error) {
	for _, id := range s.ids() {
		if left := counts[id].Total().Value; left > 0 {
			err = errors.Join(err, env.Account(plan.Entry{QueueID: id, Tally: plan.Tally{Left: left}}))
		}
	}
	return err
}
