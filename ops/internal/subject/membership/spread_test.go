package membership

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// score is the unevenness of a placement, then its moves.
func score(queues []leadership, placed []int, nodes int) []int {
	load, result := make([]int, nodes), make([]int, 2)
	for i, node := range placed {
		if load[node]++; node != queues[i].leader {
			result[1]++
		}
	}
	for _, l := range load {
		result[0] += l * l
	}
	return result
}

func bestByTryingAll(queues []leadership, placed []int, nodes int) (best []int) {
	if len(placed) == len(queues) {
		return score(queues, placed, nodes)
	}
	for _, node := range queues[len(placed)].candidates {
		if s := bestByTryingAll(queues, append(placed, node), nodes); best == nil || slices.Compare(s, best) < 0 {
			best = s
		}
	}
	return best
}

func TestSpreadIsTheBestInTheFewestMoves(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for round := range 3000 {
		nodes := 2 + r.IntN(5)
		queues := make([]leadership, 1+r.IntN(8))
		for i := range queues {
			candidates := r.Perm(nodes)[:1+r.IntN(min(nodes, 3))]
			queues[i] = leadership{leader: candidates[0], candidates: candidates}
			if r.IntN(2) == 0 {
				queues[i].leader = slices.Min(candidates)
			}
		}
		placed := spread(queues, nodes)
		for i, node := range placed {
			if !slices.Contains(queues[i].candidates, node) {
				t.Fatalf("round %d: queue %d went to a node that is no member", round, i)
			}
		}
		if got, want := score(queues, placed, nodes), bestByTryingAll(queues, nil, nodes); !slices.Equal(got, want) {
			t.Fatalf("round %d: %v placed as %v scores %v, and the best is %v", round, queues, placed, got, want)
		}
	}
}

func TestLeaderMovesFitACommandAndHoldNoSourceText(t *testing.T) {
	name := strings.Repeat("ü\">>", 50)
	moves := make([]leaderMove, 500)
	for i := range moves {
		moves[i] = leaderMove{cluster.QueueID{Vhost: name, Name: name}, "rabbit@a", "rabbit@b"}
	}
	if expression := transferExpression(moves[:1]); strings.ContainsAny(expression, `ü"`) {
		t.Errorf("a name is in the expression: %s", expression)
	}
	lanes := leaderLanes(moves, false)
	if most := (128 << 10) / len(moves[0].term()); len(lanes) < len(moves)/most {
		t.Errorf("%d batches pass the limit of one argument", len(lanes))
	}
}
