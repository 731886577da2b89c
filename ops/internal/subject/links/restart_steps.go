package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// connectLimit outlasts a link's own time for connecting over a slow network.
	connectLimit = 15 * time.Second
	// steadyTime shows up a link that connects, and fails on its first message.
	steadyTime = 2 * time.Second
)

// The steps hold names only: a link's definition has its passwords.
type restartShovel struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

func (restartShovel) Kind() string { return "restart-shovel" }

func (s restartShovel) Run(ctx context.Context, env *run.Env) error {
	defined, err := env.Broker.ShovelDefinition(ctx, s.Vhost, s.Name)
	if err != nil && !errors.Is(err, broker.ErrDenied) {
		return err
	} else if err == nil && !defined.Defined {
		return run.Refuse("the shovel %s is not defined", s.Name)
	}
	once := deletesItself(&cluster.Link{DeleteAfter: defined.DeleteAfter})
	writing := context.WithoutCancel(ctx)
	if err = env.Broker.RestartShovel(writing, s.Vhost, s.Name); errors.Is(err, broker.ErrNotFound) {
		err = env.Broker.RedefineShovel(writing, s.Vhost, s.Name, once)
	}
	if err != nil {
		return err
	}
	r := &reader{Conn: env.Conn, known: &cluster.Snapshot{}}
	this := func(l cluster.Link) bool {
		return l.Vhost == s.Vhost && l.Name == s.Name && l.State != cluster.LinkDeleted
	}
	err = awaitSteady(ctx, env, cluster.ShovelLink, r.shovels, this)
	if once && errors.Is(err, errGone) {
		env.Note("The shovel %s has finished, and deleted itself", s.Name)
		return nil
	}
	return err
}

type restartFederation struct {
	Vhost    string   `json:"vhost"`
	Upstream string   `json:"upstream"`
	Links    []string `json:"links"`
}

func (restartFederation) Kind() string { return "restart-federation" }

func (s restartFederation) Run(ctx context.Context, env *run.Env) error {
	r := &reader{Conn: env.Conn, known: &cluster.Snapshot{}}
	these := func(l cluster.Link) bool { return l.Vhost == s.Vhost && slices.Contains(s.Links, l.ID) }
	links, err := r.federation(ctx)
	if err != nil {
		return err
	}
	for _, l := range slice.Filter(links, these) {
		if err := env.Broker.RestartFederationLink(ctx, l); err != nil {
			return err
		}
	}
	return awaitSteady(ctx, env, cluster.FederationLink, r.federation, these)
}

var errGone = errors.New("it no longer exists")

// awaitSteady waits until the links have been running for steadyTime, and else says why one is not.
func awaitSteady(
	ctx context.Context, env *run.Env, kind cluster.LinkKind,
	list func(context.Context) ([]cluster.Link, error), chosen func(cluster.Link) bool,
) error {
	env.Progress("waiting for it to connect", plan.Progress{})
	var links []cluster.Link
	var allAliveAt time.Time
	dead := func(l cluster.Link) bool { return !l.Alive() }
	failed := func(l cluster.Link) bool { return !l.Alive() && !unstarted(&l) }
	err := env.Until(ctx, connectLimit, "it to connect", func(ctx context.Context) (bool, error) {
		all, err := list(ctx)
		if err != nil {
			return false, err
		}
		if links = slice.Filter(all, chosen); slices.ContainsFunc(links, dead) {
			allAliveAt = time.Time{}
		} else if allAliveAt.IsZero() {
			allAliveAt = time.Now()
		}
		steady := !allAliveAt.IsZero() && time.Since(allAliveAt) >= min(steadyTime, env.Limit(connectLimit)/2)
		return steady || len(links) == 0 || slices.ContainsFunc(links, failed), nil
	})
	i := slices.IndexFunc(links, dead)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case i >= 0:
		return fmt.Errorf("the %s was restarted, and is not running: %s", links[i].Title(),
			currentCause(ctx, env, kind, links[i]))
	case err == nil && len(links) == 0:
		return errGone
	}
	return err
}

// currentCause reads the link as the lists do, for its cause.
func currentCause(ctx context.Context, env *run.Env, kind cluster.LinkKind, l cluster.Link) string {
	s, _ := env.Extend(ctx, &cluster.Snapshot{},
		cluster.Want{Parts: []cluster.Part{cluster.PartOverview, cluster.PartNodes, parts(kind)[0]}})
	for _, now := range linksOf(s, kind) {
		if keyOf(&now) == keyOf(&l) && now.Down {
			l = now
		}
	}
	if l.Why() == "" {
		return "its state is " + l.State
	}
	return l.Why()
}
