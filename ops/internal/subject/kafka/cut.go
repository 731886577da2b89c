package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type cutPlanner struct {
	*selection
	*cutRequest
	p *plan.Plan

	switches, drains                   []plan.Lane
	topics                             []string
	active, consumed, unmovable, keyed []plan.Object
}

type cutRequest struct {
	scope
	moveBacklog bool
	wait        time.Duration
}

func (r *cutRequest) Params() []command.Param {
	return append([]command.Param{
		{Name: "queue", Into: &r.queue, Kind: command.Queue, Positional: true, Help: "the queue"},
		{Name: "exchange", Into: &r.exchange, Kind: command.Exchange,
			Help: "cut only from this exchange; with no queue, cut all of its queues"},
		r.vhostParam(),
		{Name: "move-backlog", Into: &r.moveBacklog, Common: true,
			Help: "move the queue's messages to a topic that only its group reads"},
		{Name: "wait", Into: &r.wait, Default: "1m", Help: "how long to wait for the old consumers"},
	}, r.setupParams()...)
}

// Plan commits the group's offsets before the queue is unbound. Whatever is published
// afterwards passes the tap later still, so it lies beyond those offsets: there is an overlap and no gap.
func (r *cutRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	if r.queue == "" && len(r.exchanges) == 0 {
		return p, plan.BadInput("name a queue, or an exchange with --exchange to cut all of its queues")
	}
	s, err := r.selectMoves(o)
	if err != nil {
		return p, err
	}
	c := &cutPlanner{selection: s, cutRequest: r, p: &p}
	queue := cluster.QueueID{Vhost: r.vhost, Name: r.queue}
	groups, err := c.groups(queue)
	if err != nil {
		return p, err
	}
	p.Title = "Cut the queues of " + s.String() + " over to Kafka"
	if r.queue != "" {
		p.Title = "Cut " + queue.String() + " over to Kafka"
	}
	if !c.keepBridged() {
		return p, nil
	}
	if err := s.kafka.require(&p, s.moves...); err != nil {
		return p, err
	}
	for _, g := range groups {
		c.cut(g)
	}
	before := slice.Map(s.moves, func(m *move) plan.Lane {
		return plan.Lane{Subject: m.label(), Steps: c.prepare(m, groups)}
	})
	c.check()
	if len(c.switches) > 0 {
		p.Add("Catch up", 0, before...)
		p.Note("Messages published during the cut reach both the queue and the group. " +
			"Until the queue is empty, the group can run ahead of older messages.")
	}
	p.Add("Switch", 0, c.switches...)
	p.Add("Empty the queue", 0, c.drains...)
	p.WayBack = s.moves[0].command("rollback", "queue", r.queue)
	return p, nil
}

// groups stand for the queues to cut: the one named, or else all but those of instances.
func (c *cutPlanner) groups(queue cluster.QueueID) ([]*Group, error) {
	fed := groupsOf(c.members())
	if queue.Name == "" {
		return slice.Filter(fed, func(g *Group) bool { return g.Family == "" }), nil
	}
	retiredWith := func(m *move) bool { return m.retired() && m.cutOf(queue.Name) != nil }
	if len(fed) == 0 && slices.ContainsFunc(c.moves, retiredWith) {
		return nil, nil
	}
	q, err := plan.Side{Snapshot: c.rabbit.Snapshot}.FindQueue(queue)
	g := c.rabbit.layout.groups[queue]
	switch {
	case err != nil:
		return nil, err
	case q.Exclusive:
		return nil, plan.BadInput("%s belongs to one connection and ends with it; "+
			"have that instance read its topics from the latest offset in a group of its own", queue)
	case !slices.Contains(fed, g):
		return nil, plan.BadInput("no topic stands for %s here; `warren kafka plan` shows which exchanges feed it", queue)
	}
	return []*Group{g}, nil
}

// keepBridged narrows the moves to those whose messages reach Kafka, and reports whether any is left.
func (c *cutPlanner) keepBridged() bool {
	var ready, waiting []*move
	for _, m := range c.moves {
		switch {
		case m.Saved != nil:
		case m.isDefault() || m.bridged() && m.tap.queue != nil:
			ready = append(ready, m)
		default:
			waiting = append(waiting, m)
		}
	}
	if len(waiting) > 0 && (len(ready) == 0 || len(c.exchanges) > 0) {
		c.p.Refuse("kafka-not-bridged", cmp.Or(untappable(waiting[0]), "run "+waiting[0].command("bridge")+" first"),
			"%s is not bridged, so a group would get none of its messages", waiting[0].label())
		return false
	}
	c.moves = ready
	return len(ready) > 0
}

// prepare lets the bridge catch up, which keeps the overlap short.
func (c *cutPlanner) prepare(m *move, groups []*Group) []plan.Step {
	if m.isDefault() {
		return []plan.Step{c.prepareDefault(m, groups)}
	}
	if len(m.tap.diff().add) > 0 || slices.ContainsFunc(m.members, func(x *Exchange) bool { return !m.has(x.Name) }) {
		c.p.Refuse("kafka-not-tapped", "run "+m.command("bridge")+" again",
			"%s has gained bindings since it was bridged, and their messages do not reach Kafka", m.label())
	}
	if m.tap.bridges.Value == 0 {
		c.p.Warn("kafka-bridge-stopped", "keep "+m.command("bridge")+" running",
			"No bridge is running for %s; after the cut, new messages wait in the tap", m.label())
	}
	m.tap.checkGap(c.p, warning)
	m.tap.checkParked(c.p, warning)
	return m.tap.flush()
}

// prepareDefault fixes the topics only of the queues that are cut: a vhost can have very many others.
func (c *cutPlanner) prepareDefault(m *move, groups []*Group) plan.Step {
	checkDecided(c.p, m)
	cutNow := slice.Set(slice.Map(groups, func(g *Group) string { return g.Queue }))
	next := m.withRoutes()
	routes := Routes{Keys: maps.Clone(next.Exchanges[""].Keys), PartitionBy: next.Exchanges[""].PartitionBy}
	maps.DeleteFunc(routes.Keys, func(queue, _ string) bool { return !cutNow[queue] && m.cutOf(queue) == nil })
	next.Exchanges[""] = routes
	c.p.Note("Nothing copies the default exchange to Kafka: a queue gets messages until its publishers switch, " +
		"so keep its old consumers until then.")
	return m.save(&next, "Record the topics of %s", m.label())
}

// cut takes one queue off each of the moves that feed it. Its backlog goes with the first.
func (c *cutPlanner) cut(g *Group) {
	q, _ := c.rabbit.Queue(g.id())
	var todo []plan.Step
	var first *cutRecord
	for _, m := range c.moves {
		topics := m.topicsOf(g)
		if len(topics) == 0 {
			continue
		}
		bound, before := m.bindingsTo(g.Queue), m.cutOf(g.Queue)
		cut := newCutRecord(m, g, q, topics, bound)
		if first == nil {
			if first = cut; c.moveBacklog && cut.Backlog == "" {
				todo = append(todo, c.addBacklogTopic(cut, topics[0]))
			}
		}
		if before == nil || len(bound) > 0 || len(before.Topics) != len(cut.Topics) {
			c.topics = append(c.topics, topics...)
			if slices.ContainsFunc(m.members, func(x *Exchange) bool { return x.Name != "" && byKey(x.table) }) {
				c.keyed = append(c.keyed, plan.About(g.id(), "from %s", m.label()))
			}
			todo = slices.Concat(todo, c.startGroup(cut), steps.UnbindAll(plan.Main, bound))
		}
	}
	if first == nil {
		return
	}
	if len(todo) > 0 {
		c.switches = append(c.switches, plan.Lane{Subject: q.String(), Steps: todo})
	}
	drain := c.drain(g, q, first.Backlog)
	if messages, _ := c.rabbit.depth(q.QueueID); len(todo) > 0 || messages != none {
		c.drains = append(c.drains, plan.Lane{Subject: q.String(), Steps: drain})
	}
}

func newCutRecord(m *move, g *Group, q *cluster.Queue, topics []string, bound []cluster.Binding) *cutRecord {
	cut := &cutRecord{
		Version: recordVersion, Vhost: m.Vhost, Move: m.Name, Queue: g.Queue, Group: g.Group, At: m.rabbit.now,
		Topics: slices.Clone(topics), Filters: map[string]Filter{}, Bindings: slices.Clone(bound),
		Definition: savedQueue{q.Type, q.Durable, q.AutoDelete, q.Arguments},
	}
	for _, topic := range topics {
		if filter := g.Filters[topic]; filter != nil {
			cut.Filters[topic] = filter
		}
	}
	if before := m.cutOf(g.Queue); before != nil {
		cut.At, cut.Backlog = before.At, before.Backlog
		cut.Topics = slice.Distinct(cut.Topics, before.Topics)
		cut.Bindings = distinctBindings(append(cut.Bindings, before.Bindings...))
	}
	return cut
}

// addBacklogTopic puts a hash in its name, so that it is no other topic of the layout, now or later.
func (c *cutPlanner) addBacklogTopic(cut *cutRecord, like string) plan.Step {
	cut.Backlog = cut.Group[:min(len(cut.Group), maxName-17)] + ".backlog-" + digest(cut.Vhost, cut.Queue)
	cut.Topics = append(cut.Topics, cut.Backlog)
	c.p.Note("Group %s must also read %s, and should finish it first to keep order.", cut.Group, cut.Backlog)
	layout := c.rabbit.layout
	return c.kafka.createTopic(Topic{Name: cut.Backlog, Partitions: layout.topic(like).Partitions}, layout.Settings)
}

func (c *cutPlanner) startGroup(cut *cutRecord) []plan.Step {
	id, group := cut.queue(), cut.Group
	if _, committed := c.kafka.Lag(group, cut.Topics); c.kafka.Groups[group].Members > 0 && !committed {
		c.active = append(c.active, plan.About(id, "%s", c.kafka.members(group)))
	}
	c.p.Change(id.String(), "fed by "+label(cut.Vhost, cut.Move),
		fmt.Sprintf("group %s reads %s", group, text.List(subscription(cut.Topics, cut.Filters), 4)))
	return []plan.Step{
		newStep(startGroup{c.kafka.access, id, group, cut.Topics}, "Commit the starting offsets of group %s", group),
		record.Set(plan.Main, "Record the cut of "+id.Name, c.rabbit.Snapshot, cutRecords, cut.key(), cut),
	}
}

// drain sees to what the queue holds. One that other exchanges still feed has no end to wait for.
func (c *cutPlanner) drain(g *Group, q *cluster.Queue, backlogTopic string) []plan.Step {
	switch others := c.otherFeeds(g); {
	case q.Type == cluster.Stream && c.moveBacklog:
		c.unmovable = append(c.unmovable, plan.About(q.QueueID, "a stream"))
	case q.Type == cluster.Stream:
		c.p.Note("%s is a stream, which reading does not empty; its consumers switch once they reach its end.", q.QueueID)
	case c.moveBacklog && q.AutoDelete:
		c.unmovable = append(c.unmovable, plan.About(q.QueueID, "auto-delete"))
	case c.moveBacklog:
		if _, consumers := c.rabbit.depth(q.QueueID); consumers.Value > 0 {
			c.consumed = append(c.consumed, counted(q.QueueID, consumers, "consumer"))
		}
		c.p.Carry(plan.Carry{Role: plan.Main, From: q.QueueID, Obstacle: transfer.OtherCluster})
		step := moveBacklog{c.kafka.access, q.QueueID, backlogTopic, g.partitionBy()}
		return []plan.Step{newStep(step, "Move the backlog of %s to topic %s", q.Name, backlogTopic)}
	case len(others) > 0:
		c.p.Note("%s still gets messages from %s, so its service uses both brokers for now.", q.QueueID, text.List(others, 3))
	default:
		return []plan.Step{newStep(awaitEmpty{q.QueueID, c.wait}, "Wait for the old consumers to empty %s", q.Name)}
	}
	return nil
}

// otherFeeds are the exchanges that will still reach a queue after this plan.
func (c *cutPlanner) otherFeeds(g *Group) (others []string) {
	for _, x := range g.sources {
		feeder := c.rabbit.layout.records.of(x.Vhost, x.Name)
		cutNow := slices.ContainsFunc(c.moves, func(m *move) bool { return m.includes(x.Name) })
		if x.Name == "" || !cutNow && (feeder == nil || feeder.cutOf(g.Queue) == nil) {
			others = append(others, x.label())
		}
	}
	return others
}

func (c *cutPlanner) check() {
	x := c.rabbit.layout.exchange(c.vhost, "")
	if x != nil && x.Rate.Value > 0 && len(c.switches) > 0 && !slices.ContainsFunc(c.moves, (*move).isDefault) {
		c.p.Warn("kafka-default-exchange",
			"if they send to a queue that is cut here, list it under amq.default in the map file and keep its old consumers",
			"Publishers in this vhost address queues by name, and those messages do not reach Kafka")
	}
	c.kafka.checkTopics(c.p, c.topics)
	// This can only warn. The broker strips that header before any consumer sees a message, and counts no use of it.
	flag(c.p, warning, "kafka-bcc", c.keyed,
		"After the cut, a message that would reach "+text.Count(len(c.keyed), "queue")+
			" only by a BCC key misses the group: the broker hides those keys from the bridge",
		"first have publishers that set BCC use CC, which the bridge follows")
	flag(c.p, blockForNow, "kafka-group-active", c.active,
		text.CountVerb(len(c.active), "group", "is", "are")+
			" running without an offset for every partition, and Kafka lets nobody else commit one",
		"stop those consumers for the moment of the cut; or accept this if they start from the earliest offset")
	flag(c.p, warning, "kafka-old-consumers", c.consumed,
		text.CountVerb(len(c.consumed), "queue", "has", "have")+
			" consumers, which share the backlog with the move and keep what they hold",
		"stop them first, if order matters")
	flag(c.p, refusal, "kafka-backlog-unmovable", c.unmovable,
		"The backlog of "+text.Count(len(c.unmovable), "queue")+" cannot be moved safely",
		"leave out --move-backlog, and let the old consumers finish")
}
