package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var (
	// clusterParts are read of both clusters, in all vhosts.
	clusterParts = []cluster.Part{
		cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartShovels,
		cluster.PartUsers, cluster.PartLimits, cluster.PartConnections, cluster.PartPolicies, cluster.PartVhosts,
		cluster.PartListeners, cluster.PartEndpoints,
	}
	// vhostParts are read of the pair's vhost too, except in an emergency.
	vhostParts = []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartConsumers}
	// plannedParts are what a planned change cannot do without. An unknown backlog is only told as such.
	plannedParts = slice.Filter(slices.Concat(clusterParts, vhostParts), func(p cluster.Part) bool {
		return p != cluster.PartBacklog
	})
)

type pairRequest struct {
	pairName
	vhost string
}

func (r *pairRequest) Params() []command.Param {
	side := func(name string, into *string) command.Param {
		help := "the " + name + ": a context or a management URL"
		return command.Param{Name: name, Into: into, Kind: command.Target, Common: true, Inferred: true, Help: help}
	}
	return []command.Param{
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Common: true, Inferred: true,
			Help: "the vhost, unless the pair has only one"},
		{Name: "pair", Into: &r.name, Shape: "NAME", Inferred: true,
			Help: "a pair from the config, in place of --primary and --standby"},
		side("primary", &r.primary), side("standby", &r.standby),
	}
}

// Observe is for an emergency: it reads no topology, and does without what comes late.
func (r *pairRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.readOriented(ctx, c, impairedLimit, nil)
}

// observePlanned waits for the topology and for fresh counts, which also
// show, before anything changes, whether AMQP leads to each cluster.
func (r *pairRequest) observePlanned(
	ctx context.Context, c *observe.Clusters, queues ...string,
) (plan.Observation, error) {
	o, err := r.readOriented(ctx, c, 0, queues)
	if err == nil {
		o, err = identify(ctx, c, o, r.vhost, plan.Primary, plan.Standby)
	}
	if err == nil {
		o, err = extend(ctx, c, o, cluster.Want{Parts: vhostParts, Vhost: r.vhost}, 0)
	}
	if err != nil {
		return o, err
	}
	return o, countBoth(ctx, c, o, r.vhost)
}

// readOriented leaves the request naming the pair and the vhost, so that the plan can be made again.
func (r *pairRequest) readOriented(
	ctx context.Context, c *observe.Clusters, limit time.Duration, queues []string,
) (o plan.Observation, err error) {
	pair := r.pairName
	if err = pair.resolve(ctx, c); err != nil {
		return o, err
	}
	if o, err = pair.read(ctx, c, limit); err != nil {
		return o, err
	}
	if r.name = pair.name; r.name == "" {
		r.primary, r.standby = o.Sides[plan.Primary].Target, o.Sides[plan.Standby].Target
	}
	r.vhost, err = chooseVhost(o, r.vhost, queues)
	return orient(o, r.vhost), err
}

func chooseVhost(o plan.Observation, given string, queues []string) (string, error) {
	if given != "" {
		for _, side := range o.Sides {
			if side.HasVhost(given) || side.Reachable() && !side.Has(cluster.PartVhosts) {
				return given, nil
			}
		}
		return "", plan.BadInput("no cluster of the pair that answers has a vhost %q; correct --vhost", given)
	}
	last := cluster.QueueID{Vhost: "/"}
	if len(queues) > 0 {
		last.Name = queues[len(queues)-1]
	}
	paired := pairedVhosts(o)
	if _, inDefault := o.Sides[plan.Primary].Queue(last); inDefault || len(paired) == 0 {
		return "/", nil
	}
	if len(paired) > 1 {
		return "", plan.BadInput("the clusters are a pair for the vhosts %s; name one with --vhost", text.List(paired, 9))
	}
	return paired[0], nil
}

// impairedLimit bounds the reading of a cluster that may be half lost, whose statistics then hang for a minute.
const impairedLimit = 15 * time.Second

// read reads both clusters as they were named. One that does not answer is a fact, and two are an error.
func (p pairName) read(ctx context.Context, c *observe.Clusters, limit time.Duration) (plan.Observation, error) {
	if c.Recorded() {
		return plan.Observation{}, plan.BadInput("a recording holds one cluster, and DR needs two; use the live ones")
	}
	o, err := readBoth(ctx, c, map[plan.Role]string{plan.Primary: p.primary, plan.Standby: p.standby}, limit)
	if primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]; err == nil &&
		!primary.Reachable() && !standby.Reachable() {
		return o, fmt.Errorf("neither cluster answers: %s; %s",
			primary.Readings[cluster.PartOverview].Error, standby.Readings[cluster.PartOverview].Error)
	}
	return o, err
}

// extend reads more of the sides that answer. With a limit, it does without what comes later.
func extend(
	ctx context.Context, c *observe.Clusters, o plan.Observation, want cluster.Want, limit time.Duration,
) (plan.Observation, error) {
	limited := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, limit, errors.New("no answer came in time; a node may be frozen"))
		defer cancel()
	}
	primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]
	var wg sync.WaitGroup
	for _, side := range []*plan.Side{&primary, &standby} {
		if conn, err := c.Conn(side.Target); err == nil && side.Reachable() {
			wg.Go(func() { side.Snapshot, _ = conn.Broker.Extend(limited, side.Snapshot, want) }) // it has what failed
		}
	}
	wg.Wait()
	o.Sides = map[plan.Role]plan.Side{plan.Primary: primary, plan.Standby: standby}
	return o, ctx.Err()
}

// identify waits until the connections that would decide a check have names, or prove to be closed. Those that
// come later count as clients, or it would never end where clients come and go. That is not so for warren's own
// user, since a watcher connects for a moment in each round.
func identify(
	ctx context.Context, c *observe.Clusters, o plan.Observation, vhost string, roles ...plan.Role,
) (plan.Observation, error) {
	p, doubtful := newPair(o, vhost), map[plan.Role]map[string]bool{}
	for _, role := range roles {
		doubtful[role] = p.doubtful(p.withRole(role))
	}
	unnamed := func(o plan.Observation) bool {
		return slices.ContainsFunc(roles, func(role plan.Role) bool {
			return slices.ContainsFunc(o.Sides[role].Connections, func(c cluster.Connection) bool {
				return (doubtful[role][c.Name] || c.User == o.Sides[role].User && c.Vhost == vhost) && !c.Described()
			})
		})
	}
	return c.CatchUp(ctx, o, unnamed, func() (plan.Observation, error) {
		return extend(ctx, c, o, cluster.Want{Parts: []cluster.Part{cluster.PartConnections}}, impairedLimit)
	})
}

// dropFalseLeaders corrects the listing for a quorum queue that has lost its log, as 4.2 does when it is killed
// just after the declaration. Such a queue is listed as running under a leader, and as empty.
func dropFalseLeaders(ctx context.Context, c *observe.Clusters, side plan.Side, vhost string) {
	conn, _ := c.Conn(side.Target) // it has just been read
	var group errgroup.Group
	group.SetLimit(broker.Concurrency)
	for i := range side.Queues {
		if q := &side.Queues[i]; q.Vhost == vhost && q.Type == cluster.Quorum && q.Messages.Value == 0 {
			group.Go(func() error {
				if steps.Unstarted(ctx, conn, q.QueueID) {
					q.Leader = ""
				}
				return nil
			})
		}
	}
	_ = group.Wait() // none fails
}

// countBoth puts fresh counts into the sides that answer.
func countBoth(ctx context.Context, c *observe.Clusters, o plan.Observation, vhost string) (err error) {
	for role, side := range o.Sides {
		if err == nil && side.Reachable() {
			o.Sides[role], err = count(ctx, c, side, vhost)
		}
	}
	return err
}

func count(ctx context.Context, c *observe.Clusters, side plan.Side, vhost string) (_ plan.Side, err error) {
	countable := func(q *cluster.Queue) bool { return q.Vhost == vhost && !q.Exclusive && q.Type != cluster.Stream }
	counting := cluster.Counting{Quick: true, Queues: cluster.QueueIDs(side.Queues, countable)}
	if side.Snapshot, err = c.Extend(ctx, side.Target, side.Snapshot, cluster.Want{Count: counting}); err != nil {
		return side, err
	}
	// A dead letter may just have been on its way.
	counting.Quick, counting.Queues = false, slice.Filter(counting.Queues, func(id cluster.QueueID) bool {
		q, _ := side.Queue(id)
		return q.Holdings().Held.Value != 0
	})
	side.Snapshot, err = c.Extend(ctx, side.Target, side.Snapshot, cluster.Want{Count: counting})
	return side, err
}

// readStatus reads the rest of what the status of one vhost rests on.
func readStatus(ctx context.Context, c *observe.Clusters, o plan.Observation, vhost string) (Status, error) {
	o, err := extend(ctx, c, orient(o, vhost), cluster.Want{Parts: vhostParts, Vhost: vhost}, impairedLimit)
	if err == nil {
		o, err = identify(ctx, c, o, vhost, plan.Standby)
	}
	if err != nil {
		return Status{}, err
	}
	o, found := readEvidence(ctx, c, o, vhost)
	return assess(o, vhost, found), ctx.Err()
}

// statuses judges a resolved pair in the vhost that is named, or else in each that it has.
func (r pairRequest) statuses(ctx context.Context, c *observe.Clusters) (all []Status, err error) {
	o, err := r.read(ctx, c, impairedLimit)
	if err != nil {
		return nil, err
	}
	vhosts := pairedVhosts(o)
	if r.vhost != "" || len(vhosts) == 0 {
		vhost, err := chooseVhost(o, r.vhost, nil)
		if vhosts = []string{vhost}; err != nil {
			return nil, err
		}
	}
	for _, vhost := range vhosts {
		status, err := readStatus(ctx, c, o, vhost)
		if all = append(all, status); err != nil {
			return nil, err
		}
	}
	return all, nil
}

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
