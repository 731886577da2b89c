package actions

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/maintenance"
	"github.com/warren/warren/ops/plan"
)

func maintenanceActions() []Action {
	return []Action{
		{
			Name: "drain", Summary: "Put a node into maintenance mode, if that is safe",
			Help:     "The node closes its client connections, hands its leaders over and stops its members. It needs a node command.",
			Example:  "  warren drain mq2 --node-command 'ssh {host} sudo' --wait 10m",
			Subjects: []Subject{OnNode},
			Params:   []Param{nodeParam, {Name: "wait", Kind: Duration, Help: "wait up to this long for it to become safe"}},
			unavailable: func(s *cluster.Snapshot, _ *cluster.Queue, n *cluster.Node) string {
				if n != nil && !n.Serving() {
					return "the node is " + n.State()
				}
				return maintenance.DrainUnsupported(s)
			},
			observe: func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
				return s.observeAround(ctx, args["node"], maintenance.StopWant, cluster.PartEndpoints, cluster.PartConnections)
			},
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return maintenance.Drain(o.Main(), args.Text("node"), args.Duration("wait"))
			},
		},
		{
			Name: "revive", Summary: "Bring a drained node back into service, and see every member run",
			Subjects: []Subject{OnNode}, Params: []Param{nodeParam},
			unavailable: func(s *cluster.Snapshot, _ *cluster.Queue, n *cluster.Node) string {
				if n != nil && !n.Running {
					return "the node is down"
				} else if n != nil && !n.Drained {
					return "the node is not drained"
				}
				return maintenance.DrainUnsupported(s)
			},
			observe: func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
				return s.observeAround(ctx, args["node"], maintenance.RaftWant)
			},
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return maintenance.Revive(o.Main(), args.Text("node"))
			},
		},
	}
}

// observeAround reads the StopParts, and then what more asks about the nodes.
func (s *Session) observeAround(ctx context.Context, nodeParts []string, more func(*cluster.Snapshot, ...string) cluster.Want, parts ...cluster.Part) (plan.Observation, error) {
	o, err := s.observeMain(ctx, cluster.Want{Parts: append(maintenance.StopParts(), parts...)})
	if err != nil || !o.Main().Has(cluster.PartNodes) {
		return o, err
	}
	nodes, err := resolveNodes(o.Main(), nodeParts)
	if err != nil {
		return o, err
	}
	return o, s.deepen(ctx, o, more(o.Main().Snapshot, nodes...))
}

func resolveNodes(side plan.Side, parts []string) (names []string, err error) {
	for _, part := range parts {
		node, err := side.FindNode(part)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, node.Name) {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

// StopVerdict says whether a set of nodes can stop at once.
type StopVerdict struct {
	Nodes []string `json:"nodes"`
	OK    bool     `json:"ok"`
	// Wait is true when it is not safe now, and waiting can make it so.
	Wait     bool         `json:"wait"`
	Blockers []Blocker    `json:"blockers"`
	Checks   []plan.Check `json:"checks"`
	// Accepted are the blocks that were overridden.
	Accepted []plan.Acceptance `json:"accepted,omitempty"`

	context string
}

// Losses reports whether only messages that would be lost, or may be, stand in the way.
func (v StopVerdict) Losses() bool {
	return v.only(maintenance.CheckLosses, maintenance.CheckUncounted)
}

// Uncounted reports whether the answer hangs on messages that were not counted.
func (v StopVerdict) Uncounted() bool { return v.only(maintenance.CheckUncounted) }

func (v StopVerdict) only(ids ...string) bool {
	blocks := (&plan.Plan{Checks: v.Checks, Accepted: v.Accepted}).Blocks()
	return !v.OK && !slices.ContainsFunc(blocks, func(c plan.Check) bool { return !slices.Contains(ids, c.ID) })
}

// Accept is the verdict without some blocks, each given as for a plan.
func (v StopVerdict) Accept(specs ...string) (StopVerdict, error) {
	p := plan.Plan{Checks: v.Checks, Accepted: slices.Clone(v.Accepted)}
	for _, spec := range specs {
		if err := p.Accept(spec, ""); err != nil {
			return v, plan.BadInput("%w", err)
		}
	}
	return stopVerdict(p, v.context, v.Nodes), nil
}

// Blocker is one queue, or a part of the cluster, that stands in the way of a stop.
type Blocker struct {
	Vhost  string `json:"vhost"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Check  string `json:"check"`
	Wait   bool   `json:"wait"`
}

// StopParts are the parts of a Snapshot that OkToStop reads.
func StopParts() []cluster.Part { return maintenance.StopParts() }

// OkToStop judges nodes, by their full names, on a Snapshot. It sees members
// that are catching up only where the Snapshot has their Raft state, and blocks on messages that it has not counted.
func OkToStop(s *cluster.Snapshot, nodes ...string) StopVerdict {
	return stopVerdict(plan.Plan{Checks: maintenance.StopChecks(s, nodes...)}, s.Context, nodes)
}

func stopVerdict(p plan.Plan, context string, nodes []string) StopVerdict {
	blocks := p.Blocks()
	verdict := StopVerdict{Nodes: nodes, OK: len(blocks) == 0, Wait: len(blocks) > 0, Blockers: []Blocker{}, Checks: p.Checks, Accepted: p.Accepted, context: context}
	for _, check := range blocks {
		verdict.Wait = verdict.Wait && check.Transient
		if len(check.Objects) == 0 {
			check.Objects = []plan.Object{{Name: context, Detail: check.Summary}}
		}
		for _, o := range check.Objects {
			verdict.Blockers = append(verdict.Blockers, Blocker{o.Vhost, o.Name, maintenance.Reason(check.ID) + o.Detail, check.ID, check.Transient})
		}
	}
	return verdict
}

// OkToStop reads the cluster, Raft state included, and judges nodes given by any part of their names.
func (s *Session) OkToStop(ctx context.Context, nodeParts ...string) (StopVerdict, error) {
	o, err := s.observeAround(ctx, nodeParts, maintenance.StopWant)
	if err != nil {
		return StopVerdict{}, err
	}
	nodes, _ := resolveNodes(o.Main(), nodeParts) // if the nodes were not read, that is the verdict
	return OkToStop(o.Main().Snapshot, nodes...), nil
}

// CountLosses adds to a Snapshot that has the StopParts the count of what stopping any node would lose.
func (s *Session) CountLosses(ctx context.Context, snapshot *cluster.Snapshot) (*cluster.Snapshot, error) {
	return s.Extend(ctx, "", snapshot, maintenance.LossWant(snapshot, snapshot.NodeNames()...))
}
