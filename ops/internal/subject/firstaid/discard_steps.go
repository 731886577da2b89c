package firstaid

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// A purge of millions of messages takes a while.
	purgeLimit = 5 * time.Minute
	countLimit = 5 * time.Second
	// statisticsLimit is time enough for the statistics to show a change.
	statisticsLimit = 30 * time.Second
)

// reach gives the way to a queue, once that has answered.
func reach(ctx context.Context, conn *run.Conn, id cluster.QueueID) (amqp.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, countLimit)
	defer cancel()
	endpoint, err := transfer.Endpoint(ctx, conn, id.Vhost)
	if err != nil {
		return endpoint, err
	}
	_, err = endpoint.Count(ctx, id.Name)
	return endpoint, err
}

type purge struct{ cluster.QueueID }

func (purge) Kind() string { return "purge-queue" }

// Run purges over AMQP, where the broker answers with how many it discarded.
func (s purge) Run(ctx context.Context, env *run.Env) error {
	if env.Resumed {
		return run.Refuse("an earlier attempt may have purged %s, and what it holds now may be new; look at it, "+
			"and plan a new purge", s.QueueID)
	}
	endpoint, err := reach(ctx, env.Conn, s.QueueID)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, amqp.ErrNoQueue):
		return run.Refuse("%s no longer exists", s.QueueID)
	case errors.Is(err, broker.ErrOtherCluster), errors.Is(err, amqp.ErrNoCount):
		return run.Refuse("%s was not purged: %w", s.QueueID, err)
	case err != nil:
		return s.overHTTP(ctx, env)
	}
	before, err := env.Glance(ctx, s.QueueID)
	if err != nil {
		return run.Refuse("%s was not purged, since it could not be counted: %w", s.QueueID, err)
	}
	overview, err := env.Broker.Overview(ctx)
	if err != nil {
		return run.Refuse("%s was not purged: %w", s.QueueID, err)
	}
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), purgeLimit)
	defer cancel()
	purged, err := endpoint.Purge(writing, s.Name)
	if errors.Is(err, amqp.ErrDenied) || errors.Is(err, amqp.ErrNoQueue) || errors.Is(err, broker.ErrOtherCluster) {
		return run.Refuse("%s was not purged: %w", s.QueueID, err)
	} else if err != nil {
		return text.Fail(run.ErrUnknown, "the purge of %s was not answered: %w; look at the queue", s.QueueID, err)
	}
	env.Count("purged", purged)
	return s.account(env, purged, before.Total().Value-purgeable(before, overview.Version).Total().Value)
}

func (s purge) account(env *run.Env, discarded, left int64) error {
	return env.Account(plan.Entry{
		QueueID: s.QueueID, Tally: plan.Tally{Taken: discarded, Discarded: discarded, Left: left},
	})
}

// overHTTP serves an operator who reaches only the management port.
func (s purge) overHTTP(ctx context.Context, env *run.Env) error {
	overview, err := env.Broker.Overview(ctx)
	if err != nil {
		return err
	}
	totals := func(ctx context.Context) (cluster.Holdings, error) {
		queues, err := env.Broker.Totals(ctx, s.Vhost, []string{s.Name})
		q := queues[s.Name]
		return q.Holdings(), err
	}
	before, err := totals(ctx)
	if err != nil {
		return err
	}
	if err := env.Broker.PurgeQueue(context.WithoutCancel(ctx), s.QueueID); err != nil {
		return err
	}
	goes := purgeable(before, overview.Version).Total().Value
	err = env.Until(ctx, statisticsLimit, "the broker's counts to show the purge",
		func(ctx context.Context) (bool, error) {
			after, err := totals(ctx)
			left := purgeable(after, overview.Version).Total()
			return left.Known && left.Value < max(goes, 1), err
		})
	if err != nil {
		return text.Fail(run.ErrUnknown, "the broker accepted the purge, but warren %w", err)
	}
	env.Note("AMQP could not be reached, so there is no exact count; the account has the last one before the purge")
	return s.account(env, goes, before.Total().Value-goes)
}

type deleteQueue struct {
	cluster.QueueID
	Type     cluster.QueueType `json:"type"`
	Messages int64             `json:"messages"`
	// Idle is set if the queue was confirmed as empty and without a consumer.
	Idle bool `json:"idle,omitzero"`
}

// mayHold does not bound a queue that was confirmed with messages, or one that grows could never be deleted.
func (s deleteQueue) mayHold() int64 {
	switch {
	case s.Idle:
		return 0
	case s.Messages == 0:
		return steps.OnlyConsumers
	}
	return steps.Whatever
}

func (deleteQueue) Kind() string { return "delete-queue" }

// Run deletes at most once, since a client may declare the queue again at any moment.
func (s deleteQueue) Run(ctx context.Context, env *run.Env) error {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	switch {
	case errors.Is(err, broker.ErrNotFound):
		return nil
	case err != nil:
		return err
	case env.Resumed:
		if found, err := steps.RemoveUnstarted(ctx, env, s.QueueID); found || err != nil {
			return err
		}
		return run.Refuse("an earlier attempt may have deleted %s, and this may be a new queue; look at it, "+
			"and plan a new deletion", s.QueueID)
	case q.Type != s.Type:
		return run.Refuse("%s is now a %s queue, not the %s one that was confirmed", s.QueueID, q.Type, s.Type)
	}
	if err := steps.RemoveQueue(ctx, env, s.QueueID, s.mayHold()); err != nil {
		return err
	}
	err = env.Until(ctx, countLimit, s.String()+" to go", func(ctx context.Context) (bool, error) {
		_, err := env.Broker.Queue(ctx, s.QueueID)
		return broker.Gone(err)
	})
	if errors.Is(err, run.ErrTimedOut) {
		return text.Fail(run.ErrUnknown,
			"the broker accepted the deletion, but still lists %s; most likely a client has declared it again", s.QueueID)
	}
	return err
}
