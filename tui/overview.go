package tui

import (
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

type overview struct {
	board resource.Dashboard
	list  views.List
	of    *cluster.Digest
	// risks are those that were last shown.
	risks []cluster.Risk
}

func (*overview) title() string    { return "Overview" }
func (s *overview) cursor() cursor { return &s.list }

func (*overview) keys(c *console) []key { return []key{{keymap.NextPane, "", c.openHistory}} }

func (*overview) want(*console) cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartTraffic}}
}

// refresh keeps the cursor at the top if it is there, where the worst arrives, and takes it there for a new crisis.
func (s *overview) refresh(c *console) {
	if s.of == c.cluster {
		return
	}
	risks := c.cluster.Risks
	known := func(r cluster.Risk) bool { return r.Kind == risks[0].Kind && r.Node == risks[0].Node }
	alarmed := len(risks) > 0 && risks[0].Severity == cluster.Critical && !slices.ContainsFunc(s.risks, known)
	toTop := s.list.AtTop() || alarmed
	s.of, s.risks, s.board = c.cluster, risks, actions.Dashboard(c.cluster)
	if s.list.Show(s.board.Risks); toTop {
		s.list.Move(-s.list.Len())
	}
}

func (s *overview) release() {
	s.of, s.board = nil, resource.Dashboard{}
	s.list.Release()
}

func (s *overview) draw(c *console, size views.Size) []string {
	notice := c.theme.Line(text.Good.Text("✓ Nothing is at risk."))
	if c.inPast() && !c.stale() {
		notice = c.theme.Line(text.Good.Text("✓ Nothing was at risk."))
	} else if !c.cluster.Has(cluster.PartQueues) {
		notice = c.waiting("Reading the queues")
	} else if c.stale() {
		notice = c.theme.Line(text.Warn.Text("The cluster is slow to answer, as it is when a node is frozen."))
	} else if awaited := c.cluster.Awaited(); len(awaited) > 0 {
		notice = c.waiting("Reading the " + string(awaited[0]))
	}
	board := views.Overview{Dashboard: s.board, Notice: []string{notice}, Stale: c.stale(), News: c.news()}
	hints := func(keys ...key) string { return c.hints(size.Width, keys) }
	board.TimelineKeys = hints(key{keymap.History, "history", nil})
	if c.present.recorder != nil && !c.inPast() {
		board.TimelineKeys = hints(key{keymap.History, "history", nil}, key{keymap.PreviousEvent, "go back", nil},
			key{keymap.Pause, "pause", nil})
	}
	if c.present.recorder != nil {
		board.ChartKeys = hints(key{keymap.ChartRange, "range " + text.Duration(chartSpans[c.charts.span]), nil})
	}
	return c.theme.Dashboard(board, &s.list, size)
}

// news is what happened while the operator was away, for their first minutes, or why nothing is being recorded.
func (c *console) news() text.Line {
	const shownFor = 10 * time.Minute
	if c.present.recorder == nil || c.inPast() {
		return nil
	}
	status := c.present.recorder.Status()
	if status.Problem != "" {
		return text.Warn.Text("The recorder " + status.Problem + ".")
	}
	nameless := text.Warn.If(status.Nameless != "", "Cannot say who makes changes: "+status.Nameless+".")
	if c.now().Sub(c.present.opened) > shownFor {
		return nameless
	}
	return text.Facts(actions.News(c.cluster.Timeline, status.Looked, c.present.opened), nameless)
}

func (s *overview) selection(c *console) selection {
	return selectionOf(&s.list, s.board.Risks, &resource.Report{About: resource.ClusterRef(c.cluster.Snapshot)})
}
