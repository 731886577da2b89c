package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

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
				return s.accountLeft(env, counts)
			}
		case time.Since(began) > env.Limit(heldLimit):
			return errors.Join(s.accountLeft(env, counts), run.Mark(run.ErrWaiting,
				"%s on %s still holds %s, which cannot be moved yet; see `warren why`, and run this again. "+
					"To leave dead letters and retries there, add --accept %s", stuck, env.Access.Name, counts[stuck], checkHeld))
		default:
			if clean = 0; run.Pause(ctx, time.Second) != nil {
				return ctx.Err()
			}
		}
	}
}

func (s drainQueues) ids() []cluster.QueueID { return resource.Map(sortedKeys(s.Queues), s.id) }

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
