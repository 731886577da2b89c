package runbook

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/text"
)

// findBrokers asks which brokers a host has when its first step is reached, and holds to that answer.
func (s *stepRun) findBrokers(ctx context.Context) error {
	nodes, known := brokersOf(s.Host, s.history)
	if !known {
		var err error
		if nodes, err = s.listBrokers(ctx); err != nil {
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

func (s *stepRun) listBrokers(ctx context.Context) (nodes []string, err error) {
	output, err := nodecmd.Runner{ReadOnly: s.Session.ReadOnly()}.Stdout(ctx, s.bounded(time.Minute), s.Host.From)
	if err != nil {
		return nil, err
	}
	names, err := nodeNames(ctx, s.Session)
	if err != nil {
		return nil, err
	}
	for word := range strings.FieldsSeq(output) {
		node, err := cluster.ResolveNode(names, path.Base(word)) // kubectl prints pod/NAME
		if err != nil || !safeName.MatchString(node) {
			return nil, fmt.Errorf("%s printed %q, which is not one of %s; make it list only this cluster's brokers",
				s.Host.From[0], word, text.List(names, 9))
		}
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
