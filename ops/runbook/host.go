package runbook

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const listLimit = time.Minute

// findBrokers asks which brokers a host has when its first step is reached, and holds to that answer.
func (s *stepRun) findBrokers(ctx context.Context) error {
	nodes, known := brokersOf(s.Host, s.history)
	if !known {
		var err error
		if nodes, err = s.Host.brokers(ctx, s.Session, s.bounded(listLimit)); err != nil {
			return err
		}
		s.saved.Host, s.saved.Nodes = s.Host.Name, nodes
		if err := s.save(); err != nil {
			return err
		}
		found := text.Count(len(nodes), "broker") + ": " + text.List(nodes, 9)
		s.log("%s holds %s", s.Host.Name, strings.TrimSuffix(found, ": "))
	}
	if len(nodes) == 0 && s.needsNodes() {
		return skipStep("not needed: " + s.Host.Name + " holds no broker")
	}
	s.task = s.on(nodes)
	return nil
}

// checkHosts refuses hosts of which none holds a broker. A selector that matches nothing is no error to kubectl,
// and every check would be passed over.
func checkHosts(ctx context.Context, s *actions.Session, p *plan.Plan, tasks []task) error {
	var names, found []string
	var lister *host
	for i, t := range tasks {
		if t.Host == nil || slices.Contains(names, t.Host.Name) {
			continue
		}
		nodes := t.Host.Nodes
		if names = append(names, t.Host.Name); t.Host.listed() {
			if lister = t.Host; t.Host.From != nil && s.ReadOnly() { // no command runs, nor will the plan
				return nil
			}
			var err error
			if nodes, err = t.Host.brokers(ctx, s, listLimit); err != nil {
				return err
			}
			p.Note("%s holds %s now.", t.Host.Name, cmp.Or(text.List(nodes, 9), "no broker"))
		}
		if found = append(found, nodes...); len(nodes) > 0 {
			checkOpening(ctx, s, p, tasks[i:], nodes)
		}
	}
	if lister != nil && len(found) == 0 {
		remedy := "check the hosts' names; `warren nodes` shows where the brokers run"
		if lister.From != nil {
			remedy = "correct the hosts' names, or the namespace and selector in " + text.Command(lister.From...) +
				"; with --kube, warren finds the pods itself"
		}
		p.Refuse("no-brokers", remedy, "No broker was found on %s", text.List(names, 9))
	}
	if lister != nil && lister.Pods && !s.Recorded() {
		if known, err := s.MainConn().Kube.Hosts(ctx, names); err == nil { // else the first cordon says why
			if unknown := slice.Filter(names, func(name string) bool { _, ok := known[name]; return !ok }); len(unknown) > 0 {
				p.Refuse("no-such-host", "`kubectl get nodes` lists them", "Kubernetes has no host %s", text.List(unknown, 9))
			}
		}
	}
	return nil
}

// checkOpening finds at the start what would block the steps that open a host's turn, as its brokers are placed now.
func checkOpening(ctx context.Context, s *actions.Session, p *plan.Plan, tasks []task, nodes []string) {
	for _, t := range tasks {
		if t.Host != tasks[0].Host || t.Do != checkKind && t.Subject != "safe-to-stop" {
			return
		}
		for _, check := range t.on(nodes).judge(ctx, s) {
			if check.Verdict == plan.Block {
				check.Summary = "On " + t.Host.Name + ": " + check.Summary
				p.Check(check)
			}
		}
	}
}

func (h *host) brokers(ctx context.Context, s *actions.Session, limit time.Duration) (nodes []string, err error) {
	if h.Pods {
		now, err := readMain(ctx, s, cluster.PartNodes, cluster.PartPods)
		if err != nil {
			return nil, err
		}
		return now.NodesAt(cluster.HostDomain, h.Name)
	}
	output, err := nodecmd.Runner{ReadOnly: s.ReadOnly()}.Stdout(ctx, limit, h.From)
	if err != nil {
		return nil, err
	}
	names, err := nodeNames(ctx, s)
	if err != nil {
		return nil, err
	}
	for word := range strings.FieldsSeq(output) {
		node, err := cluster.ResolveNode(names, path.Base(word)) // kubectl prints pod/NAME
		if err != nil || !safeName.MatchString(node) {
			return nil, fmt.Errorf("%s printed %q, which is not one of %s; make it list only this cluster's brokers",
				h.From[0], word, text.List(names, 9))
		}
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
