package runbook

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// settledUptime is well above the 5 s by which a reported uptime trails, so no old one passes for a new one.
	settledUptime = 15 * time.Second
	// untouchedLimit is how long a node may stay up, after a command that warren lost sight of, before it asks.
	untouchedLimit = 20 * time.Second
)

// restart has the step's nodes restarted, by command or by hand, and judges that by their uptime alone.
func (s commandStep) restart(ctx context.Context) error {
	if !s.saved.Sent.IsZero() {
		repeat, err := s.mustRepeat(ctx)
		if err != nil {
			return err
		}
		if !repeat {
			return s.awaitRestart(ctx)
		}
	}
	if err := s.prepareRestart(ctx); err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.awaitRestart(ctx)
}

// mustRepeat judges a restart that an earlier attempt began.
func (s commandStep) mustRepeat(ctx context.Context) (repeat bool, err error) {
	if len(s.Command) == 0 {
		return false, nil
	}
	err = s.pollNodes(ctx, untouchedLimit, func(nodes *cluster.Snapshot) error {
		switch restarted, untouched := s.restarted(nodes); {
		case restarted == len(s.Restarts):
		case s.again || s.saved.Failed:
			repeat = true
		case untouched == len(s.Restarts) && !s.saved.Ended && !nodecmd.Alive(s.saved.PID):
			names := text.List(s.Restarts, 9)
			return notYet{s.inDoubt("warren did not see " + s.Command[0] + " end, and " + names + " has not restarted")}
		}
		return nil
	})
	if p, ok := errors.AsType[*pause](err); ok && p.outcome == plan.Unknown && s.saved.PID == 0 {
		return true, nil // the command was never seen to start, and nothing has happened since
	}
	return repeat, err
}

// prepareRestart checks that the nodes may stop now, and notes their uptimes.
func (s commandStep) prepareRestart(ctx context.Context) error {
	var running []string
	err := s.pollNodes(ctx, s.limit(), func(nodes *cluster.Snapshot) error {
		running, s.saved.Uptimes = nil, map[string]time.Duration{}
		for _, name := range s.Restarts {
			node, _ := nodes.Node(name)
			if node.Running && node.Uptime.Value < settledUptime {
				return notYet{&pause{outcome: plan.Paused, why: name + " has only just started"}}
			}
			if s.saved.Uptimes[name] = node.Uptime.Value; node.Running {
				running = append(running, name)
			}
		}
		return nil
	})
	if err != nil || len(running) == 0 {
		return err
	}
	// A drained node too: it still holds mirrors and a vote in the metadata store, and its drain may be hours old.
	return s.await(ctx, settleLimit, task{Subject: "safe-to-stop", With: command.Args{"node": running}})
}

func (s commandStep) awaitRestart(ctx context.Context) error {
	if len(s.Command) == 0 {
		s.logInstruction()
	}
	return s.pollNodes(ctx, s.limit(), func(nodes *cluster.Snapshot) error {
		restarted, untouched := s.restarted(nodes)
		state := "is not back yet"
		switch len(s.Restarts) {
		case restarted:
			return nil
		case untouched:
			state = "has not restarted yet"
		}
		return notYet{&pause{outcome: plan.Paused, why: text.List(s.Restarts, 9) + " " + state}}
	})
}

// restarted counts the nodes that have booted since the step began, and those that have
// surely not. The rest are down, or in the first seconds, for which no uptime is reported.
func (s commandStep) restarted(nodes *cluster.Snapshot) (restarted, untouched int) {
	for _, name := range s.Restarts {
		switch node, _ := nodes.Node(name); {
		case !node.Running || !node.Uptime.Known:
		case node.Uptime.Value <= time.Since(s.saved.Sent) && node.Uptime.Value != s.saved.Uptimes[name] && !node.Drained:
			restarted++
		default:
			untouched++
		}
	}
	return restarted, untouched
}

// pollNodes is poll with a fresh reading of the nodes. It waits out a failure to read them,
// since the node that restarts may be the one that answers.
func (s commandStep) pollNodes(ctx context.Context, limit time.Duration, try func(*cluster.Snapshot) error) error {
	return s.poll(ctx, limit, time.Second, func() error {
		nodes, err := readMain(ctx, s.Session, cluster.PartNodes)
		if err != nil {
			return notYet{&pause{outcome: plan.Paused, why: text.Error(err)}}
		}
		return try(nodes)
	})
}
