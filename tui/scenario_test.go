package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/views"
)

// scenario drives a console as an operator would: it presses named keys and reads the screen.
// In what it looks for, a run of spaces stands for any run of spaces.
type scenario struct {
	t testing.TB
	*program
	clock time.Time
	// sent is what the terminal got besides frames.
	sent strings.Builder
}

var threeAM = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

// play opens a console at 80x24 on a recording, where real plans can be made and none can run.
func play(t testing.TB, snapshot *cluster.Snapshot) *scenario {
	t.Helper()
	return playWith(t, actions.Options{Recording: snapshot, Config: &config.File{}, Journal: t.TempDir()})
}

func playWith(t testing.TB, options actions.Options) *scenario {
	t.Helper()
	session, err := actions.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &scenario{t: t, program: &program{console: newConsole(ctx, keymap.Default(), views.Theme{})}, clock: threeAM}
	s.terminal, s.patience = &s.sent, 5*time.Second
	s.now = func() time.Time { return s.clock }
	t.Cleanup(func() {
		cancel()
		close(s.closed)
		s.running.Wait()
		s.recording.Wait()
	})
	if err := s.connect(session); err != nil {
		t.Fatal(err)
	}
	return s.send(tick{})
}

// send hands the console a message, and checks that the next frame fits the terminal.
func (s *scenario) send(msg tea.Msg) *scenario {
	s.t.Helper()
	s.Update(msg)
	frame := s.frame()
	if len(frame) != s.size.Height ||
		slices.ContainsFunc(frame, func(l string) bool { return lipgloss.Width(l) > s.size.Width }) {
		s.t.Fatalf("the frame does not fit %v:\n%s", s.size, s.View())
	}
	return s
}

// poll delivers a new snapshot.
func (s *scenario) poll(snapshot *cluster.Snapshot) *scenario {
	s.t.Helper()
	return s.send(posted(func() { s.take(cluster.NewDigest(snapshot)) }))
}

func (s *scenario) resize(width, height int) *scenario {
	s.t.Helper()
	return s.send(tea.WindowSizeMsg{Width: width, Height: height})
}

func (s *scenario) pass(d time.Duration) *scenario {
	s.t.Helper()
	s.clock = s.clock.Add(d)
	return s.send(tick{})
}

func keyMsg(name string) tea.KeyMsg {
	if name == "space" || name == " " {
		return tea.KeyMsg{Type: tea.KeySpace, Runes: []rune{' '}}
	}
	for t := tea.KeyF20; t <= tea.KeyBackspace; t++ {
		if t != tea.KeyRunes && t.String() == name {
			return tea.KeyMsg{Type: t}
		}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

// press presses keys as a person does, who looks for a second before each.
func (s *scenario) press(names ...string) *scenario {
	s.t.Helper()
	for _, name := range names {
		s.clock = s.clock.Add(time.Second)
		s.send(keyMsg(name))
	}
	return s
}

// rush presses keys with no time between them. A name of several letters arrives as one message.
func (s *scenario) rush(names ...string) *scenario {
	s.t.Helper()
	for _, name := range names {
		s.send(keyMsg(name))
	}
	return s
}

func (s *scenario) typeText(text string) *scenario {
	s.t.Helper()
	return s.press(strings.Split(text, "")...)
}

func (s *scenario) paste(text string) *scenario {
	s.t.Helper()
	return s.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text), Paste: true})
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// plainly leaves the sides of panes out, and spells the cursor as in ASCII.
var plainly = strings.NewReplacer("│", " ", "▌", " >")

// shows reports whether the texts are on screen, in that order, each within a line.
func (s *scenario) shows(texts ...string) bool {
	var lines []string
	for _, line := range s.frame() {
		lines = append(lines, squeeze(plainly.Replace(line)))
	}
	rest, found := strings.Join(lines, "\n"), true
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, squeeze(text)); !found {
			break
		}
	}
	return found
}

// see lets background work go on until the texts are on screen, in that order.
func (s *scenario) see(texts ...string) *scenario {
	s.t.Helper()
	return s.until(fmt.Sprintf("%q", texts), func() bool { return s.shows(texts...) })
}

func (s *scenario) until(what string, holds func() bool) *scenario {
	s.t.Helper()
	limit := time.After(15 * time.Second)
	for !holds() {
		select {
		case change := <-s.inbox:
			s.send(posted(change))
		case <-limit:
			s.t.Fatalf("never saw %s on\n%s", what, s.View())
		}
	}
	return s
}

func (s *scenario) seeNo(text string) *scenario {
	s.t.Helper()
	if s.shows(text) {
		s.t.Fatalf("saw %q on\n%s", text, s.View())
	}
	return s
}

// sampleCluster is four healthy nodes with a queue of each kind.
func sampleCluster() *cluster.Snapshot {
	s := &cluster.Snapshot{
		Context: "prod-eu", User: "ops", TakenAt: threeAM, ClusterID: "sample", Readings: map[cluster.Part]cluster.Reading{},
	}
	s.Overview = cluster.Overview{
		ClusterName: "prod-eu", Node: "rabbit@mq1", Version: cluster.Version{Major: 3, Minor: 13, Patch: 7},
	}
	for _, part := range []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartDetails,
		cluster.PartPolicies,
		cluster.PartVhosts, cluster.PartConnections, cluster.PartFeatureFlags, cluster.PartRecords, cluster.PartQueueStats,
		cluster.PartShovels,
	} {
		s.Readings[part] = cluster.Reading{At: threeAM, Every: time.Hour}
	}
	for i := 1; i <= 4; i++ {
		s.Nodes = append(s.Nodes, sampleNode(i, s.Overview.Version))
		s.Endpoints = append(s.Endpoints, cluster.Endpoint{URL: fmt.Sprint("http://mq", i), Node: fmt.Sprint("rabbit@mq", i)})
	}
	s.Queues = []cluster.Queue{
		sampleQueue("orders", cluster.Quorum, 12408, 1, 2, 3), sampleQueue("orders.retry", cluster.Quorum, 310, 2, 1, 4),
		sampleQueue("events", cluster.Stream, 0, 4, 1, 2), sampleQueue("legacy", cluster.Classic, 7, 1, 2),
		sampleQueue("reports", cluster.Classic, 0, 4),
	}
	s.Queues[2].Arguments = cluster.Table{"x-max-age": "7D"}
	s.Queues[4].Messages = cluster.Opt[int64]{}
	s.Policies = []cluster.Policy{
		{
			Vhost: "prod", Name: "ha", Pattern: "^legacy", ApplyTo: "queues", Priority: 5,
			Definition: cluster.Table{"ha-mode": "all"},
		},
		{Vhost: "prod", Name: "limits", Pattern: "", ApplyTo: "queues", Definition: cluster.Table{"max-length": 50000}},
	}
	s.Sort()
	return s
}

func sampleNode(n int, version cluster.Version) cluster.Node {
	return cluster.Node{
		Name: fmt.Sprint("rabbit@mq", n), Type: "disc", Running: true, Version: version,
		Uptime:     cluster.Known(50 * time.Hour),
		MemoryUsed: cluster.Known[int64](200 << 20), MemoryLimit: cluster.Known[int64](1 << 30),
		DiskFree: cluster.Known[int64](40 << 30), DiskLimit: cluster.Known[int64](1 << 30),
	}
}

// sampleQueue is led by the first of its nodes.
func sampleQueue(name string, kind cluster.QueueType, messages int64, nodes ...int) cluster.Queue {
	q := cluster.Queue{
		QueueID: cluster.QueueID{Vhost: "prod", Name: name}, Type: kind, State: "running", Durable: true,
		Messages: cluster.Known(messages), Ready: cluster.Known(messages), Unacked: cluster.Known[int64](0),
	}
	for _, n := range nodes {
		q.Members = append(q.Members, fmt.Sprint("rabbit@mq", n))
	}
	q.Leader = q.Members[0]
	return q
}

// sampleWithNodeDown has lost mq3, which leaves orders without a spare member.
func sampleWithNodeDown() *cluster.Snapshot {
	s := sampleCluster()
	s.Nodes[2] = cluster.Node{Name: "rabbit@mq3"}
	return s
}
