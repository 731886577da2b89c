package kafka

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Request names what a stage is about. Each planner reads the fields that its command has.
type Request struct {
	// Vhost may be empty, for all, when no exchange or queue is named.
	Vhost     string
	Exchanges []string
	Queue     string
	Map       *Map
	// Kafka may lack brokers once a move has recorded them.
	Kafka config.Kafka

	TapMessages, TapBytes int64 // bridge
	Once                  bool  // bridge

	MoveBacklog bool          // cut
	Wait        time.Duration // cut

	Key     *string           // verify
	Headers map[string]string // verify

	Retention       time.Duration // retire
	LeaveUnconsumed bool          // rollback
}

// selection is the moves that a request is about, with both of their sides.
type selection struct {
	rabbit *rabbitSide
	kafka  *kafkaSide
	moves  []*move
}

func selectMoves(o plan.Observation, r Request) (*selection, error) {
	rabbit, err := newRabbitSide(o, r.Vhost, r.Map)
	if err != nil {
		return nil, err
	}
	s := &selection{rabbit: rabbit}
	if s.moves, err = rabbit.moves(r.Vhost, o.Operator); err != nil {
		return nil, err
	}
	if err := s.narrow(r); err != nil {
		return nil, err
	}
	s.kafka = newKafkaSide(o.Kafka, r.Kafka, s.moves)
	for _, m := range s.moves {
		m.kafka, m.tap = s.kafka, newTap(m)
	}
	return s, nil
}

// selectMove is for a command that takes one exchange.
func selectMove(o plan.Observation, r Request, verb string) (*move, error) {
	s, err := selectMoves(o, r)
	if err != nil {
		return nil, err
	}
	if len(r.Exchanges) == 0 || len(s.moves) != 1 {
		return nil, plan.BadInput("name the exchange: warren kafka %s EXCHANGE", verb)
	}
	return s.moves[0], nil
}

// narrow keeps the moves of the named exchanges, else those that feed the named queue, else all that are in use.
func (s *selection) narrow(r Request) error {
	var named []*move
	for _, typed := range r.Exchanges {
		i := slices.IndexFunc(s.moves, func(m *move) bool { return m.includes(exchangeName(typed)) })
		if i < 0 {
			return plan.BadInput("vhost %q on %s has no exchange %q; `warren kafka plan` lists the exchanges and their vhosts",
				r.Vhost, s.rabbit.Context, typed)
		}
		if !slices.Contains(named, s.moves[i]) {
			named = append(named, s.moves[i])
		}
	}
	switch {
	case len(named) > 0:
		s.moves = named
	case r.Queue != "":
		g, _ := s.rabbit.layout.Group(cluster.QueueID{Vhost: r.Vhost, Name: r.Queue})
		s.moves = filtered(s.moves, func(m *move) bool { return m.cutOf(r.Queue) != nil || slices.Contains(m.groups, g) })
	default:
		s.moves = filtered(s.moves, func(m *move) bool { return m.recorded || m.wave > 0 })
	}
	return nil
}

func (s *selection) String() string { return text.List(mapped(s.moves, (*move).label), 3) }

// plannedTopics are the exchanges' own, and those that their decisions propose.
func (s *selection) plannedTopics() []string {
	var topics []string
	chosen := map[*Exchange]bool{}
	for _, m := range s.moves {
		for _, x := range m.members {
			chosen[x], topics = true, append(topics, x.Topics...)
		}
	}
	layout := s.rabbit.layout
	for _, d := range layout.Decisions {
		if d.Topic != "" && slices.ContainsFunc(d.exchanges, func(i int) bool { return chosen[&layout.Exchanges[i]] }) {
			topics = append(topics, d.Topic)
		}
	}
	return sortedSet(topics)
}
