// Command table turns the output of go test -bench into the table of docs/benchmarks.md.
package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
)

func main() {
	output, err := io.ReadAll(os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(table(goals, parse(string(output))))
}

type figure struct{ benchmark, unit string }

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

// parse keeps the last value of each figure.
func parse(output string) map[figure]float64 {
	figures := map[figure]float64{}
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				figures[figure{line[1], fields[1]}] = value
			}
		}
	}
	return figures
}

func table(goals []goal, figures map[figure]float64) string {
	var out strings.Builder
	out.WriteString("| Work | Measure | Goal | Measured | Met |\n|---|---|--:|--:|---|\n")
	work := ""
	for _, g := range goals {
		heading, measured, met := g.work, "not run", ""
		if heading == work {
			heading = ""
		}
		work = g.work
		if value, ran := figures[figure{g.benchmark, g.unit}]; ran {
			measured, met = round(value), g.verdict(value)
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", heading, g.measure, g.bound, measured, met)
	}
	return out.String()
}

func round(value float64) string {
	digits := 2
	switch {
	case value >= 20 || value == float64(int(value)):
		digits = 0
	case value >= 3:
		digits = 1
	}
	return strconv.FormatFloat(value, 'f', digits, 64)
}
