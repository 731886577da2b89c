package views

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// Bar shows value out of most in width cells. Anything above zero gets a cell.
func Bar[N int | int64](tone Tone, value, most N, width int) Line {
	filled := 0
	if value > 0 && most > 0 {
		filled = min(max(int(math.Round(float64(value)/float64(most)*float64(width))), 1), width)
	}
	return Join(tone.repeat("■", filled), Dim.repeat("·", width-filled))
}

// Sparkline shows the shape of a trend in at most width cells. Ups and downs that
// are small beside the figure itself stay small, so that noise does not look like news.
func Sparkline(trend cluster.Trend, width int) Line {
	if len(trend) < 2 {
		return nil
	}
	values := resample(trend, min(width, len(trend)))
	low, high := slices.Min(values), slices.Max(values)
	spread := max(high-low, high/10, 7)
	if slices.IsSorted(values) || slices.IsSortedFunc(values, func(a, b int64) int { return cmp.Compare(b, a) }) {
		spread = max(high-low, 7)
	}
	glyphs := make([]rune, len(values))
	for i, v := range values {
		glyphs[i] = eighths[1+(v-low)*6/spread]
	}
	if (high-low)*6 < spread {
		return Dim.Text(string(glyphs))
	}
	return Accent.Text(string(glyphs))
}

// Chart draws a trend with its scale and time span.
func Chart(trend cluster.Trend, size Size) []Line {
	if len(trend) < 2 || size.Height < 3 {
		return []Line{Dim.Text("No history yet: it builds up while you watch a live cluster.")}
	}
	low, high := trend[0].Value, int64(1)
	for _, sample := range trend {
		low, high = min(low, sample.Value), max(high, sample.Value)
	}
	low = max(min(low-(high-low)/4, high-high/50-1), 0)
	scale := Dim.Text(text.Number(high))
	values := resample(trend, max(size.Width-scale.Width()-2, 1))
	rows := size.Height - 1
	lines := make([]Line, 0, size.Height)
	for row := rows - 1; row >= 0; row-- {
		glyphs := make([]rune, len(values))
		for i, v := range values {
			level := int(math.Ceil(float64(v-low)/float64(high-low)*float64(rows*8))) - row*8
			glyphs[i] = eighths[min(max(level, 0), 8)]
		}
		axis := Dim.Text(" │")
		switch row {
		case rows - 1:
			axis = Join(scale, Dim.Text(" ┤"))
		case 0:
			axis = Dim.Text(text.Number(low) + " ┤")
		}
		lines = append(lines, Join(axis.PadLeft(scale.Width()+2), Accent.Text(string(glyphs))))
	}
	span := time.Duration(trend[len(trend)-1].At-trend[0].At) * time.Millisecond
	return append(lines, Join(Space(scale.Width()+2), Spread(Dim.Text(text.Duration(span)+" ago"), Dim.Text("now"), len(values))))
}

// resample reads a trend at n evenly spaced moments, the first and last included.
func resample(trend cluster.Trend, n int) []int64 {
	values := make([]int64, max(n, 1))
	start, span, at := trend[0].At, trend[len(trend)-1].At-trend[0].At, 0
	for i := range values {
		moment := start + span*int64(i)/int64(max(n-1, 1))
		for at+1 < len(trend) && trend[at+1].At <= moment {
			at++
		}
		values[i] = trend[at].Value
	}
	return values
}
