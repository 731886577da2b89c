// Package kafka plans and carries out a move from RabbitMQ to Kafka, one exchange at a time.
//
// A Layout is the topics, consumer groups and waves. Each stage of an exchange's
// move is an action with a file of its own, its steps are in step*.go, and Status says how far each has come.
package kafka

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

const layoutVersion = 1

// Layout is what a cluster's exchanges and queues become in Kafka.
type Layout struct {
	Version int    `json:"version"`
	Source  string `json:"source"`
	Live    bool   `json:"live"`
	// Window says in words over what time the traffic was counted.
	Window    string      `json:"window,omitempty"`
	Exchanges []*Exchange `json:"exchanges"` // by vhost and name
	Topics    []Topic     `json:"topics"`    // by name
	Groups    []*Group    `json:"groups"`    // by vhost and queue
	Families  []Family    `json:"families"`
	Decisions []Decision  `json:"decisions"`
	Waves     []Wave      `json:"waves"`
	Services  []Service   `json:"services"`
	// Shared are the groups that stand for all the queues of a hash or random exchange, by vhost and exchange.
	Shared []*SharedGroup `json:"shared_groups,omitempty"`

	// PublishersKnown is true when the broker says who publishes where.
	PublishersKnown bool          `json:"publishers_known"`
	Settings        TopicSettings `json:"topic_settings"`

	records   moveRecordList
	exchanges map[[2]string]*Exchange
	groups    map[cluster.QueueID]*Group
}

type Verdict string

const (
	Unused        Verdict = "unused"
	Mapped        Verdict = "mapped"
	NeedsDecision Verdict = "needs-decision"
)

// Exchange is one exchange and its topics. The default exchange has an empty name.
type Exchange struct {
	Vhost   string   `json:"vhost"`
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	Verdict Verdict  `json:"verdict"`
	Topics  []string `json:"topics"`
	Wave    int      `json:"wave"` // from 1; 0 for an unused exchange
	Routes  Routes   `json:"routes"`
	// Reason says why an exchange has no topic.
	Reason string `json:"reason,omitempty"`
	// Deletable is true when a live cluster shows that nothing uses the exchange.
	Deletable bool `json:"deletable,omitzero"`
	// Decisions are the kinds of Decision that concern it; Accepted is the map file's answer.
	Decisions []string `json:"decisions,omitempty"`
	Accepted  bool     `json:"accepted,omitzero"`
	Ordering  []string `json:"ordering,omitempty"`
	// MovesWith names one of the exchanges that are bound to each other, and so move as one.
	MovesWith  string `json:"moves_with"`
	Partitions int    `json:"partitions,omitzero"`

	Bindings []*cluster.Binding `json:"bindings"`
	// Consumers and Publishers are services. They are null when unknown.
	Consumers  cluster.Opt[[]string] `json:"consumers"`
	Publishers cluster.Opt[[]string] `json:"publishers"`
	Published  cluster.Opt[int64]    `json:"published"`
	Rate       cluster.Opt[float64]  `json:"rate"`

	table   *cluster.RoutingTable
	readers []*Group
	choice  MapExchange
	// shared stands for its queues if it shares messages out among them. sharers are the exchanges
	// that share out what is published to this one, which may be among them.
	shared  *SharedGroup
	sharers []*Exchange
	// asked are the queues whose role the map file must give before it can move.
	asked []string
	// index is its place in Layout.Exchanges, and move that of the first of the exchanges that it moves with.
	index, move int
	// frozen is true once a move has fixed its topics, deadLetters if a queue dead-letters to it,
	// and tangled if too many paths lead from it.
	frozen, deadLetters, tangled bool
}

func (x *Exchange) label() string { return label(x.Vhost, x.Name) }

// typedName is what people call an exchange.
func typedName(exchange string) string { return cmp.Or(exchange, cluster.DefaultExchange) }

func label(vhost, exchange string) string {
	return cluster.QueueID{Vhost: vhost, Name: typedName(exchange)}.String()
}

// Routes say to which topic a message published to one exchange goes.
type Routes struct {
	Keys map[string]string `json:"keys,omitempty"`
	// Other takes every key not in Keys: the catch-all, or a fanout exchange's only topic.
	Other string `json:"other"`
	// PartitionBy is the record's header whose value keys the records. Empty means the routing key.
	PartitionBy string `json:"partition_by,omitempty"`
}

// Topic is where a message with this routing key goes, or "" if nowhere.
func (r Routes) Topic(key string) string { return cmp.Or(r.Keys[key], r.Other) }

func (r Routes) topics() []string {
	topics := append([]string{}, slices.Sorted(maps.Values(r.Keys))...)
	if r.Other != "" {
		topics = append(topics, r.Other)
	}
	return topics
}

type Topic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Purpose    string `json:"purpose"`
}

// Group is the consumer group that takes a queue's place. For a queue that only
// hash or random exchanges feed, it repeats the first of their shared groups.
type Group struct {
	Vhost  string   `json:"vhost"`
	Queue  string   `json:"queue"`
	Group  string   `json:"group"`
	Topics []string `json:"topics"`
	// Filters are for the topics of which the queue would get only some messages.
	Filters map[string]Filter `json:"filters,omitempty"`
	// Family is set for the queue of one instance of a service.
	Family    string             `json:"family,omitempty"`
	Consumers cluster.Opt[int64] `json:"consumers"`
	Waves     []int              `json:"waves"`
	// SharedGroups name those that the queue's consumers join.
	SharedGroups []string `json:"shared_groups,omitempty"`
	// Role is set for a queue that dead-letters, unless the plan has to ask.
	Role Role `json:"role,omitempty"`

	queue    *cluster.Queue
	settings cluster.Settings
	sources  []*Exchange // by name
	services []string    // that consume from the queue
	shares   []*SharedGroup
	// onlyShared is true for a queue that has no group of its own, and guessed if Role follows from names and routes.
	onlyShared, guessed bool
}

func (g *Group) id() cluster.QueueID { return g.queue.QueueID }

// groupsOf are the groups that read from the exchanges, by vhost and queue.
func groupsOf(exchanges []*Exchange) []*Group {
	groups := slice.FlatMap(exchanges, func(x *Exchange) []*Group { return x.readers })
	slices.SortFunc(groups, func(a, b *Group) int { return a.id().Compare(b.id()) })
	return slices.Compact(groups)
}

// Family is the queues that instances of one service each make for themselves.
type Family struct {
	Vhost     string   `json:"vhost"`
	Queues    string   `json:"queues"` // "amq.gen-*"
	Group     string   `json:"group"`  // "events.{instance}"
	Instances int      `json:"instances"`
	Topics    []string `json:"topics"`
}

type layoutInput struct {
	Snapshot *cluster.Snapshot
	// Live is false for a definitions file, which says nothing of clients or traffic.
	Live bool
	// Earlier, if set, is an older reading of the exchanges, and traffic is counted from it.
	Earlier *cluster.Snapshot
	Window  time.Duration
	Map     *Map
	// Vhost, if set, leaves the others out.
	Vhost string
}

func wanted(vhost string) cluster.Want {
	return cluster.Want{Vhost: vhost, Parts: append(topologyParts(),
		cluster.PartOverview, cluster.PartConsumers, cluster.PartConnections, cluster.PartPublishers, cluster.PartRecords)}
}

// topologyParts are those without which there is no layout.
func topologyParts() []cluster.Part {
	return []cluster.Part{cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies}
}

func (l *Layout) exchange(vhost, name string) *Exchange { return l.exchanges[[2]string{vhost, name}] }

func (l *Layout) group(vhost, queue string) *Group {
	return l.groups[cluster.QueueID{Vhost: vhost, Name: queue}]
}

func (l *Layout) topic(name string) Topic {
	if i, ok := sort.Find(len(l.Topics), func(i int) int { return cmp.Compare(name, l.Topics[i].Name) }); ok {
		return l.Topics[i]
	}
	return Topic{Name: name, Partitions: 1}
}
