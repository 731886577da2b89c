package tui

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// triage finds the causes that the Overview lists and the header names.
type triage struct {
	loader[actions.Causes]
	// causes and risks are those of the cluster as it was at of.
	causes  actions.Causes
	risks   []cluster.Risk
	of      *cluster.Digest
	applied int
}

// offOverview is how many times less often causes are looked for when only the header shows them.
const offOverview = 4

// refresh asks no more often than the broker renews its statistics.
func (t *triage) refresh(c *console) {
	session, now := c.session, c.cluster
	usual := max(cluster.HistoryStep, now.Readings[cluster.PartBacklog].Every)
	every := offOverview * usual
	if _, shown := c.top().(*overview); shown {
		every = usual
	}
	if now.Has(cluster.PartBacklog) && now.Reachable() {
		t.poll(c, every, func(ctx context.Context) (actions.Causes, error) { return session.Causes(ctx, now.Snapshot), nil })
	}
	if t.of == now && t.applied == t.version {
		return
	}
	t.of, t.applied, t.causes = now, t.version, actions.Causes{}
	// What was found before an outage may be cured by now.
	if now.Reachable() && c.now().Sub(t.ended) < 2*offOverview*usual {
		t.causes = t.value
	}
	t.risks = t.causes.Risks(now)
}

type overview struct {
	board   resource.Dashboard
	list    views.List
	of      *cluster.Digest
	applied int
	risks   []cluster.Risk
}

func (*overview) title() string       { return "Overview" }
func (s *overview) cursor() cursor    { return &s.list }
func (*overview) keys(*console) []key { return nil }

func (*overview) want(*console) cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartTraffic}}
}

// refresh keeps the cursor at the top if it is there, where the worst arrives, and takes it there for a new crisis.
func (s *overview) refresh(c *console) {
	t := &c.triage
	if s.of == t.of && s.applied == t.applied {
		return
	}
	known := func(r cluster.Risk) bool { return r.Kind == t.risks[0].Kind && r.Node == t.risks[0].Node }
	alarmed := len(t.risks) > 0 && t.risks[0].Severity == cluster.Critical && !slices.ContainsFunc(s.risks, known)
	toTop := s.list.AtTop() || alarmed
	s.of, s.applied, s.risks, s.board = t.of, t.applied, t.risks, t.causes.Dashboard(t.of, t.risks)
	if s.list.Show(s.board.Risks); toTop {
		s.list.Move(-s.list.Len())
	}
}

func (s *overview) draw(c *console, size views.Size) []string {
	notice := c.theme.Line(text.Good.Text("✓ Nothing is at risk."))
	if !c.cluster.Has(cluster.PartQueues) {
		notice = c.waiting("Reading the queues")
	} else if c.stale() {
		notice = c.theme.Line(text.Warn.Text("The cluster is slow to answer, as it is when a node is frozen."))
	} else if awaited := c.cluster.Awaited(); len(awaited) > 0 {
		notice = c.waiting("Reading the " + string(awaited[0]))
	}
	return c.theme.Dashboard(s.board, &s.list, []string{notice}, c.stale(), size)
}

func (s *overview) selection(c *console) selection {
	return selectionOf(&s.list, s.board.Risks, &resource.Report{About: resource.ClusterRef(c.cluster.Snapshot)})
}
