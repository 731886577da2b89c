package membership

import "cmp"

// leadership is one queue's: the node that has it, and the nodes that could. Nodes are indexes.
type leadership struct {
	leader     int
	candidates []int
}

// spread assigns each queue to one of its candidates so that the loads are as even
// as they can be and, among such assignments, the fewest queues move.
//
// It is a minimum-cost flow. Queues are placed one at a time along the cheapest
// chain of displacements between nodes, which keeps the placement optimal at every step.
func spread(queues []leadership, nodes int) []int {
	s := spreader{queues: queues, load: make([]int, nodes), placed: make([]int, len(queues))}
	s.movable = make([][][3][]int, nodes)
	for i := range s.movable {
		s.movable[i] = make([][3][]int, nodes)
	}
	for i := range queues {
		s.insert(i)
	}
	return s.placed
}

type spreader struct {
	queues []leadership
	load   []int
	placed []int
	// movable[a][b][c+1] are queues on a that could go to b for c more moves. Entries go stale when one leaves a.
	movable [][][3][]int
}

func (s *spreader) moves(queue, node int) int {
	if s.queues[queue].leader == node {
		return 0
	}
	return 1
}

func (s *spreader) place(queue, node int) {
	s.placed[queue] = node
	for _, other := range s.queues[queue].candidates {
		if other != node {
			bucket := &s.movable[node][other][s.moves(queue, other)-s.moves(queue, node)+1]
			*bucket = append(*bucket, queue)
		}
	}
}

// cheapest finds the queue on from that goes to to for the fewest extra moves.
func (s *spreader) cheapest(from, to int) (queue, cost int, ok bool) {
	for i := range s.movable[from][to] {
		bucket := &s.movable[from][to][i]
		for ; len(*bucket) > 0; *bucket = (*bucket)[:len(*bucket)-1] {
			if last := (*bucket)[len(*bucket)-1]; s.placed[last] == from {
				return last, i - 1, true
			}
		}
	}
	return 0, 0, false
}

// arrival is the cheapest known way to put one more queue on a node.
type arrival struct {
	reached     bool
	cost        int
	queue, from int // from is -1 for the queue being inserted
}

func (s *spreader) insert(queue int) {
	ways := make([]arrival, len(s.load))
	for _, node := range s.queues[queue].candidates {
		ways[node] = arrival{true, s.moves(queue, node), queue, -1}
	}
	for improved := true; improved; {
		improved = false
		for from := range ways {
			for to := 0; to < len(ways) && ways[from].reached; to++ {
				displaced, cost, ok := s.cheapest(from, to)
				if cost += ways[from].cost; ok && (!ways[to].reached || cost < ways[to].cost) {
					ways[to], improved = arrival{true, cost, displaced, from}, true
				}
			}
		}
	}
	end := -1
	for node, way := range ways {
		if way.reached && (end < 0 || cmp.Or(s.load[node]-s.load[end], way.cost-ways[end].cost) < 0) {
			end = node
		}
	}
	s.load[end]++
	for node := end; node >= 0; node = ways[node].from {
		s.place(ways[node].queue, node)
	}
}
