package inventory

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[nodeDetails](command.Spec{
		Name: "node", Summary: "Show a node's load, limits and certificates, and whether it is safe to stop",
		Takes: []resource.Kind{resource.Node}, Key: resource.Open, Hint: "details",
	})
}

type nodeDetails struct {
	stopJudge
	node string
}

func (r *nodeDetails) Params() []command.Param { return []command.Param{command.NodeArg(&r.node)} }

func (r *nodeDetails) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	v, err := r.look(ctx, env)
	if err != nil {
		return nil, err
	}
	name, err := cluster.ResolveNode(v.d.NodeNames(), r.node)
	if err != nil && env.Watched == nil {
		return nil, plan.BadInput("%w", err)
	} else if err != nil {
		return (&resource.Report{Title: r.node}).Problem(err), nil
	}
	n, _ := v.d.Node(name)
	detail, err := readNodeDetail(ctx, env, v.d.Snapshot, n)
	if err != nil {
		return nil, err
	}
	report := v.details(n, &detail)
	report.About, report.Links = resource.NodeRef(name), []resource.Link{
		{Key: resource.Open, Label: "its queues", Request: command.Request("queues", "node", name)}, adviceLink,
	}
	report.JSON = struct {
		nodeDocument
		Connections  cluster.Opt[int64]            `json:"connections"`
		Memory       []cluster.MemoryUse           `json:"memory"`
		Certificates []cluster.ListenerCertificate `json:"certificates"`
		Risks        []cluster.Risk                `json:"risks"`
	}{v.document(n), detail.Connections, detail.Memory, detail.Certificates, append([]cluster.Risk{}, v.risks(n)...)}
	return report, nil
}

// readNodeDetail gives a screen what has been polled so far.
func readNodeDetail(
	ctx context.Context, env *catalogue.Env, s *cluster.Snapshot, n cluster.Node,
) (_ cluster.NodeDetail, err error) {
	want := cluster.Want{Parts: []cluster.Part{cluster.PartNodeDetails}, Nodes: []string{n.Name}}
	switch {
	case !n.Running:
		return cluster.NodeDetail{}, nil
	case env.Watched != nil:
		env.Wanted.Parts, env.Wanted.Nodes = append(env.Wanted.Parts, want.Parts...), want.Nodes
	default:
		if s, err = env.Extend(ctx, "", s, want); err != nil {
			return cluster.NodeDetail{}, err
		}
	}
	detail, read := s.NodeDetail(n.Name)
	if why := "not read yet"; !read {
		if env.Recorded() {
			why = "it was not recorded"
		}
		detail.MemoryError, detail.CertificatesError = why, why
	}
	return detail, nil
}

func (v nodeView) risks(n cluster.Node) []cluster.Risk {
	return slice.Filter(v.d.Risks, func(r cluster.Risk) bool { return r.Node == n.Name })
}

// details are brief without a NodeDetail, as under the list.
func (v nodeView) details(n cluster.Node, detail *cluster.NodeDetail) *resource.Report {
	r := &resource.Report{Title: n.Name}
	for _, risk := range v.risks(n) {
		addRisk(r, risk, v.d.TakenAt)
	}
	if verdict, judged := v.stop[n.Name]; judged && n.Running {
		r.Section("Is "+n.Name+" safe to stop now?").Checks(verdict.Checks, 4)
	}
	load := v.d.Load[n.Name]
	r.Section("Load and limits").Field("State", text.Facts(resource.NodeState(n),
		text.Labelled("version", text.Normal.If(n.Running, version(n.Version).String())),
		text.Labelled("up", text.Normal.If(n.Running, uptime(n).String()))))
	v.addPod(r, n.Pod)
	count := func(n int) text.Line { return resource.Figure(v.counted(n), text.Number) }
	r.Field("Queues", text.Plainf("leader of %s · member of %s · only copy of %s",
		count(load.Leaders), count(load.Members), count(v.d.Homes[n.Name])))
	if !n.Running {
		return r
	}
	alarm := func(limit cluster.Opt[int64]) text.Line {
		return text.Labelled("the alarm is at", resource.Figure(limit, text.Bytes))
	}
	r.Field("Memory", text.Facts(text.JoinWith(" ", memory(n), memoryBar(n)), alarm(n.MemoryLimit),
		heading(n.MemoryAlarm, n.MemoryTrend, n.MemoryLimit)))
	r.Field("Disk", text.Facts(text.Join(disk(n), text.Dim.Text(" free")), alarm(n.DiskLimit),
		heading(n.DiskAlarm, n.DiskTrend, n.DiskLimit)))
	r.Field("Files", quota(n.Files, "descriptors")).Field("Processes", quota(n.Processes, "in Erlang"))
	if detail != nil {
		r.Field("Clients", resource.Count(detail.Connections, "connection"))
	}
	r.Field("Plugins", text.Dim.Text(strings.ReplaceAll(strings.Join(n.Plugins, ", "), "rabbitmq_", "")))
	r.Say(text.Dim.If(!n.MemoryUsed.Known && !n.Uptime.Known,
		"The node gives no figures: it has just started, or the management plugin's statistics are off."))
	if detail != nil {
		r.Section("Memory by use").Add(resource.MemoryUses(detail.Memory)...).Say(unknown(detail.MemoryError))
		addCertificates(r.Section("Certificates"), detail, v.d.TakenAt)
	}
	chart := func(title string, kind cluster.MeasureKind, trend cluster.Trend) {
		if measure := (cluster.Measure{Kind: kind, Of: cluster.QueueID{Name: n.Name}}); len(trend) > 1 {
			r.Section(title).Add(resource.Chart{{Tone: text.Accent, Trend: trend, Measure: measure, Unit: 1 << 20}})
		}
	}
	chart("Memory used, in MiB", cluster.MemoryUsed, n.MemoryTrend)
	chart("Disk free, in MiB", cluster.DiskFree, n.DiskTrend)
	return r
}

func unknown(why string) text.Line { return text.Dim.If(why != "", "Unknown: "+why+".") }

func quota(q cluster.Quota, unit string) text.Line {
	used := resource.Figure(q.Used, text.Number)
	if q.Near() {
		used = used.In(text.Warn)
	}
	return text.Join(used, text.Dim.Textf(" of %s %s", resource.Figure(q.Limit, text.Number), unit))
}

func addCertificates(r *resource.Report, detail *cluster.NodeDetail, now time.Time) {
	const day, soon = 24 * time.Hour, 30 * 24 * time.Hour
	ends := func(at cluster.Opt[time.Time]) text.Line {
		switch left, date := at.Value.Sub(now), at.Value.Format(time.DateOnly); {
		case !at.Known:
			return text.Dim.Text("?")
		case left <= 0:
			return text.Bad.Text(date + ", expired")
		case left < soon:
			return text.Warn.Text(date + ", in " + text.Duration(left.Truncate(time.Minute)))
		default:
			return text.Join(text.Plain(date), text.Dim.Text(", in "+text.Count(int64(left/day), "day")))
		}
	}
	rows := slice.Map(detail.Certificates, func(c cluster.ListenerCertificate) []text.Line {
		return []text.Line{text.Plain(fmt.Sprint(c.Protocol, " :", c.Port)), ends(c.Ends), ends(c.CAEnds)}
	})
	r.Add(resource.Rows([]string{"LISTENER", "EXPIRES", "ITS CA EXPIRES"}, rows)...)
	r.Say(unknown(detail.CertificatesError), text.Dim.If(len(rows) == 0 && detail.CertificatesError == "",
		"The node reports no TLS listener."))
}

// heading says how soon a figure reaches a limit that it is heading for.
func heading(alarm bool, trend cluster.Trend, limit cluster.Opt[int64]) text.Line {
	until := trend.Heading(limit)
	return text.Warn.If(until.Known && !alarm && until.Value < 24*time.Hour,
		"at the present rate it gets there in "+text.Duration(until.Value))
}
