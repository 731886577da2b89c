package runbook

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/internal/subject/maintenance"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func nodeConditions() []condition {
	some := actions.Param{Name: "node", Kind: actions.Node, Required: true, Repeated: true, Help: "the nodes"}
	all := actions.Param{Name: "node", Kind: actions.Node, Repeated: true, Help: "the nodes; by default all"}
	version := actions.Param{Name: "version", Kind: actions.Text, Required: true, Help: "a release such as 4.2.5, or a series such as 4.2"}
	nodes, members := parts(cluster.PartNodes), parts(maintenance.StopParts()...)
	around := func(want func(*cluster.Snapshot, ...string) cluster.Want) func(*cluster.Snapshot, actions.Args) cluster.Want {
		return func(s *cluster.Snapshot, args actions.Args) cluster.Want {
			names, _ := namedNodes(s, args)
			return want(s, names...)
		}
	}
	return []condition{
		{Name: "running", Summary: "{node} is in service", Params: []actions.Param{some}, want: nodes, judge: aboutNodes(inService)},
		{Name: "stopped", Summary: "{node} is down", Params: []actions.Param{some}, want: nodes, judge: aboutNodes(stopped)},
		{Name: "version", Summary: "{node} runs {version}", Params: []actions.Param{all, version}, want: nodes, judge: runsVersion},
		{
			Name: "safe-to-stop", Summary: "{node} can stop safely", Params: []actions.Param{some}, want: members, more: around(maintenance.StopWant),
			judge: aboutNodes(func(s *cluster.Snapshot, names []string) []plan.Check { return maintenance.StopChecks(s, names...) }),
		},
		{
			Name: "safe-in-turn", Summary: "{node} can stop safely, one at a time", Params: []actions.Param{all},
			want: parts(append(maintenance.StopParts(), cluster.PartEndpoints)...), more: around(maintenance.LossWant), judge: aboutNodes(safeInTurn),
		},
		{Name: "caught-up", Summary: "the members on {node} have caught up", Params: []actions.Param{all}, want: members, more: around(maintenance.RaftWant), judge: aboutNodes(caughtUp)},
		{Name: "vacant", Summary: "no queue needs {node}", Params: []actions.Param{some}, want: members, judge: aboutNodes(vacant)},
		{Name: "healthy", Summary: "the cluster is healthy", want: members, judge: aboutNodes(healthy)},
	}
}

// namedNodes resolves the nodes only now, since one may have joined since the run began.
func namedNodes(s *cluster.Snapshot, args actions.Args) (names []string, err error) {
	if len(args["node"]) == 0 {
		return s.NodeNames(), nil
	}
	for _, part := range args["node"] {
		name, err := cluster.ResolveNode(s.NodeNames(), part)
		if err != nil {
			return nil, fmt.Errorf("%s is not one node of the cluster, which has %s", part, text.List(s.NodeNames(), 9))
		}
		names = append(names, name)
	}
	return names, nil
}

func aboutNodes(judge func(*cluster.Snapshot, []string) []plan.Check) func(*cluster.Snapshot, actions.Args) []plan.Check {
	return func(s *cluster.Snapshot, args actions.Args) []plan.Check {
		names, err := namedNodes(s, args)
		if err != nil {
			return []plan.Check{{ID: "no-such-node", Verdict: plan.Block, Final: true, Transient: true, Summary: err.Error()}}
		}
		return judge(s, names)
	}
}

// eachOf checks the nodes with a test that words what is wrong with one, or returns "".
func eachOf(s *cluster.Snapshot, names []string, id, fine string, wrong func(cluster.Node) string) []plan.Check {
	var objects []plan.Object
	var sentences []string
	for _, name := range names {
		node, _ := s.Node(name)
		if what := wrong(node); what != "" {
			objects, sentences = append(objects, plan.Object{Name: name}), append(sentences, name+" "+what)
		}
	}
	if len(names) > 1 && len(names) == len(s.Nodes) {
		names = []string{"Every node"}
	}
	passed := text.List(names, 4) + " " + text.Agree(len(names), "is", "are") + " " + fine
	return holds(id, len(objects) == 0, passed, text.List(sentences, 3), objects...)
}

func inService(s *cluster.Snapshot, names []string) []plan.Check {
	// A joining 3.13 node is listed as running, then as down again. Only its uptime shows that it has started.
	haveUptime := slices.ContainsFunc(s.Nodes, func(n cluster.Node) bool { return n.Uptime.Known })
	return eachOf(s, names, "in-service", "in service", func(n cluster.Node) string {
		switch {
		case !n.Serving():
			return "is " + n.State()
		case haveUptime && !n.Uptime.Known:
			return "is still starting"
		case len(n.Partitions) > 0:
			return "is cut off from " + text.List(n.Partitions, 3)
		}
		return ""
	})
}

func stopped(s *cluster.Snapshot, names []string) []plan.Check {
	return eachOf(s, names, "stopped", "down", func(n cluster.Node) string {
		if n.Running {
			return "is running"
		}
		return ""
	})
}

func runsVersion(s *cluster.Snapshot, args actions.Args) []plan.Check {
	wanted, err := audit.ParseTarget(args.Text("version"))
	if err != nil {
		return []plan.Check{{ID: "version", Verdict: plan.Block, Final: true, Summary: text.Error(err)}}
	}
	return aboutNodes(func(s *cluster.Snapshot, names []string) []plan.Check {
		return eachOf(s, names, "version", "on "+audit.Series(wanted), func(n cluster.Node) string {
			switch v := n.Version; {
			case !v.Known():
				return "does not report its version yet"
			case v.Major != wanted.Major || v.Minor != wanted.Minor || wanted.Patch > 0 && v.Patch != wanted.Patch:
				return "runs " + v.String() + ", not " + audit.Series(wanted)
			}
			return ""
		})
	})(s, args)
}

// safeInTurn finds at the start what would stop a rolling run half way. Each check lists its queues for all the nodes.
func safeInTurn(s *cluster.Snapshot, names []string) []plan.Check {
	var checks []plan.Check
	for _, name := range names {
		for _, check := range append(maintenance.StopChecks(s, name), maintenance.EndpointChecks(s, name)...) {
			at := slices.IndexFunc(checks, func(c plan.Check) bool { return c.ID == check.ID && c.Verdict == check.Verdict })
			switch {
			case check.Verdict == plan.Pass:
			case at < 0:
				check.Summary = "At " + name + ": " + check.Summary
				checks = append(checks, check)
			default:
				known := map[string]bool{}
				for _, o := range checks[at].Objects {
					known[o.String()] = true
				}
				more := slices.DeleteFunc(check.Objects, func(o plan.Object) bool { return known[o.String()] })
				if checks[at].Objects = append(checks[at].Objects, more...); len(more) > 0 {
					checks[at].Summary += fmt.Sprintf("; %s more at %s", text.Number(len(more)), name)
				}
			}
		}
	}
	if slices.ContainsFunc(checks, func(c plan.Check) bool { return c.Verdict == plan.Block }) {
		return checks
	}
	return append(checks, holds("safe-in-turn", true, "With any one node stopped, every replicated queue keeps enough copies", "")...)
}

func caughtUp(s *cluster.Snapshot, names []string) []plan.Check {
	checks := inService(s, names)
	if checks[0].Verdict != plan.Pass {
		return checks
	}
	var lagging []plan.Object
	for _, name := range names {
		lagging = append(lagging, maintenance.Lagging(s, name)...)
	}
	behind := text.Count(len(lagging), "member") + " " + text.Agree(len(lagging), "has", "have") + " not caught up"
	return append(checks, holds("caught-up", len(lagging) == 0, "Every member there runs and has caught up", behind, lagging...)...)
}

func vacant(s *cluster.Snapshot, names []string) []plan.Check {
	var residents []plan.Object
	for _, name := range names {
		replicated, classic := maintenance.Residents(s, name)
		residents = slices.Concat(residents, replicated, classic)
	}
	return holds("vacant", len(residents) == 0, "No queue has a member or its home there", "It is still needed by "+text.Count(len(residents), "queue"), residents...)
}

func healthy(s *cluster.Snapshot, names []string) []plan.Check {
	var short []plan.Object
	for i := range s.Queues {
		if h := s.Health(&s.Queues[i]); h.Live < h.Members {
			short = append(short, plan.About(s.Queues[i].QueueID, "%d of %d live", h.Live, h.Members))
		}
	}
	alarms := eachOf(s, names, "alarms", "free of alarms", func(n cluster.Node) string {
		if n.MemoryAlarm || n.DiskAlarm {
			return "has a resource alarm"
		}
		return ""
	})
	missing := text.Count(len(short), "queue") + " " + text.Agree(len(short), "lacks", "lack") + " a live member"
	return slices.Concat(inService(s, names), alarms, holds("members-live", len(short) == 0, "Every member of every queue is live", missing, short...))
}
