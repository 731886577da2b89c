package resource

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Figure words a value, or shows "?" for one that the broker did not report: Figure(n.DiskFree, text.Bytes).
func Figure[T any](value cluster.Opt[T], word func(T) string) text.Line {
	if !value.Known {
		return text.Dim.Text("?")
	}
	return text.Plain(word(value.Value))
}

// Count is a count with its noun: "3 messages", or "? messages".
func Count(n cluster.Opt[int64], noun string) text.Line {
	if !n.Known {
		return text.Dim.Text("? " + noun + "s")
	}
	return text.Plain(text.Count(n.Value, noun))
}

// Pairs shows arguments or a policy's definition on one line, in the order of their keys.
func Pairs(table cluster.Table) (line text.Line) {
	if len(table) == 0 { // as most are, in a list that is being sorted by them
		return nil
	}
	for _, key := range slice.Keys(table) {
		value := table.Text(key)
		if text.SecretName(key) {
			value = text.Hidden
		} else if value == "" {
			encoded, _ := json.Marshal(table[key]) // it came from JSON
			value = string(encoded)
		}
		line = text.JoinWith(" ", line, text.Join(text.Dim.Text(key+"="), text.Plain(value)))
	}
	return line
}

func SeverityTone(severity cluster.Severity) text.Tone {
	switch severity {
	case cluster.Critical:
		return text.Bad
	case cluster.Warning:
		return text.Warn
	default:
		return text.Dim
	}
}

func NodeState(n cluster.Node) text.Line {
	switch {
	case !n.Running:
		return text.Bad.Text("✕ down")
	case len(n.Partitions) > 0:
		return text.Bad.Text("✕ split")
	case n.MemoryAlarm, n.DiskAlarm:
		return text.Bad.Text("▲ alarm")
	case n.Drained:
		return text.Warn.Text("○ drained")
	}
	return text.Good.Text("● running")
}

// Bar shows value out of most in width cells. Anything above zero gets a cell.
func Bar[N int | int64](tone text.Tone, value, most N, width int) text.Line {
	filled := 0
	if value > 0 && most > 0 {
		filled = min(max(int(math.Round(float64(value)/float64(most)*float64(width))), 1), width)
	}
	return text.Join(tone.Text(strings.Repeat("■", filled)), text.Dim.Text(strings.Repeat("·", width-filled)))
}

// Sparkline shows the shape of a trend in at most width cells. Ups and downs that
// are small beside the figure itself stay small, so that noise does not look like news.
func Sparkline(trend cluster.Trend, width int) text.Line {
	if len(trend) < 2 {
		return nil
	}
	values := make([]int64, min(width, len(trend)))
	for i := range values {
		values[i] = trend[i*(len(trend)-1)/(len(values)-1)].Value
	}
	low, high := slices.Min(values), slices.Max(values)
	spread := max(high-low, high/10, 7)
	if slices.IsSorted(values) || slices.IsSortedFunc(values, func(a, b int64) int { return cmp.Compare(b, a) }) {
		spread = max(high-low, 7)
	}
	levels, glyphs := []rune("⣀⠤⠒⠉"), make([]rune, len(values))
	for i, v := range values {
		glyphs[i] = levels[((v-low)*6+spread)/(2*spread)]
	}
	if (high-low)*6 < spread {
		return text.Dim.Text(string(glyphs))
	}
	return text.Accent.Text(string(glyphs))
}

// MemoryUses is a table of what a node uses its memory for, given the largest use first.
func MemoryUses(uses []cluster.MemoryUse) []Block {
	if len(uses) == 0 {
		return nil
	}
	type use = cluster.MemoryUse
	return []Block{Grid{Table[use]{Columns: []Column[use]{
		Text("", text.Normal, func(u use) string { return u.Use }),
		Figures("", text.Bytes, func(u use) cluster.Opt[int64] { return cluster.Known(u.Bytes) }),
		{Drop: 1, Cell: func(u use) text.Line { return Bar(text.Accent, u.Bytes, uses[0].Bytes, 20) }},
	}}.Of(uses)}}
}
