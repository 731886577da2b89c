package dr

import (
	"cmp"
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
	return s.addAside(s.addMethods(r))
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
	if r.Say(text.Facts(text.Strong.Text(r.Title), verdict, since)); len(s.Links) > 0 && s.Phase != Promoted {
		r.Field("Failover", s.Outlook.line(now))
	}
	if r.Field("Primary", s.Primary.line()).Field("Standby", s.Standby.line()); s.Watcher != nil {
		r.Field("Watcher", s.watcherLine(now))
	}
	return r
}

func (o Outlook) line(now time.Time) text.Line {
	figure := func(verb string, n cluster.Opt[int64], some text.Tone) text.Line {
		value := some.Text(text.Number(n.Value))
		if !n.Known {
			value = text.Warn.Text("unknown")
		} else if n.Value == 0 {
			value = text.Good.Text("0")
		}
		return text.Join(text.Strong.Text("would "+verb+" "), value)
	}
	age := text.Plain("as of now")
	if o.KnownAt.IsZero() {
		age = text.Warn.Text("no watcher has read the primary")
	} else if o.fromRecord {
		age = text.Warn.Text("as of " + ago(o.KnownAt, now))
	}
	return text.Facts(figure("lose", o.Lose, text.Bad), figure("repeat", o.Replay, text.Strong), age)
}

func (s Status) watcherLine(now time.Time) text.Line {
	state := text.Good.Text("● running")
	if !s.Watcher.Running {
		state = text.Warn.Text("✕ stopped")
	}
	by := slice.GroupBy(s.Links, func(l LinkStatus) ProofMethod { return l.ProcessedBy })
	way := func(m ProofMethod) text.Line {
		return text.Normal.If(len(by[m]) > 0, text.Number(len(by[m]))+" by "+m.words())
	}
	return text.Facts(state, text.Normal.If(!s.Watcher.Read.IsZero(), "read "+ago(s.Watcher.Read, now)),
		way(OldestMessage), way(SeenEmpty))
}

// ago allows for a reading that came while the report was made.
func ago(then, now time.Time) string {
	return text.Ago(then, slices.MaxFunc([]time.Time{then, now}, time.Time.Compare))
}

func (m ProofMethod) words() string {
	return map[ProofMethod]string{OldestMessage: "oldest message", SeenEmpty: "last empty"}[m]
}

// advice says how a queue that is judged by being seen empty could be judged by its oldest message.
func (l LinkStatus) advice() string {
	switch l.Lack {
	case "":
		return ""
	case lackNodeCommand:
		return "Give the watcher a node_command for the primary, and the queue a delivery limit."
	case lackLimit:
		return "Give it a delivery limit, without which a requeue hides a message's age."
	case lackClassic:
		return "Only a quorum queue tells its oldest message; see `warren migrate`."
	}
	return "Its oldest message is not known, since " + l.Lack + "."
}

func (s Status) addMethods(r *resource.Report) *resource.Report {
	by := slice.GroupBy(slice.Filter(s.Links, func(l LinkStatus) bool { return l.Lack != "" }), LinkStatus.advice)
	if len(by) > 0 {
		r.Section("").Say(text.Plain("These queues repeat all that has come since they were last seen empty."))
	}
	for _, advice := range slice.Keys(by) {
		queues := slice.Map(by[advice], func(l LinkStatus) string { return l.Queue })
		r.Say(text.Join(text.Strong.Text(text.List(queues, 3)+": "), text.Plain(advice)))
	}
	return r
}

func (c SiteStatus) line() text.Line {
	if !c.Reachable {
		return text.Facts(text.Strong.Text(c.Name), text.Bad.Text("✕ does not answer"))
	}
	nodes := text.Plain(text.Count(c.Nodes, "node") + " up")
	if c.Nodes == 0 { // the user may not see them
		nodes = text.Plain("nodes unknown")
	}
	if c.Running < c.Nodes {
		nodes = text.Warn.Textf("%d of %d nodes up", c.Running, c.Nodes)
	}
	return text.Facts(text.Strong.Text(c.Name), text.Dim.Text(c.Version.String()), nodes,
		resource.Count(c.Clients, "client"), text.Accent.If(len(c.Fenced) > 0, "fenced: "+text.List(c.Fenced, 2)))
}

func (s Status) addAside(r *resource.Report) *resource.Report {
	names := map[plan.Role]string{plan.Primary: s.Primary.Name, plan.Standby: s.Standby.Name}
	for _, kind := range []AsideKind{Undelivered, Stale, OldCopy, Processed} {
		queues := slice.Filter(s.Aside, func(q AsideQueue) bool {
			return q.Kind == kind && q.Messages != cluster.Known[int64](0)
		})
		shown, more := resource.Fold(slice.Map(queues, func(q AsideQueue) []text.Line {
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
func (l LinkStatus) trouble() int {
	return -slices.Index([]Flow{Unseen, Stalled, Blocked, Starved, Down, NoShovel}, l.Flow)
}

func worstFirst(links []LinkStatus) []LinkStatus {
	return slices.SortedStableFunc(slices.Values(links), func(a, b LinkStatus) int { return a.trouble() - b.trouble() })
}

func (l LinkStatus) flow() text.Line {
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

var linkTable = resource.Table[LinkStatus]{
	Title: "Links", Order: "trouble",
	Columns: []resource.Column[LinkStatus]{
		resource.Name("QUEUE", func(l LinkStatus) string { return l.Queue }).Shrinks(14),
		resource.Text("MODE", text.Normal, func(l LinkStatus) string { return string(l.Mode) }),
		{Title: "LINK", Cell: LinkStatus.flow, Rank: LinkStatus.trouble},
		resource.Figures("BEHIND", text.Number, func(l LinkStatus) cluster.Opt[int64] { return l.Pending }),
		resource.Figures("LAG", lag, func(l LinkStatus) cluster.Opt[float64] { return l.Lag }).Drops(1),
		resource.Figures("MISSING", text.Number, func(l LinkStatus) cluster.Opt[int64] { return cmp.Or(l.Missing, l.lose) }),
		resource.Figures("REPEATS", text.Number, func(l LinkStatus) cluster.Opt[int64] { return l.WouldReplay }),
		resource.Figures("ON STANDBY", text.Number, func(l LinkStatus) cluster.Opt[int64] { return l.OnStandby }),
		resource.Text("PROCESSED BY", text.Dim, func(l LinkStatus) string { return l.ProcessedBy.words() }).Drops(3),
		{Title: "SHOVEL", Shrink: 10, Drop: 2, Cell: func(l LinkStatus) text.Line {
			return text.Normal.If(!l.Managed, l.Shovel).Or("warren's")
		}},
		resource.Text("FROM", text.Dim, func(l LinkStatus) string { return text.List(l.From, 1) }).Drops(4),
	},
}
