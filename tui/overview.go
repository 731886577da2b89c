package tui

import (
	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

type overviewScreen struct {
	basic
	list  *views.Overview
	shown *views.Cluster
}

func newOverviewScreen() screen { return &overviewScreen{list: views.NewOverview()} }

func (*overviewScreen) title() string    { return "Overview" }
func (s *overviewScreen) cursor() cursor { return s.list }

func (s *overviewScreen) refresh(c *console) {
	c.causes.refresh(c)
	if now := c.causes.explain(c); s.shown != now {
		s.shown = now
		s.list.Show(now)
	}
}

func (s *overviewScreen) view(c *console, size views.Size) []views.Line {
	return s.list.View(size, c.stale())
}

func (s *overviewScreen) keys(c *console) []key {
	row, ok := s.list.Selected()
	if !ok {
		return nil
	}
	keys := append(s.lead(c, row), c.causes.keys(c, row, s.selection(c))...)
	if action, ok := actions.Find(row.Action); ok {
		keys = append(keys, key{keymap.RiskRemedy, action.Name, func() {
			c.openPlan(plan.Request{Action: action.Name, Args: s.selection(c).arguments(action)[0]})
		}})
	}
	return keys
}

// lead is the key that goes from a line to its queue or node.
func (s *overviewScreen) lead(c *console, row views.RiskRow) []key {
	switch at := s.selection(c); {
	case len(at.queues) > 0:
		return []key{{keymap.Open, "queue", func() { c.pushQueue(at.queues[0]) }}}
	case len(at.nodes) > 0:
		return []key{{keymap.Open, "node", func() { c.pushNode(at.nodes[0]) }}}
	case len(row.Queues) > 0:
		return []key{{keymap.Open, "queues", func() {
			ids := make(map[cluster.QueueID]bool, len(row.Queues))
			for _, q := range row.Queues {
				ids[q.QueueID] = true
			}
			c.pushQueues(row.Kind, func(q *views.QueueRow) bool { return ids[q.QueueID] })
		}}}
	}
	return nil
}

func (s *overviewScreen) selection(*console) selection {
	switch row, ok := s.list.Selected(); {
	case !ok:
	case row.Queue != nil:
		return selection{queues: []cluster.QueueID{row.Queue.QueueID}}
	case len(row.Queues) == 1:
		return selection{queues: []cluster.QueueID{row.Queues[0].QueueID}}
	case row.Node != "":
		return selection{nodes: []string{row.Node}}
	}
	return selection{}
}
