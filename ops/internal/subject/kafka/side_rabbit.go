package kafka

import (
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// rabbitSide is the cluster as the planners see it.
type rabbitSide struct {
	*cluster.Snapshot
	now time.Time
	// layout has the topology as it would be without the moves, and router has it as it is.
	layout *Layout
	router *cluster.Router
}

func newRabbitSide(o plan.Observation, vhost string, choices *Map) (*rabbitSide, error) {
	s := o.Main().Snapshot
	for _, part := range append(topologyParts(), cluster.PartRecords) {
		if reading := s.Readings[part]; reading.Denied {
			return nil, fmt.Errorf("%s may not read the %s of %s; connect as a user with the administrator tag",
				s.User, part, s.Context)
		} else if !s.Has(part) {
			return nil, fmt.Errorf("the %s of %s could not be read (%s); try again when the cluster answers",
				part, s.Context, reading.Error)
		}
	}
	layout, err := newLayout(layoutInput{Snapshot: s, Live: true, Map: choices, Vhost: vhost})
	return &rabbitSide{Snapshot: s, now: o.Now, layout: layout, router: cluster.NewRouter(s)}, err
}

// moves joins the layout's exchanges with the records. Exchanges that began to move together stay together.
func (r *rabbitSide) moves(vhost, operator string) ([]*move, error) {
	var moves []*move
	byEntry := map[[2]string]*move{}
	entry := func(x *Exchange) [2]string { return [2]string{x.Vhost, x.MovesWith} }
	for _, record := range r.layout.records {
		if vhost != "" && record.Vhost != vhost {
			continue
		}
		m := &move{moveRecord: record, recorded: true, rabbit: r}
		moves = append(moves, m)
		for _, name := range m.exchangeNames() {
			x := r.layout.exchange(m.Vhost, name)
			if x == nil {
				continue
			}
			if other := byEntry[entry(x)]; other != nil && other != m {
				return nil, plan.BadInput("%s and %s began to move apart and are now bound to each other; "+
					"remove that binding, and roll one back if it is needed", other.label(), m.label())
			}
			byEntry[entry(x)] = m
		}
	}
	for _, x := range r.layout.Exchanges {
		m := byEntry[entry(x)]
		if m == nil {
			m = &move{rabbit: r, moveRecord: &moveRecord{
				Version: recordVersion, Vhost: x.Vhost, Name: x.MovesWith, Exchanges: map[string]Routes{}, By: operator,
			}}
			byEntry[entry(x)], moves = m, append(moves, m)
		}
		m.members = append(m.members, x)
	}
	for _, m := range moves {
		m.gather()
	}
	return moves, nil
}

// depth is a queue's messages, ready or not, and its consumers.
func (r *rabbitSide) depth(id cluster.QueueID) (messages, consumers cluster.Opt[int64]) {
	if d, ok := r.Detail(id); ok {
		return d.Messages, d.ConsumerCount
	}
	if !r.exists(id) {
		return none, none
	}
	return messages, consumers
}

// none is a count that is known to be zero.
var none = cluster.Known[int64](0)

func (r *rabbitSide) exists(id cluster.QueueID) bool {
	_, ok := r.Queue(id)
	return ok
}

func (r *rabbitSide) bindingsFrom(vhost, exchange string) []*cluster.Binding {
	if table, exists := r.router.Table(vhost, exchange); exists {
		return table.Bindings
	}
	return nil
}
