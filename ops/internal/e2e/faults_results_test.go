package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Where a fault landed.
const (
	landedBefore   = "before"
	landedInAStep  = "in a step"
	landedInFlight = "in flight"
	landedNowhere  = "nowhere"
)

// How the command that it met was finished.
const (
	endedAtOnce  = "at once"
	endedRefused = "refused"
	endedResumed = "resumed"
	endedAgain   = "run again"
	endedUndone  = "rolled back"
)

// roundRecord is a line of the results. A round writes one as it begins, which counts as
// a failure until that of its end, with the same attempt, follows.
type roundRecord struct {
	// Code is a hash of the warren that it ran.
	Code    string `json:"code"`
	Attempt string `json:"attempt"`
	Seed    int    `json:"seed"`
	Version string `json:"version"`
	Fault   string `json:"fault"`
	Route   string `json:"route"`

	Landed string `json:"landed"`
	// Shovel is set if the fault was aimed at messages that the broker's shovel moved.
	Shovel bool   `json:"shovel"`
	Ending string `json:"ending"`
	// Retries are the operator's commands that failed after the fault was over.
	Retries  int  `json:"retries"`
	Messages int  `json:"messages"`
	Repeated int  `json:"repeated"`
	Seconds  int  `json:"seconds"`
	Passed   bool `json:"passed"`
}

// faultResults is the file in which the rounds of one build add up, beside those of others.
type faultResults struct{ path, code string }

func (f faultResults) write(t testing.TB, record roundRecord) {
	record.Code = f.code
	line, err := json.Marshal(record)
	noError(t, err)
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	noError(t, err)
	_, err = file.Write(append(line, '\n'))
	noError(t, errors.Join(err, file.Close()))
}

// read gives every attempt that ran this code.
func (f faultResults) read(t testing.TB) (records []roundRecord) {
	content, err := os.ReadFile(f.path)
	if !errors.Is(err, fs.ErrNotExist) {
		noError(t, err)
	}
	for line := range bytes.Lines(content) {
		var record roundRecord
		if noError(t, json.Unmarshal(line, &record)); record.Code == f.code {
			records = slices.DeleteFunc(records, func(begun roundRecord) bool { return begun.Attempt == record.Attempt })
			records = append(records, record)
		}
	}
	return records
}

// faultTables are those of docs/benchmarks.md.
func faultTables(records []roundRecord) string {
	routes := append(mapSlice(faultLegs, func(leg *faultLeg) string { return leg.name }), membership)
	tables := faultTable("Fault", append(mapSlice(faults, func(f *fault) string { return f.name }), "all"), records,
		func(r roundRecord, row string) bool { return row == r.Fault || row == "all" }) + "\n" +
		faultTable("Route", routes, records, func(r roundRecord, row string) bool { return row == r.Route })
	var failed, missed []int
	for _, r := range records {
		if !r.Passed {
			failed = append(failed, r.Seed)
		} else if r.Landed == landedNowhere {
			missed = append(missed, r.Seed)
		}
	}
	return tables + fmt.Sprintf("\nSeeds that failed: %v. Seeds whose fault met no command: %v.\n", failed, missed)
}

func faultTable(title string, rows []string, records []roundRecord, isIn func(roundRecord, string) bool) string {
	columns := []string{
		v3, v4, "In flight", "At once", "Refused", "Resumed", "Run again", "Rolled back", "Messages", "Repeated", "Failed",
	}
	table := "| " + title + " | " + strings.Join(columns, " | ") + " |\n"
	table += "|---|" + strings.Repeat("--:|", len(columns)) + "\n"
	for _, row := range rows {
		n := map[string]int{}
		for _, r := range records {
			if !isIn(r, row) {
				continue
			}
			if !r.Passed {
				r.Ending = "failed"
			}
			n[r.Version]++
			n[r.Landed]++
			n[r.Ending]++
			n["messages"] += r.Messages
			n["repeated"] += r.Repeated
		}
		cells := mapSlice(columns, func(column string) string { return fmt.Sprint(n[strings.ToLower(column)]) })
		table += "| " + row + " | " + strings.Join(cells, " | ") + " |\n"
	}
	return table
}

func TestFaultResultsCountEveryFailureOfTheCode(t *testing.T) {
	t.Parallel()
	results := faultResults{filepath.Join(t.TempDir(), "results.jsonl"), "new"}
	play := func(in faultResults, attempt string, seed int, ends ...bool) {
		record := roundRecord{Attempt: attempt, Seed: seed, Version: v4, Fault: "cut link", Route: "restore"}
		in.write(t, record)
		for _, record.Passed = range ends {
			record.Landed, record.Ending = landedInFlight, endedResumed
			in.write(t, record)
		}
	}
	play(faultResults{results.path, "old"}, "of other code", 1, false)
	play(results, "failed", 2, false)
	play(results, "passed later", 2, true)
	play(results, "never ended", 3)
	tables := faultTables(results.read(t))
	const figures = " | 0 | 3 | 2 | 0 | 0 | 1 | 0 | 0 | 0 | 0 | 2 |"
	for _, want := range []string{"| cut link" + figures, "| all" + figures, "| restore" + figures, "failed: [2 3]"} {
		if !strings.Contains(tables, want) {
			t.Errorf("%q is not in\n%s", want, tables)
		}
	}
}
