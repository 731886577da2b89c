package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Phase is how far an exchange has moved.
type Phase string

// The phases, in order.
const (
	Planned Phase = "planned"
	Applied Phase = "applied" // its topics exist
	Bridged Phase = "bridged"
	Cutting Phase = "cutting" // some queues are cut, or not yet empty
	Cut     Phase = "cut"
	Idle    Phase = "idle" // the retention period is running
	Retired Phase = "retired"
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
}

// Label is "vhost/name".
func (x *ExchangeStatus) Label() string { return label(x.Vhost, x.Name) }

// TapStatus is the queue from which a bridge copies.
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

// Healthy reports whether no move has a problem.
func (s *Status) Healthy() bool {
	return !slices.ContainsFunc(s.Exchanges, func(x ExchangeStatus) bool { return len(x.Problems) > 0 })
}

// StatusOf says how far each exchange has moved, those with problems first.
func StatusOf(o plan.Observation, r Request) (*Status, error) {
	c, err := newScene(o, r)
	if err != nil {
		return nil, err
	}
	status := &Status{Brokers: append([]string{}, c.Kafka.Brokers...), Exchanges: mapped(c.units, c.status), KafkaError: errNoBrokers.Error()}
	if o.Kafka != nil {
		status.KafkaError = o.Kafka.Error
	}
	rank := func(x ExchangeStatus) int {
		return slices.Index([]bool{len(x.Problems) > 0, x.Phase != Planned && x.Phase != Retired, x.Phase == Planned, true}, true)
	}
	slices.SortStableFunc(status.Exchanges, func(a, b ExchangeStatus) int { return cmp.Or(rank(a)-rank(b), a.Wave-b.Wave) })
	return status, nil
}

func (c *scene) kafka() (*plan.KafkaState, bool) {
	if k := c.o.Kafka; k != nil && k.Error == "" {
		return k, true
	}
	return &plan.KafkaState{}, false
}

func (c *scene) status(u *unit) ExchangeStatus {
	x := ExchangeStatus{Vhost: u.Vhost, Name: u.Name, Wave: u.wave(), Phase: c.phase(u), Queues: c.queueStatuses(u), Tap: c.tapStatus(u)}
	for _, member := range u.members {
		if member.Name != u.Name {
			x.With = append(x.With, member.Name)
		}
		x.Rate = cluster.Opt[float64]{Value: x.Rate.Value + member.Rate.Value, Known: member.Rate.Known}
		x.Publishers = cluster.Opt[[]string]{Value: sortedSet(append(x.Publishers.Value, member.Publishers.Value...)), Known: x.Publishers.Known || member.Publishers.Known}
	}
	k, _ := c.kafka()
	topics := u.allTopics()
	for _, cut := range u.cuts {
		if cut.Backlog != "" {
			topics = append(topics, cut.Backlog)
		}
	}
	x.Topics = mapped(topics, func(name string) TopicStatus {
		topic, exists := k.Topics[name]
		status := TopicStatus{Name: name, Offset: cluster.Opt[int64]{Known: exists}}
		for _, end := range topic.End {
			status.Offset.Value += end
		}
		return status
	})
	x.Problems, x.Next = c.problems(u, &x), c.next(u, &x)
	if bare, whole := strings.CutPrefix(x.Next, "`"); whole {
		x.Next = strings.TrimSuffix(bare, "`")
	}
	return x
}

func (c *scene) queueStatuses(u *unit) []QueueStatus {
	k, read := c.kafka()
	queues := []QueueStatus{}
	add := func(q QueueStatus, topics []string) {
		id := cluster.QueueID{Vhost: u.Vhost, Name: q.Queue}
		if d, ok := c.s.Detail(id); ok {
			q.Backlog, q.Consumers, q.Rate = d.Messages, d.ConsumerCount, cluster.Opt[float64]{Value: d.Flow.Deliver.Rate.Value, Known: d.Messages.Known}
		} else if listed, ok := c.s.Queue(id); ok {
			q.Backlog = listed.Messages
		}
		if group, asked := k.Groups[q.Group]; asked && read {
			q.Members = cluster.Known(int64(group.Members))
			q.Lag.Value, q.Lag.Known = k.Lag(q.Group, topics)
		}
		queues = append(queues, q)
	}
	for _, cut := range u.cuts {
		add(QueueStatus{Queue: cut.Queue, Group: cut.Group, Cut: len(c.liveBindings(u, toQueue(cut.Queue))) == 0}, cut.Topics)
	}
	topics := u.allTopics()
	for _, index := range u.readers() {
		if g := &c.layout.Groups[index]; u.cutOf(g.Queue) == nil {
			add(QueueStatus{Queue: g.Queue, Group: g.Group, Instance: g.Family != "", Consumers: g.Consumers}, topicsOf(g, topics))
		}
	}
	slices.SortFunc(queues, func(a, b QueueStatus) int { return cmp.Compare(a.Queue, b.Queue) })
	return queues
}

func (c *scene) tapStatus(u *unit) *TapStatus {
	q, exists := c.s.Queue(u.tap())
	if !exists {
		return nil
	}
	limits := c.s.CompilePolicies().Settings(q)
	parked, _ := c.depth(u.parking())
	tap := &TapStatus{Queue: q.Name, Limit: limits.MaxLength.Value, Gap: c.hasGap(u), Parked: parked.Value}
	tap.Messages, tap.Bridges = c.depth(q.QueueID)
	d, ok := c.s.Detail(q.QueueID)
	if !ok || !tap.Messages.Known {
		return tap
	}
	room := float64(tap.Limit - tap.Messages.Value)
	if held := float64(d.Bytes.Value); held > 0 && tap.Messages.Value > 0 && limits.MaxBytes.Known {
		room = min(room, (float64(limits.MaxBytes.Value)-held)/(held/float64(tap.Messages.Value)))
	}
	growth := d.Flow.Publish.Rate.Value
	if net := growth - d.Flow.Ack.Rate.Value; growth > 0 && (tap.Bridges.Value == 0 || net > 0 && d.Ready.Value > 0) {
		if tap.Filling = true; tap.Bridges.Value > 0 {
			growth = net
		}
	}
	if growth > 0 {
		tap.FullIn = cluster.Known(int64(max(room, 0) / growth))
	}
	return tap
}

func (c *scene) phase(u *unit) Phase {
	k, read := c.kafka()
	switch {
	case u.retired():
		return Retired
	case u.Saved != nil, !u.Idle.Since.IsZero() && u.Idle.Published == c.published(u, c.doomedQueues(u)):
		return Idle
	case len(u.cuts) > 0 && len(c.uncut(u))+len(c.undrained(u)) == 0:
		return Cut
	case len(u.cuts) > 0:
		return Cutting
	case u.bridged():
		return Bridged
	case read && len(u.allTopics()) > 0 && !slices.ContainsFunc(u.allTopics(), func(name string) bool { return k.Topics[name].End == nil }):
		return Applied
	}
	return Planned
}

// uncut are the queues still fed by the unit, but for those of instances, which are never cut.
func (c *scene) uncut(u *unit) []string {
	var queues []string
	for _, index := range u.readers() {
		if g := &c.layout.Groups[index]; g.Family == "" && (u.cutOf(g.Queue) == nil || len(c.liveBindings(u, toQueue(g.Queue))) > 0) {
			queues = append(queues, g.Queue)
		}
	}
	return queues
}

func (c *scene) undrained(u *unit) []string {
	var queues []string
	for _, q := range c.doomedQueues(u) {
		if messages, _ := c.depth(q.QueueID); messages.Value > 0 {
			queues = append(queues, q.Name)
		}
	}
	return queues
}

func (c *scene) problems(u *unit, x *ExchangeStatus) []string {
	problems := []string{}
	if u.Saved != nil || !u.bridged() {
		return problems
	}
	if c.hasGap(u) {
		problems = append(problems, "gap: the tap dropped messages, which never reached Kafka")
	}
	if tap := x.Tap; tap != nil {
		if tap.Parked > 0 {
			problems = append(problems, fmt.Sprintf("%s that Kafka would not take %s parked in %s", text.Count(tap.Parked, "message"), text.Agree(tap.Parked, "is", "are"), u.parking().Name))
		}
		if tap.Bridges == cluster.Known[int64](0) && (tap.Filling || tap.Messages.Value > 0) {
			problems = append(problems, "no bridge is running, and messages wait in the tap")
		}
	}
	r := c.retap(u)
	if len(r.add) > 0 {
		problems = append(problems, text.Count(len(r.add), "binding")+" not tapped; bridge it again")
	}
	if len(r.remove) > 0 {
		problems = append(problems, "the tap has "+text.Count(len(r.remove), "binding")+" that no queue has, and takes what would be returned or reach an alternate exchange; bridge it again")
	}
	if _, read := c.kafka(); read && slices.ContainsFunc(x.Topics, func(t TopicStatus) bool { return !t.Offset.Known }) {
		problems = append(problems, "a topic is missing from Kafka")
	}
	return problems
}

func (c *scene) next(u *unit, x *ExchangeStatus) string {
	uncut, undrained := c.uncut(u), c.undrained(u)
	started := x.Phase != Planned && x.Phase != Applied
	switch {
	case x.Phase == Retired:
		return "nothing"
	case u.Saved != nil:
		return "finish with " + u.command("retire")
	case x.Phase == Idle:
		if left := u.Idle.Since.Add(u.Idle.Retention).Sub(c.o.Now); left > 0 {
			return "in " + text.Duration(left.Round(time.Second)) + ", " + u.command("retire")
		}
		return u.command("retire")
	case !started && slices.ContainsFunc(u.members, func(x *Exchange) bool { return x.Verdict == NeedsDecision }):
		return "settle the decisions in `warren kafka plan`"
	case x.Phase == Planned:
		return u.command("apply")
	case !u.isDefault() && (!started || x.Tap == nil || len(c.retap(u).add) > 0 || x.Tap.Bridges.Value == 0 && (len(uncut) > 0 || len(x.Problems) > 0)):
		return u.command("bridge")
	case len(uncut) > 0:
		return command("cut", u.Vhost, uncut[0])
	case len(undrained) > 0:
		return "wait for the old consumers to empty " + text.List(undrained, 2)
	case x.Rate.Value > 0 && !u.isDefault():
		return "switch its publishers to Kafka"
	case slices.ContainsFunc(c.doomedQueues(u), func(q *cluster.Queue) bool { _, consumers := c.depth(q.QueueID); return consumers.Value > 0 }):
		return "stop the old consumers"
	}
	return u.command("retire")
}
