package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/slice"
)

func stockPrimary(ctx context.Context, c *lab.Cluster) error {
	api, err := c.Nodes[0].Management()
	if err != nil {
		return err
	}
	if err := addVhosts(api, shopVhost, legacyVhost); err != nil {
		return err
	}
	if strings.HasPrefix(c.Version, "3.") {
		err := errors.Join(mirror(api, shopVhost, "^(inventory|notifications)$"), mirror(api, legacyVhost, ".*"))
		if err != nil {
			return err
		}
	}
	if err := capReceipts(c, 100_000); err != nil {
		return err
	}
	for _, q := range queues {
		vhost := shopVhost
		if q.key == "" {
			vhost = legacyVhost
		}
		err := withChannel(c.Nodes[q.home], vhost, func(ch *amqp.Channel) error { return q.stock(ctx, ch) })
		if err != nil {
			return fmt.Errorf("set up queue %s: %w", q.name, err)
		}
	}
	return withChannel(c.Nodes[0], shopVhost, func(ch *amqp.Channel) error { return stockDeadLetters(ctx, ch) })
}

// stockStandby makes the standby pull one queue from the primary.
func stockStandby(standby, primary *lab.Cluster) error {
	api, err := standby.Nodes[0].Management()
	if err != nil {
		return err
	}
	if err := addVhosts(api, shopVhost); err != nil {
		return err
	}
	landing := queue{name: linkedQueue, kind: "quorum", key: linkedKey}
	if err := withChannel(standby.Nodes[0], shopVhost, landing.declare); err != nil {
		return err
	}
	return closed(api.DeclareShovel(shopVhost, linkedQueue+"-from-primary", rabbithole.ShovelDefinition{
		SourceURI: amqpURLs(shovelUser, primary.Nodes), SourceQueue: linkedQueue,
		DestinationURI: rabbithole.URISet{"amqp:///" + shopVhost}, DestinationQueue: linkedQueue,
		AckMode: "on-confirm",
	}))
}

func addVhosts(api *rabbithole.Client, vhosts ...string) error {
	var errs []error
	login := rabbithole.UserSettings{Password: password, Tags: rabbithole.UserTags{}}
	all := rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
	for _, user := range []string{appUser, shovelUser} {
		errs = append(errs, closed(api.PutUser(user, login)))
	}
	for _, vhost := range vhosts {
		errs = append(errs, closed(api.PutVhost(vhost, rabbithole.VhostSettings{})))
		for _, user := range []string{lab.User, appUser, shovelUser} {
			errs = append(errs, closed(api.UpdatePermissionsIn(vhost, user, all)))
		}
	}
	return errors.Join(errs...)
}

func mirror(api *rabbithole.Client, vhost, pattern string) error {
	return closed(api.PutPolicy(vhost, mirrorPolicy, rabbithole.Policy{
		Pattern: pattern, ApplyTo: "queues",
		Definition: rabbithole.PolicyDefinition{"ha-mode": "exactly", "ha-params": 2, "ha-sync-mode": "automatic"},
	}))
}

func closed(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func amqpURLs(user string, nodes []*lab.Node) []string {
	return slice.Map(nodes, func(n *lab.Node) string {
		return fmt.Sprintf("amqp://%s:%s@127.0.0.1:%d/%s", user, password, n.Ports().AMQP, shopVhost)
	})
}

func withChannel(n *lab.Node, vhost string, use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(n.AMQPURL(vhost))
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(ch)
}

func (q queue) declare(ch *amqp.Channel) error {
	args := amqp.Table{"x-queue-type": q.kind}
	maps.Copy(args, q.args)
	if _, err := ch.QueueDeclare(q.name, true, false, false, false, args); err != nil || q.key == "" {
		return err
	}
	exchange := ordersExchange
	if q.name == deadQueue {
		exchange = deadExchange
	}
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil); err != nil {
		return err
	}
	return ch.QueueBind(q.name, q.key, exchange, false, nil)
}

func (q queue) stock(ctx context.Context, ch *amqp.Channel) error {
	if err := errors.Join(q.declare(ch), ch.Confirm(false)); err != nil {
		return err
	}
	return publish(ctx, ch, "", q.name, q.backlog, order)
}

func publish(
	ctx context.Context, ch *amqp.Channel, exchange, key string, count int, message func(int) amqp.Publishing,
) error {
	confirms := make([]*amqp.DeferredConfirmation, count)
	for i := range confirms {
		var err error
		confirms[i], err = ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, false, false, message(i+1))
		if err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if ok, err := confirm.WaitContext(ctx); !ok {
			return errors.Join(errors.New("the broker did not confirm the backlog"), err)
		}
	}
	return nil
}
