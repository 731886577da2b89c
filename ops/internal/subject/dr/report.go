package dr

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type statusRequest struct {
	pairRequest
	// shown is true once the screen has had a status, which it keeps through an error.
	shown bool
}

func (r *statusRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if env.Format == resource.OnScreen {
		return r.readForScreen(ctx, env)
	}
	if err := r.resolve(ctx, env.Clusters); err != nil {
		return nil, err
	}
	statuses, err := r.statuses(ctx, env.Clusters)
	ready := !slices.ContainsFunc(statuses, func(s Status) bool { return !s.Ready })
	report := &resource.Report{Title: "DR status", Answer: resource.YesIf(ready), JSON: struct {
		Ready  bool     `json:"ready"`
		Vhosts []Status `json:"vhosts"`
	}{ready, statuses}}
	for _, s := range statuses {
		report.Append(s.report(env.Now))
	}
	return report, err
}

func (s Status) report(now time.Time) *resource.Report {
	r := s.head(now).Section("").Checks(s.Checks, resource.Printed)
	if len(s.Links) > 0 {
		r.Section("").Add(resource.Grid{List: linkTable.Of(worstFirst(s.Links))})
	}
	return s.addAside(r)
}

func (s Status) head(now time.Time) *resource.Report {
	verdict := text.Good.Text("✓ " + s.Standby.Name + " could take over")
	switch {
	case s.Phase == Promoted:
		verdict = text.Warn.Text("✕ no standby")
	case !s.Primary.Reachable:
		verdict = text.Bad.Text("✕ the primary does not answer")
	case !s.Ready:
		verdict = text.Bad.Text("✕ not ready to take over")
	}
	since := text.Dim.If(s.Phase != "", fmt.Sprintf("%s %s by %s", s.Phase, text.Ago(s.Since, now), s.By))
	r := &resource.Report{Title: "Vhost " + s.Vhost}
	return r.Say(text.Facts(text.Strong.Text(r.Title), verdict, since)).
		Field("Primary", s.Primary.line()).Field("Standby", s.Standby.line())
}

func (c Cluster) line() text.Line {
	if !c.Reachable {
		return text.Facts(text.Strong.Text(c.Name), text.Bad.Text("✕ does not answer"))
	}
	nodes := text.Plain(text.Count(c.Nodes, "node") + " up")
	if c.Running < c.Nodes {
		nodes = text.Warn.Textf("%d of %d nodes up", c.Running, c.Nodes)
	}
	return text.Facts(text.Strong.Text(c.Name), text.Dim.Text(c.Version.String()), nodes,
		resource.Count(c.Clients, "client"), text.Accent.If(len(c.Fenced) > 0, "fenced: "+text.List(c.Fenced, 2)))
}

func (s Status) addAside(r *resource.Report) *resource.Report {
	names := map[plan.Role]string{plan.Primary: s.Primary.Name, plan.Standby: s.Standby.Name}
	for _, kind := range []Kind{Undelivered, Stale, OldCopy} {
		queues := slice.Filter(s.Aside, func(q Aside) bool { return q.Kind == kind && q.Messages != cluster.Known[int64](0) })
		shown, more := resource.Fold(slice.Map(queues, func(q Aside) []text.Line {
			return []text.Line{text.Plain(q.Name), text.Dim.Text("on " + names[q.Role]), resource.Count(q.Messages, "message")}
		}), resource.Printed)
		if len(shown) > 0 {
			title := text.Join(text.Strong.Textf("Set aside, %s: ", kind), text.Plain(kind.meaning()))
			r.Section("").Say(title).Add(resource.Rows(nil, shown)...).Add(more...)
		}
	}
	return r
}

// trouble ranks a link, the worst lowest.
func (l Link) trouble() int {
	return -slices.Index([]Flow{Unseen, Stalled, Blocked, Starved, Down, NoShovel}, l.Flow)
}

func worstFirst(links []Link) []Link {
	return slices.SortedStableFunc(slices.Values(links), func(a, b Link) int { return a.trouble() - b.trouble() })
}

func (l Link) flow() text.Line {
	switch l.Flow {
	case Flowing:
		return text.Join(text.Good.Text("● flowing"), text.Good.If(l.Rate.Known, " "+text.PerSecond(l.Rate.Value)))
	case Idle:
		return text.Plain("● running, idle")
	case Unseen:
		return text.Warn.Text("○ running, flow unknown")
	case Blocked:
		return text.Bad.Text("✕ blocked by an alarm")
	case Starved:
		return text.Bad.Text("✕ its source is down")
	}
	return text.Bad.Text("✕ " + string(l.Flow))
}

func lag(seconds float64) string {
	if seconds > 0 && seconds < 1 {
		return "<1s"
	}
	return text.Duration(time.Duration(seconds * float64(time.Second)))
}

var linkTable = resource.Table[Link]{
	Title: "Links", Order: "trouble",
	Columns: []resource.Column[Link]{
		resource.Name("QUEUE", func(l Link) string { return l.Queue }).Shrinks(14),
		resource.Text("MODE", text.Normal, func(l Link) string { return string(l.Mode) }),
		{Title: "LINK", Cell: Link.flow, Rank: Link.trouble},
		resource.Figures("BEHIND", text.Number, func(l Link) cluster.Opt[int64] { return l.Pending }),
		resource.Figures("LAG", lag, func(l Link) cluster.Opt[float64] { return l.Lag }),
		resource.Figures("ON STANDBY", text.Number, func(l Link) cluster.Opt[int64] { return l.OnStandby }),
		{Title: "SHOVEL", Shrink: 10, Drop: 1, Cell: func(l Link) text.Line {
			return text.Normal.If(!l.Managed, l.Shovel).Or("warren's")
		}},
		resource.Text("FROM", text.Dim, func(l Link) string { return text.List(l.From, 1) }).Drops(2),
	},
}
