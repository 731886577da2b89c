package runbook

import (
	"slices"
	"strconv"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// kubectlOf is the words that run kubectl on the main cluster, or nil if that is not reached through Kubernetes.
func kubectlOf(s *actions.Session) []string {
	switch {
	case s.Recorded() && s.Recording().Kube != "":
		return []string{kubectlWords} // its plans do not run
	case s.Recorded() || s.MainConn().Kube == nil:
		return nil
	}
	return s.MainConn().Kube.Kubectl()
}

func (x *expansion) withKube(in scope) scope {
	given := map[string][]string{kubectlWords: {kubectlWords}}
	if x.kubectl != nil {
		given[kubectlWords], given[kubeSwitch] = x.kubectl, []string{"true"}
	}
	for name, values := range given {
		if _, declared := in.book.Param(name); !declared {
			in = in.with(name, values...)
		}
	}
	return in
}

func (x *expansion) podHosts() ([]string, error) {
	s, err := x.pods()
	if err != nil {
		return nil, err
	}
	return slice.Keys(s.Places(cluster.HostDomain)), nil
}

// beyond lists the nodes of the pods past so many, the last first.
func (x *expansion) beyond(count string) (nodes []string, err error) {
	kept, err := strconv.Atoi(count)
	if err != nil || kept < 1 {
		return nil, plan.BadInput("%q is not a number of pods to keep; give 1 or more", count)
	} else if x.pods == nil {
		return nil, plan.BadInput("this runbook goes by the cluster's pods; give it as --kube NAMESPACE/NAME")
	}
	s, err := x.pods()
	if err != nil {
		return nil, err
	}
	pods := s.StatefulSet.Pods
	if kept > len(pods) {
		return nil, plan.BadInput("%s has only %d pods; to scale it up, change its replicas and run add-node",
			s.Context, len(pods))
	}
	for _, pod := range slices.Backward(pods[kept:]) {
		i := slices.IndexFunc(s.Nodes, func(n cluster.Node) bool { return n.Pod.Name == pod })
		if i < 0 {
			return nil, plan.BadInput("pod %s runs no node of %s; see `warren logs %[1]s`", pod, s.Context)
		}
		nodes = append(nodes, s.Nodes[i].Name)
	}
	return nodes, nil
}
