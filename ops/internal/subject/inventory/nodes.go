package inventory

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/maintenance"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[nodeList](command.Spec{
		Name: "nodes", Summary: "List the nodes, their load, and whether each is safe to stop",
	})
}

// stopVerdicts are those of ok-to-stop for each running node by itself.
type stopVerdicts map[string]maintenance.StopVerdict

// stopJudge keeps working out which nodes are safe to stop, which takes a pass over the queues for each.
type stopJudge struct {
	verdicts stopVerdicts
	survey   *cluster.Survey
	at       time.Time
}

// look reads the nodes. A command counts what a stop would lose; the console goes by statistics, and its plans count.
// There are no verdicts while the data is stale: an old "safe" is worse than none.
func (j *stopJudge) look(ctx context.Context, env *catalogue.Env) (nodeView, error) {
	const rest = 2 * time.Second
	parts := append([]cluster.Part{cluster.PartNodes, cluster.PartQueues}, maintenance.StopParts()...)
	if env.Watched != nil {
		if parts = append(parts, cluster.PartConsumers); maintenance.LossNeedsStatistics(env.Watched.Snapshot) {
			parts = append(parts, cluster.PartQueueStats)
		}
	}
	d, err := env.Look(ctx, cluster.Want{Parts: parts})
	if err != nil {
		return nodeView{}, err
	}
	s, due := d.Snapshot, j.survey != d.Survey || env.Now.Sub(j.at) >= rest
	if env.Watched == nil {
		want := maintenance.LossWant(s, s.NodeNames()...)
		if s.Kube != "" {
			want.Parts = append(want.Parts, cluster.PartPods)
		}
		s, err = env.Extend(ctx, "", s, want)
	}
	for _, part := range parts {
		due = due && (d.Has(part) || d.Readings[part].Error != "" || env.Recorded() || env.Watched == nil)
	}
	if env.Stale || err != nil {
		return nodeView{d: d}, err
	}
	if due {
		*j = stopJudge{stopVerdicts{}, d.Survey, env.Now}
		for _, n := range s.Nodes {
			if n.Running {
				j.verdicts[n.Name] = maintenance.OkToStop(s, n.Name)
			}
		}
	}
	return nodeView{d, j.verdicts, s.StatefulSet}, nil
}

type nodeList struct{ stopJudge }

func (*nodeList) Params() []command.Param { return nil }

func (l *nodeList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	v, err := l.look(ctx, env)
	if err != nil {
		return nil, err
	}
	printed := env.Format != resource.OnScreen
	table := resource.Table[cluster.Node]{
		Empty: "The broker lists no nodes.", Order: "name",
		Details: func(n cluster.Node) *resource.Report { return v.details(n, nil) },
		Columns: append(v.columns(printed), resource.Column[cluster.Node]{Title: "STOP?", Cell: v.stopWord}),
		Ref:     func(n cluster.Node) resource.Ref { return resource.NodeRef(n.Name) },
		Links:   func(cluster.Node) []resource.Link { return []resource.Link{adviceLink} },
	}
	if printed {
		table.Columns[0] = resource.Name("NODE", func(n cluster.Node) string { return n.Name })
	}
	return &resource.Report{List: table.Of(v.d.Nodes), JSON: slice.Map(v.d.Nodes, v.document)}, nil
}

type nodeView struct {
	d    *cluster.Digest
	stop stopVerdicts
	// set is nil unless the pods were read for a command. The console does not poll them.
	set *cluster.StatefulSet
}

func (v nodeView) columns(printed bool) []resource.Column[cluster.Node] {
	type node = cluster.Node
	load := func(title string, drop int, of func(cluster.Load) int) []resource.Column[node] {
		most := 0
		for _, load := range v.d.Load {
			most = max(most, of(load))
		}
		return []resource.Column[node]{
			resource.Figures(title, text.Number, func(n node) cluster.Opt[int] { return v.counted(of(v.d.Load[n.Name])) }),
			{Drop: drop, Cell: func(n node) text.Line { return resource.Bar(text.Accent, of(v.d.Load[n.Name]), most, 8) }},
		}
	}
	columns := []resource.Column[node]{
		resource.Name("NODE", func(n node) string { return v.d.Short(n.Name) }), {Title: "STATE", Cell: resource.NodeState},
	}
	if v.d.InPods() {
		columns = append(columns, v.podColumns(printed)...)
	}
	columns = append(columns, load("LEADERS", 3, func(l cluster.Load) int { return l.Leaders })...)
	columns = append(columns, load("MEMBERS", 7, func(l cluster.Load) int { return l.Members })...)
	return append(columns,
		resource.Figures("MEMORY", text.Bytes, func(n node) cluster.Opt[int64] { return n.MemoryUsed }).Shows(memory).
			Drops(1),
		resource.Column[node]{Drop: 4, Cell: memoryBar},
		resource.Figures("DISK FREE", text.Bytes, func(n node) cluster.Opt[int64] { return n.DiskFree }).Shows(disk).Drops(2),
		resource.Column[node]{Title: "VERSION", Drop: 5, Cell: func(n node) text.Line { return version(n.Version) }},
		resource.Figures("UP", text.Number, uptimeSeconds).Shows(uptime).Drops(6),
	)
}

func (v nodeView) counted(n int) cluster.Opt[int] {
	return cluster.Opt[int]{Value: n, Known: v.d.Has(cluster.PartQueues)}
}

func (v nodeView) stopWord(n cluster.Node) text.Line {
	switch verdict, judged := v.stop[n.Name]; {
	case !n.Running:
		return text.Dim.Text("-")
	case !judged, verdict.Uncounted():
		return text.Dim.Text("?")
	case verdict.OK:
		return text.Good.Text("safe")
	case verdict.Wait:
		return text.Warn.Text("wait")
	}
	return text.Bad.Text("no")
}

func memory(n cluster.Node) text.Line {
	return alarmed(n.MemoryAlarm, resource.Figure(n.MemoryUsed, text.Bytes))
}
func disk(n cluster.Node) text.Line {
	return alarmed(n.DiskAlarm, resource.Figure(n.DiskFree, text.Bytes))
}

func alarmed(alarm bool, line text.Line) text.Line {
	if alarm {
		return line.In(text.Bad)
	}
	return line
}

func memoryBar(n cluster.Node) text.Line {
	used, limit := n.MemoryUsed.Value, n.MemoryLimit.Value
	if !n.MemoryUsed.Known || limit <= 0 {
		return nil
	}
	return alarmed(n.MemoryAlarm,
		text.Join(resource.Bar(text.Accent, used, limit, 6), text.Dim.Textf(" %2d%%", 100*used/limit)))
}

func version(v cluster.Version) text.Line {
	return resource.Figure(cluster.Opt[cluster.Version]{Value: v, Known: v.Known()}, cluster.Version.String)
}

func uptimeSeconds(n cluster.Node) cluster.Opt[int64] {
	return cluster.Opt[int64]{Value: int64(n.Uptime.Value.Seconds()), Known: n.Uptime.Known}
}

// uptime counts in minutes, so that an idle screen keeps still.
func uptime(n cluster.Node) text.Line {
	return resource.Figure(n.Uptime, func(d time.Duration) string {
		if d < time.Minute {
			return "<1m"
		}
		return text.Duration(d.Truncate(time.Minute))
	})
}

type nodeDocument struct {
	Name        string             `json:"name"`
	State       string             `json:"state"`
	Running     bool               `json:"running"`
	Drained     bool               `json:"drained"`
	Partitions  []string           `json:"partitions"`
	Version     cluster.Version    `json:"version"`
	Uptime      cluster.Opt[int64] `json:"uptime_seconds"`
	Leaders     cluster.Opt[int]   `json:"leaders"`
	Members     cluster.Opt[int]   `json:"members"`
	MemoryUsed  cluster.Opt[int64] `json:"memory_used"`
	MemoryLimit cluster.Opt[int64] `json:"memory_limit"`
	MemoryAlarm bool               `json:"memory_alarm"`
	DiskFree    cluster.Opt[int64] `json:"disk_free"`
	DiskLimit   cluster.Opt[int64] `json:"disk_limit"`
	DiskAlarm   bool               `json:"disk_alarm"`
	Files       cluster.Quota      `json:"file_descriptors"`
	Processes   cluster.Quota      `json:"processes"`
	SafeToStop  cluster.Opt[bool]  `json:"safe_to_stop"`
	*podDocument
}

func (v nodeView) document(n cluster.Node) nodeDocument {
	load := v.d.Load[n.Name]
	verdict, judged := v.stop[n.Name]
	return nodeDocument{
		n.Name, n.State(), n.Running, n.Drained, append([]string{}, n.Partitions...), n.Version, uptimeSeconds(n),
		v.counted(load.Leaders), v.counted(load.Members),
		n.MemoryUsed, n.MemoryLimit, n.MemoryAlarm, n.DiskFree, n.DiskLimit, n.DiskAlarm, n.Files, n.Processes,
		cluster.Opt[bool]{Value: verdict.OK, Known: judged && !verdict.Uncounted()}, v.documentPod(n.Pod),
	}
}
