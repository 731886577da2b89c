package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
)

const (
	// defaultPartitions is suggested when neither consumers nor rates are known.
	defaultPartitions = 3
	// partitionRate is the messages a second that one partition's consumer is assumed to handle.
	partitionRate          = 1000
	maxSuggestedPartitions = 96
)

// layoutBuilder holds what is needed while a Layout is being made.
type layoutBuilder struct {
	*Layout
	in       layoutInput
	original *cluster.Snapshot
	walker   *walker
	settings []cluster.Settings // of each queue, in the order of Groups

	topicNames, groupNames names
}

// newLayout works out topics, groups and waves. It is pure: the same input gives the same Layout.
func newLayout(in layoutInput) (*Layout, error) {
	records, err := readRecords(in.Snapshot)
	if err != nil {
		return nil, err
	}
	original := records.undone(in.Snapshot, in.Vhost)
	l := &layoutBuilder{
		Layout: &Layout{
			Version: layoutVersion, Source: in.Snapshot.Context, Live: in.Live, records: records,
			Topics: []Topic{}, Families: []Family{}, Decisions: []Decision{}, Waves: []Wave{}, Services: []Service{},
		},
		in: in, original: original,
		walker:     &walker{router: cluster.NewRouter(original), conditions: map[*cluster.Binding]*Condition{}},
		topicNames: names{}, groupNames: names{},
	}
	l.list()
	if err := l.pinChoices(); err != nil {
		return nil, err
	}
	for i := range l.Exchanges {
		l.route(i)
	}
	l.nameGroups()
	clients := l.observeClients()
	for i := range l.Exchanges {
		l.partition(&l.Exchanges[i])
	}
	l.propose()
	for i := range l.Exchanges {
		l.judge(&l.Exchanges[i])
	}
	l.order(clients)
	slices.SortFunc(l.Topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return l.Layout, nil
}

// list enters every exchange and queue, and each vhost's default exchange.
func (l *layoutBuilder) list() {
	policies := l.original.CompilePolicies()
	tables := l.walker.router.Tables()
	l.Groups, l.settings = make([]Group, len(l.original.Queues)), make([]cluster.Settings, len(l.original.Queues))
	for i := range l.original.Queues {
		q := &l.original.Queues[i]
		l.Groups[i] = Group{Vhost: q.Vhost, Queue: q.Name, Topics: []string{}, Waves: []int{}}
		l.settings[i] = policies.Settings(q)
		if i > 0 && l.Groups[i-1].Vhost == q.Vhost {
			continue
		}
		if _, listed := l.walker.router.Table(q.Vhost, ""); !listed {
			x := cluster.Exchange{Vhost: q.Vhost, Type: cluster.DirectExchange}
			tables = append(tables, &cluster.RoutingTable{Exchange: x, RoutesAs: x.Type})
		}
	}
	slices.SortFunc(tables, func(a, b *cluster.RoutingTable) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	l.Exchanges = resource.Map(tables, func(t *cluster.RoutingTable) Exchange {
		bindings := append([]*cluster.Binding{}, t.Bindings...)
		return Exchange{Vhost: t.Vhost, Name: t.Name, Type: t.Type, Bindings: bindings, table: t}
	})
	for i, settings := range l.settings {
		to := settings.DeadLetterExchange
		if x, ok := l.Exchange(l.Groups[i].Vhost, to.Value); ok && to.Known {
			x.deadLetters = true
		}
	}
}

// route gives an exchange its topics, and each topic its readers.
func (l *layoutBuilder) route(index int) {
	x := &l.Exchanges[index]
	if x.Name == "" {
		l.routeDefault(index)
		return
	}
	feedsQueue := slices.ContainsFunc(l.walker.downstream(x.table), func(t *cluster.RoutingTable) bool {
		return slices.ContainsFunc(t.Bindings, func(b *cluster.Binding) bool { return b.DestinationType == cluster.ToQueue })
	})
	switch {
	case x.frozen:
	case !feedsQueue && x.choice.Topic == "" && len(x.choice.Keys) == 0:
		x.Reason = "no binding leads to a queue"
		return
	case x.table.Internal && !x.deadLetters && !systemExchange(x.Name):
		x.Reason = "it is internal: its messages are in the topics of the exchanges that feed it"
		return
	default:
		l.nameTopics(x)
	}
	read := func(topic string, key *string) {
		found := l.walker.follow(x.table, key, x.Routes.Keys)
		for queue, filter := range found.queues {
			l.subscribe(index, queue, topic, filter)
		}
		if found.tangled && !slices.Contains(x.Decisions, Tangled) {
			x.Decisions = append(x.Decisions, Tangled)
		}
	}
	for key, topic := range x.Routes.Keys {
		read(topic, &key)
	}
	if x.Routes.Other != "" {
		read(x.Routes.Other, nil)
	}
	x.readers = sortedSet(x.readers)
}

func systemExchange(name string) bool { return strings.HasPrefix(name, "amq.rabbitmq.") }
func builtIn(name string) bool        { return name == "" || strings.HasPrefix(name, "amq.") }

func (l *layoutBuilder) nameTopics(x *Exchange) {
	x.Routes = Routes{Other: x.choice.Topic, PartitionBy: x.choice.PartitionBy}
	parts := []string{x.Name}
	if byKey(x.table) {
		parts = append(parts, "other")
	}
	if x.Routes.Other == "" {
		x.Routes.Other = l.topicNames.make(x.Vhost, parts...)
	}
	if byKey(x.table) {
		l.nameKeys(x, l.walker.literalKeys(x.table), x.Name)
	}
}

// nameKeys adds a topic for each of the keys, and for those that the map file lists.
func (l *layoutBuilder) nameKeys(x *Exchange, keys []string, stem string) {
	listed := x.choice.Keys
	if x.Routes.Keys == nil {
		x.Routes.Keys = make(map[string]string, len(keys))
	}
	for _, key := range sortedSet(slices.AppendSeq(keys, maps.Keys(listed))) {
		if x.Routes.Keys[key] = cmp.Or(x.Routes.Keys[key], listed[key]); x.Routes.Keys[key] == "" {
			x.Routes.Keys[key] = l.topicNames.make(x.Vhost, stem, cmp.Or(key, "no-key"))
		}
	}
}

// routeDefault gives a topic to each queue that no other exchange feeds, since its publishers must address it by name.
func (l *layoutBuilder) routeDefault(index int) {
	x := &l.Exchanges[index]
	bound := map[string]bool{}
	for i := index; i < len(l.Exchanges) && l.Exchanges[i].Vhost == x.Vhost; i++ {
		for _, b := range l.Exchanges[i].Bindings {
			bound[b.Destination] = bound[b.Destination] || b.DestinationType == cluster.ToQueue
		}
	}
	var keys []string
	first, _ := l.groupIndex(cluster.QueueID{Vhost: x.Vhost})
	for i := first; i < len(l.Groups) && l.Groups[i].Vhost == x.Vhost; i++ {
		if _, _, instance := instanceOf(&l.original.Queues[i]); !bound[l.Groups[i].Queue] && !instance {
			keys = append(keys, l.Groups[i].Queue)
		}
	}
	x.Routes.PartitionBy = x.choice.PartitionBy
	l.nameKeys(x, keys, "queue")
	for queue, topic := range x.Routes.Keys {
		l.subscribe(index, queue, topic, nil)
	}
	if x.readers = sortedSet(x.readers); len(x.Routes.Keys) == 0 {
		x.Reason = "every queue is fed by another exchange"
	}
}

func (l *layoutBuilder) subscribe(exchange int, queue, topic string, filter Filter) {
	x := &l.Exchanges[exchange]
	index, ok := l.groupIndex(cluster.QueueID{Vhost: x.Vhost, Name: queue})
	if !ok {
		return
	}
	g := &l.Groups[index]
	g.Topics, x.readers = append(g.Topics, topic), append(x.readers, index)
	if len(g.sources) == 0 || g.sources[len(g.sources)-1] != exchange {
		g.sources = append(g.sources, exchange)
	}
	if filter != nil {
		if g.Filters == nil {
			g.Filters = map[string]Filter{}
		}
		g.Filters[topic] = filter
	}
}

// instanceOf reports whether a queue belongs to one instance of a service.
func instanceOf(q *cluster.Queue) (pattern, instance string, ok bool) {
	if pattern, instance, ok = splitInstance(q.Name); !ok && q.Exclusive {
		return "*", q.Name, true
	}
	return pattern, instance, ok
}

// nameGroups names a group for each queue. Instances with one pattern that the same exchanges feed are a family.
func (l *layoutBuilder) nameGroups() {
	families := map[[3]string]int{}
	for i := range l.Groups {
		g := &l.Groups[i]
		slices.Sort(g.Topics)
		pattern, instance, ok := instanceOf(&l.original.Queues[i])
		if !ok {
			if g.Group == "" {
				g.Group = l.groupNames.make(g.Vhost, g.Queue)
			}
			continue
		}
		stem := strings.Trim(strings.NewReplacer("amq.gen-*", "", "spring.gen-*", "", "*", "").Replace(pattern), "._-")
		if stem == "" && len(g.sources) > 0 {
			stem = l.Exchanges[g.sources[0]].Name
		}
		stem = sanitised(cmp.Or(stem, "instance"))
		key := [3]string{g.Vhost, pattern, fmt.Sprint(g.sources)}
		if _, seen := families[key]; !seen {
			families[key] = len(l.Families)
			group := sanitised(qualified(g.Vhost, stem)) + ".{instance}"
			l.Families = append(l.Families, Family{Vhost: g.Vhost, Queues: pattern, Group: group, Topics: []string{}})
		}
		family := &l.Families[families[key]]
		family.Instances, family.Topics, g.Family = family.Instances+1, append(family.Topics, g.Topics...), pattern
		if g.Group == "" {
			g.Group = l.groupNames.make(g.Vhost, stem, instance)
		}
	}
	for i := range l.Families {
		l.Families[i].Topics = sortedSet(l.Families[i].Topics)
	}
}

// partition suggests partitions: enough for the busiest group's consumers, and for the rate.
func (l *layoutBuilder) partition(x *Exchange) {
	if x.Topics = x.Routes.topics(); len(x.Topics) == 0 {
		return
	}
	suggested := defaultPartitions
	if l.Live {
		suggested = max(1, int(math.Ceil(x.Rate.Value/partitionRate)))
		for _, reader := range x.readers {
			suggested = max(suggested, int(l.Groups[reader].Consumers.Value))
		}
	}
	x.Partitions = cmp.Or(x.choice.Partitions, min(suggested, maxSuggestedPartitions))
	for key, topic := range x.Routes.Keys {
		l.Topics = append(l.Topics, Topic{topic, x.Partitions, "key " + strconv.Quote(key) + " of " + x.label()})
	}
	switch {
	case x.Routes.Other == "":
	case byKey(x.table):
		l.Topics = append(l.Topics, Topic{x.Routes.Other, x.Partitions, "any other key of " + x.label()})
	default:
		l.Topics = append(l.Topics, Topic{x.Routes.Other, x.Partitions, "all of " + x.label()})
	}
}

func (l *layoutBuilder) judge(x *Exchange) {
	x.Decisions = sortedSet(x.Decisions)
	x.Accepted = x.choice.Accept != nil && *x.choice.Accept
	switch {
	case len(x.Decisions) > 0 && !x.Accepted:
		x.Verdict = NeedsDecision
	case len(x.Topics) > 0 || x.table.Internal && len(x.Bindings) > 0:
		x.Verdict = Mapped
	default:
		x.Verdict = Unused
		x.Deletable = x.Published.Known && x.table.PublishIn.Total.Value == 0 && !builtIn(x.Name) && !x.deadLetters
	}
	x.Ordering = l.ordering(x)
}

// ordering says what consumers can no longer rely on.
func (l *layoutBuilder) ordering(x *Exchange) []string {
	var changes []string
	if x.Name != "" && slices.ContainsFunc(x.readers, func(i int) bool { return len(l.Groups[i].Topics) > 1 }) {
		changes = append(changes, "A queue kept one order for all its keys and exchanges; "+
			"a group that reads several topics has no order between them.")
	}
	switch {
	case len(x.Topics) == 0:
	case x.Routes.PartitionBy != "":
		changes = append(changes,
			fmt.Sprintf("Order holds only between messages with the same %q header.", x.Routes.PartitionBy))
	case x.Partitions > 1:
		changes = append(changes, "Order holds for each routing key, so one key's messages go to one partition "+
			"and one consumer; set partition_by in the map file to spread them.")
	}
	return changes
}
