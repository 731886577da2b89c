package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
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

// ServiceChange is one change to a service.
type ServiceChange struct {
	Wave   int    `json:"wave"`
	Change string `json:"change"`
}

// order puts what feeds a service before what that service publishes to.
func (l *layoutBuilder) order(clients map[string]*client) {
	moveOf := l.moveOf()
	wave, ring := levels(l.flows(moveOf, clients), len(l.Exchanges))
	used, entry := map[int]bool{}, l.entries(moveOf)
	for i := range l.Exchanges {
		used[moveOf[i]] = used[moveOf[i]] || l.Exchanges[i].Verdict != Unused
	}
	var numbers []int
	for m, moving := range used {
		if moving {
			numbers = append(numbers, wave[m])
		}
	}
	numbers = sortedSet(numbers)
	for i := range numbers {
		l.Waves = append(l.Waves, Wave{Wave: i + 1})
	}
	for i := range l.Exchanges {
		x := &l.Exchanges[i]
		x.MovesWith = cmp.Or(entry[moveOf[i]], l.Exchanges[moveOf[i]].Name)
		if !used[moveOf[i]] {
			continue
		}
		at, _ := slices.BinarySearch(numbers, wave[moveOf[i]])
		w := &l.Waves[at]
		x.Wave, x.Deletable, w.Exchanges, w.Ring = w.Wave, false, append(w.Exchanges, x.label()), w.Ring || ring[moveOf[i]]
	}
	for i := range l.Groups {
		l.Groups[i].Waves = sortedSet(resource.Map(l.Groups[i].sources, func(x int) int { return l.Exchanges[x].Wave }))
	}
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		if service := l.service(name, clients[name]); len(service.Changes) > 0 {
			l.Services = append(l.Services, service)
		}
	}
}

// moveOf gives each exchange the index of the first of those that it is bound to, in either direction.
// That index stands for their move.
func (l *layoutBuilder) moveOf() []int {
	moveOf := make([]int, len(l.Exchanges))
	for i := range moveOf {
		moveOf[i] = i
	}
	find := func(i int) int {
		for moveOf[i] != i {
			moveOf[i] = moveOf[moveOf[i]]
			i = moveOf[i]
		}
		return i
	}
	for i := range l.Exchanges {
		for _, next := range l.walker.onward(l.Exchanges[i].table) {
			j, _ := l.exchangeIndex(next.Vhost, next.Name)
			a, b := find(i), find(j)
			moveOf[max(a, b)] = min(a, b)
		}
	}
	for i := range moveOf {
		moveOf[i] = find(i)
	}
	return moveOf
}

// entries names, for each move, the first of its exchanges that no other feeds: the one that people know it by.
func (l *layoutBuilder) entries(moveOf []int) map[int]string {
	fed := map[*cluster.RoutingTable]bool{}
	for i := range l.Exchanges {
		for _, next := range l.walker.onward(l.Exchanges[i].table) {
			fed[next] = true
		}
	}
	entry := map[int]string{}
	for i := range l.Exchanges {
		if x := &l.Exchanges[i]; !fed[x.table] {
			entry[moveOf[i]] = cmp.Or(entry[moveOf[i]], x.Name)
		}
	}
	return entry
}

// flows is a graph of moves, then services. Edges follow the messages: through a service, or by dead-lettering.
func (l *layoutBuilder) flows(moveOf []int, clients map[string]*client) [][]int {
	next := make([][]int, len(moveOf), len(moveOf)+len(clients))
	for i := range l.Groups {
		onward := l.settings[i].DeadLetterExchange
		if to, ok := l.exchangeIndex(l.Groups[i].Vhost, onward.Value); ok && onward.Known {
			for _, from := range l.Groups[i].sources {
				next[moveOf[from]] = append(next[moveOf[from]], moveOf[to])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		c := clients[name]
		for _, group := range c.consumes {
			for _, from := range l.Groups[group].sources {
				next[moveOf[from]] = append(next[moveOf[from]], len(next))
			}
		}
		next = append(next, resource.Map(c.publishes, func(x int) int { return moveOf[x] }))
	}
	for i := range next {
		next[i] = sortedSet(next[i])
	}
	return next
}

// levels numbers the first `moves` nodes so that each comes after all that feed it. Those on a ring get a level each.
func levels(next [][]int, moves int) (level []int, ring []bool) {
	level, ring = make([]int, len(next)), make([]bool, len(next))
	earliest := make([]int, len(next))
	for _, component := range slices.Backward(components(next)) {
		slices.Sort(component)
		members, _ := slices.BinarySearch(component, moves)
		start := slices.Max(resource.Map(component, func(node int) int { return earliest[node] }))
		for i, node := range component {
			level[node], ring[node] = start+i, members > 1
			for _, to := range next[node] {
				earliest[to] = max(earliest[to], start+members)
			}
		}
	}
	return level, ring
}

// components finds the strongly connected components by Tarjan's method, each after all that it leads to.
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
			component := slices.Clone(stack[depth-1:])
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

func (l *layoutBuilder) service(name string, c *client) Service {
	s := Service{Name: name}
	add := func(x *Exchange, format string, args ...any) {
		s.Changes = append(s.Changes, ServiceChange{x.Wave, fmt.Sprintf(format, args...)})
	}
	for _, index := range sortedSet(c.consumes) {
		g := &l.Groups[index]
		queue, group := cmp.Or(g.Family, g.Queue), "group "+g.Group
		if g.Family != "" {
			group = "a group for each instance"
		}
		for _, source := range g.sources {
			x := &l.Exchanges[source]
			add(x, "read %s's messages as %s, not from queue %s", x.label(), group, queue)
		}
	}
	for _, index := range sortedSet(c.publishes) {
		if x := &l.Exchanges[index]; len(x.Topics) > 0 {
			add(x, "publish to %s, not to %s, once its queues are cut", text.List(x.Topics, 3), x.label())
		}
	}
	slices.SortStableFunc(s.Changes, func(a, b ServiceChange) int { return cmp.Compare(a.Wave, b.Wave) })
	if s.Changes = slices.Compact(s.Changes); len(s.Changes) > 1 {
		s.BothFrom, s.BothUntil = s.Changes[0].Wave, s.Changes[len(s.Changes)-1].Wave
	}
	return s
}
