package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// A batch saves the tool's start-up time, and must fit one argument of a command, also when quoted for ssh.
	batchMoves = 200
	batchBytes = 60 << 10
	rounds     = 4
	// settleLimit is how long moved leaders get to show before they are moved again.
	settleLimit = 5 * time.Second
)

type leaderMove struct {
	Queue cluster.QueueID `json:"queue"`
	From  string          `json:"from"`
	To    string          `json:"to"`
}

type moveLeaders struct {
	Moves []leaderMove `json:"moves"`
	// MayAskBroker allows the broker's rebalance where the internal function is missing.
	MayAskBroker bool `json:"may_ask_broker,omitzero"`
}

func leaderLanes(moves []leaderMove, wholeCluster bool) (lanes []plan.Lane) {
	for len(moves) > 0 {
		var back []leaderMove
		for size := 0; len(back) < min(len(moves), batchMoves) && size < batchBytes; {
			m := moves[len(back)]
			back, size = append(back, leaderMove{m.Queue, m.To, m.From}), size+len(m.term())
		}
		batch, count := moves[:len(back)], text.Count(len(back), "leader")
		step := plan.NewStep(plan.Main, "Move "+count, moveLeaders{batch, wholeCluster}).
			UndoneBy(plan.NewStep(plan.Main, "Move "+count+" back", moveLeaders{Moves: back}))
		subject := batch[0].Queue.String()
		if len(batch) > 1 {
			subject += fmt.Sprintf(" and %d more", len(batch)-1)
		}
		lanes, moves = append(lanes, plan.Lane{Subject: subject, Steps: []plan.Step{step}}), moves[len(batch):]
	}
	return lanes
}

func eval(ctx context.Context, env *run.Env, node, expression string) (string, error) {
	return env.Tools.Tool(ctx, env.Limit(run.ToolLimit), node, "rabbitmqctl", "eval", expression)
}

func (m leaderMove) term() string {
	return "{" + text.ErlangBinary(m.Queue.Vhost) + "," + text.ErlangBinary(m.Queue.Name) + "," +
		text.ErlangBinary(m.To) + "}"
}

func transferExpression(moves []leaderMove) string {
	return "[rabbit_quorum_queue:transfer_leadership(Q, binary_to_atom(To, utf8)) || {V, N, To} <- [" +
		strings.Join(slice.Map(moves, leaderMove.term), ",") +
		"], {ok, Q} <- [rabbit_amqqueue:lookup(rabbit_misc:r(V, queue, N))]], ok."
}

func (moveLeaders) Kind() string { return "move-leaders" }

func (s moveLeaders) Run(ctx context.Context, env *run.Env) error {
	if !env.Tools.Available() {
		return run.Refuse("moving single leaders needs --node-command")
	}
	pending, ready, err := pendingMoves(ctx, env, s.Moves)
	for round := 0; err == nil && len(pending) > 0 && round < rounds; round++ {
		total := int64(len(s.Moves))
		env.Progress("moving leaders", plan.Progress{Done: total - int64(len(pending)), Total: total, Unit: "leader"})
		if len(ready) > 0 {
			output, err := eval(context.WithoutCancel(ctx), env, ready[0].To, transferExpression(ready))
			if err != nil && strings.Contains(output, "undef") && s.MayAskBroker {
				env.Warn("This broker cannot move single leaders, so its own rebalance was used")
				return brokerRebalance{}.Run(ctx, env)
			}
			if err != nil {
				return err
			}
		}
		err = env.Until(ctx, settleLimit, "the leaders to move", func(ctx context.Context) (bool, error) {
			still, next, err := pendingMoves(ctx, env, pending)
			if err == nil {
				pending, ready = still, next
			}
			return len(pending) == 0, err
		})
		if errors.Is(err, run.ErrTimedOut) {
			err = nil
		}
	}
	if err != nil || len(pending) == 0 {
		return err
	}
	names := slice.Map(pending, func(m leaderMove) string { return m.Queue.String() })
	return fmt.Errorf("%s did not move: %s", text.Count(len(pending), "leader"), text.List(names, 5))
}

// pendingMoves lists those that have not happened, and of them those whose target has caught up and so can win a vote.
func pendingMoves(ctx context.Context, env *run.Env, moves []leaderMove) (pending, ready []leaderMove, err error) {
	readings := make([]reading, len(moves))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(broker.Concurrency)
	for i, m := range moves {
		group.Go(func() (err error) {
			if readings[i], err = readQueue(ctx, env, m.Queue); errors.Is(err, broker.ErrNotFound) {
				readings[i].leader, err = m.To, nil // a queue that is gone needs no leader
			}
			return err
		})
	}
	err = group.Wait()
	for i, r := range readings {
		if r.leader == moves[i].To {
			continue
		}
		pending = append(pending, moves[i])
		if o, _ := r.objectToChange(); o == nil && slices.Contains(r.live, moves[i].To) {
			ready = append(ready, moves[i])
		}
	}
	return pending, ready, err
}
