package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	settleLimit = time.Minute
	// restartLimit is how long members get to start before the revive is repeated.
	restartLimit = 15 * time.Second
	revives      = 3
)

func init() {
	run.Register[drain]()
	run.Register[revive]()
}

func isDrained(ctx context.Context, env *run.Env, name string) (bool, error) {
	node, err := readNode(ctx, env, name)
	if err == nil && !node.Running {
		err = fmt.Errorf("%s is down", name)
	}
	return err == nil && node.Drained, err
}

func isDone(env *run.Env, step run.Change) run.Condition {
	return func(ctx context.Context) (bool, error) { return step.Done(ctx, env) }
}

type drain struct {
	Node string        `json:"node"`
	Wait time.Duration `json:"wait,omitzero"`
}

func drainStep(node string, wait time.Duration) plan.Step {
	return plan.NewStep(plan.Main, "Drain "+node, drain{node, wait})
}

func (drain) Kind() string { return "drain" }

func (s drain) Done(ctx context.Context, env *run.Env) (bool, error) {
	return isDrained(ctx, env, s.Node)
}

func (s drain) Precheck(ctx context.Context, env *run.Env) (done bool, err error) {
	var blocked string
	err = env.Until(ctx, s.Wait, "it to be safe", func(ctx context.Context) (bool, error) {
		now, err := readForStop(ctx, env, s.Node)
		if err != nil {
			return false, err
		}
		node, _ := now.Node(s.Node)
		if !node.Running {
			return false, run.Refuse("%s is down", s.Node)
		}
		blocks := unaccepted(env, stopChecks(now, s.Node))
		if done = node.Drained; done || len(blocks) == 0 {
			return true, nil
		}
		if blocked = blocks[0].Brief(); s.Wait == 0 || !blocks[0].Transient {
			return false, run.Refuse("%s", blocked)
		}
		env.Progress("waiting: "+blocked, plan.Progress{})
		return false, nil
	})
	if errors.Is(err, run.ErrTimedOut) && blocked != "" {
		return false, run.Refuse("it was still not safe after %s: %s", text.Duration(s.Wait), blocked)
	}
	return done, err
}

func (s drain) Do(ctx context.Context, env *run.Env) error {
	env.Broker.Leave(s.Node)
	return env.Tool(ctx, isDone(env, s), s.Node, "rabbitmq-upgrade", "drain")
}

func (s drain) Verify(ctx context.Context, env *run.Env) error {
	return env.Until(ctx, settleLimit, s.Node+" to be drained", func(ctx context.Context) (bool, error) {
		now, err := readStopParts(ctx, env)
		if err != nil {
			return false, err
		}
		if node, _ := now.Node(s.Node); !node.Drained {
			return false, errors.New("the broker does not show it as drained; check that the node command reaches this cluster")
		}
		led := quorumNames(now, func(q *cluster.Queue) bool { return q.Leader == s.Node && now.Health(q).Available() })
		if len(led) > 0 {
			return false, fmt.Errorf("it still leads %s", text.List(led, 3))
		}
		return true, nil
	})
}

type revive struct {
	Node string `json:"node"`
}

func reviveStep(node string) plan.Step { return plan.NewStep(plan.Main, "Revive "+node, revive{node}) }

func (revive) Kind() string { return "revive" }

func (s revive) Done(ctx context.Context, env *run.Env) (bool, error) {
	drained, err := isDrained(ctx, env, s.Node)
	return !drained && err == nil, err
}

func (s revive) Do(ctx context.Context, env *run.Env) error {
	return env.Tool(ctx, isDone(env, s), s.Node, "rabbitmq-upgrade", "revive")
}

// Verify sees every member run. The broker skips members that it still records
// as leaders on the node; a second revive starts them once another member leads.
func (s revive) Verify(ctx context.Context, env *run.Env) error {
	var unseen int
	allRunning := func(ctx context.Context) (bool, error) {
		now, err := readStopParts(ctx, env)
		if err == nil {
			now, err = env.Broker.Extend(ctx, now, raftWant(now, s.Node))
		}
		if err != nil {
			return false, err
		}
		if !now.Serving(s.Node) {
			return false, errors.New("the broker still shows it as drained; check that the node command reaches this cluster")
		}
		if stopped := stoppedMembers(now, s.Node); len(stopped) > 0 {
			return false, fmt.Errorf("the members of %s stay stopped; restart the node", text.List(stopped, 3))
		}
		members := quorumNames(now, func(q *cluster.Queue) bool { return q.HasMember(s.Node) })
		unseen = len(members) - len(RaftQueues(now, s.Node))
		return true, nil
	}
	err := env.Until(ctx, restartLimit, "every member to run", allRunning)
	for attempt := 1; errors.Is(err, run.ErrTimedOut) && attempt < revives; attempt++ {
		env.Note("Some members on %s did not start, so it is revived again", s.Node)
		if err = env.Tool(ctx, allRunning, s.Node, "rabbitmq-upgrade", "revive"); err == nil {
			err = env.Until(ctx, restartLimit, "every member to run", allRunning)
		}
	}
	if err == nil && unseen > 0 {
		env.Warn("The broker cannot report on %s there while another of their nodes is down", text.Count(unseen, "member"))
	}
	return err
}
