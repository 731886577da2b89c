package kafka

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Wave is exchanges that can move at the same time. Only those bound to each other must.
type Wave struct {
	Wave      int      `json:"wave"`
	Exchanges []string `json:"exchanges"`
	// Ring is true when services pass messages in a circle through one of them: any can then go first.
	Ring bool `json:"ring,omitzero"`
}

// Service is what one client must change, wave by wave.
type Service struct {
	Name    string          `json:"name"`
	Changes []ServiceChange `json:"changes"`
	// It needs both brokers from the start of the wave BothFrom to the end of BothUntil. Both are 0 if it never does.
	BothFrom  int `json:"both_brokers_from"`
	BothUntil int `json:"both_brokers_until"`
}

type ServiceChange struct {
	Wave   int    `json:"wave"`
	Change string `json:"change"`
}

// order puts what feeds a service before what that service publishes to.
func (l *layoutBuilder) order() {
	l.joinMoves()
	level, ring := levels(l.flows(), len(l.Exchanges))
	used := map[int]bool{}
	var numbers []int
	for _, x := range l.Exchanges {
		if x.Verdict != Unused {
			used[x.move], numbers = true, append(numbers, level[x.move])
		}
	}
	numbers = slice.Distinct(numbers)
	l.Waves = make([]Wave, len(numbers))
	for _, x := range l.Exchanges {
		if at, _ := slices.BinarySearch(numbers, level[x.move]); used[x.move] {
			x.Wave, x.Deletable = at+1, false
			l.Waves[at] = Wave{x.Wave, append(l.Waves[at].Exchanges, x.label()), l.Waves[at].Ring || ring[x.move]}
		}
	}
	for _, g := range l.Groups {
		g.Waves = slice.Distinct(slice.Map(g.sources, func(x *Exchange) int { return x.Wave }))
	}
}

// joinMoves makes one move of exchanges that are bound to each other, in either direction.
// It goes by the first of them that no other feeds: the one that people know it by.
func (l *layoutBuilder) joinMoves() {
	links, fed := make([][]int, len(l.Exchanges)), map[int]bool{}
	for from, x := range l.Exchanges {
		for _, next := range l.walker.onward(x.table) {
			to := l.exchange(next.Vhost, next.Name).index
			links[from], links[to] = append(links[from], to), append(links[to], from)
			fed[to] = true
		}
	}
	for _, members := range components(links) {
		entry := slices.IndexFunc(members, func(i int) bool { return !fed[i] && l.Exchanges[i].Name != "" })
		for _, i := range members {
			l.Exchanges[i].move, l.Exchanges[i].MovesWith = members[0], l.Exchanges[members[max(entry, 0)]].Name
		}
	}
}

// flows is a graph of moves, then services. Edges follow the messages: through a service, or by dead-lettering.
func (l *layoutBuilder) flows() [][]int {
	next, services := make([][]int, len(l.Exchanges)), map[string]int{}
	service := func(name string) int {
		if _, seen := services[name]; !seen {
			services[name] = len(next)
			next = append(next, nil)
		}
		return services[name]
	}
	for _, g := range l.Groups {
		onward := slice.Map(g.services, service)
		if x := l.deadLetterExchange(g); x != nil {
			onward = append(onward, x.move)
		}
		for _, from := range g.sources {
			next[from.move] = append(next[from.move], onward...)
		}
	}
	for _, x := range l.Exchanges {
		for _, from := range slice.Map(x.Publishers.Value, service) {
			next[from] = append(next[from], x.move)
		}
	}
	return next
}

// levels numbers the first `moves` nodes so that each comes after all that feed it. Those on a ring get a level each.
func levels(next [][]int, moves int) (level []int, ring []bool) {
	level, ring = make([]int, len(next)), make([]bool, len(next))
	earliest := make([]int, len(next))
	for _, component := range slices.Backward(components(next)) {
		members, _ := slices.BinarySearch(component, moves)
		start := slices.Max(slice.Map(component, func(node int) int { return earliest[node] }))
		for i, node := range component {
			level[node], ring[node] = start+i, members > 1
			for _, to := range next[node] {
				earliest[to] = max(earliest[to], start+members)
			}
		}
	}
	return level, ring
}

// components finds the strongly connected components by Tarjan's method, each sorted and after all that it leads to.
func components(next [][]int) (found [][]int) {
	const finished = math.MaxInt
	low := make([]int, len(next))
	var stack []int
	var visit func(int)
	visit = func(node int) {
		stack = append(stack, node)
		depth := len(stack)
		low[node] = depth
		for _, to := range next[node] {
			if low[to] == 0 {
				visit(to)
			}
			low[node] = min(low[node], low[to])
		}
		if low[node] == depth {
			component := slices.Sorted(slices.Values(stack[depth-1:]))
			for _, member := range component {
				low[member] = finished
			}
			stack, found = stack[:depth-1], append(found, component)
		}
	}
	for node := range next {
		if low[node] == 0 {
			visit(node)
		}
	}
	return found
}

// serviceNames names each connection's service: by the name that the client gave, less any random part,
// or else by user and host.
func serviceNames(s *cluster.Snapshot) func(connection, user, host string) string {
	named := make(map[string]*cluster.Connection, len(s.Connections))
	for i := range s.Connections {
		named[s.Connections[i].Name] = &s.Connections[i]
	}
	return func(connection, user, host string) string {
		if c := named[connection]; c != nil {
			if pattern, _, _ := splitInstance(text.Redact(c.ClientName)); pattern != "" {
				return pattern
			}
			user, host = cmp.Or(user, c.User), cmp.Or(host, c.PeerHost)
		}
		if user == "" || user == cluster.PluginUser {
			return connection
		}
		return user + "@" + cmp.Or(host, "?")
	}
}

func (l *layoutBuilder) observeClients() {
	s, serviceOf := l.original, serviceNames(l.original)
	for _, c := range s.Consumers {
		if g := l.groups[c.Queue]; g != nil && !c.Own() {
			g.services = append(g.services, serviceOf(c.Connection, c.User, c.PeerHost))
		}
	}
	for _, g := range l.Groups {
		g.Consumers = cluster.Opt[int64]{Value: int64(len(g.services)), Known: s.Has(cluster.PartConsumers)}
		g.services = slice.Distinct(g.services)
	}
	l.PublishersKnown = s.Has(cluster.PartPublishers) && s.Overview.RatesMode == "detailed"
	for _, x := range l.Exchanges {
		reading := append([]string{}, slice.FlatMap(x.readers, func(g *Group) []string { return g.services })...)
		publishing := slice.Map(s.PublishersOf(x.Vhost, x.Name), func(p cluster.Publisher) string {
			return serviceOf(p.Connection, p.User, p.PeerHost)
		})
		x.Consumers = cluster.Opt[[]string]{Value: slice.Distinct(reading), Known: s.Has(cluster.PartConsumers)}
		// The broker names only channels that are open now, so an empty list proves nothing.
		x.Publishers = cluster.Opt[[]string]{Value: slice.Distinct(publishing), Known: len(publishing) > 0}
	}
}

func (l *layoutBuilder) observeTraffic() {
	if l.original.Overview.RatesMode == "none" {
		l.Window = "not counted, since management.rates_mode is none"
		if l.original.Overview.StatisticsOff {
			l.Window = "not counted, since management statistics are off"
		}
		return
	}
	l.Window = "messages since the exchange was declared or its nodes last started; rates over the broker's last sample"
	before := map[[2]string]int64{}
	if l.in.Earlier != nil {
		l.Window = "messages and rates over the last " + text.Duration(l.in.Window)
		for _, x := range l.in.Earlier.Exchanges {
			before[[2]string{x.Vhost, x.Name}] = x.PublishIn.Total.Value
		}
	}
	for _, x := range l.Exchanges {
		// The broker omits a counter until it first moves, and loses a node's share when that node restarts.
		x.Published = cluster.Known(max(0, x.table.PublishIn.Total.Value-before[[2]string{x.Vhost, x.Name}]))
		x.Rate = cluster.Known(x.table.PublishIn.Rate.Value)
		if l.in.Earlier != nil {
			x.Rate = cluster.Known(float64(x.Published.Value) / l.in.Window.Seconds())
		}
	}
}

func (l *layoutBuilder) listServices() {
	changes := map[string][]ServiceChange{}
	add := func(services []string, x *Exchange, format string, args ...any) {
		for _, name := range services {
			changes[name] = append(changes[name], ServiceChange{x.Wave, fmt.Sprintf(format, args...)})
		}
	}
	for _, g := range l.Groups {
		queue, group := cmp.Or(g.Family, g.Queue), "group "+g.Group
		if g.Family != "" {
			group = "a group for each instance"
		}
		for _, x := range g.sources {
			for _, reader := range g.readersOf(x, group) {
				add(g.services, x, "read %s's messages as %s, not from queue %s", x.label(), reader, queue)
			}
		}
	}
	for _, x := range l.Exchanges {
		if len(x.Topics) > 0 {
			add(x.Publishers.Value, x, "publish to %s, not to %s, once its queues are cut", text.List(x.Topics, 3), x.label())
		}
	}
	for _, name := range slice.Keys(changes) {
		slices.SortStableFunc(changes[name], func(a, b ServiceChange) int { return cmp.Compare(a.Wave, b.Wave) })
		s := Service{Name: name, Changes: slices.Compact(changes[name])}
		if len(s.Changes) > 1 {
			s.BothFrom, s.BothUntil = s.Changes[0].Wave, s.Changes[len(s.Changes)-1].Wave
		}
		l.Services = append(l.Services, s)
	}
}
