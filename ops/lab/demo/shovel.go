package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

const (
	// depotVhost keeps the shovel apart from the shop, which the tour moves between the clusters.
	depotVhost   = "depot"
	depotUser    = "carrier"
	brokenShovel = "to-carrier"
)

var labels = queue{name: "labels", kind: "quorum", backlog: 640}

// breakShovel leaves a backlog behind a shovel that never reconnects, and whose connection the other side has closed.
func breakShovel(ctx context.Context, primary, standby *lab.Cluster) error {
	here, err := primary.Nodes[0].Management()
	if err != nil {
		return err
	}
	there, err := standby.Nodes[0].Management()
	if err != nil {
		return err
	}
	all := rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
	err = errors.Join(addVhosts(here, depotVhost), addVhosts(there, depotVhost),
		closed(there.PutUser(depotUser, rabbithole.UserSettings{Password: password, Tags: rabbithole.UserTags{}})),
		closed(there.UpdatePermissionsIn(depotVhost, depotUser, all)),
		withChannel(primary.Nodes[0], depotVhost, labels.declare), withChannel(standby.Nodes[0], depotVhost, labels.declare),
		closed(here.PutRuntimeParameter("shovel", depotVhost, brokenShovel, map[string]any{
			"src-uri": "amqp:///" + depotVhost, "src-queue": labels.name, "dest-queue": labels.name, "reconnect-delay": 0,
			"dest-uri": fmt.Sprintf("amqp://%s:%s@127.0.0.1:%d/%s", depotUser, password, standby.Nodes[0].Ports().AMQP,
				depotVhost),
		})))
	if err != nil {
		return err
	}
	ran := false
	for range 600 {
		shovels, err := here.ListShovelStatus(depotVhost)
		if running := len(shovels) > 0 && shovels[0].State == "running"; running {
			ran, err = true, closed(there.CloseAllConnectionsOfUser(depotUser))
		} else if ran && err == nil {
			return withChannel(primary.Nodes[0], depotVhost, func(ch *amqp.Channel) error { return labels.stock(ctx, ch) })
		}
		if err != nil || !pause(ctx, 100*time.Millisecond) {
			return errors.Join(err, ctx.Err())
		}
	}
	return errors.New("the demo's shovel did not start and stop")
}
