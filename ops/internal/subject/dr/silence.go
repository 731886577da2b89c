package dr

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// silenceLimit is how long a cluster gets to answer at any of its URLs once all the links from it are down too.
// Without that second witness it gets 7 s for each URL.
const silenceLimit = 3 * time.Second

// readBoth reads each cluster at its own pace. With a limit, it gives up early on one that is silent to all.
func readBoth(
	ctx context.Context, c *observe.Clusters, targets map[plan.Role]string, limit time.Duration,
) (plan.Observation, error) {
	type reading struct {
		ctx    context.Context
		giveUp context.CancelCauseFunc
		o      plan.Observation
		err    error
	}
	readings := map[plan.Role]*reading{plan.Primary: {}, plan.Standby: {}}
	for _, r := range readings {
		r.ctx, r.giveUp = context.WithCancelCause(ctx)
	}
	var wg sync.WaitGroup
	for role, r := range readings {
		wg.Go(func() {
			r.o, r.err = c.Sides(r.ctx, observe.Look{Role: role, Target: targets[role], MayBeLost: true})
			if r.giveUp(nil); r.err == nil {
				r.o, r.err = extend(ctx, c, r.o, cluster.Want{Parts: clusterParts}, limit)
			}
			other := readings[otherRole(role)]
			if conn, err := c.Conn(targets[otherRole(role)]); err == nil && limit > 0 && linksAreDown(r.o.Sides[role]) {
				if silent := conn.Broker.Silent(other.ctx, silenceLimit); silent != nil {
					other.giveUp(silent)
				}
			}
		})
	}
	wg.Wait()
	primary, standby := readings[plan.Primary], readings[plan.Standby]
	primary.o.Sides[plan.Standby] = standby.o.Sides[plan.Standby]
	return primary.o, cmp.Or(primary.err, standby.err)
}

// linksAreDown is true of a cluster that has links of warren's, none of which is connected.
func linksAreDown(side plan.Side) bool {
	if !side.Reachable() {
		return false
	}
	links := slice.Filter(side.Shovels, managed)
	return len(links) > 0 && !slices.ContainsFunc(links, func(s cluster.Shovel) bool { return cluster.LinkAlive(s.State) })
}
