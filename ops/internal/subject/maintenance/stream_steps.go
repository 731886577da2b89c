package maintenance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const copyLimit = 6 * time.Hour

func init() {
	run.Register[addReplica]()
	run.Register[deleteReplica]()
}

type replica struct {
	cluster.QueueID
	Node string `json:"node"`
}

type replicaState struct {
	Node      string             `json:"node"`
	Role      string             `json:"role"`
	Offset    cluster.Opt[int64] `json:"offset"`
	Committed cluster.Opt[int64] `json:"committed_offset"`
}

func (r replica) tool(ctx context.Context, env *run.Env, command string, args ...string) (string, error) {
	via, err := anyServing(ctx, env)
	if err != nil {
		return "", err
	}
	args = append([]string{command, "--vhost=" + r.Vhost}, args...)
	return env.Tools.Tool(ctx, env.Limit(run.ToolLimit), via, "rabbitmq-streams", args...)
}

func (r replica) exists(ctx context.Context, env *run.Env) (bool, error) {
	q, err := env.Broker.Queue(ctx, r.QueueID)
	if err == nil && len(q.Members) == 0 {
		err = fmt.Errorf("the broker lists no replica of %s", r.QueueID)
	}
	return q.HasMember(r.Node), err
}

// awaitCopies waits until enough says that the replicas which hold all that was committed at the first reading will do.
// Under traffic no replica reads level with the writer, so the mark does not move.
func (r replica) awaitCopies(
	ctx context.Context, env *run.Env, limit time.Duration, enough func(all, caughtUp []string) bool,
) error {
	var mark cluster.Opt[int64]
	what := "the replicas of " + r.QueueID.String() + " to catch up"
	return env.Until(ctx, limit, what, func(ctx context.Context) (bool, error) {
		output, err := r.tool(ctx, env, "stream_status", "--formatter=json", "--", r.Name)
		if err != nil {
			return false, err
		}
		var states []replicaState
		// A login banner or a warning of the runtime may come first.
		_, rows, _ := strings.Cut("\n"+output, "\n[\n")
		if err := json.NewDecoder(strings.NewReader("[" + rows)).Decode(&states); err != nil {
			return false, fmt.Errorf("rabbitmq-streams stream_status gave no list of replicas: %w", err)
		}
		if i := slices.IndexFunc(states, func(s replicaState) bool { return s.Role == "writer" }); i >= 0 && !mark.Known {
			mark = states[i].Committed
		}
		var all, caughtUp []string
		for _, s := range states {
			if all = append(all, s.Node); mark.Known && s.Offset.Known && s.Offset.Value >= mark.Value {
				caughtUp = append(caughtUp, s.Node)
			} else if s.Node == r.Node {
				progress := plan.Progress{Done: s.Offset.Value + 1, Total: mark.Value + 1, Unit: "message"}
				env.Progress("catching up on "+r.Node, progress)
			}
		}
		return enough(all, caughtUp), nil
	})
}

type addReplica struct{ replica }

func addReplicaStep(id cluster.QueueID, node string) plan.Step {
	return plan.NewStep(plan.Main, "Add a replica on "+node, addReplica{replica{id, node}})
}

func (addReplica) Kind() string { return "add-stream-replica" }

func (s addReplica) Done(ctx context.Context, env *run.Env) (bool, error) { return s.exists(ctx, env) }

func (s addReplica) Do(ctx context.Context, env *run.Env) error {
	output, err := s.tool(ctx, env, "add_replica", "--", s.Name, s.Node)
	if err != nil && strings.Contains(output, "out_of_sync_replica") {
		return text.Fail(run.ErrAgain, "another replica has not caught up: %w", err)
	}
	return err
}

func (s addReplica) Verify(ctx context.Context, env *run.Env) error {
	if err := env.Until(ctx, settleLimit, "the new replica to show", isDone(env, s)); err != nil {
		return err
	}
	return s.awaitCopies(ctx, env, copyLimit, func(_, caughtUp []string) bool { return slices.Contains(caughtUp, s.Node) })
}

type deleteReplica struct{ replica }

func deleteReplicaStep(id cluster.QueueID, node string) plan.Step {
	return plan.NewStep(plan.Main, "Delete the replica on "+node, deleteReplica{replica{id, node}})
}

func (deleteReplica) Kind() string { return "delete-stream-replica" }

func (s deleteReplica) Done(ctx context.Context, env *run.Env) (bool, error) {
	exists, err := s.exists(ctx, env)
	return !exists && err == nil, err
}

// Precheck makes sure that a majority of the replicas that stay holds every confirmed message.
func (s deleteReplica) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	if done, err := s.Done(ctx, env); done || err != nil {
		return done, err
	}
	stays := func(node string) bool { return node != s.Node }
	err := s.awaitCopies(ctx, env, settleLimit, func(all, caughtUp []string) bool {
		return slice.Count(caughtUp, stays) >= cluster.Majority(slice.Count(all, stays))
	})
	if errors.Is(err, run.ErrTimedOut) {
		return false, run.Refuse("%s would lose its majority: %w", s.QueueID, err)
	}
	return false, err
}

func (s deleteReplica) Do(ctx context.Context, env *run.Env) error {
	_, err := s.tool(ctx, env, "delete_replica", "--", s.Name, s.Node)
	return err
}
