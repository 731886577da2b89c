package views

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func TestSortingAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"", "a", "A", "b", "Z", "É", "é", "ü", "~", " ", "orders.", "a-long-prefix-that-many-share."}
	numbers := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, 255, 256, 1e15, -1e15}
	for _, n := range []int{0, 1, 16, 17, 500, 5000} {
		cells, figures := make([]text.Line, n), make([]cluster.Opt[float64], n)
		for i := range n {
			for range random.IntN(5) {
				cells[i] = text.Join(cells[i], text.Plain(pieces[random.IntN(len(pieces))]))
			}
			figure := numbers[random.IntN(len(numbers))] * float64(random.IntN(40))
			figures[i] = cluster.Opt[float64]{Value: figure, Known: random.IntN(9) > 0}
		}
		rank := func(row int) int { return int(figures[row].Value) }
		for name, c := range map[string]struct {
			column  resource.Column[int]
			compare func(a, b int32) int
		}{
			"text": {resource.Column[int]{Cell: func(row int) text.Line { return cells[row] }}, func(a, b int32) int {
				return cmp.Compare(strings.ToLower(cells[a].String()), strings.ToLower(cells[b].String()))
			}},
			"figures": {
				resource.Column[int]{Value: func(row int) cluster.Opt[float64] { return figures[row] }},
				func(a, b int32) int { return cmp.Compare(figures[b].Or(-1), figures[a].Or(-1)) },
			},
			"rank": {resource.Column[int]{Rank: rank}, func(a, b int32) int { return cmp.Compare(rank(int(a)), rank(int(b))) }},
		} {
			got := make([]int32, n)
			for i := range got {
				got[i] = int32(i)
			}
			want := slices.Clone(got)
			slices.SortStableFunc(want, c.compare)
			if sortByColumn(got, c.column); !slices.Equal(got, want) {
				t.Errorf("%d rows are in another order by their %s", n, name)
			}
		}
	}
}
