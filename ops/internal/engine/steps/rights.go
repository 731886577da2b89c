package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// SetPermission takes a user's rights in a vhost from old to next; nil is none.
func SetPermission(role plan.Role, old, next *cluster.Permission) plan.Step {
	id := cmp.Or(next, old)
	step := func(rights *cluster.Permission) plan.Step {
		summary := "Set the rights of " + id.User + " in vhost " + id.Vhost
		if rights == nil {
			summary = "Remove the rights of " + id.User + " in vhost " + id.Vhost
		}
		return plan.NewStep(role, summary, setPermission{id.Vhost, id.User, rights})
	}
	return step(next).UndoneBy(step(old))
}

type setPermission struct {
	Vhost  string              `json:"vhost"`
	User   string              `json:"user"`
	Rights *cluster.Permission `json:"rights"`
}

func (setPermission) Kind() string { return "set-permission" }

func (s setPermission) Done(ctx context.Context, env *run.Env) (bool, error) {
	var now cluster.Permission
	err := env.Broker.Get(ctx, broker.Path("permissions", s.Vhost, s.User), &now)
	if s.Rights == nil {
		return broker.Gone(err)
	}
	exists, err := broker.Found(err)
	return exists && now == *s.Rights, err
}

func (s setPermission) Do(ctx context.Context, env *run.Env) error {
	if s.Rights == nil {
		return env.Broker.DeletePermission(ctx, s.Vhost, s.User)
	}
	return env.Broker.PutPermission(ctx, *s.Rights)
}

// PutTopicPermission sets a user's rights on a topic exchange. It has no way back
// of its own, since it only narrows rights in a vhost that the plan has made.
func PutTopicPermission(role plan.Role, p cluster.TopicPermission) plan.Step {
	return plan.NewStep(role, "Set the topic rights of "+p.User+" on "+p.Exchange, putTopicPermission{p})
}

// SetTopicPermission takes a user's rights on a topic exchange from old to next; nil is none.
func SetTopicPermission(role plan.Role, old, next *cluster.TopicPermission) plan.Step {
	id := cmp.Or(next, old)
	step := func(rights *cluster.TopicPermission) plan.Step {
		if rights != nil {
			return PutTopicPermission(role, *rights)
		}
		return plan.NewStep(role, "Remove the topic rights of "+id.User+" on "+id.Exchange, deleteTopicPermission{*id})
	}
	return step(next).UndoneBy(step(old))
}

type deleteTopicPermission struct{ cluster.TopicPermission }

func (deleteTopicPermission) Kind() string { return "delete-topic-permission" }

func (s deleteTopicPermission) Done(ctx context.Context, env *run.Env) (bool, error) {
	var now []cluster.TopicPermission
	_, err := broker.Found(env.Broker.Get(ctx, broker.Path("topic-permissions", s.Vhost, s.User), &now))
	left := slices.ContainsFunc(now, func(p cluster.TopicPermission) bool { return p.Exchange == s.Exchange })
	return err == nil && !left, err
}

func (s deleteTopicPermission) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.DeleteTopicPermission(ctx, s.TopicPermission)
}

type putTopicPermission struct{ cluster.TopicPermission }

func (putTopicPermission) Kind() string { return "put-topic-permission" }

func (s putTopicPermission) Done(ctx context.Context, env *run.Env) (bool, error) {
	var now []cluster.TopicPermission
	exists, err := broker.Found(env.Broker.Get(ctx, broker.Path("topic-permissions", s.Vhost, s.User), &now))
	return exists && slices.Contains(now, s.TopicPermission), err
}

func (s putTopicPermission) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.PutTopicPermission(ctx, s.TopicPermission)
}

// SetUserLimit takes one of a user's limits from old to next; unknown is unset.
func SetUserLimit(role plan.Role, user, limit string, old, next cluster.Opt[int64]) plan.Step {
	return setLimit{true, user, limit, next}.step(role).UndoneBy(setLimit{true, user, limit, old}.step(role))
}

// SetVhostLimit is SetUserLimit for a vhost.
func SetVhostLimit(role plan.Role, vhost, limit string, old, next cluster.Opt[int64]) plan.Step {
	return setLimit{false, vhost, limit, next}.step(role).UndoneBy(setLimit{false, vhost, limit, old}.step(role))
}

type setLimit struct {
	OfUser bool               `json:"of_user"`
	Owner  string             `json:"owner"`
	Limit  string             `json:"limit"`
	Value  cluster.Opt[int64] `json:"value"`
}

func (setLimit) Kind() string { return "set-limit" }

func (s setLimit) step(role plan.Role) plan.Step {
	if !s.Value.Known {
		return plan.NewStep(role, fmt.Sprintf("Clear %s of %s", s.Limit, s.Owner), s)
	}
	return plan.NewStep(role, fmt.Sprintf("Set %s of %s to %d", s.Limit, s.Owner, s.Value.Value), s)
}

func (s setLimit) Done(ctx context.Context, env *run.Env) (bool, error) {
	limits, err := env.Broker.Limits(ctx, s.OfUser)
	value, set := limits[s.Owner][s.Limit]
	return err == nil && set == s.Value.Known && value == s.Value.Value, err
}

func (s setLimit) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.SetLimit(ctx, s.OfUser, s.Owner, s.Limit, s.Value)
}
