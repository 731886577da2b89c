package steps

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Deletion is the step that deletes a queue. As it stands it refuses one with a message or a consumer; DeleteQueue
// makes that step with its way back. Make any other with plan.NewStep.
type Deletion struct {
	cluster.QueueID
	// Type, if given, spares a queue of another type that has taken the name, as after a migration in place.
	Type cluster.QueueType `json:"type,omitempty"`
	// Discard is for a queue of copies, such as a tap. It goes whatever it holds and whoever reads it.
	Discard bool `json:"discard,omitzero"`
	// AtMost is how many messages the operator has agreed to lose with it.
	AtMost int64 `json:"at_most,omitzero"`
	// Unbound refuses a queue that has been bound again, since the binding would go with it.
	Unbound bool          `json:"unbound,omitzero"`
	Guard   *record.Guard `json:"guard,omitempty"`
}

func (Deletion) Kind() string { return "remove-queue" }

func (s Deletion) Done(ctx context.Context, env *run.Env) (bool, error) {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	if err == nil {
		return s.Type != "" && q.Type != s.Type, nil
	}
	return broker.Gone(err)
}

func (s Deletion) Do(ctx context.Context, env *run.Env) error {
	if err := s.Guard.Check(ctx, env); err != nil {
		return err
	}
	if s.Unbound {
		bindings, err := env.Broker.QueueBindings(ctx, s.QueueID)
		if err != nil {
			return err
		}
		if len(bindings) > 0 {
			return run.Refuse("%s has been bound to %s again; stop the client that does so, and run this again",
				s.QueueID, bindings[0].Source)
		}
	}
	if s.Discard {
		return RemoveQueue(ctx, env, s.QueueID, Whatever)
	}
	if found, err := RemoveUnstarted(ctx, env, s.QueueID); found || err != nil {
		return err
	}
	if err := RefuseUnstarted(ctx, env, s.QueueID); err != nil {
		return err
	}
	return RemoveQueue(ctx, env, s.QueueID, s.AtMost)
}

const (
	// Whatever lets RemoveQueue discard all that a queue holds.
	Whatever = math.MaxInt64
	// OnlyConsumers lets RemoveQueue cancel consumers, but discard no message that it can count.
	OnlyConsumers = -1
)

// lettingGo is how long a queue gets to notice that a consumer has closed, and to hand on its last dead letters.
const lettingGo = 3 * time.Second

// RemoveQueue is the one way in which warren deletes a queue. It counts afresh, and refuses if the queue
// holds more than mayHold messages; with 0, also if it has a consumer or cannot be counted. What goes with
// it is entered in the account.
func RemoveQueue(ctx context.Context, env *run.Env, id cluster.QueueID, mayHold int64) error {
	q, err := env.Broker.Queue(ctx, id)
	if exists, err := broker.Found(err); !exists {
		return err
	}
	policy, err := ownPolicy(ctx, env, id)
	if err != nil {
		return err
	}
	var h cluster.Holdings
	if mayHold == 0 {
		err = RefuseUnlessEmpty(ctx, env, id)
	} else if h, err = env.Holdings(ctx, id); h.Total().Value > max(mayHold, 0) {
		err = run.Refuse("%s now holds %s, more than the %s confirmed; look at it, and plan again",
			id, h, text.Number(max(mayHold, 0)))
	} else if errors.Is(err, amqp.ErrNoCount) && mayHold == Whatever {
		err = nil
	} else if errors.Is(err, amqp.ErrNoCount) {
		err = run.Refuse("%s was not deleted, since %w", id, err)
	}
	if _, err := broker.Found(err); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if policy != nil { // first, since nothing would come back for it once the queue is gone
		if _, err := broker.Found(env.Broker.DeletePolicy(ctx, id.Vhost, policy.Name, false)); err != nil {
			return err
		}
	}
	if err := env.Broker.DeleteQueue(ctx, id, mayHold == 0 && q.Type == cluster.Classic); err != nil {
		return err
	}
	lost := h.Total().Value
	return env.Account(plan.Entry{QueueID: id, Tally: plan.Tally{Taken: lost, Discarded: lost}})
}

// RefuseUnlessEmpty is the last look before queues are deleted. It passes only if each is gone, or has no message of
// any kind and no consumer.
func RefuseUnlessEmpty(ctx context.Context, env *run.Env, ids ...cluster.QueueID) error {
	var refusal error
	err := env.Until(ctx, lettingGo, "a count", func(ctx context.Context) (bool, error) {
		counts, err := env.Conn.Count(ctx, cluster.Counting{Queues: ids})
		if refusal = err; err != nil {
			return errors.Is(err, broker.ErrOtherCluster), nil
		}
		for _, id := range slices.SortedFunc(maps.Keys(counts), cluster.QueueID.Compare) {
			switch h := counts[id]; {
			case !h.Empty():
				refusal = run.Refuse("%s holds %s, so it was not deleted; deal with them, and run this again", id, h)
			case h.Consumers.Value > 0:
				refusal = run.Refuse("%s has %s, so it was not deleted; stop them, and run this again",
					id, text.Count(h.Consumers.Value, "consumer"))
			default:
				continue
			}
			break
		}
		return refusal == nil, nil
	})
	if errors.Is(err, run.ErrTimedOut) || err == nil {
		return refusal
	}
	return err
}
