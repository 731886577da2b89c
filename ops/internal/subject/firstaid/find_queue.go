package firstaid

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// findQueue gives the queues of one's vhost, and what they are judged by. A name that no queue there has may be
// written as warren prints it, as shop/emails, and id is then set to that queue.
func findQueue(ctx context.Context, env *catalogue.Env, id *cluster.QueueID) (base *cluster.Snapshot, err error) {
	if env.Watched != nil {
		_, err = env.Look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}})
		base = env.Watched.Snapshot
	} else { // its counts come with its figures, and the listing's hang beside a frozen node
		parts := slice.Filter(cluster.CauseParts, func(part cluster.Part) bool { return part != cluster.PartBacklog })
		base, err = env.Observe(ctx, "", cluster.Want{
			Parts: append(parts, cluster.PartUnroutable), Vhost: id.Vhost, Timeline: true,
		})
	}
	if err != nil {
		return nil, err
	}
	// A vhost that could not be read lacks no queue. In one that does, this is to say where else it is.
	if _, listed := base.Queue(*id); !listed && env.Watched == nil && base.Has(cluster.PartQueues) {
		if base, err = env.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartQueues}}); err != nil {
			return nil, err
		}
		if meant := printedAs(base, *id); len(meant) == 1 {
			*id = meant[0]
			return findQueue(ctx, env, id)
		} else if len(meant) > 1 {
			return nil, plan.BadInput("%q could be %s; give the vhost with --vhost", id.Name,
				text.List(slice.Map(meant, func(q cluster.QueueID) string {
					return fmt.Sprintf("the queue %q of vhost %q", q.Name, q.Vhost)
				}), 3))
		}
	}
	if err = base.Missing(cluster.PartQueues); err == nil {
		_, err = plan.Side{Snapshot: base}.FindQueue(*id)
	}
	return base, err
}

// printedAs lists the queues that warren prints as the name that was typed. The default vhost stands for any.
func printedAs(s *cluster.Snapshot, typed cluster.QueueID) []cluster.QueueID {
	return cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool {
		return q.String() == typed.Name && (typed.Vhost == "/" || typed.Vhost == q.Vhost)
	})
}
