package runbook

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
)

func mustParse(t testing.TB, file string) *Book {
	t.Helper()
	b, err := parse("book", "", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestMistakesHaveTheirPlace(t *testing.T) {
	const head = "version: 1\nparams:\n  n: {kind: number}\n  cmd: {kind: command}\nsteps:\n"
	for file, want := range map[string]string{
		"":                                   "book: the file is empty",
		"- run: x":                           "book:1:1: a runbook must be",
		"steps: [{run: x}]":                  "book:1:1: the format's version is missing",
		"version: 2\nnew: thing":             "book:1:10: this runbook has format version 2",
		"version: 1\n":                       "book:1:1: there are no steps",
		"version: 1\nsteps:\n\t- run: x":     "indent with spaces",
		"version: 1\nsummary: caf\xe9":       "not UTF-8",
		head + "- run: a\n---\nversion: 1":   "book:8:1: a second document",
		head + "- action: drian":             `book:6:11: "drian" is not an action; did you mean "drain"?`,
		head + "- action: drain mq1":         "write `action: drain`",
		head + "- action: drain":             "book:6:11: drain needs node",
		head + "- wait: helthy":              `did you mean "healthy"?`,
		head + "- name: nothing":             "book:6:3: this step does nothing",
		head + "- run: a\n  run: b":          `book:7:3: "run" is given twice`,
		head + "- run: a\n  wait: healthy":   "book:7:3: a step with `run` takes no \"wait\"",
		head + "- run: a {nod}":              "book:6:8: {nod} is not known here",
		head + "- run: a {node}":             "{node} is not known here",
		head + "- run: x{cmd}":               "give it a word of its own",
		head + "- run: a | b":                "no shell runs the command",
		head + "- run: |\n    a\n    b":      "several lines",
		head + "- run: |\n    a 'x'\n    b":  "several lines",
		head + "- run: a 'b":                 "close its quotes",
		head + "- run: !cmd x":               "as a tag",
		head + "- run: a\n  within: 10":      "book:7:11: \"10\" is not a time limit",
		head + "- run: a\n  when: m":         `book:7:9: "m" is not a parameter`,
		head + "- run: a\n  offer: n":        "must be a switch",
		head + "- run: a\n  undo: b":         "write `never`, `nothing` or a step",
		head + "- run: a\n  undo: []":        "write `never`, `nothing` or a step",
		head + "- manual: a\n  with: {a: b}": "belong to no condition",

		head + "- action: drain\n  with: {node: a, wait: soon}": `book:7:25: wait: "soon" is not a duration`,
		head + "- action: drain\n  with: {nodes: a}":            `book:7:10: drain takes no "nodes"; did you mean "node"?`,

		head + "- each: node\n  steps:\n  - each: node\n    steps: [{run: a}]":    "book:8:11: loops do not nest",
		"version: 1\nparams: {a: {kind: number, default: x}}\nsteps: [{run: a}]":  `book:2:37: a: "x" is not a whole number`,
		"version: 1\nparams: {a: {required: maybe}}\nsteps: [{run: a}]":           "write true or false",
		"version: 1\nsteps: &a [{each: node, steps: *a}]":                         "an alias holds itself",
		"version: 1\nhelp: " + strings.Repeat("x", maxFileSize) + "\nsteps: []\n": "larger than the limit",
	} {
		_, err := parse("book", "", []byte(file))
		if err == nil || !strings.Contains(err.Error(), want) || !errors.Is(err, plan.ErrBadInput) {
			t.Errorf("%.200q:\n got %v\nwant %s", file, err, want)
		}
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	laughs := "version: 1\nhelp: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("k%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	long := "version: 1\nhelp: &a " + strings.Repeat("x", 100_000) + "\nsteps:\n" + strings.Repeat("- manual: *a\n", 1000)
	for _, file := range []string{laughs, long} {
		_, err := parse("book", "", []byte(file))
		if err == nil || !strings.Contains(err.Error(), "with its aliases expanded") {
			t.Errorf("got %v", err)
		}
	}
}

const sample = `version: 1
summary: Café
params:
  to: {default: 4.10}
steps:
  - each: node
    steps:
      - wait: version
        with: &on {node: "{node}", version: "{to}"}
      - run: |
          restart \
            {node} 'a
          b'
      - check: version
        with: {node: "{node}", version: "{to}"}
`

func TestOrdinaryFilesReadAlike(t *testing.T) {
	want := mustParse(t, sample)
	if want.Params[0].Default != "4.10" {
		t.Fatalf("4.10 was read as %s", want.Params[0].Default)
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, file := range map[string]string{
		"byte-order mark": "\ufeff" + sample, "CRLF": crlf, "UTF-16": wide,
		"markers":          "# mine\n---\n" + sample + "...\n",
		"trailing marker":  sample + "---\n",
		"bare placeholder": strings.ReplaceAll(strings.ReplaceAll(sample, `"{`, "{"), `}"`, "}"),
		"merge":            strings.Replace(sample, `with: {node: "{node}", version: "{to}"}`, "with: {<<: *on}", 1),
		"quoted version":   strings.Replace(sample, "version: 1", `version: "1"`, 1),
	} {
		got, err := parse("book", "", []byte(file))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got.Source = want.Source; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	entries, _ := Library{}.List()
	for _, entry := range entries {
		f.Add([]byte(entry.Book.Source))
	}
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, file []byte) {
		b, err := parse("book", "", file)
		if err != nil {
			return
		}
		given := command.Args{}
		for _, p := range b.Params {
			if p.Required {
				given[p.Name] = []string{"mq1"}
			}
		}
		if _, err := unroll(b, given); err != nil && !errors.Is(err, plan.ErrBadInput) {
			t.Fatal(err)
		}
	})
}
