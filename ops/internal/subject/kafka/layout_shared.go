package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// SharedGroup takes the place of all the queues among which one exchange shares its messages out.
// With a group for each queue, every message would be handled once for each.
type SharedGroup struct {
	Vhost    string            `json:"vhost"`
	Exchange string            `json:"exchange"`
	Queues   []string          `json:"queues"`
	Group    string            `json:"group"`
	Topics   []string          `json:"topics"`
	Filters  map[string]Filter `json:"filters,omitempty"`

	groups []*Group // of Queues
	// sources are the exchanges whose topics it reads.
	sources []*Exchange
	// unusedNames are those that the map file gave to queues which have no group of their own.
	unusedNames []string
}

const consistentHash, modulusHash = "x-consistent-hash", "x-modulus-hash"

// pluginType is the type that routes, also behind a delay.
func pluginType(table *cluster.RoutingTable) string {
	if table.Type == cluster.DelayedExchange {
		return table.Arguments.Text("x-delayed-type")
	}
	return table.Type
}

func hashes(table *cluster.RoutingTable) bool {
	return pluginType(table) == consistentHash || pluginType(table) == modulusHash
}

// sharesOut is true for an exchange that gives each message to one of its bindings.
func sharesOut(table *cluster.RoutingTable) bool {
	return hashes(table) || pluginType(table) == "x-random" || pluginType(table) == "x-local-random"
}

// hashedBy is the header of a record that holds what an exchange hashes. Empty means the routing key.
func hashedBy(table *cluster.RoutingTable) string {
	if pluginType(table) != consistentHash {
		return ""
	}
	if property := table.Arguments.Text("hash-property"); property != "" {
		return reservedPrefix + strings.ReplaceAll(property, "_", "-")
	}
	return table.Arguments.Text("hash-header")
}

// keyWords words a Routes.PartitionBy.
func keyWords(header string) string {
	if header == "" || header == keyHeader {
		return "routing key"
	}
	return strconv.Quote(header) + " header"
}

// listShared makes a SharedGroup for each exchange whose every message ends in exactly one of several queues.
func (l *layoutBuilder) listShared() {
	for _, x := range l.Exchanges {
		if !sharesOut(x.table) {
			continue
		}
		queues, oneEach := l.queuesBehind(x)
		groups := slice.Map(queues, func(name string) *Group { return l.group(x.Vhost, name) })
		instance := func(g *Group) bool { _, _, is := instanceOf(g.queue); return is }
		switch {
		case !oneEach:
			for _, g := range groups {
				l.mayShare[g.id()] = x
			}
		case len(groups) > 1 || slices.ContainsFunc(groups, instance):
			x.shared = &SharedGroup{Vhost: x.Vhost, Exchange: x.Name, Queues: queues, Topics: []string{}, groups: groups}
			l.walker.shared[x.table] = x.shared
		}
	}
}

// queuesBehind also reports whether the exchanges on the way neither copy a message nor drop one.
func (l *layoutBuilder) queuesBehind(x *Exchange) (queues []string, oneEach bool) {
	oneEach = true
	for _, table := range l.walker.downstream(x.table) {
		oneEach = oneEach && (sharesOut(table) || table.RoutesAs == cluster.FanoutExchange && len(table.Bindings) == 1)
		for _, b := range table.Bindings {
			if b.DestinationType == cluster.ToQueue && l.groups[destination(b)] != nil {
				queues = append(queues, b.Destination)
			}
		}
	}
	return slice.Distinct(queues), oneEach
}

func (s *SharedGroup) subscribe(x *Exchange, topic string, filter Filter) {
	s.Topics, s.Filters = append(s.Topics, topic), withFilter(s.Filters, topic, filter)
	if slices.Contains(s.sources, x) {
		return
	}
	s.sources = append(s.sources, x)
	for _, g := range s.groups {
		if x.feeds(g); len(s.sources) == 1 {
			g.shares = append(g.shares, s)
		}
	}
}

// keyAsHashed keys an exchange's records by what its messages are hashed by, unless that was chosen already.
func (x *Exchange) keyAsHashed() {
	rank := func(other *Exchange) int {
		if other == x {
			return -1
		}
		return other.index
	}
	slices.SortFunc(x.sharers, func(a, b *Exchange) int { return cmp.Compare(rank(a), rank(b)) })
	if i := slices.IndexFunc(x.sharers, func(s *Exchange) bool { return hashes(s.table) }); i >= 0 && !x.frozen {
		x.Routes.PartitionBy = cmp.Or(x.Routes.PartitionBy, hashedBy(x.sharers[i].table))
	}
}

// nameShared comes after the queues' own groups, which keep their names against it.
func (l *layoutBuilder) nameShared() {
	for _, x := range l.Exchanges {
		s := x.shared
		if s == nil || len(s.Topics) == 0 {
			continue
		}
		slices.Sort(s.Topics)
		s.Group, l.Shared = l.groupNames.orMake(x.choice.Group, x.Vhost, x.Name), append(l.Shared, s)
		for _, g := range s.groups {
			if g.SharedGroups = append(g.SharedGroups, s.Group); !g.onlyShared || len(g.SharedGroups) > 1 {
				continue
			}
			if g.Group != "" && g.Group != qualified(g.Vhost, g.Queue) {
				s.unusedNames = append(s.unusedNames, g.Group)
			}
			g.Group, g.Topics, g.Filters = s.Group, s.Topics, s.Filters
		}
	}
}

// members is how many consumers the group will have: at least one for each queue. A nil group has none.
func (s *SharedGroup) members() (n int) {
	for i := 0; s != nil && i < len(s.groups); i++ {
		n += max(1, int(s.groups[i].Consumers.Value))
	}
	return n
}

// readers are the groups that Kafka will have, each once.
func (l *Layout) readers() []*Group {
	return append(slice.Filter(l.Groups, func(g *Group) bool { return !g.onlyShared }),
		slice.Map(l.Shared, func(s *SharedGroup) *Group {
			return &Group{Group: s.Group, Topics: s.Topics, Filters: s.Filters}
		})...)
}

func (g *Group) readsSeveral() bool {
	topics := len(g.Topics)
	if g.onlyShared {
		topics = 0
	}
	for _, s := range g.shares {
		topics += len(s.Topics)
	}
	return topics > 1
}

// readersOf words the groups in which a queue's consumers read an exchange. own words the queue's own group.
func (g *Group) readersOf(x *Exchange, own string) (groups []string) {
	for _, s := range g.shares {
		if slices.Contains(s.sources, x) {
			groups = append(groups, "group "+s.Group)
		}
	}
	fromX := func(topic string) bool { return slices.Contains(x.Topics, topic) }
	if len(groups) == 0 || !g.onlyShared && slices.ContainsFunc(g.Topics, fromX) {
		groups = append(groups, own)
	}
	return groups
}

func (l *layoutBuilder) sharingProposal(x *Exchange) string {
	var feeders []*Exchange
	for _, other := range l.Exchanges {
		if slices.Contains(other.sharers, x) {
			feeders = append(feeders, other)
		}
	}
	topics := func(of []*Exchange) string {
		return cmp.Or(text.List(slice.FlatMap(of, func(x *Exchange) []string { return x.Routes.topics() }), 3),
			"the topics of the exchanges that feed it")
	}
	key := keyWords(hashedBy(x.table))
	otherwise := func(feeder *Exchange) bool { return keyWords(feeder.Routes.PartitionBy) != key }
	var says []string
	say := func(format string, args ...any) { says = append(says, fmt.Sprintf(format, args...)) }
	if !hashes(x.table) {
		say("It gives each message to one of its queues, at random. Publish to %s; records without a key spread evenly.",
			topics(feeders))
	} else if say("It gives each message to one of its queues, by its %s.", key); len(feeders) > 0 {
		if alike := slices.DeleteFunc(slices.Clone(feeders), otherwise); len(alike) > 0 {
			say("Publish to %s with that as the record's key.", topics(alike))
		}
		if others := slice.Filter(feeders, otherwise); len(others) > 0 {
			say("The records of %s have another key, so they lose that order, unless a relay writes them to a topic "+
				"with this one.", topics(others))
		}
	}
	queues, oneEach := l.queuesBehind(x)
	if s := x.shared; s != nil && s.Group != "" {
		say("The consumers of %s share the one group %s, and partitions take the place of the queues.",
			text.List(s.Queues, 3), s.Group)
		if len(s.unusedNames) > 0 {
			say("The map file's %s is not used; name the group under this exchange.", text.List(s.unusedNames, 3))
		}
	} else if !oneEach && len(queues) > 0 {
		say("Exchanges behind it route further, so warren cannot tell which of %s do the same work. Give those one name "+
			"in the map file, or each of their groups gets every message in place of a share.", text.List(queues, 3))
	}
	if weighted(x.table) {
		say("Its weights do not carry over: the members of a group get as many partitions each.")
	}
	return strings.Join(append(says, notBridged), " ")
}

// weighted reports whether some destination gets more than another. On a ring the weight is
// the key of a destination's first binding, and elsewhere the number of its bindings.
func weighted(table *cluster.RoutingTable) bool {
	weights := map[[2]string]int{}
	for _, b := range table.Bindings {
		to := [2]string{b.DestinationType, b.Destination}
		if weight, _ := strconv.Atoi(b.RoutingKey); pluginType(table) == consistentHash {
			weights[to] = cmp.Or(weights[to], weight)
		} else {
			weights[to]++
		}
	}
	return len(slice.Distinct(slices.Collect(maps.Values(weights)))) > 1
}
