package runbook

import (
	"context"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// settledUptime is well above the 5 s by which a reported uptime trails, so that an old one cannot pass for a new one.
	settledUptime = 15 * time.Second
	// stirLimit is how long a node may stay untouched, after a command that warren lost sight of, before it asks.
	stirLimit = 20 * time.Second
)

// restart has the step's nodes restarted, by command or by hand, and judges that by their uptime alone.
func (a *attempt) restart(ctx context.Context) error {
	if !a.memo.Sent.IsZero() {
		repeat, err := a.mustRepeat(ctx)
		if err != nil {
			return err
		}
		if !repeat {
			return a.awaitRestart(ctx)
		}
	}
	if err := a.prepareRestart(ctx); err != nil {
		return err
	}
	if len(a.Command) == 0 {
		a.memo.Sent = time.Now()
		if err := a.save(); err != nil {
			return err
		}
	} else if err := a.start(ctx); err != nil {
		return err
	}
	return a.awaitRestart(ctx)
}

// mustRepeat judges a restart that an earlier attempt began.
func (a *attempt) mustRepeat(ctx context.Context) (repeat bool, err error) {
	if len(a.Command) == 0 {
		return false, nil
	}
	err = a.poll(ctx, stirLimit, time.Second, func() error {
		s, err := a.readNodes(ctx)
		if err != nil {
			return err
		}
		switch restarted, untouched := a.restarted(s); {
		case restarted == len(a.Restarts):
		case a.again || a.memo.Failed:
			repeat = true
		case untouched == len(a.Restarts) && !a.memo.Ended && !nodecmd.Alive(a.memo.PID):
			return notYet{a.inDoubt("warren did not see " + a.Command[0] + " end, and " + text.List(a.Restarts, 9) + " has not restarted")}
		}
		return nil
	})
	if p, ok := err.(*pause); ok && p.outcome == plan.Unknown && a.memo.PID == 0 { //nolint:errorlint // poll returns it bare
		return true, nil // the command was never seen to start, and nothing has stirred since
	}
	return repeat, err
}

// prepareRestart checks that the nodes may stop now, and notes their uptimes.
func (a *attempt) prepareRestart(ctx context.Context) error {
	var running []string
	err := a.poll(ctx, a.limit(), time.Second, func() error {
		s, err := a.readNodes(ctx)
		if err != nil {
			return err
		}
		running, a.memo.Uptimes = nil, map[string]time.Duration{}
		for _, name := range a.Restarts {
			node, _ := s.Node(name)
			if node.Running && node.Uptime.Value < settledUptime {
				return notYet{&pause{outcome: plan.Paused, why: name + " has only just started"}}
			}
			if a.memo.Uptimes[name] = node.Uptime.Value; node.Running {
				running = append(running, name)
			}
		}
		return nil
	})
	if err != nil || len(running) == 0 {
		return err
	}
	// A drained node too: it still holds mirrors and a vote in the metadata store, and its drain may be hours old.
	return a.await(ctx, settleLimit, task{Subject: "safe-to-stop", With: actions.Args{"node": running}})
}

func (a *attempt) awaitRestart(ctx context.Context) error {
	if len(a.Command) == 0 {
		a.log("By hand: %s", a.Manual)
	}
	return a.poll(ctx, a.limit(), time.Second, func() error {
		s, err := a.readNodes(ctx)
		if err != nil {
			return err
		}
		restarted, untouched := a.restarted(s)
		state := "is not back yet"
		switch len(a.Restarts) {
		case restarted:
			return nil
		case untouched:
			state = "has not restarted yet"
		}
		return notYet{&pause{outcome: plan.Paused, why: text.List(a.Restarts, 9) + " " + state}}
	})
}

// restarted counts the nodes that have booted since the step began, and those that have
// surely not. The rest are down, or in the first seconds, for which no uptime is reported.
func (a *attempt) restarted(s *cluster.Snapshot) (restarted, untouched int) {
	for _, name := range a.Restarts {
		switch node, _ := s.Node(name); {
		case !node.Running || !node.Uptime.Known:
		case node.Uptime.Value <= time.Since(a.memo.Sent) && node.Uptime.Value != a.memo.Uptimes[name] && !node.Drained:
			restarted++
		default:
			untouched++
		}
	}
	return restarted, untouched
}

// readNodes fails with notYet, since the node that restarts may be the one that answers.
func (a *attempt) readNodes(ctx context.Context) (*cluster.Snapshot, error) {
	s, err := a.session.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartNodes}})
	if err == nil {
		err = s.Missing(cluster.PartNodes)
	}
	if err != nil {
		return nil, notYet{&pause{outcome: plan.Paused, why: text.Error(err)}}
	}
	return s, nil
}
