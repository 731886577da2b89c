package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// pastEvent is a row of `warren history --json`.
type pastEvent struct {
	Start                            time.Time
	End                              *time.Time
	Kind, Severity, Subject, Summary string
}

// pastMoment is the part of `warren snapshot --at` that says how fresh it is.
type pastMoment struct {
	TakenAt  time.Time `json:"taken_at"`
	Readings map[string]struct {
		At          time.Time
		Took, Every time.Duration
		Error       string
	}
}

// pastQueue is what the test and warren must agree on.
type pastQueue struct {
	Members, Live []string
	Messages      *int
}

func (q pastQueue) hasMajority() bool { return 2*len(q.Live) > len(q.Members) }

func atFlag(at time.Time) string { return "--at=" + at.Format(time.RFC3339Nano) }

// awaitRecorded is more patient than eventually, since on a busy broker a poll can rest for two minutes.
func awaitRecorded(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := retryUntil(3*waitLimit, check); err != nil {
		t.Fatalf("waited %s for the history to have %s: %v", 3*waitLimit, what, err)
	}
}

// ask is for a command that fails until enough is recorded.
func (w *testWarren) ask(out any, args ...string) error {
	r := w.run(args...)
	if r.Code != 0 {
		return fmt.Errorf("%s", r)
	}
	return json.Unmarshal([]byte(r.Stdout), out)
}

func (w *testWarren) momentAt(at time.Time) (pastMoment, error) {
	var file struct{ Cluster pastMoment }
	err := w.ask(&file, "snapshot", atFlag(at))
	return file.Cluster, err
}

// awaitRead gives the time of a moment for which the parts were read since a time.
func (w *testWarren) awaitRead(since time.Time, parts ...string) time.Time {
	w.t.Helper()
	var m pastMoment
	awaitRecorded(w.t, fmt.Sprint("a reading of ", parts), func() (err error) {
		m, err = w.momentAt(time.Now())
		for _, part := range parts {
			if err == nil && m.Readings[part].At.Before(since) {
				err = fmt.Errorf("the %s are %+v", part, m.Readings[part])
			}
		}
		return err
	})
	return m.TakenAt
}

// eventsLike takes an empty subject for any.
func eventsLike(events []pastEvent, kind, subject string) []pastEvent {
	return slices.DeleteFunc(slices.Clone(events), func(e pastEvent) bool {
		return e.Kind != kind || subject != "" && e.Subject != subject
	})
}

// awaitEvent gives the first such event.
func (w *testWarren) awaitEvent(kind, subject string) pastEvent {
	w.t.Helper()
	return w.awaitEventThat(kind, subject, func(pastEvent) bool { return true })
}

// awaitEnd gives the first such event that has ended after a time.
func (w *testWarren) awaitEnd(kind, subject string, after time.Time) pastEvent {
	w.t.Helper()
	return w.awaitEventThat(kind, subject, func(e pastEvent) bool { return e.End != nil && e.End.After(after) })
}

func (w *testWarren) awaitEventThat(kind, subject string, fits func(pastEvent) bool) (e pastEvent) {
	w.t.Helper()
	awaitRecorded(w.t, kind+" "+subject, func() error {
		var events []pastEvent
		if err := w.ask(&events, "history", "--json"); err != nil {
			return err
		}
		for _, e = range eventsLike(events, kind, subject) {
			if fits(e) {
				return nil
			}
		}
		return fmt.Errorf("it has %+v", events)
	})
	return e
}

func (w *testWarren) listedQueues(args ...string) (map[string]pastQueue, error) {
	var rows []struct {
		Name string
		pastQueue
	}
	err := w.ask(&rows, append([]string{"queues", "--json"}, args...)...)
	queues := map[string]pastQueue{}
	for _, row := range rows {
		queues[row.Name] = row.pastQueue
	}
	return queues, err
}

func (w *testWarren) showsQueues(want map[string]pastQueue, args ...string) error {
	got, err := w.listedQueues(args...)
	for name, q := range got {
		if q.Messages == nil && !q.hasMajority() { // the broker tells its last count at some times, and none at others
			q.Messages = want[name].Messages
			got[name] = q
		}
	}
	if err == nil && !reflect.DeepEqual(got, want) {
		spell := func(queues map[string]pastQueue) []byte { data, _ := json.Marshal(queues); return data }
		err = fmt.Errorf("with %s the queues are\n%s\nand the broker had\n%s", args, spell(got), spell(want))
	}
	return err
}

// readQueues asks the broker itself, which must have these backlogs in the queues that have a majority.
func (v *testVhost) readQueues(backlogs map[string]int) map[string]pastQueue {
	v.c.t.Helper()
	nodes, queues := v.c.brokerNodes(), map[string]pastQueue{}
	for name, listed := range v.queues() {
		q := pastQueue{Members: listed.Members, Messages: new(backlogs[name])}
		q.Live = slices.DeleteFunc(slices.Clone(q.Members), func(node string) bool { return !nodes[node].Running })
		if q.hasMajority() {
			v.awaitReady(name, backlogs[name])
		}
		queues[name] = q
	}
	return queues
}

// awaitQueues gives the time of a moment that has them. The broker's statistics, which warren reads, lag.
func (w *testWarren) awaitQueues(want map[string]pastQueue) time.Time {
	w.t.Helper()
	var m pastMoment
	awaitRecorded(w.t, "the queues as they are", func() (err error) {
		if m, err = w.momentAt(time.Now()); err != nil {
			return err
		}
		return w.showsQueues(want, atFlag(m.TakenAt))
	})
	return m.TakenAt
}

// happening is when the test began a change, and when it saw the change on the broker.
type happening struct{ begun, seen time.Time }

func happen(change func()) happening {
	begun := time.Now().Truncate(time.Millisecond)
	change()
	return happening{begun, time.Now()}
}

// requireWithinAPoll checks the time of an event that rests on some parts, by the polls that the history tells of.
func (w *testWarren) requireWithinAPoll(what string, at time.Time, h happening, parts ...string) {
	w.t.Helper()
	// A poll between two moments is not stored, and may have set a longer interval.
	const betweenMoments = 8 * time.Second
	then, err := w.momentAt(at)
	noError(w.t, err)
	if !then.TakenAt.Equal(at) || at.Before(h.begun) {
		w.t.Fatalf("%s is at %s, in the moment of %s, and was begun at %s", what, at, then.TakenAt, h.begun)
	}
	w.t.Logf("%s: %s after the test saw it", what, at.Sub(h.seen).Round(time.Millisecond))
	before, err := w.momentAt(at.Add(-time.Millisecond))
	if !at.After(h.seen) || err != nil {
		return // in the second case the machine stalled for so long that it made a gap
	}
	var due time.Time
	passedOver := true
	for _, part := range parts {
		last, from := before.Readings[part], h.seen
		if last.Error != "" && before.TakenAt.After(from) { // a poll that failed does not count
			from = before.TakenAt
		}
		next := from.Add(last.Took + last.Every + then.Readings[part].Took + betweenMoments)
		due = slices.MaxFunc([]time.Time{due, next}, time.Time.Compare)
		passedOver = passedOver && last.Error == "" && last.At.Add(-last.Took).After(h.seen)
	}
	if passedOver || at.After(due) {
		w.t.Errorf("%s is at %s, more than one poll of %s after %s:\nbefore %+v\nthen %+v", what, at, parts, h.seen,
			before, then)
	}
}

func TestHistoryHasAnOutageWhenTheClusterAndTheRecorderAreGone(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Name: "history", Version: v4, Size: 3})
	v, w, victims := c.newVhost(), c.warren(), c.Nodes[1:]
	v.declareQuorumOn("orders", c.Nodes...)
	v.declareQuorumOn("invoices", c.Nodes...)
	v.declareQuorumOn("audit", c.Nodes[0])
	v.setPolicy("limit", "^orders$", object{"max-length": 1000})
	backlogs := map[string]int{"orders": 40, "invoices": 7, "audit": 3}
	for queue, backlog := range backlogs {
		v.fill(queue, backlog)
	}
	began, recorder, read := time.Now(), w.start("record"), map[time.Time]map[string]pastQueue{}
	w.awaitRead(began, "nodes", "policies")
	note := func() time.Time {
		queues := v.readQueues(backlogs)
		at := w.awaitQueues(queues)
		read[at] = queues
		return at
	}
	healthy := note()

	killed := happen(func() { c.kill(victims...) })
	outage := note()

	healed := happen(func() {
		c.start(victims...)
		eventually(t, "every node and member", func() error {
			for _, q := range v.queues() {
				if len(q.Online) < len(q.Members) || q.State != "running" {
					return fmt.Errorf("%+v", q)
				}
			}
			return checkNodes(c.Cluster, c.Nodes, brokerNode.healthy)
		})
	})
	// Or a member that is added would be seen on a node that is still thought down.
	w.awaitEnd("no-majority", "", outage)
	for _, n := range victims {
		w.awaitEnd("node-down", n.Name, outage)
	}
	changed := happen(func() { v.setPolicy("limit", "^orders$", object{"max-length": 500}) })
	grown := happen(func() {
		eventually(t, "a second member", func() error {
			return c.call(http.MethodPost, apiPath("queues", "quorum", v.Name, "audit", "replicas", "add"),
				object{"node": c.nodeName(1)}, nil)
		})
	})
	backlogs["orders"] += len(v.fill("orders", 25))
	note()
	w.awaitEvent("policy-changed", "")
	recorder.kill().requireExit(-1)

	if r := w.run("purge", "orders", "-p", v.Name, "--yes", atFlag(healthy)); r.Code == 0 {
		t.Errorf("the past was changed: %s", r)
	}
	v.awaitReady("orders", backlogs["orders"])
	c.kill(c.Nodes...)

	for _, n := range victims {
		down := w.awaitEnd("node-down", n.Name, outage)
		w.requireWithinAPoll("the death of "+n.Name, down.Start, killed, "nodes")
		w.requireWithinAPoll("the return of "+n.Name, *down.End, healed, "nodes")
	}
	lost := w.awaitEnd("no-majority", "", outage)
	w.requireWithinAPoll("the loss of the majority", lost.Start, killed, "nodes", "queues")
	w.requireWithinAPoll("the return of the majority", *lost.End, healed, "nodes", "queues")
	policy := w.awaitEvent("policy-changed", v.Name+"/limit")
	w.requireWithinAPoll("the policy", policy.Start, changed, "policies")
	w.requireWithinAPoll("the member", w.awaitEvent("members-changed", v.Name+"/audit").Start, grown, "queues")
	noError(t, aidSays(policy.Summary, "1000", "500"))
	if lost.Severity != "critical" || lost.Subject != "2 queues" {
		t.Errorf("the outage is %+v", lost)
	}

	for _, at := range slices.SortedFunc(maps.Keys(read), time.Time.Compare) {
		noError(t, w.showsQueues(read[at], atFlag(at)))
	}
	file, colleague := filepath.Join(t.TempDir(), "outage.json"), newWarren(t)
	w.ok("snapshot", file, atFlag(outage))
	noError(t, colleague.showsQueues(read[outage], "--from", file))
	colleague.ok("why", "orders", "-p", v.Name, "--from", file, "--json").requireOutput(`"no-majority"`)

	var report struct {
		Incidents []pastEvent
		Queues    []struct {
			Name string
			Peak int
		}
	}
	w.ok("report", "--json").decode(&report)
	covers := func(i pastEvent) bool {
		return i.Severity == "critical" && !i.Start.After(lost.Start) && (i.End == nil || !i.End.Before(*lost.End))
	}
	peaks := map[string]int{}
	for _, q := range report.Queues {
		peaks[q.Name] = q.Peak
	}
	if !slices.ContainsFunc(report.Incidents, covers) || peaks["orders"] != backlogs["orders"] {
		t.Errorf("the report has %+v", report)
	}
	w.ok("report").requireOutput("# Post-mortem", "is down", "no majority", v.Name+"/orders", "max-length=500")
}
