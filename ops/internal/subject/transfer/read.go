package transfer

import (
	"context"
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/celery"
)

// Endpoint is the way into a vhost over AMQP, on the cluster that the plan was made for.
func Endpoint(ctx context.Context, conn *run.Conn, vhost string) (amqp.Endpoint, error) {
	if err := conn.Broker.ConfirmIdentity(ctx); err != nil {
		return amqp.Endpoint{}, err
	}
	return conn.AMQP(ctx, vhost)
}

// observe fails unless every part was read.
func observe(ctx context.Context, conn *run.Conn, vhost string, parts ...cluster.Part) (*cluster.Snapshot, error) {
	s, err := conn.Broker.Observe(ctx, cluster.Want{Parts: parts, Vhost: vhost})
	if err != nil {
		return s, err
	}
	return s, s.Missing(parts...)
}

func readQueue(ctx context.Context, conn *run.Conn, id cluster.QueueID) (cluster.Queue, cluster.Settings, error) {
	q, err := conn.Broker.Queue(ctx, id)
	if errors.Is(err, broker.ErrNotFound) {
		err = run.Refuse("%s has no queue %s", conn.Access.Name, id)
	}
	if err != nil {
		return q, cluster.Settings{}, err
	}
	s, err := observe(ctx, conn, id.Vhost, cluster.PartOverview, cluster.PartPolicies)
	if err != nil {
		return q, cluster.Settings{}, err
	}
	return q, s.CompilePolicies().Settings(&q), nil
}

func readTopology(ctx context.Context, conn *run.Conn, vhost, prefix string) (*celery.Topology, error) {
	s, err := observe(ctx, conn, vhost, celery.Parts...)
	if err != nil {
		return nil, err
	}
	return celery.NewTopology(s, vhost, prefix), nil
}
