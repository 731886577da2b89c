package transfer

import (
	"math"
	"testing"
)

func TestABatchKeepsClearOfAnEndingThatRepeats(t *testing.T) {
	const all = math.MaxInt64
	for _, c := range []struct {
		name           string
		ending         ending
		ready, allowed int64
		wears          bool
		want           int64
	}{
		{"an empty source", overtakes, 0, all, false, 0},
		{"a clean ending", clean, 50_000, all, false, 20_000},
		{"between quorum queues", inStep, 500, all, true, 500},
		{"too few to be held back", outruns, 24, all, true, 24},
		{"a whole backlog", outruns, 50_000, all, true, 56_000},
		{"little room to spare", outruns, 500, 510, true, 510},
		{"room for a part", outruns, 500, 100, false, 24},
		{"a source that small batches would reorder", outruns, 5000, 2000, false, 2000},
		{"a source that small batches would wear out", outruns, 5000, 2000, true, 2000},
		{"a few from another node", overtakes, 3, all, false, 1003},
		{"a limit from another node", overtakes, 500, 100, false, 100},
	} {
		if got := c.ending.batch(c.ready, c.allowed, 20_000, c.wears).count; got != c.want {
			t.Errorf("%s: a count of %d, want %d", c.name, got, c.want)
		}
	}
}
