package kafka

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	recordVersion = 1
	// ownPrefix starts the name of every record, queue, exchange and policy that a move makes.
	ownPrefix = cluster.RecordPrefix + "kafka."
)

var (
	moveRecords = cluster.NewRecordKind("kafka.move", recordVersion, "a move to Kafka",
		func(m moveRecord, key string) bool { return key == m.id() && len(m.Exchanges) > 0 })
	cutRecords = cluster.NewRecordKind("kafka.cut", recordVersion, "a queue that was cut over to Kafka",
		func(c cutRecord, key string) bool { return key == c.key() && c.Group != "" && !c.At.IsZero() })
)

// moveRecord is the record of exchanges that are bound to each other and leave together.
// It fixes their topics, since consumers rely on them from the first bridged message on.
type moveRecord struct {
	Version int    `json:"version"`
	Vhost   string `json:"vhost"`
	// Name is the exchange by which the move goes.
	Name      string            `json:"name"`
	Exchanges map[string]Routes `json:"exchanges"`
	// Roles are those of its queues that were known, by name, since the consumers that showed them will leave.
	Roles   map[string]Role `json:"roles,omitempty"`
	Brokers []string        `json:"brokers,omitempty"`
	TLS     bool            `json:"tls,omitzero"`
	KafkaID string          `json:"kafka_cluster_id,omitempty"`
	By      string          `json:"by"`
	// BridgedAt is zero for an exchange that needs no tap: the default one, or an unused one.
	BridgedAt time.Time `json:"bridged_at,omitzero"`
	// GapAt is when warren first saw that the tap had dropped a message.
	GapAt time.Time `json:"gap_at,omitzero"`
	// Idle runs from when the RabbitMQ side was first seen empty and unused.
	Idle steps.Retention `json:"idle,omitzero"`
	// Saved is written before anything is deleted, and RetiredAt afterwards.
	Saved     *savedDefinitions `json:"saved,omitempty"`
	RetiredAt time.Time         `json:"retired_at,omitzero"`

	cuts []*cutRecord // by queue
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

// cutRecord is the record of one queue's consumers having switched, for the exchanges of one move.
type cutRecord struct {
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

func (m *moveRecord) id() string    { return digest(m.Vhost, m.Name) }
func (m *moveRecord) label() string { return label(m.Vhost, m.Name) }
func (m *moveRecord) bridged() bool { return !m.BridgedAt.IsZero() }
func (m *moveRecord) retired() bool { return !m.RetiredAt.IsZero() }

func (m *moveRecord) has(exchange string) bool {
	_, ok := m.Exchanges[exchange]
	return ok
}

func (m *moveRecord) exchangeNames() []string { return slice.Keys(m.Exchanges) }

func (m *moveRecord) recordedTopics() []string {
	return slice.FlatMap(m.exchangeNames(), func(name string) []string { return m.Exchanges[name].topics() })
}

// tapQueue gets a copy of whatever the move's exchanges route to a queue.
func (m *moveRecord) tapQueue() cluster.QueueID { return m.ownQueue("tap") }

// gapQueue gets what the tap drops. It keeps one message, as evidence that outlives any warren.
func (m *moveRecord) gapQueue() cluster.QueueID { return m.ownQueue("gap") }

// parkingQueue holds the messages that Kafka would not take.
func (m *moveRecord) parkingQueue() cluster.QueueID { return m.ownQueue("parked") }

func (m *moveRecord) ownQueues() []cluster.QueueID {
	return []cluster.QueueID{m.tapQueue(), m.gapQueue(), m.parkingQueue()}
}

// signals is the exchange for checkpoints, which would otherwise count as the default exchange's traffic.
func (m *moveRecord) signals() cluster.Exchange {
	return cluster.Exchange{Vhost: m.Vhost, Name: m.ownQueue("signals").Name, Type: cluster.DirectExchange, Durable: true}
}

func (m *moveRecord) policyName() string { return ownPrefix + m.id() }

func (c *cutRecord) definition() cluster.Queue {
	d := c.Definition
	return cluster.Queue{
		QueueID: c.queue(), Type: d.Type, Durable: d.Durable, AutoDelete: d.AutoDelete, Arguments: d.Arguments,
	}
}

func (m *moveRecord) ownQueue(kind string) cluster.QueueID {
	stem := sanitised(m.Name)
	return cluster.QueueID{Vhost: m.Vhost, Name: ownPrefix + kind + "." + stem[:min(len(stem), 100)] + "." + m.id()}
}

func (m *moveRecord) cutOf(queue string) *cutRecord {
	if i, ok := sort.Find(len(m.cuts), func(i int) int { return cmp.Compare(queue, m.cuts[i].Queue) }); ok {
		return m.cuts[i]
	}
	return nil
}

func (c *cutRecord) key() string {
	return digest(c.Vhost, c.Move) + "." + digest(c.Queue) + digest(c.Queue, c.Queue)
}

func (c *cutRecord) queue() cluster.QueueID { return cluster.QueueID{Vhost: c.Vhost, Name: c.Queue} }

// moveRecordList are those of the moves under way or finished, by vhost and name.
type moveRecordList []*moveRecord

// readRecords fails on any record that cannot be read, since its name does not tell which exchanges it is about.
func readRecords(s *cluster.Snapshot) (moveRecordList, error) {
	moves, moveFaults := moveRecords.All(s)
	cuts, cutFaults := cutRecords.All(s)
	_, followFaults := followRecords.All(s)
	if faults := slices.Concat(moveFaults, cutFaults, followFaults); len(faults) > 0 {
		return nil, plan.BadInput("%w", faults[0])
	}
	slices.SortFunc(moves, func(a, b moveRecord) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(cuts, func(a, b cutRecord) int { return cmp.Compare(a.Queue, b.Queue) })
	all := moveRecordList(slice.Map(moves, func(m moveRecord) *moveRecord { return &m }))
	for _, c := range cuts {
		if m := all.of(c.Vhost, c.Move); m != nil {
			m.cuts = append(m.cuts, &c)
		}
	}
	return all, nil
}

func (all moveRecordList) of(vhost, exchange string) *moveRecord {
	if i := slices.IndexFunc(all, func(m *moveRecord) bool { return m.Vhost == vhost && m.has(exchange) }); i >= 0 {
		return all[i]
	}
	return nil
}

// isOwn reports whether warren made a queue or an exchange for any of its jobs, such as a standby's tap. One that
// stands in for an application's queue during a migration has that queue's bindings, and so counts as its.
func isOwn(name string) bool {
	return strings.HasPrefix(name, cluster.RecordPrefix) &&
		!strings.HasPrefix(name, steps.HoldingPrefix) && !strings.HasPrefix(name, steps.SwitchPrefix)
}

// withoutMoves is the topology as it would be without the moves, so that a layout stays the same while they go on.
func (all moveRecordList) withoutMoves(s *cluster.Snapshot, only string) *cluster.Snapshot {
	keep := func(vhost, name string) bool { return !isOwn(name) && (only == "" || vhost == only) }
	original := *s
	original.Queues = slice.Filter(s.Queues, func(q cluster.Queue) bool { return keep(q.Vhost, q.Name) })
	original.Exchanges = slice.Filter(s.Exchanges, func(x cluster.Exchange) bool { return keep(x.Vhost, x.Name) })
	bindings := slice.Filter(s.Bindings, func(b cluster.Binding) bool {
		return keep(b.Vhost, b.Destination) && !isOwn(b.Source)
	})
	for _, m := range all {
		for _, c := range m.cuts {
			if _, exists := s.Queue(c.queue()); exists && !m.retired() && keep(c.Vhost, c.Queue) {
				bindings = append(bindings, c.Bindings...)
			}
		}
	}
	for i, b := range bindings {
		if exact := b.ExactArguments(); exact.Typed == nil && exact.Lost == "" {
			bindings[i].PropertiesKey = "" // then a layout reads as one from a definitions file
		}
	}
	original.Bindings = distinctBindings(bindings)
	return &original
}
