package views

import (
	"strconv"
	"testing"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func TestAListFollowsOnlyFromItsLastRow(t *testing.T) {
	var l List
	var rows []int
	show := func(from, to int) {
		for rows = nil; from <= to; from++ {
			rows = append(rows, from)
		}
		l.Show(resource.Table[int]{
			Follows: true, Ref: func(n int) resource.Ref { return resource.Ref{Row: strconv.Itoa(n)} },
			Columns: []resource.Column[int]{resource.Text("N", text.Normal, strconv.Itoa)},
		}.Of(rows))
	}
	for i, step := range []struct {
		do   func()
		want int
	}{
		{func() { show(1, 5) }, 5},
		{func() { show(2, 8) }, 8},
		{func() { l.Move(-1); show(3, 12) }, 7},
		{func() { _ = l.SetFilter("1") }, 12},
		{func() { show(3, 22) }, 21},
		{func() { l.Clear(); show(3, 23) }, 23},
	} {
		step.do()
		if row, _ := l.Selected(); rows[row] != step.want {
			t.Errorf("after step %d the cursor is on %d, want %d", i, rows[row], step.want)
		}
	}
}
