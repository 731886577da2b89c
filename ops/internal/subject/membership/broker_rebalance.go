package membership

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// The broker's rebalance gives no progress or result, so it counts as over when leaders have stopped moving.
const (
	quietPeriod    = 4 * time.Second
	rebalanceLimit = 30 * time.Minute
	readyLimit     = 30 * time.Second
)

type brokerRebalance struct{}

func (brokerRebalance) Kind() string { return "broker-rebalance" }

func (brokerRebalance) Run(ctx context.Context, env *run.Env) error {
	var now map[string]int
	var nodes []string
	var even bool
	read := func(ctx context.Context) error {
		s, err := readLeaders(ctx, env)
		if err != nil {
			return err
		}
		var share int
		now, share = leaderCounts(s)
		nodes = s.NodeNames()
		even = !slices.ContainsFunc(nodes, func(node string) bool { return now[node] > share })
		return nil
	}
	if err := awaitSuccessors(ctx, env); err != nil {
		return err
	}
	if err := read(ctx); err != nil {
		return err
	}
	before, last, changed := now, now, time.Now()
	if err := env.Broker.Rebalance(ctx); err != nil {
		return err
	}
	err := env.Until(ctx, rebalanceLimit, "the leaders to settle", func(ctx context.Context) (bool, error) {
		if err := read(ctx); err != nil {
			return false, err
		}
		if !maps.Equal(now, last) {
			last, changed = now, time.Now()
		}
		env.Progress("the broker is moving leaders", plan.Progress{})
		return even || time.Since(changed) > env.Limit(quietPeriod), nil
	})
	short := cluster.ShortNodes(nodes)
	change := func(node string) string { return fmt.Sprintf("%s %d → %d", short[node], before[node], now[node]) }
	env.Note("Leaders: %s", strings.Join(slice.Map(nodes, change), ", "))
	if err == nil && !even && maps.Equal(before, now) {
		return errors.New("the broker accepted the rebalance and moved no leader; " +
			"another may be running, so try again, or set --node-command")
	}
	return err
}

func readLeaders(ctx context.Context, env *run.Env) (*cluster.Snapshot, error) {
	s, err := env.Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues}})
	if err != nil || !s.Has(cluster.PartNodes, cluster.PartQueues) {
		return nil, errors.Join(err, errors.New("the leaders cannot be read"))
	}
	return s, nil
}

// awaitSuccessors waits for the members that the broker may pick. It hands a queue to one
// that is behind all the same, and the queue then stalls until the handover times out.
func awaitSuccessors(ctx context.Context, env *run.Env) error {
	var behind []string
	err := env.Until(ctx, readyLimit, "every member to catch up", func(ctx context.Context) (bool, error) {
		s, err := readLeaders(ctx, env)
		if err != nil {
			return false, err
		}
		leaders, share := leaderCounts(s)
		movable := cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool { return isQuorum(q) && leaders[q.Leader] > share })
		if s, err = env.Broker.Extend(ctx, s, cluster.Want{Raft: movable}); err != nil {
			return false, err
		}
		behind = nil
		for _, id := range movable {
			if q, _ := s.Queue(id); groupOf(s, q).catchingUp != nil {
				behind = append(behind, id.String())
			}
		}
		return behind == nil, nil
	})
	if errors.Is(err, run.ErrTimedOut) && behind != nil {
		return run.Refuse("a member of %s is still catching up, and the broker's rebalance could stall the queue; "+
			"try again later, or set --node-command", text.List(behind, 3))
	}
	return err
}
