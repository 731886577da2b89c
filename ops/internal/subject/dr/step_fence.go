package dr

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
)

func connectionLimit(ctx context.Context, env *run.Env, user string) (cluster.Opt[int64], error) {
	limits, err := env.Broker.Limits(ctx, true)
	limit, set := limits[user][maxConnections]
	return cluster.Opt[int64]{Value: limit, Known: set}, err
}

type onUser struct {
	guard
	User string `json:"user"`
}

// fenceUser keeps a user from opening connections. Its record comes first, so that the old limit is never lost.
type fenceUser onUser

func (fenceUser) Kind() string { return "dr-fence" }

func (s fenceUser) Done(ctx context.Context, env *run.Env) (bool, error) {
	limit, err := connectionLimit(ctx, env, s.User)
	return limit == cluster.Known[int64](0), err
}

func (s fenceUser) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	limit, err := connectionLimit(ctx, env, s.User)
	if err != nil {
		return err
	}
	kept := fenceRecord{Since: time.Now().UTC(), By: env.Operator}
	if limit.Known {
		kept.Limit = &limit.Value
	}
	if err := record.Write(ctx, env.Broker, fenceRecords, s.User, kept); err != nil && !s.accepts(err) {
		return err
	}
	return env.Broker.SetLimit(ctx, true, s.User, maxConnections, cluster.Known[int64](0))
}

// unfenceUser gives a user that warren fenced its old limit back.
type unfenceUser onUser

func (unfenceUser) Kind() string { return "dr-lift-fence" }

func (s unfenceUser) Done(ctx context.Context, env *run.Env) (bool, error) {
	kept, err := record.Read(ctx, env.Broker, fenceRecords, s.User)
	if s.accepts(err) { // the record stays
		still, err := fenceUser(s).Done(ctx, env)
		return !still && err == nil, err
	}
	return !kept.Readable && err == nil, err
}

func (s unfenceUser) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	kept, err := record.Read(ctx, env.Broker, fenceRecords, s.User)
	if err != nil && !s.accepts(err) {
		return err
	}
	var limit cluster.Opt[int64]
	if kept.Value.Limit != nil {
		limit = cluster.Known(*kept.Value.Limit)
	}
	// The record goes only once the fence is seen gone. A limit that somebody has set since stays.
	err = env.Until(ctx, 10*time.Second, "the fence of "+s.User+" to go", func(ctx context.Context) (bool, error) {
		if still, err := fenceUser(s).Done(ctx, env); !still {
			return true, err
		}
		return false, env.Broker.SetLimit(ctx, true, s.User, maxConnections, limit)
	})
	if err != nil || kept.Fault != nil {
		return err
	}
	return record.Delete(ctx, env.Broker, fenceRecords, s.User)
}

// disconnect closes a fenced user's connections, and again for one that was opening as the fence went up.
type disconnect onUser

func (disconnect) Kind() string { return "dr-disconnect" }

func (s disconnect) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	return env.Until(ctx, time.Minute, "the connections of "+s.User+" to close", func(ctx context.Context) (bool, error) {
		open, err := env.Broker.UserConnections(ctx, s.User)
		if err != nil || len(open) == 0 {
			return true, err
		}
		return false, env.Broker.CloseUserConnections(ctx, s.User)
	})
}

// closePublishers closes the publishers first, and gives the consumers a moment to finish.
// An acknowledgement that crosses the closing of its connection is lost, and its message comes again.
type closePublishers struct {
	guard
	Users  []string `json:"users"`
	Queues []string `json:"queues"`
}

const (
	finishLimit = 5 * time.Second
	lastAcks    = 500 * time.Millisecond
)

func (closePublishers) Kind() string { return "dr-wind-down" }

func (s closePublishers) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	consuming, err := s.close(ctx, env)
	if err != nil || consuming == 0 {
		return err
	}
	finished := steps.Quiet{Vhost: s.Vhost, Queues: s.Queues, Until: steps.Delivered, Limit: finishLimit}
	if _, err = finished.Await(ctx, env, env.Conn); errors.Is(err, run.ErrTimedOut) {
		env.Note("The consumers were still at work, so what each had not acknowledged " +
			"when it was closed will be delivered again")
		return nil
	}
	return errors.Join(err, run.Pause(ctx, lastAcks))
}

// close returns the number of connections that it left, because they consume.
func (s closePublishers) close(ctx context.Context, env *run.Env) (consuming int, err error) {
	consumers, err := s.consumers(ctx, env)
	if err != nil {
		return 0, err
	}
	open, err := env.Broker.OpenConnections(ctx)
	for _, c := range open {
		switch {
		case !slices.Contains(s.Users, c.User):
		case consumers[c.Name]:
			consuming++
		default:
			err = errors.Join(err, env.Broker.CloseConnection(ctx, c.Name))
		}
	}
	return consuming, err
}

// consumers waits until the statistics, which trail, tell each consumer's connection.
func (s closePublishers) consumers(ctx context.Context, env *run.Env) (connections map[string]bool, err error) {
	err = env.Until(ctx, finishLimit, "the consumers' connections", func(ctx context.Context) (bool, error) {
		now, err := env.Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartConsumers}, Vhost: s.Vhost})
		connections = map[string]bool{}
		for _, c := range now.Consumers {
			if slices.Contains(s.Queues, c.Queue.Name) {
				connections[c.Connection] = true
			}
		}
		return !connections[""], err
	})
	if errors.Is(err, run.ErrTimedOut) {
		err = nil
	}
	return connections, err
}
