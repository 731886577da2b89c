package firstaid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type closeConnection struct {
	Name string `json:"name"`
}

func (closeConnection) Kind() string { return "close-connection" }

func (s closeConnection) Done(ctx context.Context, env *run.Env) (bool, error) {
	open, err := env.Broker.OpenConnections(ctx)
	return err == nil && !slices.ContainsFunc(open, func(c cluster.Connection) bool { return c.Name == s.Name }), err
}

func (s closeConnection) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.CloseConnection(ctx, s.Name)
}

// closeConnections is one step for thousands, since each look at which are open lists them all.
type closeConnections struct {
	Names []string `json:"names"`
}

func (closeConnections) Kind() string { return "close-connections" }

func (s closeConnections) Run(ctx context.Context, env *run.Env) error {
	// limit outlasts the 30 s for which the broker waits for a client to agree.
	const limit = 90 * time.Second
	var left []string
	closed := func(ctx context.Context) (bool, error) {
		listed, err := env.Broker.OpenConnections(ctx)
		if open := namesOf(listed); err == nil {
			left = slice.Filter(s.Names, func(name string) bool { return open[name] })
		}
		return len(left) == 0, err
	}
	if done, err := closed(ctx); done || err != nil {
		return err
	}
	open := len(left)
	defer func() { env.Count("closed", int64(open-len(left))) }()

	var asked atomic.Int64
	group, closing := errgroup.WithContext(ctx)
	group.SetLimit(broker.Concurrency)
	for _, name := range left {
		group.Go(func() error {
			if closing.Err() != nil {
				return closing.Err()
			}
			err := env.Broker.CloseConnection(context.WithoutCancel(ctx), name)
			env.Progress("closing", plan.Progress{Done: asked.Add(1), Total: int64(open), Unit: "connection"})
			if errors.Is(err, broker.ErrCrashed) { // as it does for one that ends by itself just then
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		_, _ = closed(context.WithoutCancel(ctx)) // for the count
		return err
	}
	if err := env.Until(ctx, limit, "the connections to close", closed); err != nil {
		return fmt.Errorf("%s still open, such as %s: %w", text.CountVerb(len(left), "connection", "is", "are"),
			text.List(left, 2), err)
	}
	return nil
}
