package membership

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// nodesLifetime lets the lanes of a run share one listing of the nodes.
const nodesLifetime = time.Second

type nodeCache struct {
	mu     sync.Mutex
	nodes  []cluster.Node
	readAt time.Time
}

func (cache *nodeCache) read(ctx context.Context, env *run.Env, maxAge time.Duration) ([]cluster.Node, error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.readAt) >= maxAge {
		nodes, err := env.Broker.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		cache.nodes, cache.readAt = nodes, time.Now()
	}
	return cache.nodes, nil
}

// reading is one queue as it is at this moment.
type reading struct {
	*cluster.Snapshot
	group
	leader string
	raft   []cluster.RaftMember
}

// readQueue needs one request while all members' nodes are up, since the Raft
// state names the members too. Otherwise the listing and the nodes have to do.
func readQueue(ctx context.Context, env *run.Env, id cluster.QueueID) (reading, error) {
	raft, err := env.Broker.Raft(ctx, id)
	if broker.Lost(err) || ctx.Err() != nil {
		return reading{}, errors.Join(err, ctx.Err())
	}
	q, maxAge := cluster.Queue{QueueID: id, Type: cluster.Quorum}, nodesLifetime
	detail := cluster.QueueDetail{QueueID: id, Raft: raft}
	for _, member := range raft {
		q.Members = append(q.Members, member.Node)
	}
	if leader, ok := cluster.RaftLeader(raft); ok {
		q.Leader = leader.Node
	}
	if len(raft) == 0 {
		detail.Raft, detail.RaftError, maxAge = nil, "unreadable", 0
		if q, err = env.Broker.Queue(ctx, id); err != nil {
			return reading{}, err
		}
		if !isQuorum(&q) {
			return reading{}, run.Refuse("it is now a %s queue", q.Type)
		}
	}
	nodes, err := run.Shared(env, "nodes", func() *nodeCache { return &nodeCache{} }).read(ctx, env, maxAge)
	s := &cluster.Snapshot{Nodes: nodes, Queues: []cluster.Queue{q}, Details: []cluster.QueueDetail{detail}}
	return reading{s, groupOf(s, &q), q.Leader, raft}, err
}

// observeMembers leaves the Raft state of many queues to the steps, which read it anyway.
// Where members will be copied, it weighs the deepest backlogs in bytes.
func observeMembers(
	ctx context.Context, c *observe.Clusters, copies bool, more ...cluster.Part,
) (plan.Observation, error) {
	want := cluster.Want{Parts: append([]cluster.Part{cluster.PartNodes, cluster.PartQueues}, more...)}
	if copies {
		want.Parts = append(want.Parts, cluster.PartBacklog)
	}
	o, err := c.Main(ctx, want)
	if err != nil || !copies {
		return o, err
	}
	const most = 100
	deep := slice.Filter(o.Main().Queues, func(q cluster.Queue) bool { return isQuorum(&q) && q.Messages.Value > 0 })
	slices.SortStableFunc(deep, func(a, b cluster.Queue) int { return cmp.Compare(b.Messages.Value, a.Messages.Value) })
	return o, c.Deepen(ctx, o, cluster.Want{Details: cluster.QueueIDs(deep[:min(len(deep), most)], isQuorum)})
}
