package recorder

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var night = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

// story changes a cluster of three nodes and three queues, and has a tracker read it.
type story struct {
	*cluster.Snapshot
	t       *testing.T
	tracker *tracker
	kept    *cluster.Snapshot
	events  map[string]cluster.Event
}

func newStory(t *testing.T) *story {
	s := &story{
		t: t, Snapshot: &cluster.Snapshot{TakenAt: night, Overview: cluster.Overview{ClusterName: "prod"}},
		tracker: newTracker(nil, nil), kept: &cluster.Snapshot{}, events: map[string]cluster.Event{},
	}
	nodes := []string{"r@mq1", "r@mq2", "r@mq3"}
	for i, name := range nodes {
		s.Nodes = append(s.Nodes, runningNode(name, time.Hour))
		s.Queues = append(s.Queues, cluster.Queue{
			QueueID: queue(string(rune('a' + i))), Type: cluster.Quorum, State: "running", Durable: true,
			Leader: name, Members: nodes, Messages: cluster.Known[int64](0),
		})
	}
	return s.read(0, func() {})
}

func queue(name string) cluster.QueueID { return cluster.QueueID{Vhost: "shop", Name: name} }

func runningNode(name string, uptime time.Duration) cluster.Node {
	return cluster.Node{Name: name, Running: true, Uptime: cluster.Known(uptime), Version: cluster.Version{Major: 4}}
}

// read lets some seconds pass, with a change, and reads every part.
func (s *story) read(seconds int, change func()) *story {
	passed := time.Duration(seconds) * time.Second
	s.Snapshot = new(*s.Snapshot)
	s.TakenAt, s.Nodes, s.Queues = s.TakenAt.Add(passed), slices.Clone(s.Nodes), slices.Clone(s.Queues)
	s.Readings = map[cluster.Part]cluster.Reading{}
	for _, part := range slices.Concat(watch.Always, watch.Background) {
		s.Readings[part] = cluster.Reading{At: s.TakenAt, Every: 2 * time.Second}
	}
	for i := range s.Nodes {
		s.Nodes[i].Uptime.Value += passed
	}
	change()
	s.Sort()
	s.kept = keep(s.Snapshot, s.kept, s.TakenAt)
	for _, e := range s.tracker.compare(cluster.NewDigest(s.Snapshot), s.kept) {
		s.events[e.ID] = e
	}
	return s
}

func (s *story) wait(seconds int) *story {
	for range seconds / 5 {
		s.read(5, func() {})
	}
	return s
}

func (s *story) timeline() cluster.Timeline {
	timeline := cluster.Timeline(slices.Collect(maps.Values(s.events)))
	timeline.Sort()
	return timeline
}

// restart has another tracker go on from the last moment, as a history gives that back.
func (s *story) restart() *story {
	var last cluster.Snapshot
	encoded, _ := json.Marshal(s.kept)
	if err := json.Unmarshal(text.RedactJSON(encoded), &last); err != nil {
		s.t.Fatal(err)
	}
	s.tracker, s.kept = newTracker(&last, s.timeline()), &cluster.Snapshot{}
	return s
}

// requireTold compares the events, but for notices of risks, as "start-end kind: summary". A ? marks what was unseen.
func (s *story) requireTold(want ...string) {
	s.t.Helper()
	second := func(at time.Time, unseen bool) string {
		return fmt.Sprint(at.Sub(night).Seconds()) + text.Normal.If(unseen, "?").String()
	}
	got := slice.Map(slice.Filter(s.timeline(), func(e cluster.Event) bool { return e.Risk == "" || e.Trouble() }),
		func(e cluster.Event) string {
			span := second(e.Start, e.StartUnseen)
			if !e.End.Known {
				span += "-"
			} else if e.Risk != "" || !e.End.Value.Equal(e.Start) {
				span += "-" + second(e.End.Value, e.EndUnseen)
			}
			return span + " " + e.Kind + ": " + e.Summary
		})
	if !slices.Equal(got, want) {
		s.t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// stuck gives some queues a cause, as the diagnosis does.
func (s *story) stuck(names ...string) func() {
	return func() {
		s.Findings = &cluster.Findings{Verdicts: cluster.Verdicts{}}
		folded := cluster.Risk{Kind: "stuck", Severity: cluster.Warning, Summary: text.Count(len(names), "queue") + " stuck"}
		for _, name := range names {
			own := folded
			own.Summary = name + " is stuck"
			s.Findings.Verdicts[queue(name)] = cluster.Verdict{Risk: own}
			folded.Queues = append(folded.Queues, cluster.QueueRisk{QueueID: queue(name)})
			s.Findings.Risks = []cluster.Risk{folded}
		}
	}
}

func TestAnOutageHasItsBeginningAndItsEnd(t *testing.T) {
	s := newStory(t)
	s.read(2, func() { s.Nodes[1], s.Nodes[2] = cluster.Node{Name: "r@mq2"}, cluster.Node{Name: "r@mq3"} })
	s.Timeline = s.timeline()
	for _, risk := range s.wait(10).Risks() {
		if !risk.Since.Equal(night.Add(2*time.Second)) || risk.SinceUnseen {
			t.Errorf("%q is since %s", risk.Summary, risk.Since)
		}
	}
	s.read(2, func() {
		s.Nodes[1], s.Nodes[2] = runningNode("r@mq2", 0), runningNode("r@mq3", 0)
		s.Nodes[1].Uptime, s.Nodes[2].Version.Minor = cluster.Opt[time.Duration]{}, 2
		s.Queues[1].Leader = "r@mq1"
	})
	s.read(2, func() { s.Queues[2].Leader, s.Nodes[1].Uptime = "r@mq1", cluster.Known(3*time.Second) })
	s.read(2, func() { s.Nodes[0].Version.Minor, s.Nodes[1].Version.Minor = 2, 2 }).wait(30).requireTold(
		"2-14 node-down: r@mq2 is down",
		"2-14 node-down: r@mq3 is down",
		"2-14 no-majority: 3 queues have no majority",
		"14 node-restarted: r@mq2 is running again",
		"14 node-restarted: r@mq3 is running again",
		"14 node-upgraded: r@mq3 went from 4.0.0 to 4.2.0",
		"14-16 leaders-moved: 2 leaders moved from mq2 and mq3",
		"14-18 mixed-versions: Versions are mixed: 4.0.0 on 2 nodes and 4.2.0 on 1 node",
		"18 node-upgraded: r@mq1 went from 4.0.0 to 4.2.0",
		"18 node-upgraded: r@mq2 went from 4.0.0 to 4.2.0")
}

func TestARestartShowsInTheUptimeAlone(t *testing.T) {
	s := newStory(t)
	s.read(10, func() { s.Nodes[0].Uptime.Value = 4 * time.Second }).wait(20)
	frozen := s.Nodes[0].Uptime // statistics that stand still are no restart
	for range 20 {
		s.read(5, func() { s.Nodes[0].Uptime = frozen })
	}
	s.read(5, func() { s.Nodes[0].Uptime.Value = frozen.Value + 105*time.Second })
	s.restart().read(9000, func() { s.Nodes[1].Uptime.Value = 2 * time.Hour }).requireTold(
		"10 node-restarted: r@mq1 was restarted",
		"9135? node-restarted: r@mq2 was restarted")
}

func TestAQueueAtRiskForLongDoesNotHideTheNext(t *testing.T) {
	s := newStory(t).wait(60)
	s.read(5, s.stuck("a")).wait(100).read(5, s.stuck("a", "b")).read(5, s.stuck("a", "b", "c"))
	if e := s.timeline().Began("stuck warning", queue("c")); e == nil || !e.Start.Equal(night.Add(170*time.Second)) {
		t.Errorf("the risk of c began with %+v", e)
	}
	s.read(5, s.stuck("a", "c")).read(5, s.stuck("a")).requireTold(
		"65- stuck: a is stuck",
		"170-185 stuck: 2 queues stuck")
}

func TestAWarningThatFlickersIsOneEvent(t *testing.T) {
	s := newStory(t).wait(60)
	for range 5 {
		s.read(5, s.stuck("a")).read(5, s.stuck())
	}
	s.wait(120).read(5, s.stuck("a")).requireTold("65-110 stuck: a is stuck", "235- stuck: a is stuck")
}

func TestNothingEndsWhileItCannotBeSeen(t *testing.T) {
	s := newStory(t).wait(60)
	s.read(5, s.stuck("a"))
	s.read(5, func() { s.Readings[cluster.PartCauses] = cluster.Reading{At: night, Error: "they hang"} })
	s.read(5, func() { s.UnreachableSince = s.TakenAt }).wait(100)
	s.read(5, func() { s.UnreachableSince = time.Time{} }).requireTold(
		"65- stuck: a is stuck",
		"70-180 unread: The causes could not be read, so risks may be missing here",
		"75-180 unreachable: No endpoint answers")
}

func TestARiskOutlastsAHandoverAndNotAGap(t *testing.T) {
	s := newStory(t).wait(60)
	s.read(5, s.stuck("a")).restart().read(20, func() {}).wait(10).requireTold("65- stuck: a is stuck")
	s.restart().read(3600, func() {}).requireTold("65-95? stuck: a is stuck", "3695?- stuck: a is stuck")
}

func TestChangesHaveTheirBeforeAndAfter(t *testing.T) {
	s := newStory(t)
	policy := func(length int) []cluster.Policy {
		return []cluster.Policy{{Vhost: "shop", Name: "cap", Pattern: "^a", Definition: cluster.Table{"max-length": length}}}
	}
	bound := cluster.Binding{Vhost: "shop", Source: "x", Destination: "b", DestinationType: "queue", RoutingKey: "k"}
	s.read(2, func() { s.Policies, s.Consumers = policy(5), []cluster.Consumer{{Queue: queue("c")}} })
	s.read(2, func() { s.Policies, s.Bindings = policy(9), []cluster.Binding{bound} })
	changed := slice.Filter(s.timeline(), func(e cluster.Event) bool { return e.Kind == "policy-changed" })[0]
	if c := changed.Changes[0]; !strings.HasPrefix(c.Before, "max-length=5") ||
		!strings.HasPrefix(c.After, "max-length=9") ||
		!slices.Equal(changed.Queues, []cluster.QueueID{queue("a")}) || !changed.After.Equal(night.Add(2*time.Second)) {
		t.Errorf("the change is %+v", changed)
	}
	s.read(2, func() { s.Policies, s.Bindings, s.Consumers = nil, nil, nil })
	s.read(2, func() {
		s.Nodes, s.Consumers = append(s.Nodes, runningNode("r@mq4", time.Minute)), []cluster.Consumer{{Queue: queue("c")}}
		s.Queues[0].Members = s.NodeNames()
		s.ShovelLinks = []cluster.Link{{
			Kind: cluster.ShovelLink, Vhost: "shop", Name: "out", State: cluster.LinkRunning, Defined: true,
			Source: cluster.LinkEnd{Queue: "a"}, Destination: cluster.LinkEnd{Queue: "far"},
		}}
	})
	s.read(2, func() {
		s.Queues[1].Members = s.NodeNames()
		for i := range 5 {
			s.Queues = append(s.Queues, cluster.Queue{QueueID: queue(fmt.Sprint("new", i)), Type: cluster.Classic},
				cluster.Queue{QueueID: queue(fmt.Sprint("reply", i)), Type: cluster.Classic, Exclusive: true})
		}
	})
	s.requireTold(
		"2 policy-added: Policy shop/cap added: max-length=5, pattern ^a, for all, priority 0",
		`4 binding-added: Binding of shop/b to x with key "k" added`,
		"4 policy-changed: Policy shop/cap changed from max-length=5 to max-length=9",
		"6 consumers-gone: shop/c lost its last consumer",
		`6 binding-removed: Binding of shop/b to x with key "k" removed`,
		"6 policy-removed: Policy shop/cap removed",
		"8 node-joined: r@mq4 joined the cluster",
		"8-10 members-changed: 2 queues gained a member on mq4",
		"8 consumers-back: shop/c has consumers again",
		"8 link-added: Shovel shop/out added: from a, to far",
		"10 queue-added: 5 queues added: shop/new0, shop/new1 and 3 more")
}

func TestWhatOnlyLooksDifferentIsNoChange(t *testing.T) {
	s := newStory(t)
	all := []cluster.Binding{
		{Vhost: "other", Source: "x", Destination: "y"}, {Vhost: "shop", Source: "x", Destination: "y"},
	}
	s.Bindings, s.Queues[0].Arguments = all, cluster.Table{"x-api-token": "hunter2"}
	s.Policies = []cluster.Policy{{Vhost: "shop", Name: "p", Definition: cluster.Table{"password": "hunter2"}}}
	s.tracker = newTracker(nil, nil)
	s.read(2, func() {})
	s.read(2, func() { // a screen has narrowed them
		s.Bindings, s.Readings[cluster.PartBindings] = all[1:], cluster.Reading{At: s.TakenAt, Vhost: "shop"}
	})
	s.read(2, func() { s.Bindings = all })
	s.restart().read(2, func() {}) // the history has no secrets
	policies := s.Policies
	s.restart().read(2, func() { // another warren takes over, whose reading is older
		s.Policies, s.Readings[cluster.PartPolicies] = nil, cluster.Reading{At: night}
	})
	s.read(2, func() { s.Policies = policies })
	s.restart().read(2, func() { s.Reach.Closed, s.Queues, s.Policies = []string{"shop"}, nil, nil }) // or who sees less
	s.requireTold()
}

func TestASummaryCountsEveryQueueOfItsEvent(t *testing.T) {
	s := newStory(t).wait(60)
	s.read(5, s.stuck("a", "b")).read(5, s.stuck("c")).requireTold("65- stuck: 3 queues stuck")
}

func TestAWarningAfterAnOutageIsAnotherEvent(t *testing.T) {
	s := newStory(t).wait(60)
	s.read(5, s.stuck("a")).read(5, s.stuck()).read(5, func() { s.UnreachableSince = s.TakenAt })
	s.read(5, func() { s.UnreachableSince = time.Time{} }).wait(10).read(5, s.stuck("a")).requireTold(
		"65-70 stuck: a is stuck", "75-80 unreachable: No endpoint answers", "95- stuck: a is stuck")
}

func TestWhatShowsAfterAStallMayHaveBegunWithIt(t *testing.T) {
	s := newStory(t).wait(60)
	last := s.Readings[cluster.PartNodes]
	for range 5 {
		s.read(4, func() { s.Readings[cluster.PartNodes] = last })
	}
	s.read(2, func() { s.Nodes[2] = cluster.Node{Name: "r@mq3"} }).requireTold(
		"82?- node-down: r@mq3 is down", "82?- no-leader: shop/c has no leader",
		"82?- no-spare: 2 queues have no spare member")
}

func TestAUserWhoSeesOnlyTheirOwnRemovesNothing(t *testing.T) {
	s := newStory(t)
	all := s.Queues
	limited := func() {
		s.User, s.Queues, s.Nodes, s.Readings[cluster.PartNodes] = "app", nil, nil, cluster.Reading{Error: "no", Denied: true}
	}
	nodes := s.Nodes
	s.restart().read(2, limited).read(2, limited)
	s.restart().read(2, func() { s.User, s.Queues, s.Nodes = "ops", slices.Clone(all), nodes }).wait(10)
	s.read(2, func() { s.Queues[0].Messages = cluster.Known[int64](5) })
	s.read(2, func() { s.Queues = s.Queues[1:] }).requireTold(
		"20 queue-removed: Queue shop/a removed; it had last held 5 messages")
}
