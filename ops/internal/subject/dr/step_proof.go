package dr

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// proofLimit outlasts statistics that are renewed only once a minute.
	proofLimit = 75 * time.Second
	// straggle is how long a proof waits for the other addresses once one has connected.
	straggle = 3 * time.Second
)

// prove has the standby connect to each of the route's addresses with a shovel that carries nothing, and
// finds that connection on the primary. A link would take messages from whichever cluster let it in.
// An address that does not connect, such as that of a node which is down, is passed over.
func (s putLink) prove(ctx context.Context, env *run.Env, password string) (err error) {
	names := map[string]string{}
	defer func() {
		for _, name := range names {
			err = errors.Join(err, removeLink{guard: s.guard, Name: name}.Run(context.WithoutCancel(ctx), env))
		}
	}()
	for _, address := range s.Upstream.Addresses {
		names[address] = proofPrefix + digest(address)
		shovel := idleShovel(s.Vhost, s.Upstream.uri(address, s.Vhost, s.user(), password))
		if err := env.Broker.PutShovel(ctx, s.Vhost, names[address], shovel); err != nil {
			return err
		}
	}
	connected, err := s.awaitConnected(ctx, env, names)
	for _, address := range connected {
		if err == nil {
			err = s.findOnPrimary(ctx, env, address, names[address])
		}
	}
	return err
}

func (s putLink) awaitConnected(ctx context.Context, env *run.Env, names map[string]string) ([]string, error) {
	var connected []string
	var last link
	first := time.Now()
	err := env.Until(ctx, startLimit, "the link to connect", func(ctx context.Context) (_ bool, err error) {
		connected = nil
		for _, address := range slice.Keys(names) {
			if last.Shovel, err = readShovel(ctx, env, s.Vhost, names[address]); err != nil {
				return false, err
			} else if last.running() {
				connected = append(connected, address)
			}
		}
		if len(connected) == 0 {
			first = time.Now()
		}
		return len(connected) == len(names) || time.Since(first) > straggle, nil
	})
	if errors.Is(err, run.ErrTimedOut) && len(connected) == 0 {
		return nil, s.notStarted(env, last)
	}
	return connected, ctx.Err()
}

func (s putLink) findOnPrimary(ctx context.Context, env *run.Env, address, shovel string) error {
	primary, began, undescribed := env.Cluster(plan.Primary), time.Now(), false
	what := primary.Access.Name + " to list the link's connection"
	err := env.Until(ctx, proofLimit, what, func(ctx context.Context) (bool, error) {
		all, err := primary.Broker.Connections(ctx, s.Vhost)
		undescribed = slices.ContainsFunc(all, func(c cluster.Connection) bool {
			return c.User == s.user() && c.Protocol == ""
		})
		if slices.ContainsFunc(all, func(c cluster.Connection) bool { return c.ClientName == "Shovel "+shovel }) {
			return true, nil
		}
		if err == nil && !undescribed && time.Since(began) > env.Limit(cluster.GhostAge) {
			return false, run.Refuse("from %s, the address %s leads to another cluster than %s, which does not list "+
				"the connection; correct --link-address", env.Access.Name, address, primary.Access.Name)
		}
		return false, err
	})
	if errors.Is(err, run.ErrTimedOut) && undescribed {
		return nil // without statistics no connection has a name, and the link's user does have one there
	}
	return err
}
