//go:build long

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/lab"
)

// churn makes a vhost and a user of this name, with a consumer on a quorum queue, and deletes them.
func (c *testCluster) churn(name string) error {
	put := func(body object, path ...string) error { return c.call(http.MethodPut, apiPath(path...), body, nil) }
	if err := errors.Join(
		put(object{}, "vhosts", name),
		put(object{"password": name, "tags": ""}, "users", name),
		put(object{"configure": ".*", "write": ".*", "read": ".*"}, "permissions", name, name),
		put(object{"pattern": ".", "definition": object{"max-length": 5}}, "policies", name, "short"),
		put(object{"durable": true, "arguments": object{"x-queue-type": "quorum"}}, "queues", name, "jobs"),
	); err != nil {
		return err
	}
	conn, err := amqp091.Dial(c.Nodes[0].AMQPURL(name))
	if err != nil {
		return err
	}
	defer hangUp(conn)
	ch, err := conn.Channel()
	if err == nil {
		_, err = ch.Consume("jobs", "", true, false, false, false, nil)
	}
	return errors.Join(err, c.call(http.MethodDelete, apiPath("vhosts", name), nil, nil),
		c.call(http.MethodDelete, apiPath("users", name), nil, nil))
}

// churnReads are reads that can meet the objects of churn(name) as they go.
func churnReads(client *broker.Client, name string) map[string]func(context.Context) error {
	jobs := cluster.QueueID{Vhost: name, Name: "jobs"}
	reads := map[string]func(context.Context) error{
		"definitions": func(ctx context.Context) error { return client.GetLarge(ctx, "definitions", &json.RawMessage{}) },
		"a permission": func(ctx context.Context) error {
			return client.Get(ctx, broker.Path("permissions", name, name), &cluster.Permission{})
		},
		"a vhost": func(ctx context.Context) error { _, err := client.Vhost(ctx, name); return err },
		"a queue": func(ctx context.Context) error { _, err := client.Queue(ctx, jobs); return err },
	}
	for _, part := range []cluster.Part{
		cluster.PartVhosts, cluster.PartUsers, cluster.PartPolicies, cluster.PartQueues, cluster.PartDetails,
		cluster.PartConsumers, cluster.PartConnections,
	} {
		reads[string(part)] = func(ctx context.Context) error {
			_, err := client.Read(ctx, part, cluster.Want{Details: []cluster.QueueID{jobs}}, &cluster.Snapshot{})
			return err
		}
	}
	return reads
}

func TestReadsSurviveDeletionsBesideThem(t *testing.T) {
	const rounds = 150
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{Version: version, Size: 1})
		endpoint, err := url.Parse(c.Nodes[0].URL())
		noError(t, err)
		client := broker.New(config.Access{URLs: []*url.URL{endpoint}, User: lab.User, Secret: config.Literal(lab.Password)})

		names := []string{"a", "b", "c", "d"}
		churning, stop := context.WithCancel(t.Context())
		var readers, writers sync.WaitGroup
		for what, read := range churnReads(client, names[0]) {
			readers.Go(func() {
				for churning.Err() == nil {
					if _, err := broker.Found(read(t.Context())); err != nil {
						t.Errorf("%s: %v", what, err)
						return
					}
				}
			})
		}
		for _, name := range names {
			writers.Go(func() {
				for range rounds {
					if err := c.churn(name); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		writers.Wait()
		stop()
		readers.Wait()
	})
}
