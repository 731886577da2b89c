package demo

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	shopVhost   = "shop"
	legacyVhost = "legacy"

	appUser    = "shop-app"
	shovelUser = "shovel"
	password   = "demo"

	ordersExchange = "orders"
	deadExchange   = "dead-letters"

	stuckQueue     = "emails"
	rejectingQueue = "payments"
	linkedQueue    = "invoices"
	deadLetters    = 25
)

// queue is one of the shop's queues, and the life that it leads.
type queue struct {
	vhost, name, kind string
	// home is the index of the node that leads it. Most are on the first, so
	// that there is something to rebalance.
	home    int
	args    amqp.Table
	backlog int
	// exchange and key bind it. With no key it is unbound.
	exchange, key string
	// worker names its consumer, who takes perSecond messages a second.
	worker    string
	perSecond int
}

// Each order is published once under each of these keys.
var orderEvents = []string{"order.created", "order.paid", "order.shipped"}

const ordersPerSecond = 4

var queues = []queue{
	{vhost: shopVhost, name: "orders", kind: "quorum", exchange: ordersExchange, key: "order.created", worker: "order-service", perSecond: 50},
	{vhost: shopVhost, name: "fraud-checks", kind: "quorum", exchange: ordersExchange, key: "order.created", worker: "fraud-service", perSecond: 50},
	{vhost: shopVhost, name: "shipping", kind: "quorum", exchange: ordersExchange, key: "order.paid", worker: "warehouse", perSecond: 10, backlog: 4000},
	{vhost: shopVhost, name: "search-index", kind: "quorum", exchange: ordersExchange, key: "order.*", worker: "indexer", perSecond: 50, home: 1},
	{vhost: shopVhost, name: stuckQueue, kind: "quorum", exchange: ordersExchange, key: "order.shipped", worker: "email-worker", perSecond: 100, backlog: 1200},
	{vhost: shopVhost, name: linkedQueue, kind: "quorum", exchange: ordersExchange, key: "order.paid"},
	{vhost: shopVhost, name: "payments.dead", kind: "quorum", exchange: deadExchange, key: "#"},
	{
		vhost: shopVhost, name: rejectingQueue, kind: "quorum", exchange: ordersExchange, key: "order.created", worker: "payment-service", perSecond: 50,
		args: amqp.Table{"x-dead-letter-exchange": deadExchange},
	},
	{
		vhost: shopVhost, name: "order-history", kind: "stream", exchange: ordersExchange, key: "#", home: 1,
		args: amqp.Table{"x-max-length-bytes": 20_000_000, "x-stream-max-segment-size-bytes": 5_000_000},
	},
	{vhost: shopVhost, name: "inventory", kind: "classic", exchange: ordersExchange, key: "order.paid", worker: "stock-service", perSecond: 50, home: 1},
	{vhost: shopVhost, name: "notifications", kind: "classic", exchange: ordersExchange, key: "order.shipped", worker: "notifier", perSecond: 50, home: 2},
	{vhost: legacyVhost, name: "reports", kind: "classic", backlog: 5000, home: 2},
	{vhost: legacyVhost, name: "exports", kind: "classic", backlog: 800},
}

func order(number int) amqp.Publishing {
	return amqp.Publishing{
		ContentType:  "application/json",
		DeliveryMode: amqp.Persistent,
		MessageId:    fmt.Sprintf("order-%d", number),
		Body:         fmt.Appendf(nil, `{"order":%d,"items":%d,"cents":%d}`, number, 1+number%4, 499+number*137%9000),
	}
}
