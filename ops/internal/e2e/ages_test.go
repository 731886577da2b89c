package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/text"
)

// readOnlyConn has the node command.
func readOnlyConn(t *testing.T, c *testCluster) *run.Conn {
	t.Helper()
	address, err := url.Parse(c.Nodes[0].URL())
	noError(t, err)
	address.User = nil
	command, err := text.Words(labNodeCommand(t))
	noError(t, err)
	return run.Connect(config.Access{
		URLs: []*url.URL{address}, User: lab.User, Secret: config.Literal(lab.Password), NodeCommand: command, ReadOnly: true,
	})
}

func TestAgesAreReadWithNoEffect(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, conn := c.newVhost(), readOnlyConn(t, c)
		const odd = `jöbs">>). '1`
		expiring := func(n int, after string) (messages []amqp091.Publishing) {
			for range n {
				m := numbered(0)
				m.Expiration = after
				messages = append(messages, m)
			}
			return messages
		}
		queues := []struct {
			name, kind, head string
			args             amqp091.Table
			expired          cluster.Opt[int64]
		}{
			{odd, "quorum", "3600000", amqp091.Table{"x-delivery-limit": 5}, cluster.Known[int64](7)},
			{"forever", "quorum", "", nil, cluster.Known[int64](7)},
			{"classic", "classic", "3600000", nil, cluster.Known[int64](7)},
			{"second", "classic", "", amqp091.Table{"x-queue-version": 2}, cluster.Known[int64](7)},
			{"priorities", "classic", "", amqp091.Table{"x-max-priority": 3}, cluster.Opt[int64]{}},
		}
		id := func(name string) cluster.QueueID { return cluster.QueueID{Vhost: v.Name, Name: name} }
		v.declare("empty", "quorum", nil)
		ids, before := []cluster.QueueID{id("empty"), id("absent")}, time.Now()
		for _, q := range queues {
			v.declare(q.name, q.kind, q.args)
			v.publish("", q.name,
				slices.Concat(expiring(1, q.head), expiring(3, "1"), expiring(2, "7200000"), expiring(4, "1"))...)
			ids = append(ids, id(q.name))
		}
		after := time.Now()
		known, err := conn.Extend(t.Context(), &cluster.Snapshot{}, cluster.Want{
			Vhost: v.Name, Parts: []cluster.Part{cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies},
		})
		noError(t, err)

		var ages map[cluster.QueueID]cluster.Ages
		var asked time.Time
		eventually(t, "the messages to be overdue", func() (err error) {
			if asked = time.Now(); asked.Sub(after) < 3*time.Second {
				return fmt.Errorf("they are %s old", asked.Sub(after))
			}
			ages, err = conn.Expiries(t.Context(), known, ids)
			for _, q := range queues {
				if err == nil && ages[id(q.name)].Expired != q.expired {
					return fmt.Errorf("got %+v", ages)
				}
			}
			return err
		})
		least, most := asked.Sub(after)-time.Second, time.Since(before)+time.Second
		for _, q := range queues {
			got := ages[id(q.name)]
			if got.Oldest.Known != (q.kind == "quorum") || got.Oldest.Known &&
				(got.Oldest.Value < least || got.Oldest.Value > most) ||
				got.HeadExpires.Known != (q.head != "") || q.head != "" && time.Hour-got.HeadExpires.Value > most ||
				got.HeadExpires.Value > time.Hour || got.AtLeast != (q.name == "forever" && version == v3) {
				t.Errorf("%s: got %+v, for an age between %s and %s", q.name, got, least, most)
			}
			v.withChannel(func(ch *amqp091.Channel) error {
				head, _, err := ch.Get(q.name, false)
				if err == nil && (head.Redelivered || head.Expiration != q.head) {
					t.Errorf("the head of %s is now %+v", q.name, head)
				}
				return err
			})
		}
		if empty := ages[id("empty")]; empty != (cluster.Ages{Oldest: cluster.Known(time.Duration(0)),
			Expired: cluster.Known[int64](0)}) {
			t.Errorf("the empty queue has %+v", empty)
		}
	})
}
