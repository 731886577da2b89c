package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type vhostList struct {
	vhost string
	memo  catalogue.Memo
}

type vhostRow struct {
	Name string `json:"name"`
	// State is "running", or "stopped" if it is on any running node.
	State            cluster.Opt[string] `json:"state"`
	Nodes            cluster.VhostStates `json:"nodes"`
	Description      string              `json:"description"`
	Tags             []string            `json:"tags"`
	DefaultQueueType cluster.QueueType   `json:"default_queue_type"`
	Queues           cluster.Opt[int64]  `json:"queues"`
	// Messages leaves streams out, and is unknown if any other queue's count is.
	Messages    cluster.Opt[int64] `json:"messages"`
	Connections cluster.Opt[int64] `json:"connections"`
	Limits      cluster.Limits     `json:"limits"`

	stopped   []string
	uncounted int
	search    string
}

func (l *vhostList) Params() []command.Param {
	return []command.Param{{Name: "vhost", Short: "p", Into: &l.vhost, Kind: command.Vhost, Help: "only this vhost"}}
}

func (l *vhostList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	want := cluster.Want{Parts: []cluster.Part{cluster.PartVhosts}, Vhost: l.vhost}
	return l.memo.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		rows := l.rows(d.Snapshot)
		r := &resource.Report{List: vhostTable(d).Of(rows), JSON: rows, About: resource.ClusterRef(d.Snapshot)}
		note(r, env, text.Dim.If(d.SeesOnlyOwn(),
			"Without the monitoring tag, "+d.User+" sees only its own vhosts, and cannot count their connections."))
		return r, nil
	}, cluster.PartVhostStates, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartConnections,
		cluster.PartLimitUse)
}

func (l *vhostList) rows(s *cluster.Snapshot) []vhostRow {
	rows, limits := []vhostRow{}, limitsOf(s, "vhost")
	connections := countConnections(s, vhostOf)
	for _, v := range s.Vhosts {
		if l.vhost != "" && v.Name != l.vhost {
			continue
		}
		queues := s.QueuesOf(v.Name)
		row := vhostRow{
			Name: v.Name, Nodes: s.VhostStates[v.Name], Description: v.Description, Tags: append([]string{}, v.Tags...),
			DefaultQueueType: v.DefaultQueueType, Connections: connections(v.Name), Limits: limits(v.Name),
			Queues:  cluster.Opt[int64]{Value: int64(len(queues)), Known: s.Has(cluster.PartQueues)},
			stopped: s.VhostStoppedOn(v.Name),
		}
		for i := range queues {
			if q := &queues[i]; q.Type != cluster.Stream {
				if row.Messages.Value += q.Messages.Value; !q.Messages.Known {
					row.uncounted++
				}
			}
		}
		row.Messages.Known = row.Queues.Known && row.uncounted == 0
		if row.State = (cluster.Opt[string]{Value: "running", Known: len(row.Nodes) > 0}); len(row.stopped) > 0 {
			row.State.Value = "stopped"
		}
		row.search = strings.ToLower(strings.Join(append([]string{
			v.Name, row.State.Value, v.Description, string(v.DefaultQueueType),
		}, v.Tags...), " "))
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b vhostRow) int {
		return cmp.Or(len(b.stopped)-len(a.stopped), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func vhostTable(d *cluster.Digest) resource.Table[vhostRow] {
	type row = vhostRow
	state := func(r row) text.Line {
		if len(r.stopped) > 0 {
			return text.Bad.Text("✕ stopped on " + text.List(slice.Map(r.stopped, d.Short), 2))
		}
		return text.Good.If(r.State.Known, "● running").Or("?")
	}
	return resource.Table[row]{
		Order: "state", Empty: "This user may see no vhost.", Details: row.details,
		Ref:    func(r row) resource.Ref { return resource.Ref{Kind: resource.Vhost, Name: r.Name} },
		Search: func(r row) string { return r.search },
		Links: func(r row) []resource.Link {
			return []resource.Link{
				{Key: resource.Open, Label: "queues", Request: command.Request("queues", "vhost", r.Name)},
				{Label: "details", Help: "Show its state on each node, and its limits", Report: r.details},
			}
		},
		Together: func(chosen []row) (links []resource.Link) {
			if r := chosen[0]; len(chosen) == 1 && len(r.stopped) > 0 {
				request := command.Request("restart-vhost", "vhost", r.Name, "node", r.stopped[0])
				links = append(links, resource.Link{Key: "risk-remedy", Label: request.Action, Request: request})
			}
			return links
		},
		Columns: []resource.Column[row]{
			resource.Name("VHOST", func(r row) string { return r.Name }),
			{Title: "STATE", Shrink: 18, Cell: state, Rank: func(r row) int { return -len(r.stopped) }},
			limited("QUEUES", cluster.MaxQueues, func(r row) (cluster.Opt[int64], cluster.Limits) { return r.Queues, r.Limits }),
			resource.Figures("MESSAGES", text.Number, func(r row) cluster.Opt[int64] { return r.Messages }).Shows(row.messages),
			limited("CONNECTIONS", cluster.MaxConnections,
				func(r row) (cluster.Opt[int64], cluster.Limits) { return r.Connections, r.Limits }),
			words("DEFAULT TYPE", text.Dim, func(r row) string { return string(r.DefaultQueueType) }).Drops(1),
			resource.Text("DESCRIPTION", text.Dim, func(r row) string { return r.Description }).Shrinks(16).Drops(2),
		},
	}
}

func (r vhostRow) messages() text.Line {
	if r.uncounted > 0 && r.Messages.Value > 0 {
		return text.Plain("at least " + text.Number(r.Messages.Value))
	}
	return resource.Figure(r.Messages, text.Number)
}

func (r vhostRow) details() *resource.Report {
	var nodes []text.Line
	for _, node := range slices.SortedFunc(slices.Values(slice.Keys(r.Nodes)), cluster.CompareNodes) {
		state := text.Bad.If(r.Nodes[node] != "running", r.Nodes[node]).Or("running")
		nodes = append(nodes, text.Join(text.Plain(node+" "), state))
	}
	report := &resource.Report{Title: r.Name, About: resource.Ref{Kind: resource.Vhost, Name: r.Name}}
	report.Field("Nodes", text.Facts(nodes...).Or("not known"))
	report.Field("Limits", limitFacts(r.Limits, map[string]cluster.Opt[int64]{
		cluster.MaxQueues: r.Queues, cluster.MaxConnections: r.Connections,
	}))
	report.Field("Messages",
		text.Facts(r.messages(), text.Warn.If(r.uncounted > 0, text.Count(r.uncounted, "queue")+" not counted")))
	report.Field("Default type", text.Plain(string(r.DefaultQueueType)).Or("the node's"))
	return report.Field("Tags", text.Plain(strings.Join(r.Tags, ", "))).Field("Description", text.Plain(r.Description))
}
