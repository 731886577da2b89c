package dr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// removeLink deletes a shovel and sees it stop, since one can outlive its definition.
type removeLink struct {
	guard
	Name string `json:"name"`
	// Drain is the link's source on the primary, which it is to empty first, so that nothing is in flight.
	Drain cluster.QueueID `json:"drain,omitzero"`
}

func (removeLink) Kind() string { return "dr-remove-link" }

func (s removeLink) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	shovel, err := readShovel(ctx, env, s.Vhost, s.Name)
	if err == nil && cluster.LinkAlive(shovel.State) && s.Drain.Name != "" {
		if err := s.drain(ctx, env); err != nil {
			return err
		}
	}
	var deleted error
	if err != nil || shovel.Defined {
		deleted = env.Broker.DeleteShovel(context.WithoutCancel(ctx), s.Vhost, s.Name)
	}
	if errors.Is(deleted, broker.ErrOutcomeUnknown) {
		shovel, _ = readShovel(ctx, env, s.Vhost, s.Name) // the wait below reports a failure to read
	}
	if !shovel.Defined && shovel.State != "" {
		deleted = s.stopOrphan(context.WithoutCancel(ctx), env)
	}
	if errors.Is(deleted, broker.ErrReadOnly) || errors.Is(deleted, broker.ErrDenied) ||
		errors.Is(deleted, broker.ErrOtherCluster) {
		return deleted
	}
	// 3.13 keeps the status of a shovel that was deleted while it was starting.
	err = env.Until(ctx, removeLimit, "the shovel to go", func(ctx context.Context) (_ bool, err error) {
		shovel, err = readShovel(ctx, env, s.Vhost, s.Name)
		return !shovel.Defined && !cluster.LinkAlive(shovel.State), err
	})
	switch {
	case !errors.Is(err, run.ErrTimedOut):
		return err
	case !shovel.Defined && cluster.LinkAlive(shovel.State):
		return fmt.Errorf("the shovel runs on without a definition; %s may still be stopping another, "+
			"so try `warren resume` in a minute. If it stays, take it out of that node's config if it is static, "+
			"and restart the node", shovel.Node)
	}
	return errors.Join(deleted, err)
}

// idleShovel joins two routing keys that nobody uses.
func idleShovel(vhost, destination string) broker.ShovelSpec {
	return broker.ShovelSpec{
		SourceURIs: []string{localURI(vhost)}, SourceExchange: "amq.direct", SourceKey: "warren.idle.from",
		DestinationURI: destination, DestinationExchange: "amq.direct", DestinationKey: "warren.idle.to",
	}
}

// stopOrphan stops a shovel that lost its definition to a deletion whose client hung up. The broker
// stops only a shovel that it redefines or undefines, so the name gets an idle definition to delete.
// Its restart endpoint would do too, but can revive other shovels that are being deleted.
func (s removeLink) stopOrphan(ctx context.Context, env *run.Env) error {
	err := env.Broker.PutShovel(ctx, s.Vhost, s.Name, idleShovel(s.Vhost, localURI(s.Vhost)))
	return errors.Join(err, env.Broker.DeleteShovel(ctx, s.Vhost, s.Name))
}

// drain waits while the link makes progress. What it leaves is dealt with by the steps that follow.
func (s removeLink) drain(ctx context.Context, env *run.Env) error {
	caughtUp := steps.Quiet{
		Vhost: s.Drain.Vhost, Queues: []string{s.Drain.Name}, Until: steps.NoneReady, Limit: 10 * time.Second, Patient: true,
	}
	if _, err := caughtUp.Await(ctx, env, env.Cluster(plan.Primary)); err != nil && !errors.Is(err, run.ErrTimedOut) {
		return err
	}
	if err := run.Pause(ctx, lastAcks); err != nil || isTap(s.Drain.Name) {
		return err
	}
	// What a moving link holds would otherwise be on both sides. Only the statistics count it.
	err := env.Until(ctx, 15*time.Second, "the link's last confirms", func(ctx context.Context) (bool, error) {
		detail, err := env.Cluster(plan.Primary).Broker.Detail(ctx, s.Drain)
		_, err = broker.Found(err)
		return detail.Messages == cluster.Known[int64](0), err
	})
	if errors.Is(err, run.ErrTimedOut) {
		env.Warn("The link had not emptied %s, so what it held in flight may be delivered twice", s.Drain)
		return nil
	}
	return err
}

type removeLinkUser struct{ guard }

func (removeLinkUser) Kind() string { return "dr-remove-link-user" }

func (s removeLinkUser) Done(ctx context.Context, env *run.Env) (bool, error) {
	return broker.Gone(env.Broker.Get(ctx, broker.Path("users", linkUser(s.Vhost)), &struct{}{}))
}

func (s removeLinkUser) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	return env.Broker.DeleteUser(ctx, linkUser(s.Vhost))
}
