package kafka

import (
	"math"
	"slices"

	"github.com/warren/warren/ops/slice"
)

// Wave is exchanges that can move at the same time. Only those bound to each other must.
type Wave struct {
	Wave      int      `json:"wave"`
	Exchanges []string `json:"exchanges"`
	// Ring is true when services pass messages in a circle through one of them: any can then go first.
	Ring bool `json:"ring,omitzero"`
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
