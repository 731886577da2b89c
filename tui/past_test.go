package tui

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/actions/actionstest"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
)

// outageEvents are those of a night that began at start: mq3 was down from its second minute to its fourth.
func outageEvents(start time.Time) (events cluster.Timeline) {
	add := func(from, to int, e cluster.Event) {
		e.ID, e.Start = fmt.Sprint(len(events)), start.Add(time.Duration(from)*time.Second)
		if e.Risk != "" {
			e.Risk = e.Kind + " " + string(e.Severity) + e.Risk[1:]
		}
		if to >= 0 {
			e.End = cluster.Known(start.Add(time.Duration(to) * time.Second))
		}
		events = append(events, e)
	}
	orders := []cluster.QueueID{{Vhost: "prod", Name: "orders"}}
	add(30, 30, cluster.Event{
		Kind: "policy-changed", Severity: cluster.Notice, By: "deploy", Queues: orders,
		Summary: "Policy prod/limits changed from max-length=90000 to max-length=50000",
		Changes: []cluster.Change{{Subject: "Policy prod/limits", Before: "max-length=90000", After: "max-length=50000"}},
	})
	add(60, 180, cluster.Event{
		Kind: "node-down", Severity: cluster.Critical, Risk: "+ rabbit@mq3", Node: "rabbit@mq3",
		Summary: "rabbit@mq3 is down",
	})
	add(60, 180, cluster.Event{
		Kind: "no-spare", Severity: cluster.Warning, Risk: "+", Queues: orders, Summary: "prod/orders has no spare member",
	})
	add(180, 180, cluster.Event{
		Kind: cluster.NodeRestarted, Severity: cluster.Notice, Summary: "rabbit@mq3 is running again",
	})
	add(240, 600, cluster.Event{Kind: cluster.Gap, Severity: cluster.Notice, Summary: "Nothing was recorded"})
	return events
}

// playHistory opens a console at 03:20 on a cluster that is gone, and was recorded from 03:00 to 03:04 and at 03:10.
func playHistory(t *testing.T) *scenario {
	start, gone, state := time.Date(2020, 1, 2, 3, 0, 0, 0, time.UTC), recordedBroker(t, true), t.TempDir()
	gone.Close()
	var moments []*cluster.Snapshot
	for second := 0; second <= 600; second += 5 {
		s := sampleCluster()
		if second > 240 && second < 600 {
			continue
		} else if second >= 60 && second < 180 {
			s = sampleWithNodeDown()
		}
		s.TakenAt = start.Add(time.Duration(second) * time.Second)
		s.Readings[cluster.PartTraffic] = cluster.Reading{}
		maps.DeleteFunc(s.Readings, func(part cluster.Part, _ cluster.Reading) bool {
			return part == cluster.PartConnections || part == cluster.PartDetails || part == cluster.PartQueueStats
		})
		for part := range s.Readings {
			s.Readings[part] = cluster.Reading{At: s.TakenAt, Every: 2 * time.Second}
		}
		orders, _ := s.Queue(cluster.QueueID{Vhost: "prod", Name: "orders"})
		orders.Messages = cluster.Known(int64(7000 - second))
		orders.Ready = orders.Messages
		s.Overview.Traffic.In, s.Overview.Traffic.Out = cluster.Known(float64(200+second)), cluster.Known(180.0)
		moments = append(moments, s)
	}
	actionstest.WriteHistory(t, state, gone.URL, moments, outageEvents(start))
	s := playWith(t, actions.Options{Context: "prod-eu", Journal: state, Config: &config.File{
		Contexts: map[string]config.Context{"prod-eu": {URL: gone.URL}}, History: config.History{Record: new(false)},
	}})
	s.clock = start.Add(20 * time.Minute)
	return s.see("UNREACHABLE").until("the timeline", func() bool { return len(s.cluster.Timeline) >= 5 })
}

func TestGoldenAnOutageIsFoundAndSteppedThrough(t *testing.T) {
	s := playHistory(t).see("H history").press("H").see("History", "go to that moment")
	s.press("/").typeText("mq3 critical").press("enter", "enter").see("PAST 03:01:00", "[1 Overview]", "mq3 is down")
	s.press("]").see("PAST 03:01:10").rush("]", "]", "]").see("PAST 03:01:40", "mq3 is down", "40s")
	s.seeNo("running again").until("the charts", func() bool { return s.chartsVersion()[1] > 0 }).golden("past")

	// The same screen, filter and row go along.
	s.press("2", "/").typeText("orders").press("enter").see("/orders", "orders", "6,900", "no-spare")
	s.press("}").see("PAST 03:03:00", "/orders", "6,820", "Over: rabbit@mq3 is down").seeNo("no-spare")
	s.press("{", "{").see("PAST 03:00:30", "6,970", "Policy prod/limits changed")
	s.press("@").typeText("03:02").press("enter").see("PAST 03:02:00", "6,880")
	s.press("enter").see("Queues › prod/orders", "not examined", "Since 03:01:00", "mq3 is down", "(deploy)")
	s.command("connections").see("not recorded")

	s.command("rebalance").see("cannot run").press("y").seeNo("y run").press("esc")
	if len(s.jobs) > 0 {
		t.Error("a plan of the past has run")
	}
	s.press("2").see("6,880").press("z").see("UNREACHABLE").seeNo("PAST").seeNo("6,880")
}

func TestStepsCrossAGapAndStopAtTheEnds(t *testing.T) {
	s := playHistory(t).command("at 03:04").see("PAST 03:04:00")
	s.press("]").see("PAST 03:10:00", "Nothing was recorded at 03:04:10")
	s.press("]").see("PAST 03:10:00", "This is the newest moment")
	s.press("[").see("PAST 03:04:00", "Nothing was recorded at 03:09:50")
	s.command("at 01:00").see("PAST 03:00:00", "The history begins here")
	s.press("@").typeText("03:01:10").press("enter").see("PAST 03:01:10")
	s.press("H").see("> Jan 2 03:01:00 WARNING").press("esc", "z").seeNo("PAST")
	if s.rush("{", "z"); s.journey.busy() || s.inPast() {
		t.Error("a return to the present did not call off the way back")
	}
	s.press("@").typeText("soon").press("enter").see("is not a time")
}

func TestPauseHoldsThePictureWhileThePresentGoesOn(t *testing.T) {
	s := playWith(t, actions.Options{
		Config: &config.File{}, Flags: config.Context{URLs: []string{recordedBroker(t, true).URL}}, Journal: t.TempDir(),
	})
	s.until("a whole reading", func() bool { return s.cluster.Judged() }).press("z").see("PAST")
	s.relay(s.visit, cluster.NewDigest(sampleWithNodeDown()))
	s.until("the present to move", func() bool { return s.present.cluster.Context == "prod-eu" }).seeNo("mq3")
	s.press("z").seeNo("PAST").see("mq3 is down")
}

func TestGoldenTimeline(t *testing.T) {
	snapshot := busyCluster()
	snapshot.Timeline = outageEvents(threeAM.Add(-10 * time.Minute))[:3]
	snapshot.Timeline[1].End, snapshot.Timeline[2].End = cluster.Opt[time.Time]{}, cluster.Opt[time.Time]{}
	s := play(t, snapshot).see("mq3 is down", "9m").golden("overview-timeline")
	s.press("H").see("SEVERITY").press("G").see("Before max-length=90000").golden("history")
	s.press("enter").see("no history behind it")
}

func TestAMomentWithoutAnswersIsNotCalledSafe(t *testing.T) {
	gone, state, s := recordedBroker(t, true), t.TempDir(), sampleCluster()
	gone.Close()
	s.TakenAt = time.Date(2020, 1, 2, 3, 0, 0, 0, time.UTC)
	for part := range s.Readings {
		s.Readings[part] = cluster.Reading{At: s.TakenAt.Add(-20 * time.Second), Every: 2 * time.Second}
	}
	actionstest.WriteHistory(t, state, gone.URL, []*cluster.Snapshot{s}, nil)
	playWith(t, actions.Options{
		Journal: state, Flags: config.Context{URLs: []string{gone.URL}},
		Config: &config.File{History: config.History{Record: new(false)}},
	}).command("at 2020-01-02T03:00:00Z").see("stale", "PAST", "could not be read", "as last seen at 02:59:40").
		seeNo("healthy").command("ok-to-stop mq4").see("was not answering")
}
