package views

// What the hand-written screens still use, with line.go, layout.go, table*.go, chart.go and figures.go.
// It all goes with the last of them.

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type Cluster = cluster.Digest

const twoColumns, printedItems, dialogItems = wide, resource.Printed, 500

func Unread(c *Cluster, width int, parts ...cluster.Part) []Line {
	for _, part := range parts {
		switch reading := c.Readings[part]; {
		case c.Has(part):
		case reading.Error != "":
			return Hang(Bad.Text("✕ "), Textf("The %s could not be read: %s", part, reading.Error), width)
		default:
			return []Line{Dim.Textf("Reading the %s…", part)}
		}
	}
	return nil
}

func Checks(checks []plan.Check, width int) (lines []Line) {
	for _, line := range (Theme{}).Report(new(resource.Report).Checks(checks, printedItems), width) {
		lines = append(lines, Text(line))
	}
	return lines
}

func fold[T any](items []T, limit int) (kept []T, more []Line) {
	if kept, _ = resource.Fold(items, limit); len(kept) < len(items) {
		more = []Line{Dim.Textf("… and %d more", len(items)-limit)}
	}
	return kept, more
}

func backlog(n cluster.Opt[int64]) Line { return Figure(n, text.Number) }

func orNone(line Line) Line {
	if len(line) == 0 {
		return Dim.Text("none")
	}
	return line
}
