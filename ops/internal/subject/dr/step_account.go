package dr

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// copyUser gives the standby a user's password hash and tags, straight from the primary and so past the journal.
type copyUser struct {
	guard
	User string `json:"user"`
	// New is for a user that the standby lacks. It is fenced by the request that makes it.
	New bool `json:"new,omitzero"`
}

func (copyUser) Kind() string { return "dr-copy-user" }

func (s copyUser) Done(ctx context.Context, env *run.Env) (bool, error) {
	want, err := env.Cluster(plan.Primary).Broker.Account(ctx, s.User)
	if err != nil {
		return false, err
	}
	have, err := env.Broker.Account(ctx, s.User)
	exists, err := broker.Found(err)
	return exists && have.Same(want), err
}

func (s copyUser) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	want, err := env.Cluster(plan.Primary).Broker.Account(ctx, s.User)
	if err != nil {
		return err
	}
	_, err = env.Broker.Account(ctx, s.User)
	exists, err := broker.Found(err)
	switch {
	case err != nil:
		return err
	case exists == s.New:
		return run.Refuse("user %s was made or deleted on %s since the plan was made; plan again", s.User, env.Access.Name)
	case exists:
		return env.Broker.PutAccount(ctx, s.User, want, nil)
	}
	// It is noted only now, so that a user whom somebody has made meanwhile is never taken for a copy.
	if err := (noteMade{Vhost: s.Vhost, Made: userFingerprint(s.User)}).Run(ctx, env); err != nil {
		return err
	}
	kept := fenceRecord{Since: time.Now().UTC(), By: env.Operator}
	if err := record.Write(ctx, env.Broker, fenceRecords, s.User, kept); err != nil {
		return err
	}
	return env.Broker.PutAccount(ctx, s.User, want, cluster.Limits{maxConnections: 0})
}

// deleteUser deletes a user that warren has copied, and then what its records say of it.
type deleteUser onUser

func (deleteUser) Kind() string { return "dr-delete-user" }

func (s deleteUser) Done(ctx context.Context, env *run.Env) (bool, error) {
	_, err := env.Broker.Account(ctx, s.User)
	if gone, err := broker.Gone(err); !gone {
		return false, err
	}
	return unfenceUser(s).Done(ctx, env)
}

func (s deleteUser) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	if _, err := broker.Found(env.Broker.DeleteUser(ctx, s.User)); err != nil {
		return err
	}
	if err := (noteMade{Vhost: s.Vhost, Gone: userFingerprint(s.User)}).Run(ctx, env); err != nil {
		return err
	}
	return record.Delete(ctx, env.Broker, fenceRecords, s.User)
}

func userFingerprint(name string) []string { return []string{fingerprint(cluster.User{Name: name})} }
