package views

import (
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// StopChecks are the verdicts of ok-to-stop for each running node by itself.
type StopChecks map[string]actions.StopVerdict

// JudgeStops works out the StopChecks of a Snapshot that has actions.StopParts.
func JudgeStops(s *cluster.Snapshot) StopChecks {
	verdicts := StopChecks{}
	for _, node := range s.Nodes {
		if node.Running {
			verdict := actions.OkToStop(s, node.Name)
			verdict.Blockers = nil // the checks list them too
			verdicts[node.Name] = verdict
		}
	}
	return verdicts
}

// Safe reports whether a node can be stopped; it is unknown for one that was not judged.
func (s StopChecks) Safe(node string) cluster.Opt[bool] {
	verdict, judged := s[node]
	return cluster.Opt[bool]{Value: verdict.OK, Known: judged && !verdict.Uncounted()}
}

func (s StopChecks) word(n cluster.Node) Line {
	switch verdict, judged := s[n.Name]; {
	case !n.Running:
		return Dim.Text("-")
	case !judged, verdict.Uncounted():
		return Dim.Text("?")
	case verdict.OK:
		return Good.Text("safe")
	case verdict.Wait:
		return Warn.Text("wait")
	}
	return Bad.Text("no")
}

func (s StopChecks) section(n cluster.Node, width int) []Line {
	verdict, judged := s[n.Name]
	if !judged || !n.Running {
		return nil
	}
	checks := planView{&plan.Plan{Checks: verdict.Checks}, width, foldedItems, false}.checks()
	return Section("Is "+n.Name+" safe to stop now?", width, checks...)
}

// StopVerdict answers whether some nodes can be stopped together.
func StopVerdict(verdict actions.StopVerdict, width int) []Line {
	return Stack(stopAnswer(verdict).Wrap(width), Checks(verdict.Checks, width))
}

func stopAnswer(v actions.StopVerdict) Line {
	nodes := text.List(v.Nodes, 9)
	switch {
	case v.OK && len(v.Accepted) > 0:
		return Warn.Textf("Yes, with what you accepted: %s can stop now", nodes)
	case v.OK:
		return Good.Textf("Yes: %s can stop now", nodes)
	case len(v.Nodes) == 0:
		return Bad.Text("No: it cannot be decided")
	case v.Wait:
		return Warn.Textf("Not yet: wait before stopping %s", nodes)
	case v.Uncounted():
		return Bad.Textf("No: stopping %s may lose messages", nodes)
	case v.Losses():
		return Bad.Textf("No: stopping %s would lose messages", nodes)
	}
	return Bad.Textf("No: stopping %s can never be safe as the queues are laid out", nodes)
}
