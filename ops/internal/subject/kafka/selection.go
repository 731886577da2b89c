package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// selection is the moves that a request is about, with both of their sides.
type selection struct {
	rabbit *rabbitSide
	kafka  *kafkaSide
	moves  []*move
}

func (r *scope) selectMoves(o plan.Observation) (*selection, error) {
	rabbit, err := newRabbitSide(o, r.vhost, r.choices)
	if err != nil {
		return nil, err
	}
	s := &selection{rabbit: rabbit}
	if s.moves, err = rabbit.moves(r.vhost, o.Operator); err != nil {
		return nil, err
	}
	if err := s.narrow(r); err != nil {
		return nil, err
	}
	s.kafka = newKafkaSide(o.Kafka, r.access, s.moves)
	for _, m := range s.moves {
		m.kafka, m.tap = s.kafka, newTap(m)
	}
	return s, nil
}

// selectMove is for a request that names one exchange.
func (r *scope) selectMove(o plan.Observation) (*move, error) {
	s, err := r.selectMoves(o)
	if err != nil {
		return nil, err
	}
	return s.moves[0], nil
}

// narrow keeps the moves of the named exchanges, else those that feed the named queue, else all that are in use.
func (s *selection) narrow(r *scope) error {
	var named []*move
	for _, typed := range r.exchanges {
		i := slices.IndexFunc(s.moves, func(m *move) bool { return m.includes(exchangeName(typed)) })
		if i < 0 {
			return plan.BadInput("vhost %q on %s has no exchange %q; `warren kafka plan` lists the exchanges and their vhosts",
				r.vhost, s.rabbit.Context, typed)
		}
		if !slices.Contains(named, s.moves[i]) {
			named = append(named, s.moves[i])
		}
	}
	switch {
	case len(named) > 0:
		s.moves = named
	case r.queue != "":
		g, _ := s.rabbit.layout.Group(cluster.QueueID{Vhost: r.vhost, Name: r.queue})
		s.moves = filtered(s.moves, func(m *move) bool { return m.cutOf(r.queue) != nil || slices.Contains(m.groups, g) })
	default:
		s.moves = filtered(s.moves, func(m *move) bool { return m.recorded || m.wave > 0 })
	}
	return nil
}

func (s *selection) String() string { return text.List(resource.Map(s.moves, (*move).label), 3) }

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
