package cluster

import (
	"cmp"
	"time"

	"github.com/warren/warren/ops/text"
)

// hookPatience is longer than a stop hook takes whose wait has passed.
const hookPatience = 2 * time.Minute

// Stuck reports whether the pod's stop hook is waiting on a drained node, and so for good.
func (n Node) Stuck(now time.Time) bool {
	since := n.Pod.Terminating
	return n.Pod.Hook == OperatorHook && !n.Pod.HookOff && n.Running && n.Drained &&
		!since.IsZero() && now.Sub(since) > hookPatience
}

func podRisks(s *Snapshot) (risks []Risk) {
	stale := ""
	for _, n := range s.Nodes {
		if stale = cmp.Or(stale, n.Pod.Stale); n.Stuck(s.TakenAt) {
			risks = append(risks, Risk{
				Kind: "pod-stuck", Severity: Warning, Headline: "pod stuck", Node: n.Name, Action: "revive",
				Summary: "Pod " + n.Pod.Name + " cannot stop: its hook waits for the members that a drain has stopped",
				Remedy:  "Revive the node. The hook then passes, drains it again, and the pod is replaced.",
			})
		} else if n.Pod.HookOff && n.Serving() && n.Pod.Terminating.IsZero() {
			risks = append(risks, Risk{
				Kind: "hook-off", Severity: Warning, Headline: "stop hook off", Node: n.Name,
				Summary: "Pod " + n.Pod.Name + " has its stop hook switched off, and would stop with no check and no drain",
				Remedy:  "Unless a run is about to end it, run kubectl label pod " + n.Pod.Name + " skipPreStopChecks-.",
			})
		}
	}
	if stale != "" {
		risks = append(risks, Risk{
			Kind: "pods-unread", Severity: Warning, Headline: "pods unread",
			Summary: "The pods cannot be read, so their hosts may be out of date, and a port-forward that ends stays closed",
			Remedy:  text.UpperFirst(stale) + ".",
		})
	}
	return risks
}
