package steps

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
)

// The broker abandons a declaration or a deletion when its HTTP client goes away. What is
// left is listed as a running quorum queue with a leader, but never elects one: declaring
// it again does nothing, and a binding to it would stall its exchange's publishers.

const unstartedLimit = 5 * time.Second

// Unstarted reports whether a quorum queue has no log on any member although all their
// nodes are in service. It is false where that cannot be seen.
func Unstarted(ctx context.Context, conn *run.Conn, id cluster.QueueID) bool {
	ctx, cancel := context.WithTimeout(ctx, unstartedLimit)
	defer cancel()
	members, err := conn.Broker.Raft(ctx, id)
	if err != nil || len(members) == 0 || slices.ContainsFunc(members, mayHoldALog) {
		return false
	}
	nodes, err := conn.Broker.Nodes(ctx)
	for _, m := range members {
		if !slices.ContainsFunc(nodes, func(n cluster.Node) bool { return n.Name == m.Node && n.Serving() }) {
			return false
		}
	}
	return err == nil
}

func mayHoldALog(m cluster.RaftMember) bool {
	return m.State != "noproc" && (m.State != "follower" || m.LastLogIndex != cluster.Known[int64](0))
}

// staysUnstarted looks twice, since the members of a node that has only just started are not running yet either.
func staysUnstarted(ctx context.Context, env *run.Env, id cluster.QueueID) (bool, error) {
	if !Unstarted(ctx, env.Conn, id) {
		return false, nil
	}
	err := run.Pause(ctx, env.Limit(unstartedLimit))
	return err == nil && Unstarted(ctx, env.Conn, id), err
}

// RefuseUnstarted fails for a quorum queue that would confirm nothing.
func RefuseUnstarted(ctx context.Context, env *run.Env, id cluster.QueueID) error {
	if stays, err := staysUnstarted(ctx, env, id); !stays {
		return err
	}
	return run.Refuse("%s has no running member, as when its declaration or deletion was cut off; "+
		"resume the run that was cut off, or delete the queue, and try again", id)
}

// RemoveUnstarted clears what warren's own unfinished declaration or deletion of a quorum queue left behind.
func RemoveUnstarted(ctx context.Context, env *run.Env, id cluster.QueueID) (found bool, err error) {
	if !env.MayBeHalfDone() {
		return false, nil
	}
	if stays, err := staysUnstarted(ctx, env, id); !stays {
		return false, err
	}
	return true, env.Broker.DeleteQueue(context.WithoutCancel(ctx), id, false)
}
