package transfer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
)

func letter(body rune) *amqp.Message {
	return &amqp.Message{Content: amqp.Content{Body: []byte(string(body))}}
}

// pass takes up to most of the selected out of a queue with one message for each letter, and gives what stays.
func pass(t *testing.T, s *Selection, queue string, most int) (rest string) {
	c, err := newChooser(&run.Env{Conn: &run.Conn{}}, s)
	if err != nil {
		t.Fatal(err)
	}
	take := c.noting(func(*amqp.Message) (mover.Decision, error) { return mover.Discard(""), nil })
	for i, body := range queue {
		if most > 0 && c.chooses(int64(i+1), letter(body)) {
			_, _ = take(nil)
			most--
		} else {
			rest += string(body)
		}
	}
	return rest
}

func TestAMarkFindsItsMessageWhereverItIs(t *testing.T) {
	marker := inspect.Marker{}
	var marks []string
	for _, body := range "abacad" {
		marks = append(marks, marker.Mark(letter(body)))
	}
	for queue, want := range map[string]string{"abacad": "abad", "xxabacad": "xxabad", "cabd": "abd", "d": "d"} {
		if got := pass(t, &Selection{Marks: marks[2:4]}, queue, 9); got != want {
			t.Errorf("of %s, %s stays; want %s", queue, got, want)
		}
	}
	for name, s := range map[string]*Selection{
		"marks": {Marks: []string{marks[0], marks[4]}, Twice: true}, "positions": {Where: "position in [1, 5]", Twice: true},
	} {
		if got := pass(t, s, pass(t, s, "abacad", 1), 9); got != "bacd" {
			t.Errorf("after two passes by %s, %s stays", name, got)
		}
	}
}

func verdicts(p plan.Plan) string {
	var found []string
	for _, check := range p.Checks {
		found = append(found, fmt.Sprint(check.Verdict, " ", check.ID))
	}
	slices.Sort(found)
	return strings.Join(found, ", ")
}

func TestWhatALookOrAChoiceWouldHarmBlocks(t *testing.T) {
	quorum := func(s *scene) { s.from.Type = cluster.Quorum }
	for name, tc := range map[string]struct {
		change       []func(*scene)
		look, choice string
	}{
		"classic":  {nil, "pass message-order", "pass message-order"},
		"no limit": {[]func(*scene){quorum}, "pass message-order", "pass message-order"},
		"a limit": {[]func(*scene){quorum, func(s *scene) { s.source.Overview.Version.Major = 4 }},
			"block look-copies, pass message-order", "pass message-order"},
		"too long to take at once": {[]func(*scene){quorum, func(s *scene) { s.from.Ready.Value = 70000 }},
			"block look-copies, pass message-order", "pass message-order"},
		"consumed": {[]func(*scene){func(s *scene) { s.from.Consumers = cluster.Known[int64](1) }},
			"block message-order", "block message-order"},
		"auto-delete": {[]func(*scene){func(s *scene) { s.from.AutoDelete = true }}, "block source-unfit", ""},
		"an alarm": {[]func(*scene){quorum, func(s *scene) { s.source.Nodes[0].DiskAlarm = true }},
			"pass message-order", "block others-wait"},
		"overfull": {[]func(*scene){quorum, func(s *scene) { s.from.Arguments["x-max-length"] = 50 }},
			"pass message-order", "block others-wait"},
		"full": {[]func(*scene){quorum, func(s *scene) { s.from.Arguments["x-max-length"] = 100 }},
			"pass message-order", "block others-wait"},
		"far from full": {[]func(*scene){quorum, func(s *scene) { s.from.Arguments["x-max-length"] = 1000 }},
			"pass message-order", "pass message-order"},
		"an operator's limit on the waiting queue": {[]func(*scene){quorum, func(s *scene) {
			s.source.Policies = []cluster.Policy{{
				Vhost: "/", Name: "few", Pattern: "^warren", ApplyTo: "queues", Operator: true,
				Definition: cluster.Table{"max-length": 5},
			}}
		}}, "pass message-order", "block others-wait"},
		"an operator's TTL": {[]func(*scene){quorum, func(s *scene) {
			s.source.Policies = []cluster.Policy{
				{Vhost: "/", Name: "ttl", Pattern: ".*", ApplyTo: "queues", Operator: true,
					Definition: cluster.Table{"message-ttl": 9}},
			}
		}}, "pass message-order", "block others-wait, warn ttl-restarts"},
	} {
		s := newScene()
		for _, change := range tc.change {
			change(&s)
		}
		var look, choice plan.Plan
		o := plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s.source}}}
		CheckBrowse(&look, o, s.From, 10)
		if CheckStaying(&choice, o, s.From); verdicts(look) != tc.look || verdicts(choice) != tc.choice {
			t.Errorf("%s: a look has %q, and a choice %q", name, verdicts(look), verdicts(choice))
		}
	}
}

func TestAPlanPromisesOnlyTheMatchesThatItHasSeen(t *testing.T) {
	for name, tc := range map[string]struct {
		examined, matched, marks int
		byArrival                bool
		want                     string
		most                     int64
	}{
		"all were seen":        {examined: 100, matched: 3, want: "pass matches", most: 3},
		"only the first":       {examined: 10, matched: 3, want: "warn matches"},
		"every mark":           {examined: 10, matched: 2, marks: 2, want: "pass matches", most: 2},
		"a mark is gone":       {examined: 100, matched: 1, marks: 2, want: "warn matches", most: 1},
		"every mark is gone":   {examined: 100, marks: 2, want: "block matches"},
		"by the broker's time": {examined: 10, matched: 3, byArrival: true, want: "warn matches", most: 3},
	} {
		seen := slices.Repeat([]*inspect.Message{{Mark: "mark"}}, tc.examined)
		s := Selection{Where: "true", Marks: make([]string, tc.marks), preview: &preview{
			look: &inspect.Look{Messages: seen, Of: cluster.Known[int64](100)}, matched: seen[:tc.matched],
			byArrival: tc.byArrival,
		}}
		var p plan.Plan
		if s.count(&p, newScene().from); verdicts(p) != tc.want || s.Most != tc.most || tc.byArrival != (s.Where == "") {
			t.Errorf("%s: got %q, and %+v", name, verdicts(p), s)
		}
	}
}
