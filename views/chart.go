package views

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/NimbleMarkets/ntcharts/canvas"
	"github.com/NimbleMarkets/ntcharts/canvas/graph"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// blankDots is the first of the Braille patterns, in which charts are drawn.
const blankDots = '\u2800'

// Reach is how far back charts go. With the zero value they have only their own trends.
type Reach struct {
	Span time.Duration
	// Until is the moment on screen, and zero for the present.
	Until   time.Time
	Earlier func(cluster.Measure) cluster.Trend
}

// extend gives a series as it is drawn: with its earlier course, and in its unit.
func (r Reach) extend(s resource.Series) resource.Series {
	if r.Earlier != nil && s.Measure.Kind != "" {
		s.Trend = s.Trend.Filled(r.Earlier(s.Measure), cluster.HistoryStep.Milliseconds())
		for len(s.Trend) > 0 && s.Trend[len(s.Trend)-1].At-s.Trend[0].At > r.Span.Milliseconds() {
			s.Trend = s.Trend[1:]
		}
	}
	if s.Unit > 1 {
		s.Trend = slice.Map(s.Trend, func(at cluster.Sample) cluster.Sample {
			return cluster.Sample{At: at.At, Value: at.Value / s.Unit}
		})
	}
	return s
}

// Chart draws lines from zero, each with its label beside its end, over the time that they span.
func (t Theme) Chart(chart resource.Chart, size Size) []string {
	first, last, high, names := int64(math.MaxInt64), int64(0), int64(1), 0
	series := slice.Filter(slice.Map(chart, t.Reach.extend), func(s resource.Series) bool { return len(s.Trend) > 0 })
	legends := make([]string, len(series))
	for i, s := range series {
		end := s.Trend[len(s.Trend)-1]
		first, last = min(first, s.Trend[0].At), max(last, end.At)
		for _, sample := range s.Trend {
			high = max(high, sample.Value)
		}
		legends[i] = " " + t.Line(labelOf(s))
		names = max(names, widthOf(legends[i]))
	}
	high = roundUp(high)
	scale := len(text.Number(high))
	labels, narrow := t.Line(text.Facts(slice.Map(chart, labelOf)...)), size.Width < 50
	if narrow { // the labels go under the lines
		names, legends = 0, make([]string, len(series))
	}
	plot := Size{size.Width - scale - 2 - names, size.Height - 1}
	if last <= first || plot.Height < 2 || plot.Width < 8 {
		return append(t.Wrap(text.Dim.Text("No history yet."), size.Width), labels)
	}
	dots, ends := make([][][]rune, len(series)), make([]int, len(series))
	for i, s := range series {
		grid := graph.NewBrailleGrid(plot.Width, plot.Height, float64(first), float64(last), 0, float64(high))
		ends[i] = trace(grid, s.Trend).Y / 4
		dots[i] = grid.BraillePatterns()
	}
	lines, rows := make([]string, plot.Height), legendRows(series, ends, plot.Height)
	for y := range lines {
		axis := spaces(scale) + " │"
		if y == 0 || y == plot.Height-1 || y == plot.Height/2 && plot.Height > 6 && high%2 == 0 {
			tick := map[int]int64{0: high, plot.Height / 2: high / 2, plot.Height - 1: 0}[y]
			axis = fmt.Sprintf("%*s ┤", scale, text.Number(tick))
		}
		lines[y] = t.Line(text.Join(text.Dim.Text(axis), overlay(series, dots, y)))
		if i := slices.Index(rows, y); i >= 0 {
			lines[y] += legends[i]
		}
	}
	span := text.Duration((time.Duration(last-first) * time.Millisecond).Round(time.Second))
	if narrow && labels != "" {
		return append(lines, spread(t.Line(text.Dim.Text(span)), labels, size.Width))
	}
	from, to := span+" ago", "now"
	if until := t.Reach.Until; !until.IsZero() {
		from, to = text.Clock(time.UnixMilli(first), until), text.Clock(time.UnixMilli(last), until)
	}
	return append(lines, spaces(scale+2)+t.Line(text.Dim.Text(spread(from, to, plot.Width))))
}

// legendRows moves apart the labels of lines that end in one row, and keeps the higher figure above.
func legendRows(series []resource.Series, ends []int, height int) []int {
	last := func(i int) int64 { return series[i].Trend[len(series[i].Trend)-1].Value }
	order := make([]int, len(series))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(last(b), last(a)) })
	rows, free := slices.Clone(ends), 0
	for place, i := range order {
		rows[i] = min(max(ends[i], free), height-len(order)+place)
		free = rows[i] + 1
	}
	return rows
}

func labelOf(s resource.Series) text.Line { return s.Tone.Text(s.Label) }

// roundUp gives a scale that seldom changes: 100, 150, 200, 300 and so on.
func roundUp(n int64) int64 {
	for unit := int64(1); unit < math.MaxInt64/800; unit *= 10 {
		for _, step := range []int64{10, 15, 20, 30, 40, 60, 80} {
			if step*unit/10 >= n {
				return step * unit / 10
			}
		}
	}
	return n
}

// trace joins the samples, but not across a time much longer than the pauses around it, or than a poll's.
// It returns the last point.
func trace(grid *graph.BrailleGrid, trend cluster.Trend) (at canvas.Point) {
	pause := func(i int) int64 {
		if i < 1 || i >= len(trend) {
			return 0
		}
		return trend[i].At - trend[i-1].At
	}
	for i, sample := range trend {
		next := grid.GridPoint(canvas.Float64Point{X: float64(sample.At), Y: float64(max(sample.Value, 0))})
		if usual := max(pause(i-1), pause(i+1)); i == 0 || usual > 0 && 2*pause(i) > 5*max(usual, 6000) {
			at = next
		}
		for _, point := range graph.GetLinePoints(at, next) {
			grid.Set(point)
		}
		at = next
	}
	return at
}

// overlay is one row of all series. Where they meet in a cell, it has the dots of all, in the tone of the first.
func overlay(series []resource.Series, dots [][][]rune, y int) (line text.Line) {
	var run strings.Builder
	tone := text.Normal
	for x := range dots[0][y] {
		cell, cellTone := ' ', tone
		for i := range slices.Backward(series) {
			if d := dots[i][y][x]; d > blankDots {
				cell, cellTone = max(cell, blankDots)|d, series[i].Tone
			}
		}
		if cellTone != tone {
			line, tone = append(line, tone.Text(run.String())...), cellTone
			run.Reset()
		}
		run.WriteRune(cell)
	}
	return append(line, tone.Text(run.String())...)
}
