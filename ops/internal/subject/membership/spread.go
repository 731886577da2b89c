package membership

// seat is one queue's leadership: the node that has it, and the nodes that could. Nodes are indexes.
type seat struct {
	leader     int
	candidates []int
}

// spread assigns each seat to one of its candidates so that the loads are as even
// as they can be and, among such assignments, the fewest seats move.
//
// It is a minimum-cost flow. Seats are placed one at a time along the cheapest
// chain of displacements between nodes, which keeps the placement optimal at every step.
func spread(seats []seat, nodes int) []int {
	s := spreader{seats: seats, load: make([]int, nodes), placed: make([]int, len(seats)), movable: make([][][3][]int, nodes)}
	for i := range s.movable {
		s.movable[i] = make([][3][]int, nodes)
	}
	for i := range seats {
		s.insert(i)
	}
	return s.placed
}

type spreader struct {
	seats  []seat
	load   []int
	placed []int
	// movable[a][b][c+1] are seats on a that could go to b for c more moves. Entries go stale when a seat leaves a.
	movable [][][3][]int
}

func (s *spreader) moves(seat, node int) int {
	if s.seats[seat].leader == node {
		return 0
	}
	return 1
}

func (s *spreader) place(seat, node int) {
	s.placed[seat] = node
	for _, other := range s.seats[seat].candidates {
		if other != node {
			bucket := &s.movable[node][other][s.moves(seat, other)-s.moves(seat, node)+1]
			*bucket = append(*bucket, seat)
		}
	}
}

// cheapest finds the seat on from that goes to to for the fewest extra moves.
func (s *spreader) cheapest(from, to int) (seat, cost int, ok bool) {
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

// arrival is the cheapest known way to put one more seat on a node.
type arrival struct {
	reached    bool
	cost       int
	seat, from int // from is -1 for the seat being inserted
}

func (s *spreader) insert(seat int) {
	ways := make([]arrival, len(s.load))
	for _, node := range s.seats[seat].candidates {
		ways[node] = arrival{true, s.moves(seat, node), seat, -1}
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
		if way.reached && (end < 0 || s.load[node] < s.load[end] || s.load[node] == s.load[end] && way.cost < ways[end].cost) {
			end = node
		}
	}
	s.load[end]++
	for node := end; node >= 0; node = ways[node].from {
		s.place(ways[node].seat, node)
	}
}
