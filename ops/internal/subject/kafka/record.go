package kafka

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

const (
	recordVersion = 1
	// ownPrefix starts the name of every record, queue, exchange and policy that a move makes.
	ownPrefix = cluster.RecordPrefix + "kafka."
)

var (
	moveRecords = cluster.NewRecordKind("kafka.move", recordVersion, "a move to Kafka", func(m move, key string) bool {
		return key == m.id() && len(m.Exchanges) > 0
	})
	cutRecords = cluster.NewRecordKind("kafka.cut", recordVersion, "a queue that was cut over to Kafka", func(c cut, key string) bool {
		return key == c.key() && c.Group != "" && !c.At.IsZero()
	})
)

// move is the record of exchanges that are bound to each other and leave together.
// It fixes their topics, since consumers rely on them from the first bridged message on.
type move struct {
	Version int    `json:"version"`
	Vhost   string `json:"vhost"`
	// Name is the exchange by which the move goes.
	Name      string            `json:"name"`
	Exchanges map[string]Routes `json:"exchanges"`
	Brokers   []string          `json:"brokers,omitempty"`
	TLS       bool              `json:"tls,omitzero"`
	KafkaID   string            `json:"kafka_cluster_id,omitempty"`
	By        string            `json:"by"`
	// BridgedAt is zero for an exchange that needs no tap: the default one, or an unused one.
	BridgedAt time.Time `json:"bridged_at,omitzero"`
	// GapAt is when warren first saw that the tap had dropped a message.
	GapAt time.Time `json:"gap_at,omitzero"`
	Idle  idleClock `json:"idle,omitzero"`
	// Saved is written before anything is deleted, and RetiredAt afterwards.
	Saved     *savedDefinitions `json:"saved,omitempty"`
	RetiredAt time.Time         `json:"retired_at,omitzero"`

	cuts []*cut // by queue
}

// idleClock is when the RabbitMQ side was first seen empty and unused, with the counters that must stand still.
type idleClock struct {
	Since     time.Time     `json:"since"`
	Published int64         `json:"published"`
	Retention time.Duration `json:"retention"`
}

type savedDefinitions struct {
	At        time.Time          `json:"at"`
	Exchanges []cluster.Exchange `json:"exchanges,omitempty"`
	Bindings  []cluster.Binding  `json:"bindings,omitempty"`
}

type savedQueue struct {
	Type       cluster.QueueType `json:"type"`
	Durable    bool              `json:"durable"`
	AutoDelete bool              `json:"auto_delete"`
	Arguments  cluster.Table     `json:"arguments,omitempty"`
}

// cut is the record of one queue's consumers having switched, for the exchanges of one move.
type cut struct {
	Version int               `json:"version"`
	Vhost   string            `json:"vhost"`
	Move    string            `json:"move"`
	Queue   string            `json:"queue"`
	Group   string            `json:"group"`
	Topics  []string          `json:"topics"`
	Filters map[string]Filter `json:"filters,omitempty"`
	// Backlog is the topic, among Topics, to which the queue's messages were moved.
	Backlog    string            `json:"backlog,omitempty"`
	Bindings   []cluster.Binding `json:"bindings,omitempty"`
	Definition savedQueue        `json:"definition"`
	At         time.Time         `json:"at"`
}

func (m *move) id() string    { return digest(m.Vhost, m.Name) }
func (m *move) label() string { return label(m.Vhost, m.Name) }
func (m *move) bridged() bool { return !m.BridgedAt.IsZero() }
func (m *move) retired() bool { return !m.RetiredAt.IsZero() }

func (m *move) has(exchange string) bool {
	_, ok := m.Exchanges[exchange]
	return ok
}

func (m *move) exchangeNames() []string { return slices.Sorted(maps.Keys(m.Exchanges)) }

func (m *move) topics() []string {
	var topics []string
	for _, name := range m.exchangeNames() {
		topics = append(topics, m.Exchanges[name].topics()...)
	}
	return topics
}

// tap gets a copy of whatever the move's exchanges route to a queue.
func (m *move) tap() cluster.QueueID { return m.ownQueue("tap") }

// gap gets what the tap drops. It keeps one message, as evidence that outlives any warren.
func (m *move) gap() cluster.QueueID { return m.ownQueue("gap") }

// parking holds the messages that Kafka would not take.
func (m *move) parking() cluster.QueueID { return m.ownQueue("parked") }

// signals is the exchange for checkpoints, which would otherwise count as the default exchange's traffic.
func (m *move) signals() cluster.Exchange {
	return cluster.Exchange{Vhost: m.Vhost, Name: m.ownQueue("signals").Name, Type: cluster.DirectExchange, Durable: true}
}

func (m *move) policyName() string { return ownPrefix + m.id() }

func (c *cut) definition() cluster.Queue {
	d := c.Definition
	return cluster.Queue{QueueID: c.queue(), Type: d.Type, Durable: d.Durable, AutoDelete: d.AutoDelete, Arguments: d.Arguments}
}

func (m *move) ownQueue(kind string) cluster.QueueID {
	stem := sanitised(m.Name)
	return cluster.QueueID{Vhost: m.Vhost, Name: ownPrefix + kind + "." + stem[:min(len(stem), 100)] + "." + m.id()}
}

func (m *move) cutOf(queue string) *cut {
	if i, ok := slices.BinarySearchFunc(m.cuts, queue, func(c *cut, name string) int { return strings.Compare(c.Queue, name) }); ok {
		return m.cuts[i]
	}
	return nil
}

func (c *cut) key() string {
	return digest(c.Vhost, c.Move) + "." + digest(c.Queue) + digest(c.Queue, c.Queue)
}

func (c *cut) queue() cluster.QueueID { return cluster.QueueID{Vhost: c.Vhost, Name: c.Queue} }

// moves are the moves under way or finished, by vhost and name.
type moves []*move

// HasMoves reports whether a cluster's records show a move to Kafka.
func HasMoves(s *cluster.Snapshot) bool { return len(moveRecords.Keys(s)) > 0 }

// readMoves fails on any record that cannot be read, since its name does not tell which exchanges it is about.
func readMoves(s *cluster.Snapshot) (moves, error) {
	storedMoves, moveFaults := moveRecords.All(s)
	storedCuts, cutFaults := cutRecords.All(s)
	_, followFaults := followRecords.All(s)
	if faults := slices.Concat(moveFaults, cutFaults, followFaults); len(faults) > 0 {
		return nil, plan.BadInput("%w", faults[0])
	}
	all := moves(mapped(storedMoves, func(m move) *move { return &m }))
	cuts := mapped(storedCuts, func(c cut) *cut { return &c })
	slices.SortFunc(all, func(a, b *move) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(cuts, func(a, b *cut) int { return strings.Compare(a.Queue, b.Queue) })
	for _, c := range cuts {
		if m := all.of(c.Vhost, c.Move); m != nil {
			m.cuts = append(m.cuts, c)
		}
	}
	return all, nil
}

// of finds the move that an exchange is part of.
func (ms moves) of(vhost, exchange string) *move {
	if i := slices.IndexFunc(ms, func(m *move) bool { return m.Vhost == vhost && m.has(exchange) }); i >= 0 {
		return ms[i]
	}
	return nil
}

func own(name string) bool { return strings.HasPrefix(name, ownPrefix) }

// undone is the topology as it would be without the moves, so that a layout stays the same while they go on.
func (ms moves) undone(s *cluster.Snapshot, only string) *cluster.Snapshot {
	out := func(vhost, name string) bool { return own(name) || only != "" && vhost != only }
	original := *s
	original.Queues = slices.DeleteFunc(slices.Clone(s.Queues), func(q cluster.Queue) bool { return out(q.Vhost, q.Name) })
	original.Exchanges = slices.DeleteFunc(slices.Clone(s.Exchanges), func(x cluster.Exchange) bool { return out(x.Vhost, x.Name) })
	original.Bindings = slices.DeleteFunc(slices.Clone(s.Bindings), func(b cluster.Binding) bool { return out(b.Vhost, b.Destination) || own(b.Source) })
	for _, m := range ms {
		for _, c := range m.cuts {
			if _, exists := s.Queue(c.queue()); exists && !m.retired() && !out(c.Vhost, c.Queue) {
				original.Bindings = append(original.Bindings, c.Bindings...)
			}
		}
	}
	for i, b := range original.Bindings {
		if exact := b.ExactArguments(); exact.Typed == nil && exact.Lost == "" { // then a layout reads as one from a definitions file
			original.Bindings[i].PropertiesKey = ""
		}
	}
	slices.SortFunc(original.Bindings, compareBindings)
	original.Bindings = slices.CompactFunc(original.Bindings, cluster.Binding.Same)
	return &original
}

func compareBindings(a, b cluster.Binding) int {
	for _, pair := range [...][2]string{
		{a.Vhost, b.Vhost}, {a.Source, b.Source}, {a.Destination, b.Destination}, {a.RoutingKey, b.RoutingKey}, {a.DestinationType, b.DestinationType},
	} {
		if order := strings.Compare(pair[0], pair[1]); order != 0 {
			return order
		}
	}
	return strings.Compare(argumentsKey(a.Arguments), argumentsKey(b.Arguments))
}

func argumentsKey(arguments cluster.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(arguments)
	return string(encoded)
}

func sameRecord(a, b move) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return string(first) == string(second)
}
