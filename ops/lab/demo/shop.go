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
	linkedKey      = "order.paid"
	deadQueue      = "payments.dead"
	receiptsWorker = "receipt-mailer"
	mirrorPolicy   = "ha-two"
)

// ProtectedVhost has the ProtectedQueues, which are copied to the standby from the start. Their consumers keep up.
const ProtectedVhost = shopVhost

var ProtectedQueues = []string{"orders", "fraud-checks", "search-index"}

// deliveryLimit lets the watcher go by a queue's oldest message, also on 3.13. search-index shows what it does without.
var deliveryLimit = amqp.Table{"x-delivery-limit": 20}

var toDeadQueue = amqp.Table{"x-dead-letter-exchange": deadExchange}

// queue is one of the shop's queues, and the life that it leads.
type queue struct {
	name, kind string
	// home is the index of the node that leads it. Most are on the first, so
	// that there is something to rebalance.
	home    int
	args    amqp.Table
	backlog int
	// key binds it to an exchange of the shop. With no key it is unbound, and in the legacy vhost.
	key string
	// worker names its consumer, who takes perSecond messages a second.
	worker    string
	perSecond int
}

// Each order is published once under each of these keys.
var orderEvents = []string{"order.created", "order.paid", "order.shipped"}

const ordersPerSecond = 4

var queues = []queue{
	{name: "orders", kind: "quorum", key: "order.created", worker: "order-service", perSecond: 50, args: deliveryLimit},
	{
		name: "fraud-checks", kind: "quorum", key: "order.created", worker: "fraud-service", perSecond: 50,
		args: deliveryLimit,
	},
	{name: "shipping", kind: "quorum", key: "order.paid", worker: "warehouse", perSecond: 10, backlog: 4000},
	{name: "search-index", kind: "quorum", key: "order.*", worker: "indexer", perSecond: 50, home: 1},
	{name: stuckQueue, kind: "quorum", key: "order.shipped", worker: "email-worker", perSecond: 100, backlog: 1200},
	{name: linkedQueue, kind: "quorum", key: linkedKey},
	{name: deadQueue, kind: "quorum", key: "#"},
	{
		name: rejectingQueue, kind: "quorum", key: "order.created", worker: "payment-service", perSecond: 50,
		args: amqp.Table{"x-dead-letter-exchange": deadExchange, "x-delivery-limit": mostAttempts},
	},
	{name: refundsQueue, kind: "quorum", key: "order.refunded", worker: "payouts", perSecond: 50, args: toDeadQueue},
	{name: receiptsQueue, kind: "quorum", key: "order.paid", worker: receiptsWorker, perSecond: 50, args: toDeadQueue},
	{
		name: "order-history", kind: "stream", key: "#", home: 1,
		args: amqp.Table{"x-max-length-bytes": 20_000_000, "x-stream-max-segment-size-bytes": 5_000_000},
	},
	{name: "inventory", kind: "classic", key: "order.paid", worker: "stock-service", perSecond: 50, home: 1},
	{name: "notifications", kind: "classic", key: "order.shipped", worker: "notifier", perSecond: 50, home: 2},
	{name: "reports", kind: "classic", backlog: 5000, home: 2},
	{name: "exports", kind: "classic", backlog: 800},
}

func order(number int) amqp.Publishing {
	return amqp.Publishing{
		ContentType:  "application/json",
		DeliveryMode: amqp.Persistent,
		MessageId:    fmt.Sprintf("order-%d", number),
		Body:         fmt.Appendf(nil, `{"order":%d,"items":%d,"cents":%d}`, number, 1+number%4, 499+number*137%9000),
	}
}
