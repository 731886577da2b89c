package kafka

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Status is both sides of every move.
type Status struct {
	Brokers []string `json:"brokers"`
	// KafkaError says why Kafka's figures are unknown.
	KafkaError string           `json:"kafka_error,omitempty"`
	Exchanges  []ExchangeStatus `json:"exchanges"`
}

// ExchangeStatus is one exchange, with those that are bound to it.
type ExchangeStatus struct {
	Vhost string   `json:"vhost"`
	Name  string   `json:"name"`
	With  []string `json:"with,omitempty"`
	Wave  int      `json:"wave"`
	Phase Phase    `json:"phase"`
	Next  string   `json:"next"`
	// Problems are what puts messages at risk, or has already cost some.
	Problems   []string              `json:"problems"`
	Rate       cluster.Opt[float64]  `json:"rate"`
	Publishers cluster.Opt[[]string] `json:"publishers"`
	Tap        *TapStatus            `json:"tap"`
	Topics     []TopicStatus         `json:"topics"`
	Queues     []QueueStatus         `json:"queues"`

	next nextStep
}

type TapStatus struct {
	Queue    string             `json:"queue"`
	Messages cluster.Opt[int64] `json:"messages"`
	Limit    int64              `json:"limit"`
	Bridges  cluster.Opt[int64] `json:"bridges"`
	// FullIn is the seconds until it overflows if nothing is copied. It is null while nothing arrives.
	FullIn cluster.Opt[int64] `json:"full_in_seconds"`
	// Filling is true when more arrives than is copied; FullIn is then at the present rates.
	Filling bool  `json:"filling"`
	Gap     bool  `json:"gap"`
	Parked  int64 `json:"parked"`
}

// TopicStatus is a topic's end offsets, summed. They are null if it is missing or Kafka was not read.
type TopicStatus struct {
	Name   string             `json:"name"`
	Offset cluster.Opt[int64] `json:"offset"`
}

// QueueStatus is a queue beside the group that replaces it.
type QueueStatus struct {
	Queue     string               `json:"queue"`
	Cut       bool                 `json:"cut"`
	Instance  bool                 `json:"instance,omitzero"`
	Backlog   cluster.Opt[int64]   `json:"backlog"`
	Consumers cluster.Opt[int64]   `json:"consumers"`
	Rate      cluster.Opt[float64] `json:"deliver_rate"`
	Group     string               `json:"group"`
	Members   cluster.Opt[int64]   `json:"members"`
	Lag       cluster.Opt[int64]   `json:"lag"`
}

func (s *Status) healthy() bool {
	return !slices.ContainsFunc(s.Exchanges, func(x ExchangeStatus) bool { return len(x.Problems) > 0 })
}

// status says how far each exchange has moved, the most urgent first.
func (s *selection) status() *Status {
	status := &Status{Brokers: append([]string{}, s.kafka.access.Brokers...)}
	status.Exchanges = slice.Map(s.moves, exchangeStatus)
	if s.kafka.unread != nil {
		status.KafkaError = s.kafka.unread.Error()
	}
	slices.SortStableFunc(status.Exchanges, func(a, b ExchangeStatus) int {
		return cmp.Or(b.urgency()-a.urgency(), a.Wave-b.Wave)
	})
	return status
}

func (x ExchangeStatus) urgency() int {
	switch {
	case len(x.Problems) > 0:
		return 3
	case x.Phase == Retired:
		return 0
	case x.Phase == Planned:
		return 1
	}
	return 2
}

func exchangeStatus(m *move) ExchangeStatus {
	p := newMoveProgress(m)
	x := ExchangeStatus{
		Vhost: m.Vhost, Name: m.Name, Wave: m.wave, Phase: p.phase(), Tap: m.tap.status(), Queues: p.queueStatuses(),
		Topics: slice.Map(p.topicsWithBacklogs(), m.kafka.topicStatus),
	}
	for _, member := range m.members {
		if member.Name != m.Name {
			x.With = append(x.With, member.Name)
		}
		x.Rate.Value, x.Rate.Known = x.Rate.Value+member.Rate.Value, member.Rate.Known
		if member.Publishers.Known {
			x.Publishers = cluster.Known(slice.Distinct(x.Publishers.Value, member.Publishers.Value))
		}
	}
	x.Problems = p.problems(x.Tap)
	x.next = p.next(&x)
	x.Next = x.next.sentence(m)
	return x
}

func (k *kafkaSide) topicStatus(name string) TopicStatus {
	topic, exists := k.Topics[name]
	status := TopicStatus{Name: name, Offset: cluster.Opt[int64]{Known: exists}}
	for _, end := range topic.End {
		status.Offset.Value += end
	}
	return status
}

func (t *tap) status() *TapStatus {
	if t.queue == nil {
		return nil
	}
	limits := t.move.rabbit.CompilePolicies().Settings(t.queue)
	status := &TapStatus{
		Queue: t.id.Name, Limit: limits.MaxLength.Value,
		Messages: t.messages, Bridges: t.bridges, Gap: t.gap, Parked: t.parked.Value,
	}
	d, ok := t.move.rabbit.Detail(t.id)
	if !ok || !t.messages.Known || d.Flow.Publish.Rate.Value <= 0 {
		return status
	}
	growth, copied := d.Flow.Publish.Rate.Value, d.Flow.Ack.Rate.Value
	lagging := t.bridges.Value > 0 && growth > copied && d.Ready.Value > 0
	if lagging {
		growth -= copied
	}
	status.Filling, status.FullIn = lagging || t.bridges.Value == 0, cluster.Known(int64(roomLeft(d, limits)/growth))
	return status
}

// roomLeft is how many more messages a queue takes, if they are as large as those that it has.
func roomLeft(d *cluster.QueueDetail, limits cluster.Settings) float64 {
	messages, size := float64(d.Messages.Value), float64(d.Bytes.Value)
	room := float64(limits.MaxLength.Value) - messages
	if size > 0 && messages > 0 && limits.MaxBytes.Known {
		room = min(room, (float64(limits.MaxBytes.Value)-size)/(size/messages))
	}
	return max(room, 0)
}
