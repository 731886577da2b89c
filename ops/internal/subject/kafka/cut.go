package kafka

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// cutter gathers what the cuts of one plan need.
type cutter struct {
	*scene
	p                              *plan.Plan
	switches, drains               []plan.Lane
	topics                         []string
	active, served, streams, keyed []plan.Object
}

// PlanCut switches a queue's consumers to its group, or those of every queue of an exchange.
//
// The group's offsets are committed before the queue is unbound. Whatever is published
// afterwards passes the tap later still, so it lies beyond those offsets: there is an overlap and no gap.
func PlanCut(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	if r.Queue == "" && len(r.Exchanges) == 0 {
		return p, plan.BadInput("name a queue, or an exchange with --exchange to cut all of its queues")
	}
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	queues, err := c.queuesToCut()
	if err != nil {
		return p, err
	}
	p.Title = "Cut the queues of " + c.subject() + " over to Kafka"
	if r.Queue != "" {
		p.Title = "Cut " + cluster.QueueID{Vhost: r.Vhost, Name: r.Queue}.String() + " over to Kafka"
	}
	if !c.keepBridged(&p) {
		return p, nil
	}
	if err := c.needKafka(&p); err != nil {
		return p, err
	}
	k := &cutter{scene: c, p: &p}
	for _, index := range queues {
		k.cut(&c.layout.Groups[index])
	}
	var before []plan.Lane
	for _, u := range c.units {
		before = append(before, plan.Lane{Subject: u.label(), Steps: k.prepare(u, queues)})
	}
	k.judge()
	if len(k.switches) > 0 {
		p.Add("Catch up", 0, before...)
		p.Note("Messages published during the cut reach both the queue and the group. Until the queue is empty, the group can run ahead of older messages.")
	}
	p.Add("Switch", 0, k.switches...)
	p.Add("Empty the queue", 0, k.drains...)
	if p.WayBack = c.units[0].command("rollback"); r.Queue != "" {
		p.WayBack = c.units[0].command("rollback", "--queue", r.Queue)
	}
	return p, nil
}

// queuesToCut are indexes into the layout's groups.
func (c *scene) queuesToCut() ([]int, error) {
	var queues []int
	for _, u := range c.units {
		queues = append(queues, u.readers()...)
	}
	if c.Queue == "" {
		return slices.DeleteFunc(sortedSet(queues), func(i int) bool { return c.layout.Groups[i].Family != "" }), nil
	}
	if slices.ContainsFunc(c.units, func(u *unit) bool { return u.retired() && u.cutOf(c.Queue) != nil }) && len(queues) == 0 {
		return nil, nil
	}
	q, err := c.o.Main().FindQueue(cluster.QueueID{Vhost: c.Vhost, Name: c.Queue})
	if err != nil {
		return nil, err
	}
	index, ok := c.layout.groupIndex(q.QueueID)
	switch {
	case q.Exclusive:
		return nil, plan.BadInput("%s belongs to one connection and ends with it; have that instance read its topics from the latest offset in a group of its own", q.QueueID)
	case !ok || !slices.Contains(queues, index):
		return nil, plan.BadInput("no topic stands for %s here; `warren kafka plan` shows which exchanges feed it", q.QueueID)
	}
	return []int{index}, nil
}

// keepBridged narrows the units to those whose messages reach Kafka, and reports whether any is left.
func (c *scene) keepBridged(p *plan.Plan) bool {
	var ready, waiting []*unit
	for _, u := range c.units {
		switch {
		case u.Saved != nil:
		case u.isDefault() || u.bridged() && c.exists(u.tap()):
			ready = append(ready, u)
		default:
			waiting = append(waiting, u)
		}
	}
	if len(waiting) > 0 && (len(ready) == 0 || len(c.Exchanges) > 0) {
		p.Refuse("kafka-not-bridged", "run "+waiting[0].command("bridge")+" first", "%s is not bridged, so a group would get none of its messages", waiting[0].label())
		return false
	}
	c.units = ready
	return len(ready) > 0
}

// prepare lets the bridge catch up, which keeps the overlap short.
func (k *cutter) prepare(u *unit, queues []int) []plan.Step {
	if u.isDefault() {
		k.checkDecided(k.p, []*unit{u})
		m := k.extended(u)
		// Only the queues that are cut fix their topics: a vhost can have very many others.
		routes := Routes{Keys: map[string]string{}, PartitionBy: m.Exchanges[""].PartitionBy}
		for queue, topic := range m.Exchanges[""].Keys {
			index, _ := k.layout.groupIndex(cluster.QueueID{Vhost: u.Vhost, Name: queue})
			if _, chosen := slices.BinarySearch(queues, index); chosen || u.cutOf(queue) != nil {
				routes.Keys[queue] = topic
			}
		}
		m.Exchanges[""] = routes
		k.p.Note("Nothing copies the default exchange to Kafka: a queue gets messages until its publishers switch, so keep its old consumers until then.")
		return []plan.Step{k.save(m, "Record the topics of "+u.label())}
	}
	if len(k.retap(u).add) > 0 || slices.ContainsFunc(u.members, func(x *Exchange) bool { return !u.has(x.Name) }) {
		k.p.Refuse("kafka-not-tapped", "run "+u.command("bridge")+" again", "%s has gained bindings since it was bridged, and their messages do not reach Kafka", u.label())
	}
	if _, bridges := k.depth(u.tap()); bridges.Value == 0 {
		k.p.Check(plan.Check{
			ID: "kafka-bridge-stopped", Verdict: plan.Warn, Remedy: "keep " + u.command("bridge") + " running",
			Summary: "No bridge is running for " + u.label() + "; after the cut, new messages wait in the tap",
		})
	}
	k.checkGap(k.p, u, plan.Warn)
	k.checkParked(k.p, u, plan.Warn)
	return []plan.Step{k.flush(u)}
}

func (c *scene) flush(u *unit) plan.Step {
	return plan.NewStep(plan.Main, "Wait until Kafka has all that the tap holds", flushTap{c.Kafka, *u.move})
}

func (k *cutter) cut(g *Group) {
	q, _ := k.s.Queue(g.id())
	var todo []plan.Step
	var last *cut
	for _, u := range k.units {
		topics := topicsOf(g, u.allTopics())
		if len(topics) == 0 {
			continue
		}
		bound, before := k.liveBindings(u, toQueue(g.Queue)), u.cutOf(g.Queue)
		record := k.newCut(u, g, q, topics, bound)
		if k.MoveBacklog && last == nil && record.Backlog == "" {
			record.Backlog = k.backlogTopic(g)
			record.Topics = append(record.Topics, record.Backlog)
			todo = append(todo, k.createTopic(Topic{Name: record.Backlog, Partitions: k.layout.topic(topics[0]).Partitions}))
			k.p.Note("Group %s must also read %s, and should finish it first to keep order.", g.Group, record.Backlog)
		}
		if last == nil {
			last = record
		}
		if before == nil || len(bound) > 0 || len(before.Topics) != len(record.Topics) {
			k.topics = append(k.topics, topics...)
			if slices.ContainsFunc(u.members, func(x *Exchange) bool { return x.Name != "" && byKey(x.table) }) {
				k.keyed = append(k.keyed, plan.About(g.id(), "from %s", u.label()))
			}
			todo = append(todo, k.switchSteps(record, bound)...)
		}
	}
	if last == nil {
		return
	}
	if len(todo) > 0 {
		k.switches = append(k.switches, plan.Lane{Subject: g.id().String(), Steps: todo})
	}
	k.drain(g, q, last)
}

func (k *cutter) newCut(u *unit, g *Group, q *cluster.Queue, topics []string, bound []cluster.Binding) *cut {
	record := &cut{
		Version: recordVersion, Vhost: u.Vhost, Move: u.Name, Queue: g.Queue, Group: g.Group, Topics: slices.Clone(topics), Filters: map[string]Filter{},
		Definition: savedQueue{q.Type, q.Durable, q.AutoDelete, q.Arguments}, Bindings: slices.Clone(bound), At: k.o.Now,
	}
	for _, topic := range topics {
		if filter := g.Filters[topic]; filter != nil {
			record.Filters[topic] = filter
		}
	}
	if before := u.cutOf(g.Queue); before != nil {
		record.At, record.Backlog = before.At, before.Backlog
		record.Topics = sortedSet(append(record.Topics, before.Topics...))
		record.Bindings = slices.CompactFunc(slices.SortedFunc(slices.Values(append(record.Bindings, before.Bindings...)), compareBindings), cluster.Binding.Same)
	}
	return record
}

// backlogTopic has a hash in its name, so that it is no other topic of the layout, now or later.
func (k *cutter) backlogTopic(g *Group) string {
	return g.Group[:min(len(g.Group), maxName-17)] + ".backlog-" + digest(g.Vhost, g.Queue)
}

func (k *cutter) switchSteps(record *cut, bound []cluster.Binding) []plan.Step {
	id, group := record.queue(), k.o.Kafka.Groups[record.Group]
	if _, committed := k.o.Kafka.Lag(record.Group, record.Topics); group.Members > 0 && !committed {
		k.active = append(k.active, plan.About(id, "group %s has %s", record.Group, text.Count(group.Members, "member")))
	}
	todo := []plan.Step{
		plan.NewStep(plan.Main, "Commit the starting offsets of group "+record.Group, startGroup{k.Kafka, id, record.Group, record.Topics}),
		steps.SetRecord(plan.Main, "Record the cut of "+record.Queue, k.s, cutRecords, record.key(), record),
	}
	for _, b := range bound {
		todo = append(todo, steps.Unbind(plan.Main, b))
	}
	k.p.Changes = append(k.p.Changes, plan.Change{
		Subject: id.String(), Before: "fed by " + label(record.Vhost, record.Move),
		After: fmt.Sprintf("group %s reads %s", record.Group, text.List((&Group{Topics: record.Topics, Filters: record.Filters}).Subscription(), 4)),
	})
	return todo
}

// drain sees to what the queue holds. One that other exchanges still feed has no end to wait for.
func (k *cutter) drain(g *Group, q *cluster.Queue, record *cut) {
	messages, consumers := k.depth(q.QueueID)
	var step plan.Step
	switch others := k.otherFeeds(g); {
	case q.Type == cluster.Stream && k.MoveBacklog:
		k.streams = append(k.streams, plan.About(q.QueueID, "a stream"))
		return
	case q.Type == cluster.Stream:
		k.p.Note("%s is a stream, which reading does not empty; its consumers switch once they reach its end.", q.QueueID)
		return
	case k.MoveBacklog && q.AutoDelete:
		k.streams = append(k.streams, plan.About(q.QueueID, "auto-delete"))
		return
	case k.MoveBacklog:
		if consumers.Value > 0 {
			k.served = append(k.served, plan.About(q.QueueID, "%s", text.Count(consumers.Value, "consumer")))
		}
		k.p.Carry(plan.Carry{Role: plan.Main, From: q.QueueID, Obstacle: transfer.OtherCluster})
		step = plan.NewStep(plan.Main, "Move the backlog of "+q.Name+" to topic "+record.Backlog, moveBacklog{k.Kafka, q.QueueID, record.Backlog})
	case len(others) > 0:
		k.p.Note("%s still gets messages from %s, so its service uses both brokers for now.", q.QueueID, text.List(others, 3))
		return
	default:
		step = plan.NewStep(plan.Main, "Wait for the old consumers to empty "+q.Name, awaitEmpty{q.QueueID, k.Wait})
	}
	switching := len(k.switches) > 0 && k.switches[len(k.switches)-1].Subject == q.String()
	if switching || messages != cluster.Known[int64](0) {
		k.drains = append(k.drains, plan.Lane{Subject: q.String(), Steps: []plan.Step{step}})
	}
}

// otherFeeds are the exchanges that will still reach a queue after this plan.
func (k *cutter) otherFeeds(g *Group) []string {
	var others []string
	for _, source := range g.sources {
		x := &k.layout.Exchanges[source]
		m := k.moves.of(x.Vhost, x.Name)
		cutNow := slices.ContainsFunc(k.units, func(u *unit) bool { return u.includes(x.Name) })
		if x.Name == "" || !cutNow && (m == nil || m.cutOf(g.Queue) == nil) {
			others = append(others, x.Label())
		}
	}
	return others
}

func (k *cutter) judge() {
	if x, ok := k.layout.Exchange(k.Vhost, ""); ok && x.Rate.Value > 0 && len(k.switches) > 0 && !slices.ContainsFunc(k.units, (*unit).isDefault) {
		k.p.Check(plan.Check{
			ID: "kafka-default-exchange", Verdict: plan.Warn, Summary: "Publishers in this vhost address queues by name, and those messages do not reach Kafka",
			Remedy: "if they send to a queue that is cut here, list it under amq.default in the map file and keep its old consumers",
		})
	}
	k.checkTopics(k.p, k.topics)
	k.checkBCC()
	k.p.Flag(plan.Check{
		ID: "kafka-group-active", Verdict: plan.Block, Transient: true,
		Summary: some(k.active, "group", "is", "are") + " running without an offset for every partition, and Kafka lets nobody else commit one",
		Remedy:  "stop those consumers for the moment of the cut; or accept this if they start from the earliest offset",
	}, k.active)
	k.p.Flag(plan.Check{
		ID: "kafka-old-consumers", Verdict: plan.Warn, Summary: some(k.served, "queue", "has", "have") + " consumers, which share the backlog with the move and keep what they hold",
		Remedy: "stop them first, if order matters",
	}, k.served)
	k.p.Flag(plan.Check{
		ID: "kafka-backlog-unmovable", Verdict: plan.Block, Final: true, Summary: "The backlog of " + text.Count(len(k.streams), "queue") + " cannot be moved safely",
		Remedy: "leave out --move-backlog, and let the old consumers finish",
	}, k.streams)
}

// checkBCC can only warn. The broker strips that header before any consumer sees a message, and counts no use of it.
func (k *cutter) checkBCC() {
	k.p.Flag(plan.Check{
		ID: "kafka-bcc", Verdict: plan.Warn,
		Summary: "After the cut, a message that would reach " + text.Count(len(k.keyed), "queue") + " only by a BCC key misses the group: the broker hides those keys from the bridge",
		Remedy:  "first have publishers that set BCC use CC, which the bridge follows",
	}, k.keyed)
}
