package runbook

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// journaledLines is how much of the end of a command's output the journal keeps.
const journaledLines = 20

func (a *attempt) command(ctx context.Context) error {
	switch {
	case len(a.Restarts) > 0:
		return a.restart(ctx)
	case len(a.Command) == 0:
		a.memo.Sent = time.Now()
		if err := a.save(); err != nil {
			return err
		}
		return a.instruct(ctx)
	case a.memo.Ended && !a.memo.Failed:
		return nil
	case !a.memo.Sent.IsZero() && !a.memo.Ended && !a.again:
		return a.inDoubt("warren did not see " + a.Command[0] + " end, so its outcome is unknown")
	}
	return a.start(ctx)
}

func (a *attempt) inDoubt(why string) *pause {
	if nodecmd.Alive(a.memo.PID) {
		why += fmt.Sprintf("; process %d is still running", a.memo.PID)
	}
	return &pause{outcome: plan.Unknown, why: why}
}

// start runs the command to its end, even if the run is stopped meanwhile: half a restart is no safe point.
func (a *attempt) start(ctx context.Context) error {
	a.memo.Sent, a.memo.PID, a.memo.Ended, a.memo.Failed, a.again = time.Now(), 0, false, false, false
	if err := a.save(); err != nil {
		return err
	}
	a.log("$ %s", text.Command(a.Command...))
	output, err := nodecmd.Runner{ReadOnly: a.session.ReadOnly()}.Detached(context.WithoutCancel(ctx), a.limit(), a.Command, nodecmd.Watch{
		Started: func(pid int) {
			a.memo.PID = pid
			_ = a.save() // the next save reports a broken journal
		},
		Line: a.progress,
	})
	lines := slices.Collect(strings.Lines(output))
	for _, line := range lines[max(len(lines)-journaledLines, 0):] {
		if line = strings.TrimSpace(line); line != "" {
			a.log("| %s", line[:min(len(line), 500)])
		}
	}
	if errors.Is(err, nodecmd.ErrCutOff) {
		return a.inDoubt(text.Error(err))
	}
	a.memo.Ended, a.memo.Failed = true, err != nil
	return errors.Join(err, a.save())
}

// findBrokers asks which brokers a host has when its first step is reached, and holds to that answer.
func (a *attempt) findBrokers(ctx context.Context) error {
	nodes, known := a.past.brokersOf(a.Host)
	if !known {
		var err error
		if nodes, err = a.listBrokers(ctx); err != nil {
			return err
		}
		a.memo.Host, a.memo.Nodes = a.Host.Name, nodes
		if err := a.save(); err != nil {
			return err
		}
		a.log("%s holds %s", a.Host.Name, strings.TrimSuffix(text.Count(len(nodes), "broker")+": "+text.List(nodes, 9), ": "))
	}
	if len(nodes) == 0 && a.needsNodes() {
		return passedOver("not needed: " + a.Host.Name + " holds no broker")
	}
	a.task = a.on(nodes)
	return nil
}

func (a *attempt) listBrokers(ctx context.Context) (nodes []string, err error) {
	output, err := nodecmd.Runner{ReadOnly: a.session.ReadOnly()}.Stdout(ctx, a.bounded(time.Minute), a.Host.From)
	if err != nil {
		return nil, err
	}
	names, err := nodeNames(ctx, a.session)
	if err != nil {
		return nil, err
	}
	for word := range strings.FieldsSeq(output) {
		node, err := cluster.ResolveNode(names, path.Base(word)) // kubectl prints pod/NAME
		if err != nil || !safeName.MatchString(node) {
			return nil, fmt.Errorf("%s printed %q, which is not one of %s; make it list only this cluster's brokers", a.Host.From[0], word, text.List(names, 9))
		}
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
