package tui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func TestTheOverviewLeadsToWhatIsAtRisk(t *testing.T) {
	s := play(t, sampleCluster()).
		see("prod-eu 3.13.7 ✓ healthy", "Nothing is at risk", "Largest backlogs", "prod/orders 12,408", "mq4 ● running")
	s.resize(160, 45).see("5 queues", "2 quorum, 1 stream, 1 mirrored, 1 classic").resize(80, 24)
	s.poll(sampleWithNodeDown()).
		see("1 node down", "> CRITICAL rabbit@mq3 is down", "WARNING 1 queue has no spare member", "prod/orders 2 of 3 live")
	s.press("enter").see("Overview › rabbit@mq3", "State ✕ down")
	s.press("enter").see("rabbit@mq3 › Queues", "> prod orders").seeNo("orders.retry")
	s.press("esc", "esc", "G", "enter").see("Overview › prod/orders", "mq3 ✕ node down")
}

func TestTheQueueListShowsMembersAndUnknowns(t *testing.T) {
	play(t, sampleWithNodeDown()).press("2").see(
		"VHOST QUEUE TYPE mq1 mq2 mq3 mq4 SPARE BACKLOG",
		"> prod orders quorum L ● ✕ · 0 12,408",
		"prod legacy mirrored L ● · · 1 7",
		"prod reports classic · · · L - ?",
		"L leader ● follower ○ catching up ✕ down")
}

func TestTheCursorAndMarksFollowTheirQueuesWhenRowsReorder(t *testing.T) {
	s := play(t, sampleCluster()).press("2", "space").see("•prod events", "> prod legacy")
	s.poll(sampleWithNodeDown()).see("prod orders quorum", "•prod events", "> prod legacy", "1 marked")
	gone := sampleCluster()
	gone.Queues = gone.Queues[2:]
	s.poll(gone).see("> prod", "/3").seeNo("marked")
}

func TestScreensOutOfSightLetGoOfALargeClusterAndKeepTheirPlace(t *testing.T) {
	large := func() *cluster.Snapshot {
		s := sampleWithNodeDown()
		for i := range manyQueues {
			s.Queues = append(s.Queues, sampleQueue(fmt.Sprintf("worker-%04d", i), cluster.Quorum, int64(i), 1, 2, 3))
		}
		s.Sort()
		return s
	}
	first := large()
	held := weak.Make(&first.Queues[0])
	s := play(t, sampleCluster()).poll(first).see("mq3 is down")
	s.press("3").see("mq4").press("enter").see("Memory").press("esc")
	s.press("4").see("limits")
	s.press("2").see("worker-0000").press("/").typeText("-004").press("enter", "space", "j")
	s.see("> prod worker-0042", "1 marked").press("enter").see("Members").press("0").poll(large())
	for limit := time.Now().Add(10 * time.Second); held.Value() != nil; runtime.GC() {
		if time.Now().After(limit) {
			t.Fatal("the earlier listing is still held")
		}
		select {
		case change := <-s.inbox: // a read that was under way
			s.send(posted(change))
		default:
		}
	}
	s.press("2").see("prod/worker-0042", "Members").press("esc").see("/-004", "> prod worker-0042", "1 marked")
	s.press("1").see("mq3 is down")
}

func TestFilterAndSort(t *testing.T) {
	s := play(t, sampleCluster()).press("2", "/").typeText("ORD").see("/ORD", "2 of 5").seeNo("legacy")
	s.typeText(" !retry").press("enter").see("> prod orders quorum", "1 of 5")
	s.press("esc").see("events", "> prod orders quorum").seeNo("of 5")
	s.press("s").see("BACKLOG▼", "> prod orders", "orders.retry", "legacy", "events", "reports", "sorted by backlog")
	s.press("S").see("> prod reports", "reversed")
	s.press("/").typeText("quit").see(`Nothing matches "quit"`).press("enter", "enter", "a", "esc", "space", "j")
	if s.finished() {
		t.Error("typing a q in the filter closed the console")
	}
}

func TestKeysThatArriveTogetherActOneByOne(t *testing.T) {
	s := play(t, sampleCluster()).rush("2jjj").see("> prod orders.retry")
	s.paste("qjj").see("> prod orders.retry")
	s.press("enter").send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("k"), Alt: true}).see("> prod orders quorum")
	if s.finished() {
		t.Error("a paste was taken as keys")
	}
}

func TestQueueDetails(t *testing.T) {
	snapshot := sampleCluster()
	id := cluster.QueueID{Vhost: "prod", Name: "orders"}
	member := func(n int, state string, index int64) cluster.RaftMember {
		return cluster.RaftMember{
			Node: fmt.Sprint("rabbit@mq", n), State: state, Membership: "voter", LastLogIndex: cluster.Known(index),
			Term: cluster.Known[int64](2),
		}
	}
	snapshot.Details = []cluster.QueueDetail{{
		QueueID: id, Flow: cluster.Flow{Publish: cluster.Counter{Rate: cluster.Known(120.0)}},
		Raft: []cluster.RaftMember{
			member(1, "leader", 60005), member(2, "follower", 60005), member(3, "follower", 5104),
		},
		Consumers: []cluster.Consumer{{
			Tag: "worker-1", User: "app", PeerHost: "10.0.0.9", Prefetch: cluster.Known[int64](0), AckRequired: true,
		}},
		Bindings: []cluster.Binding{{Source: "shop", RoutingKey: "order.*"}},
	}}
	q, _ := snapshot.Queue(id)
	q.Trend = cluster.Trend{{At: 0, Value: 13408}, {At: 5000, Value: 12908}, {At: 10000, Value: 12408}}

	s := play(t, snapshot).press("2").see("> prod orders", "2m4s").press("enter")
	s.see("mq3 ○ catching up follower 5,104 54,901 2", "12,408 ready", "empty in 2m4s", "published 120/s", "15,000 ┤",
		"more lines")
	s.press("G").see("worker-1 app 10.0.0.9 unlimited manual", "shop order.*", "Effective max-length=50000", "limits wins")
	if !slices.Equal(s.top().want(s.console).Raft, []cluster.QueueID{id}) {
		t.Error("the details do not ask for the Raft state")
	}
	snapshot = sampleCluster()
	snapshot.Queues = nil
	s.poll(snapshot).see("There is no queue prod/orders now")
}

func TestPoliciesSayWhatTheyWinAndWhy(t *testing.T) {
	s := play(t, sampleCluster()).press("4").
		see("> prod ha mirroring ^legacy queues 1 5", `prod limits policy "" queues 3 0`, "Wins legacy")
	s.press("j", "enter").see("orders quorum wins", "events stream disqualified",
		"legacy mirrored outranked ha has priority 5")
}

func TestARecordingIsMarkedOnEveryScreen(t *testing.T) {
	s := play(t, sampleCluster())
	for _, tab := range s.tabs {
		s.press(tab.Digit).see("RECORDING Jan 2 03:00")
	}
}

func TestNothingIsCalledHealthyBeforeItIsRead(t *testing.T) {
	s := play(t, &cluster.Snapshot{Context: "prod-eu"}).see("prod-eu", "Reading the queues").seeNo("healthy").
		seeNo("Nothing is at risk")
	s.press("3").see("Reading the nodes")
}

func TestReboundKeysWorkAndAreShown(t *testing.T) {
	s := play(t, sampleCluster())
	s.keymap, _ = keymap.New(map[string][]string{"quit": {"f10"}})
	if s.press("q").see("f10 quit").press("?", "pgdown").see("f10 Quit"); s.finished() {
		t.Fatal("q still quits")
	}
	if !s.press("f10").finished() {
		t.Error("f10 does not quit")
	}
}

// awkwardCluster has twelve nodes with long names, and names that a terminal would obey.
func awkwardCluster() *cluster.Snapshot {
	s := sampleWithNodeDown()
	for n := 5; n <= 12; n++ {
		s.Nodes = append(s.Nodes, sampleNode(n, s.Overview.Version))
	}
	for _, name := range []string{"\x1b]0;title\a\x1b[2J", "队列 \u202e\xff\n", strings.Repeat("long.", 50) + "end"} {
		s.Queues = append(s.Queues, sampleQueue(name, cluster.Quorum, 5, 12, 3, 9))
	}
	s.Policies[0].Name, s.Context = "\x1b[31m", "a\rb"
	s.Sort()
	return s
}

func TestTheGridHoldsTwelveNodesAt80Columns(t *testing.T) {
	play(t, awkwardCluster()).press("2").see(`\x1b]0;`, "g.end")
	s := play(t, awkwardCluster()).press("2", "/").typeText("!long !title").press("enter")
	s.see("1 2 3 4 5 6 7 8 9 10 11 12 SPARE", "· · ✕ · · · · · ● · · L 0")
}

func TestEveryScreenFitsAndIsSafeOnAnyTerminal(t *testing.T) {
	for _, size := range []views.Size{
		{Width: 80, Height: 24}, {Width: 40, Height: 10}, {Width: 200, Height: 60}, {Width: 5, Height: 2},
	} {
		s := play(t, awkwardCluster()).resize(size.Width, size.Height)
		s.theme.Charset = views.ASCIIOnly
		for _, tab := range s.tabs {
			for _, name := range []string{
				tab.Digit, "G", "g", "a", "G", "esc", "enter", "G", "enter", "?", "G", "esc", "esc", "esc", ":", "esc",
			} {
				if frame := s.press(name).
					View(); strings.ContainsFunc(frame, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
					t.Fatalf("after %s on screen %s, the frame is not plain ASCII:\n%q", name, tab.Digit, frame)
				}
			}
		}
	}
}

func TestEachDigitOpensOneScreen(t *testing.T) {
	for i, tab := range play(t, sampleCluster()).tabs {
		if want := fmt.Sprint((i + 1) % 10); tab.Digit != want {
			t.Errorf("screen %s has the digit %s", want, tab.Digit)
		}
	}
}

func TestANarrowHeaderStillSaysWhatIsWrong(t *testing.T) {
	play(t, sampleWithNodeDown()).press("4").resize(52, 14).see("prod-eu ▲ 1 node down")
}

func TestTipsHeadTheHelp(t *testing.T) {
	s := play(t, sampleCluster()).press("?").seeNo("What to try").press("esc")
	s.offerTips([]resource.Block{resource.Field{Label: text.Plain("Nodes"), Value: text.Plain("Drain one.")}})
	s.see("Press ? for what to try").press("?").see("What to try", "Nodes Drain one.", "No key changes a cluster")
}

func TestALostClusterTakesTheOverviewsCursorAndPointsToFailover(t *testing.T) {
	s := play(t, sampleWithNodeDown()).press("j").see("> WARNING")
	s.poll(sampleWithNodeDown()).see("> WARNING")
	lost := sampleWithNodeDown()
	lost.UnreachableSince = threeAM
	s.poll(lost).see("> CRITICAL No endpoint has answered", "has taken over")
}

func TestStaleDataIsNeverAllClear(t *testing.T) {
	s := playWith(t, actions.Options{
		Config: &config.File{}, Flags: config.Context{URL: silentBroker(t)}, Journal: t.TempDir(),
	})
	s.leave() // no reading but the test's own
	s.poll(sampleCluster()).see("healthy", "Nothing is at risk").seeNo("as last seen")
	s.pass(2*time.Hour).see("stale", "slow to answer", "as last seen").seeNo("Nothing is at risk").seeNo("healthy")
	var job plan.Plan
	job.Then("", "", plan.Step{Summary: "Promote"})
	s.startRun(job, nil, nil, plan.Result{}).see("Cluster, as last seen", "Its state now is unknown").seeNo("healthy")
}

// silentBroker is the URL of a server that knows nothing.
func silentBroker(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.URL
}

func TestQueuesAreFilteredByComparisons(t *testing.T) {
	s := play(t, busyCluster()).resize(160, 45).press("2").see("CONSUMERS")
	for filter, want := range map[string]string{
		"backlog>1000": "6 of 18", "backlog >= 4.9k": "2 of 18", "type=stream": "1 of 18", "spare=0": "1 of 18",
		"in>100 consumers=1 dlq": "2 of 18", "!backlog<1000 !acme": "2 of 18", "backlog>": "18 of 18",
		"depth>5": "name one of the columns", "backlog>many": "Compare backlog with a number",
	} {
		s.press("/").typeText(filter).see(want).press("esc")
	}
	if s.press("/").typeText("out>5"); !slices.Contains(s.top().want(s.console).Parts, cluster.PartRates) {
		t.Error("a filter by rate does not ask for every queue's")
	}
	if want := s.press("esc").top().want(s.console); slices.Contains(want.Parts, cluster.PartRates) ||
		len(want.Rates) != 17 {
		t.Errorf("the plain list wants %v", want)
	}
}

func TestWarrensOwnQueuesFoldIntoOneRow(t *testing.T) {
	s := play(t, busyCluster()).press("2", "G").see("> 3 of warren's own 6").seeNo("warren.dr")
	s.press("enter").see("Queues › warren's own", "warren.dr.tap.1f3a", "warren.parked.orders")
}

func TestANameAndACommandAreCopiedAsTheyAreShown(t *testing.T) {
	s := play(t, awkwardCluster()).press("2").see("BACKLOG").press("y").see("Copied")
	s.command("drain mq2").see("BLOCK").press("c").see("Copied the command")
	if want := ansi.SetSystemClipboard(`\x1b]0;title\x07\x1b[2J`) +
		ansi.SetSystemClipboard("warren drain mq2"); s.sent.String() != want {
		t.Errorf("the terminal got %q, want %q", s.sent.String(), want)
	}
}

func TestAFilterTypedBeforeTheRowsArriveIsKept(t *testing.T) {
	s := play(t, &cluster.Snapshot{Context: "prod-eu"}).rush("2/quorum", "enter").see("Reading the queues")
	if s.poll(sampleCluster()).see("2 of 5"); s.finished() {
		t.Error("its q closed the console")
	}
}

func TestTheOverviewOfAnOutageClaimsNoMoreThanIsKnown(t *testing.T) {
	down := sampleCluster()
	down.Nodes[0], down.Nodes[1] = cluster.Node{Name: "rabbit@mq1"}, cluster.Node{Name: "rabbit@mq2"}
	play(t, down).resize(160, 45).see("Backlog at least", "1 queue unknown", "mq1 ✕ down 0")
}

func TestQueuesSortByTheirOwnNameAcrossVhosts(t *testing.T) {
	s := sampleCluster()
	s.Queues[0].Vhost, s.Queues[0].Name = "a", "zebra"
	rows := slices.SortedFunc(slices.Values(cluster.NewDigest(s).Rows), func(a, b *cluster.QueueRow) int {
		return int(a.ByName - b.ByName)
	})
	if last := rows[len(rows)-1]; last.Name != "zebra" {
		t.Errorf("%s is last", last.QueueID)
	}
}
