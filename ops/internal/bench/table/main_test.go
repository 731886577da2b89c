package main

import "testing"

func TestTheTableShowsMissesAndWhatDidNotRun(t *testing.T) {
	figures := parse("BenchmarkA/one-2 \t 1\t 9 ns/op\t 0.912 ratio\t 31.4 MB\nPASS\n" +
		"BenchmarkB \t 3\t 0.5 ratio\nBenchmarkB \t 3\t 1.25 ratio\n")
	got := table([]goal{
		{"A", "time", "A/one", "ratio", "≤ 0.6"},
		{"A", "memory", "A/one", "MB", ""},
		{"B", "rate", "B", "ratio", "≥ 1"},
		{"C", "rate", "C", "ratio", "≥ 1"},
	}, figures)
	const want = `| Work | Measure | Goal | Measured | Met |
|---|---|--:|--:|---|
| A | time | ≤ 0.6 | 0.91 | **no** |
|  | memory |  | 31 |  |
| B | rate | ≥ 1 | 1.25 | yes |
| C | rate | ≥ 1 | not run |  |
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
