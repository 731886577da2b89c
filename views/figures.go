package views

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Figure words a value, or shows "?" for one that the broker did not report:
// Figure(q.Messages, text.Number), Figure(n.DiskFree, text.Bytes).
func Figure[T any](value cluster.Opt[T], word func(T) string) Line {
	if !value.Known {
		return Dim.Text("?")
	}
	return Text(word(value.Value))
}

// PerSecond words a rate: "0.4/s", "1,250/s".
func PerSecond(rate float64) string {
	if size := math.Abs(rate); size < 9.95 && size >= 0.05 {
		return strings.TrimSuffix(Textf("%.1f", rate).String(), ".0") + "/s"
	}
	return text.Number(int64(math.Round(rate))) + "/s"
}

// Ago is "3m20s ago".
func Ago(then, now time.Time) string {
	return text.Duration(now.Sub(then).Truncate(time.Second)) + " ago"
}

// Problem shows an error.
func Problem(err error, width int) []Line {
	if err == nil {
		return nil
	}
	return Hang(Bad.Text("✕ "), Text(text.Error(err)), width)
}

// Pairs shows arguments or a policy's definition on one line, in the order of their keys.
func Pairs(table cluster.Table) Line {
	var line Line
	for _, key := range slices.Sorted(maps.Keys(table)) {
		value := valueText(table[key])
		if text.SecretName(key) {
			value = text.Hidden
		}
		line = JoinWith(" ", line, Join(Dim.Text(key+"="), Text(value)))
	}
	return line
}

func valueText(value any) string {
	if s, ok := value.(string); ok && s != "" {
		return s
	}
	encoded, _ := json.Marshal(value) // it came from JSON
	return string(encoded)
}
