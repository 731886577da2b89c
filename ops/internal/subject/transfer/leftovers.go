package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
)

// Tidy removes what these moves have left if they were cut short: a shovel, its user, and inlets. A move that runs
// does so itself, so this is for a job that passes over empty queues. None of them may be under way.
func Tidy(ctx context.Context, env *run.Env, moves ...Move) error {
	type vhost struct {
		conn *run.Conn
		name string
	}
	// Two listings spare most queues their own requests. Who cannot see the users cannot have made one.
	users, _ := env.Broker.UserNames(ctx, cluster.ShovelPrefix)
	inlets := map[vhost][]string{}
	for _, m := range moves {
		if slices.Contains(users, shovelName(m.From)) {
			if err := awaitLeftover(ctx, env, m.From); err != nil {
				return err
			}
		}
		to := vhost{env.Cluster(m.ToRole), m.To.Vhost}
		if _, listed := inlets[to]; !listed {
			inlets[to], _ = to.conn.Broker.ExchangeNames(ctx, to.name, cluster.InletPrefix) // one that stays is idle
		}
		if slices.ContainsFunc(inlets[to], func(x string) bool { return strings.HasPrefix(x, mover.InletPrefix(m.From)) }) {
			Destination{Conn: to.conn, Vhost: to.name}.removeInlets(ctx, env, m.From)
		}
	}
	return nil
}

// awaitLeftover lets the batch of a killed warren end, and removes what that has left. The user is made first and
// removed last, so it shows whether there is anything.
func awaitLeftover(ctx context.Context, env *run.Env, from cluster.QueueID) error {
	if _, err := env.Broker.Account(ctx, shovelName(from)); err != nil && !env.MayBeHalfDone() {
		return nil
	}
	unlock, err := lockShovel(ctx, env, from)
	if err != nil {
		return err
	}
	defer unlock()
	var last cluster.Shovel
	_ = env.Until(ctx, cleanupLimit, "an earlier move's shovel to end", func(ctx context.Context) (bool, error) {
		last = leftover(ctx, env, from)
		return !last.Defined, nil
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := removeShovel(ctx, env, from, last.Name); !errors.Is(err, broker.ErrDenied) {
		return err
	}
	return nil
}

// lockShovel tells a move that runs from one that was killed, since both would have the same shovel and user.
// A user who may not declare the lock goes without.
func lockShovel(ctx context.Context, env *run.Env, from cluster.QueueID) (unlock func(), err error) {
	if unlock, err = lock(ctx, env, from, shovelName(from)); err != nil && !errors.Is(err, run.ErrRefused) {
		return func() {}, nil
	}
	return unlock, err
}

func leftover(ctx context.Context, env *run.Env, from cluster.QueueID) cluster.Shovel {
	all, _ := env.Broker.ShovelDefinitions(ctx, from.Vhost) // a user who cannot see one cannot have made one
	for _, s := range all {
		if strings.HasPrefix(s.Name, shovelName(from)) {
			return s
		}
	}
	return cluster.Shovel{}
}

func removeShovel(ctx context.Context, env *run.Env, from cluster.QueueID, name string) error {
	if err := endShovel(ctx, env, env.Broker, from, cmp.Or(name, shovelName(from))); err != nil {
		return err
	}
	_, err := broker.Found(env.Broker.DeleteUser(ctx, shovelName(from)))
	return err
}

// endShovel goes by what it then sees. Once a node of 4.2 has been frozen or cut off under a shovel, a deletion
// can fail and yet work, or succeed and leave the shovel running.
func endShovel(ctx context.Context, env *run.Env, node *broker.Client, from cluster.QueueID, name string) error {
	_, deleting := broker.Found(node.DeleteShovel(ctx, from.Vhost, name))
	if broker.Lost(deleting) || errors.Is(deleting, broker.ErrDenied) {
		return deleting
	}
	var now broker.ShovelProgress
	err := env.Until(ctx, cleanupLimit, "the broker's shovel to end", func(ctx context.Context) (_ bool, err error) {
		if now, err = node.Shovel(ctx, from.Vhost, name); err != nil || now.Defined || !cluster.LinkAlive(now.State) {
			return !now.Defined, err
		}
		// One that has ended can stay listed as running, so the source must show it too.
		source, err := node.Detail(ctx, from)
		_, err = broker.Found(err)
		return !slices.ContainsFunc(source.Consumers, func(c cluster.Consumer) bool {
			return strings.Contains(c.Tag, name)
		}), err
	})
	switch {
	case err != nil && !now.Defined && cluster.LinkAlive(now.State):
		return fmt.Errorf("the broker goes on running the deleted shovel %s on %s, which takes what arrives in %s; "+
			"restart the node that was frozen or cut off and, if `warren shovels` still lists it, %[2]s", name, now.Node, from)
	case err != nil:
		return cmp.Or(deleting, err)
	}
	return nil
}
