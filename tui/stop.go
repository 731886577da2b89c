package tui

import (
	"context"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// stopLoader keeps working out which nodes are safe to stop, which takes a pass over the queues for each.
type stopLoader struct {
	loader[views.StopChecks]
	judged *views.Cluster
}

func (l *stopLoader) refresh(c *console) {
	const rest = 2 * time.Second
	now := c.cluster
	due := !now.SameQueues(l.judged) || now != l.judged && c.now().Sub(l.ended) >= rest
	for _, part := range stopWant().Parts {
		due = due && (now.Has(part) || now.Readings[part].Error != "" || c.session.Recorded())
	}
	if due && !l.busy() {
		l.judged = now
		l.load(c, func(context.Context) (views.StopChecks, error) { return views.JudgeStops(now.Snapshot), nil })
	}
}

// current is empty while the data is stale: an old "safe" is worse than none.
func (l *stopLoader) current(c *console) views.StopChecks {
	if !l.loaded || c.stale() {
		return views.StopChecks{}
	}
	return l.value
}

// stopScreen is ok-to-stop for some nodes at once. It reads every member's Raft state, so it looks only when asked.
type stopScreen struct {
	basic
	nodes   []string
	verdict loader[actions.StopVerdict]
	page    views.Page
}

func (c *console) pushStopCheck(nodes []string) { c.push(&stopScreen{nodes: nodes}) }

func (s *stopScreen) title() string  { return "OK to stop " + text.List(s.nodes, 3) + "?" }
func (s *stopScreen) cursor() cursor { return &s.page }

func (s *stopScreen) keys(c *console) []key { return []key{{keymap.Reload, "check again", c.reload}} }

func (s *stopScreen) refresh(c *console) {
	session := c.session
	s.verdict.poll(c, 0, func(ctx context.Context) (actions.StopVerdict, error) { return session.OkToStop(ctx, s.nodes...) })
}

func (s *stopScreen) view(c *console, size views.Size) []views.Line {
	if status := s.verdict.status("Reading the members' Raft state", size.Width); status != nil {
		return status
	}
	age := []views.Line{views.Dim.Text("Checked " + views.Ago(s.verdict.ended, c.now()) + ".")}
	return s.page.View(append(age, views.StopVerdict(s.verdict.value, size.Width)...), size.Height)
}

// stopWant adds what shows the messages that a stop would lose. A plan counts them afresh.
func stopWant() cluster.Want {
	return cluster.Want{Parts: append(actions.StopParts(), cluster.PartQueueStats, cluster.PartConsumers)}
}
