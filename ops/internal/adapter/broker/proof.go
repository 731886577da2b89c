package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

const (
	// proofLimit outlasts statistics that are renewed only once a minute.
	proofLimit = 75 * time.Second
	proofPause = 250 * time.Millisecond
)

// proofs remembers the addresses that lead to the cluster through a proxy or a tunnel.
type proofs struct {
	mu sync.Mutex
	// proved has each proved address with the names that it gave. Behind a balancer each node may give its own.
	proved map[[2]string]bool
	// claimed are the listed connections that cannot be a new one.
	claimed map[string]bool

	lookupCrashes atomic.Bool
}

// ProveConnection fails with ErrOtherCluster unless the cluster that the management API belongs to has the connection.
// A direct one is listed at once, under its own addresses. Behind a tunnel, the first is known by its token, which
// comes with the statistics; each later one must then show as a new row.
func (c clientsAPI) ProveConnection(ctx context.Context, d cluster.Dialled) error {
	if err := c.ConfirmIdentity(ctx); err != nil || c.onSamePod(d.Address) {
		return err
	}
	for began, pause := time.Now(), 5*time.Millisecond; ; pause = min(2*pause, proofPause) {
		proved, undecided, err := c.findConnection(ctx, d, time.Since(began) > proofPause)
		if proved || err != nil {
			return err
		}
		waited := time.Since(began)
		if waited > probeLimit && c.lacksStatistics(ctx) {
			return text.Fail(ErrOtherCluster, "%s does not list the connection to the AMQP address %s, which so leads to "+
				"another cluster or through a proxy; that cannot be told while %v; give a node's own address with --amqp-url",
				c.access.Name, d.Address, ErrNoStatistics)
		}
		if waited > proofLimit || waited > cluster.GhostAge && !undecided ||
			pause == proofPause && c.namedOtherwise(ctx, d.ClusterName) {
			return text.Fail(ErrOtherCluster, "the AMQP address %s leads to another cluster (named %q) than the management URL "+
				"of %s, which does not list the connection; give this cluster's own AMQP address with --amqp-url, "+
				"or as amqp_url in its context", d.Address, d.ClusterName, c.access.Name)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (c clientsAPI) namedOtherwise(ctx context.Context, name string) bool {
	overview, err := c.overview(ctx, lightOverview)
	return err == nil && cluster.NamesDiffer(name, overview.ClusterName)
}

// findConnection is undecided while the vhost has a connection that the statistics do not know yet.
func (c clientsAPI) findConnection(
	ctx context.Context, d cluster.Dialled, byToken bool,
) (proved, undecided bool, err error) {
	direct, err := c.listsDirect(ctx, d)
	if direct || Lost(err) {
		return direct, false, err
	}
	p := c.proofs
	p.mu.Lock()
	known := p.proved[[2]string{d.Address, d.ClusterName}]
	p.mu.Unlock()
	if !known && !byToken {
		return false, true, nil
	}
	listed, err := c.candidates(ctx, d)
	if err != nil {
		return false, false, err
	}
	if known && p.claim(listed, d.Vhost) {
		return true, false, nil
	}
	type row struct {
		Name       string                     `json:"name"`
		Properties cluster.Opt[cluster.Table] `json:"client_properties"`
	}
	const query = "?columns=name,client_properties." + cluster.TokenProperty
	rows, err := list(ctx, c.api, ofVhost(d.Vhost, "connections")+query, same[row])
	if absentIsEmpty(err) != nil {
		return false, false, err
	}
	described := map[string]bool{}
	for _, r := range rows {
		described[r.Name], proved = true, proved || r.Properties.Value.Text(cluster.TokenProperty) == d.Token
	}
	for _, connection := range listed {
		undecided = undecided || connection.Vhost == d.Vhost && !described[connection.Name]
	}
	if proved {
		p.remember(d, listed)
	}
	return proved, undecided, nil
}

// listsDirect looks for the connection under its own addresses. From 4.3 only its user's listing has it at once.
// The lookup crashes, and fills the broker's log, where 3.13 has several nodes, and can do so behind a balancer.
func (c clientsAPI) listsDirect(ctx context.Context, d cluster.Dialled) (bool, error) {
	if d.Version.AtLeast(4, 0, 0) && !d.Version.AtLeast(4, 3, 0) && !c.proofs.lookupCrashes.Load() &&
		!c.surveyed(ctx).balanced {
		err := c.read(ctx, Path("connections", d.Name)+"?disable_stats=true", readLimit, decodeInto(&struct{}{}))
		if !errors.Is(err, errNoReason) {
			return Found(err)
		}
		c.proofs.lookupCrashes.Store(true)
	}
	open, err := c.candidates(ctx, d)
	return slices.ContainsFunc(open, func(o cluster.Connection) bool { return o.Name == d.Name }), err
}

// candidates are the open connections among which a new one must be.
func (c clientsAPI) candidates(ctx context.Context, d cluster.Dialled) ([]cluster.Connection, error) {
	if d.Version.AtLeast(4, 3, 0) {
		// With a certificate or a token, the broker may know the user by another name.
		if open, err := c.trackedOf(ctx, d.User); len(open) > 0 || Lost(err) {
			return open, err
		}
	}
	return c.listedConnections(ctx, false)
}

func (p *proofs) remember(d cluster.Dialled, listed []cluster.Connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.proved[[2]string{d.Address, d.ClusterName}] = true
	for _, connection := range listed {
		p.claimed[connection.Name] = true
	}
}

// claim takes one connection of the vhost that no earlier proof has seen, and forgets those that have closed.
func (p *proofs) claim(listed []cluster.Connection, vhost string) (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	claimed := make(map[string]bool, len(listed))
	for _, connection := range listed {
		if p.claimed[connection.Name] {
			claimed[connection.Name] = true
		} else if !found && connection.Vhost == vhost {
			claimed[connection.Name], found = true, true
		}
	}
	p.claimed = claimed
	return found
}
