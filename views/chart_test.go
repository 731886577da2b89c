package views

import (
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
)

func TestLabelsOfLinesThatEndTogetherStayBesideThemInOrder(t *testing.T) {
	series := []resource.Series{{Trend: cluster.Trend{{Value: 12}}}, {Trend: cluster.Trend{{Value: 46}}}}
	for end, want := range map[int][]int{0: {1, 0}, 4: {5, 4}, 9: {9, 8}} {
		if got := legendRows(series, []int{end, end}, 10); !slices.Equal(got, want) {
			t.Errorf("ending in row %d: got rows %v, want %v", end, got, want)
		}
	}
}
