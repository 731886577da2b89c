package watch

import (
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestAFalseZeroLeavesNoMarkOnATrend(t *testing.T) {
	for _, test := range []struct{ read, want []int64 }{
		{[]int64{400, 410, 0, 430}, []int64{400, 410, 430}},
		{[]int64{400, 0, 5}, []int64{400, 0, 5}}, // a purge
		{[]int64{400, 0, 0, 0, 400}, []int64{400, 0, 0, 0, 400}},
		{[]int64{3, 0, 3}, []int64{3, 0, 3}},
	} {
		var trend cluster.Trend
		for i, value := range test.read {
			trend = extend(trend, int64(i)*5000, cluster.Known(value), cluster.TrendLength(1))
		}
		if !slices.EqualFunc(trend, test.want, func(s cluster.Sample, want int64) bool { return s.Value == want }) {
			t.Errorf("%v became %v, want %v", test.read, trend, test.want)
		}
	}
}
