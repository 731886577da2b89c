package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/steps"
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

// scene is an Observation as the planners need it.
type scene struct {
	Request
	o      plan.Observation
	s      *cluster.Snapshot
	layout *Layout
	moves  moves
	// router has the live topology, where the layout has it as it would be without the moves.
	router *cluster.Router
	// units are those that the request is about.
	units []*unit
	// bindings are the live ones, by source.
	bindings map[[2]string][]cluster.Binding
}

// unit is exchanges that move as one: their record, if any yet, and what of them exists.
type unit struct {
	*move
	recorded bool
	members  []*Exchange
}

func newScene(o plan.Observation, r Request) (*scene, error) {
	s := o.Main().Snapshot
	for _, part := range []cluster.Part{cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies, cluster.PartRecords} {
		if reading := s.Readings[part]; reading.Denied {
			return nil, fmt.Errorf("%s may not read the %s of %s; connect as a user with the administrator tag", s.User, part, s.Context)
		} else if !s.Has(part) {
			return nil, fmt.Errorf("the %s of %s could not be read (%s); try again when the cluster answers", part, s.Context, reading.Error)
		}
	}
	layout, err := Lay(Input{Snapshot: s, Live: true, Map: r.Map, Vhost: r.Vhost})
	if err != nil {
		return nil, err
	}
	c := &scene{Request: r, o: o, s: s, layout: layout, router: cluster.NewRouter(s), bindings: map[[2]string][]cluster.Binding{}}
	c.moves, _ = readMoves(s) // Lay has read them
	for _, b := range s.Bindings {
		c.bindings[[2]string{b.Vhost, b.Source}] = append(c.bindings[[2]string{b.Vhost, b.Source}], b)
	}
	all, err := c.allUnits()
	if err != nil {
		return nil, err
	}
	if c.units, err = c.choose(all); err != nil {
		return nil, err
	}
	c.findKafka()
	return c, nil
}

// allUnits joins the layout's exchanges with the records. Exchanges that began to move together stay together.
func (c *scene) allUnits() ([]*unit, error) {
	var units []*unit
	byMove, byFirst := map[*move]*unit{}, map[[2]string]*unit{}
	for _, m := range c.moves {
		if !c.covers(m.Vhost) {
			continue
		}
		byMove[m] = &unit{move: m, recorded: true}
		units = append(units, byMove[m])
		for _, name := range m.exchangeNames() {
			x, exists := c.layout.Exchange(m.Vhost, name)
			if !exists {
				continue
			}
			first := [2]string{x.Vhost, x.MovesWith}
			if other := byFirst[first]; other != nil && other.move != m {
				return nil, plan.BadInput("%s and %s began to move apart and are now bound to each other; remove that binding, and roll one back if it is needed", other.label(), m.label())
			}
			byFirst[first] = byMove[m]
		}
	}
	for i := range c.layout.Exchanges {
		x := &c.layout.Exchanges[i]
		first := [2]string{x.Vhost, x.MovesWith}
		if byFirst[first] == nil {
			byFirst[first] = &unit{move: &move{Version: recordVersion, Vhost: x.Vhost, Name: x.MovesWith, Exchanges: map[string]Routes{}, By: c.o.Operator}}
			units = append(units, byFirst[first])
		}
		byFirst[first].members = append(byFirst[first].members, x)
	}
	return units, nil
}

func (c *scene) covers(vhost string) bool { return c.Vhost == "" || c.Vhost == vhost }

// choose picks the units of the named exchanges, else those that feed the named queue, else all that are in use.
func (c *scene) choose(all []*unit) ([]*unit, error) {
	var chosen []*unit
	for _, typed := range c.Exchanges {
		i := slices.IndexFunc(all, func(u *unit) bool { return u.includes(exchangeName(typed)) })
		if i < 0 {
			return nil, plan.BadInput("vhost %q on %s has no exchange %q; `warren kafka plan` lists the exchanges and their vhosts", c.Vhost, c.s.Context, typed)
		}
		if !slices.Contains(chosen, all[i]) {
			chosen = append(chosen, all[i])
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	index, exists := c.layout.groupIndex(cluster.QueueID{Vhost: c.Vhost, Name: c.Queue})
	for _, u := range all {
		if c.Queue == "" && (u.recorded || u.wave() > 0) || c.Queue != "" && (u.cutOf(c.Queue) != nil || exists && slices.Contains(u.readers(), index)) {
			chosen = append(chosen, u)
		}
	}
	return chosen, nil
}

// findKafka falls back on the brokers that a move recorded. A password is never sent to an address that came from the cluster.
func (c *scene) findKafka() {
	for _, u := range c.units {
		if len(c.Kafka.Brokers) == 0 && c.Kafka.SASL+c.Kafka.User == "" {
			c.Kafka.Brokers, c.Kafka.TLS = u.Brokers, c.Kafka.TLS || u.TLS
		}
	}
}

func (u *unit) includes(exchange string) bool {
	return u.has(exchange) || slices.ContainsFunc(u.members, func(x *Exchange) bool { return x.Name == exchange })
}

func (u *unit) isDefault() bool { return u.Name == "" }

func (u *unit) wave() int {
	if len(u.members) == 0 {
		return 0
	}
	return u.members[0].Wave
}

// readers are the groups that the unit feeds, as indexes into the layout.
func (u *unit) readers() []int {
	var readers []int
	for _, x := range u.members {
		readers = append(readers, x.readers...)
	}
	return sortedSet(readers)
}

// allTopics are the members' topics, and those of exchanges that are gone.
func (u *unit) allTopics() []string {
	topics := u.topics()
	for _, x := range u.members {
		topics = append(topics, x.Topics...)
	}
	return sortedSet(topics)
}

// topicsOf are those of a group's topics that the unit fills.
func topicsOf(g *Group, sortedTopics []string) []string {
	return slices.DeleteFunc(slices.Clone(g.Topics), func(topic string) bool {
		_, found := slices.BinarySearch(sortedTopics, topic)
		return !found
	})
}

func (u *unit) command(verb string, more ...string) string {
	return command(verb, u.Vhost, cmp.Or(u.Name, DefaultExchange), more...)
}

// liveBindings are those from the unit's exchanges that keep says yes to.
func (c *scene) liveBindings(u *unit, keep func(cluster.Binding) bool) []cluster.Binding {
	var kept []cluster.Binding
	for _, x := range u.members {
		for _, b := range c.bindings[[2]string{x.Vhost, x.Name}] {
			if keep(b) {
				kept = append(kept, b)
			}
		}
	}
	slices.SortFunc(kept, compareBindings)
	return kept
}

func toQueue(name string) func(cluster.Binding) bool {
	return func(b cluster.Binding) bool { return b.DestinationType == cluster.ToQueue && b.Destination == name }
}

// depth is a queue's messages, ready or not, and its consumers.
func (c *scene) depth(id cluster.QueueID) (messages, consumers cluster.Opt[int64]) {
	if d, ok := c.s.Detail(id); ok {
		return d.Messages, d.ConsumerCount
	}
	if _, exists := c.s.Queue(id); !exists {
		return cluster.Known[int64](0), cluster.Known[int64](0)
	}
	return messages, consumers
}

func (c *scene) exists(id cluster.QueueID) bool {
	_, ok := c.s.Queue(id)
	return ok
}

// hasGap reports whether the tap has missed a message: it dropped one, or somebody deleted it.
func (c *scene) hasGap(u *unit) bool {
	dropped, _ := c.depth(u.gap())
	return !u.GapAt.IsZero() || dropped.Value > 0 || u.bridged() && u.Saved == nil && !c.exists(u.tap())
}

// save is the step that writes a move's record.
func (c *scene) save(m move, summary string) plan.Step {
	return steps.SetRecord(plan.Main, summary, c.s, moveRecords, m.id(), &m)
}

// one is the single unit of a command that takes one exchange.
func (c *scene) one(verb string) (*unit, error) {
	if len(c.Exchanges) == 0 || len(c.units) != 1 {
		return nil, plan.BadInput("name the exchange: warren kafka %s EXCHANGE", verb)
	}
	return c.units[0], nil
}

func (c *scene) subject() string {
	return text.List(mapped(c.units, func(u *unit) string { return u.label() }), 3)
}

func (c *scene) brokers() string { return strings.Join(c.Kafka.Brokers, ",") }
