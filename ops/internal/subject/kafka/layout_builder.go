package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

const (
	// defaultPartitions is suggested when neither consumers nor rates are known.
	defaultPartitions = 3
	// partitionRate is the messages a second that one partition's consumer is assumed to handle.
	partitionRate          = 1000
	maxSuggestedPartitions = 96
)

type layoutBuilder struct {
	*Layout
	in       layoutInput
	original *cluster.Snapshot
	walker   *bindingWalker

	topicNames, groupNames nameRegistry
	// mayShare has the queues to which the map file may give one group, with the exchange that shares out among them.
	mayShare map[cluster.QueueID]*Exchange
	// extraTopics are by vhost, owner and suffix, and proposed has what was proposed for the queues of shared groups.
	extraTopics map[[3]string]string
	proposed    map[[3]string]bool
	// deadLetterQueues remembers deadLetterTargets, by vhost, exchange and keys.
	deadLetterQueues map[[3]string][]string
}

// newLayout works out topics, groups and waves. It is pure: the same input gives the same Layout.
func newLayout(in layoutInput) (*Layout, error) {
	records, err := readRecords(in.Snapshot)
	if err != nil {
		return nil, err
	}
	original := records.withoutMoves(in.Snapshot, in.Vhost)
	l := &layoutBuilder{
		Layout: &Layout{
			Version: layoutVersion, Source: in.Snapshot.Context, Live: in.Live, records: records,
			Topics: []Topic{}, Families: []Family{}, Decisions: []Decision{}, Services: []Service{},
			exchanges: map[[2]string]*Exchange{}, groups: map[cluster.QueueID]*Group{},
		},
		in: in, original: original,
		walker: &bindingWalker{
			router: cluster.NewRouter(original), conditions: map[*cluster.Binding]*Condition{},
			shared: map[*cluster.RoutingTable]*SharedGroup{},
		},
		topicNames: nameRegistry{}, groupNames: nameRegistry{}, mayShare: map[cluster.QueueID]*Exchange{},
		extraTopics: map[[3]string]string{}, proposed: map[[3]string]bool{},
		deadLetterQueues: map[[3]string][]string{},
	}
	l.list()
	l.listShared()
	if err := l.pinChoices(); err != nil {
		return nil, err
	}
	for _, x := range l.Exchanges {
		l.route(x)
	}
	l.nameGroups()
	l.nameShared()
	if l.Live { // a file says nothing of clients or traffic
		l.observeClients()
		l.observeTraffic()
	}
	l.findRoles()
	for _, x := range l.Exchanges {
		l.partition(x)
		l.proposeForExchange(x)
	}
	for _, g := range l.Groups {
		l.proposeForQueue(g)
	}
	for _, x := range l.Exchanges {
		x.judge()
	}
	l.order()
	l.listServices()
	slices.SortFunc(l.Topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return l.Layout, nil
}

// list enters every exchange and queue, and each vhost's default exchange.
func (l *layoutBuilder) list() {
	policies := l.original.CompilePolicies()
	tables := l.walker.router.Tables()
	l.Groups = make([]*Group, len(l.original.Queues))
	for i := range l.original.Queues {
		q := &l.original.Queues[i]
		l.Groups[i] = &Group{Vhost: q.Vhost, Queue: q.Name, Topics: []string{}, queue: q, settings: policies.Settings(q)}
		l.groups[q.QueueID] = l.Groups[i]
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
	l.Exchanges = slice.Map(tables, func(t *cluster.RoutingTable) *Exchange {
		bindings := append([]*cluster.Binding{}, t.Bindings...)
		return &Exchange{Vhost: t.Vhost, Name: t.Name, Type: t.Type, Bindings: bindings, table: t}
	})
	for i, x := range l.Exchanges {
		x.index, l.exchanges[[2]string{x.Vhost, x.Name}] = i, x
	}
	for _, g := range l.Groups {
		if x := l.deadLetterExchange(g); x != nil {
			x.deadLetters = true
		}
	}
}

func (l *Layout) deadLetterExchange(g *Group) *Exchange {
	if to := g.settings.DeadLetterExchange; to.Known {
		return l.exchange(g.Vhost, to.Value)
	}
	return nil
}

func (l *layoutBuilder) route(x *Exchange) {
	if x.Name == "" {
		l.routeDefault(x)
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
			l.subscribe(x, queue, topic, filter)
		}
		for table, filter := range found.shared {
			l.walker.shared[table].subscribe(x, topic, filter)
		}
		for table := range found.entered {
			if sharesOut(table) && !slices.Contains(x.sharers, l.exchange(table.Vhost, table.Name)) {
				x.sharers = append(x.sharers, l.exchange(table.Vhost, table.Name))
			}
		}
		x.tangled = x.tangled || found.tangled
	}
	for key, topic := range x.Routes.Keys {
		read(topic, &key)
	}
	if x.Routes.Other != "" {
		read(x.Routes.Other, nil)
	}
	x.keyAsHashed()
}

func systemExchange(name string) bool { return strings.HasPrefix(name, "amq.rabbitmq.") }
func builtIn(name string) bool        { return name == "" || strings.HasPrefix(name, "amq.") }

func (l *layoutBuilder) nameTopics(x *Exchange) {
	x.Routes = Routes{Other: x.choice.Topic, PartitionBy: x.choice.PartitionBy}
	if byKey(x.table) {
		x.Routes.Other = l.topicNames.orMake(x.Routes.Other, x.Vhost, x.Name, "other")
		l.nameKeys(x, l.walker.literalKeys(x.table), x.Name)
	} else {
		x.Routes.Other = l.topicNames.orMake(x.Routes.Other, x.Vhost, x.Name)
	}
}

func (l *layoutBuilder) nameKeys(x *Exchange, keys []string, stem string) {
	listed := x.choice.Keys
	if x.Routes.Keys == nil {
		x.Routes.Keys = make(map[string]string, len(keys))
	}
	for _, key := range slice.Distinct(slices.AppendSeq(keys, maps.Keys(listed))) {
		chosen := cmp.Or(x.Routes.Keys[key], listed[key])
		x.Routes.Keys[key] = l.topicNames.orMake(chosen, x.Vhost, stem, cmp.Or(key, "no-key"))
	}
}

// routeDefault gives a topic to each queue that no other exchange feeds, since its publishers must address it by name.
func (l *layoutBuilder) routeDefault(x *Exchange) {
	bound := map[string]bool{}
	for i := x.index; i < len(l.Exchanges) && l.Exchanges[i].Vhost == x.Vhost; i++ {
		for _, b := range l.Exchanges[i].Bindings {
			bound[b.Destination] = bound[b.Destination] || b.DestinationType == cluster.ToQueue
		}
	}
	var keys []string
	first := sort.Search(len(l.Groups), func(i int) bool { return l.Groups[i].Vhost >= x.Vhost })
	for i := first; i < len(l.Groups) && l.Groups[i].Vhost == x.Vhost; i++ {
		if _, _, instance := instanceOf(l.Groups[i].queue); !bound[l.Groups[i].Queue] && !instance {
			keys = append(keys, l.Groups[i].Queue)
		}
	}
	x.Routes.PartitionBy = x.choice.PartitionBy
	l.nameKeys(x, keys, "queue")
	for queue, topic := range x.Routes.Keys {
		l.subscribe(x, queue, topic, nil)
	}
	if len(x.Routes.Keys) == 0 {
		x.Reason = "every queue is fed by another exchange"
	}
}

func (l *layoutBuilder) subscribe(x *Exchange, queue, topic string, filter Filter) {
	if g := l.group(x.Vhost, queue); g != nil {
		g.Topics, g.Filters = append(g.Topics, topic), withFilter(g.Filters, topic, filter)
		x.feeds(g)
	}
}

// withFilter leaves filters nil for as long as every topic is read whole.
func withFilter(filters map[string]Filter, topic string, filter Filter) map[string]Filter {
	if filter == nil {
		return filters
	}
	if filters == nil {
		filters = map[string]Filter{}
	}
	filters[topic] = filter
	return filters
}

func (x *Exchange) feeds(g *Group) {
	if len(g.sources) == 0 || g.sources[len(g.sources)-1] != x {
		g.sources, x.readers = append(g.sources, x), append(x.readers, g)
	}
}

// nameGroups names a group for each queue. Instances with one pattern that the same exchanges feed are a family.
func (l *layoutBuilder) nameGroups() {
	families := map[[3]string]int{}
	for _, g := range l.Groups {
		slices.Sort(g.Topics)
		if g.onlyShared = len(g.Topics) == 0 && len(g.shares) > 0; g.onlyShared {
			continue
		}
		pattern, instance, ok := instanceOf(g.queue)
		if !ok {
			g.Group = l.groupNames.orMake(g.Group, g.Vhost, g.Queue)
			continue
		}
		stem := strings.Trim(strings.NewReplacer("amq.gen-*", "", "spring.gen-*", "", "*", "").Replace(pattern), "._-")
		if stem == "" && len(g.sources) > 0 {
			stem = g.sources[0].Name
		}
		stem = sanitised(cmp.Or(stem, "instance"))
		key := [3]string{g.Vhost, pattern, fmt.Sprint(slice.Map(g.sources, func(x *Exchange) int { return x.index }))}
		if _, seen := families[key]; !seen {
			families[key] = len(l.Families)
			group := sanitised(qualified(g.Vhost, stem)) + ".{instance}"
			l.Families = append(l.Families, Family{Vhost: g.Vhost, Queues: pattern, Group: group, Topics: []string{}})
		}
		family := &l.Families[families[key]]
		family.Instances, family.Topics, g.Family = family.Instances+1, append(family.Topics, g.Topics...), pattern
		g.Group = l.groupNames.orMake(g.Group, g.Vhost, stem, instance)
	}
	for i := range l.Families {
		l.Families[i].Topics = slice.Distinct(l.Families[i].Topics)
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
			suggested = max(suggested, int(reader.Consumers.Value))
		}
	}
	for _, sharer := range x.sharers {
		suggested = max(suggested, sharer.shared.members())
	}
	x.Partitions = cmp.Or(x.choice.Partitions, min(suggested, maxSuggestedPartitions))
	for key, topic := range x.Routes.Keys {
		l.Topics = append(l.Topics, Topic{topic, x.Partitions, "key " + strconv.Quote(key) + " of " + x.label()})
	}
	if x.Routes.Other != "" && byKey(x.table) {
		l.Topics = append(l.Topics, Topic{x.Routes.Other, x.Partitions, "any other key of " + x.label()})
	} else if x.Routes.Other != "" {
		l.Topics = append(l.Topics, Topic{x.Routes.Other, x.Partitions, "all of " + x.label()})
	}
}
