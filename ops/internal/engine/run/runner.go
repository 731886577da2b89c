package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	defaultLanes = broker.Concurrency
	// bytesInFlight bounds the backlog that is being copied at once. A larger lane runs alone.
	bytesInFlight = 512 << 20
)

type Runner struct {
	*Recorder
	Clusters map[plan.Role]*Conn
	Operator string
	// WaitLimit, if set, bounds every wait.
	WaitLimit time.Duration
}

type execution struct {
	Runner
	ctx      context.Context
	plan     *plan.Plan
	clusters map[plan.Role]*Conn
	// past is of the earlier attempts alone.
	past plan.History

	mu      sync.Mutex
	counts  map[string]int64
	account *plan.Account
	shared  map[string]any
	// conclusion, if a step gave one, is the summary of a run that is done.
	conclusion string
	reached    []string
}

// Run does the steps of p that the events of earlier attempts do not show as
// finished. When ctx ends it stops at the next safe point.
func (r Runner) Run(ctx context.Context, p *plan.Plan) plan.Result {
	x := &execution{
		Runner: r, ctx: ctx, plan: p, clusters: map[plan.Role]*Conn{}, past: plan.NewHistory(r.Earlier),
		counts: map[string]int64{}, shared: map[string]any{},
	}
	if err := x.pinClusters(ctx); err != nil {
		return plan.Result{Outcome: plan.Refused, Summary: text.Error(err)}
	}
	for _, event := range r.Earlier {
		var entry plan.Entry
		if event.Kind == plan.Accounted && json.Unmarshal(event.Data, &entry) == nil {
			x.enter(entry)
		}
	}
	var lanes []plan.LaneResult
	changed := len(r.Earlier) > 0
	for _, stage := range p.Stages {
		for i, end := range x.runStage(ctx, stage) {
			lanes, changed = append(lanes, end.result(stage, stage.Lanes[i])), changed || end.changed
		}
		if len(notDone(lanes)) > 0 {
			break
		}
	}
	result := sumUp(p, r.Journal.ID, lanes, changed)
	if result.Outcome == plan.Done {
		result.Summary = cmp.Or(x.conclusion, result.Summary)
		if x.account != nil && x.account.Parked > 0 {
			result.Summary = cmp.Or(x.conclusion, "Done") + "; " +
				text.CountVerb(x.account.Parked, "message", "could not be moved, and was", "could not be moved, and were") +
				" parked"
		}
	}
	if p.ErrorsOnly {
		result.Lanes = notDone(lanes)
	}
	result.Counts, result.Account, result.Queues = x.counts, x.account, x.reached
	if missing := x.account.Shortfall(); missing != "" && !strings.Contains(result.Summary, missing) {
		if result.Outcome == plan.Done {
			result.Summary = "Every step is done"
		}
		result.Outcome, result.Summary = plan.Failed, missing+". "+result.Summary
	}
	return result
}

func (x *execution) enter(entry plan.Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.account = cmp.Or(x.account, &plan.Account{})
	x.account.Add(entry)
}

// pinClusters refuses a cluster that is not the plan's. One that does not answer
// now is checked before its first write.
func (x *execution) pinClusters(ctx context.Context) error {
	for role, conn := range x.Clusters {
		pinned := *conn
		pinned.Broker = conn.Broker.Pinned(x.plan.Clusters[role].ID, x.plan.Clusters[role].Nodes)
		if err := pinned.Broker.ConfirmIdentity(ctx); errors.Is(err, broker.ErrOtherCluster) {
			return err
		}
		x.clusters[role] = &pinned
	}
	return nil
}

type laneEnd struct {
	changed bool
	err     error
	outcome plan.Outcome
}

func (x *execution) runStage(ctx context.Context, stage plan.Stage) []laneEnd {
	ends := make([]laneEnd, len(stage.Lanes))
	lanes, bytes := semaphore.NewWeighted(int64(cmp.Or(stage.Limit, defaultLanes))), semaphore.NewWeighted(bytesInFlight)
	var wg sync.WaitGroup
	for i, lane := range stage.Lanes {
		weight := min(lane.Bytes, bytesInFlight)
		if lanes.Acquire(ctx, 1) != nil || bytes.Acquire(ctx, weight) != nil {
			ends[i].outcome = plan.Stopped
			continue
		}
		wg.Go(func() {
			defer lanes.Release(1)
			defer bytes.Release(weight)
			ends[i] = x.runLane(ctx, lane)
		})
	}
	wg.Wait()
	if slices.ContainsFunc(ends, func(end laneEnd) bool { return end.outcome == plan.Unknown }) {
		for i, lane := range stage.Lanes {
			if ends[i].outcome == plan.Done && ends[i].changed {
				ends[i] = x.readBack(ctx, lane)
			}
		}
	}
	return ends
}

// readBack looks again at a lane's last change, after a node has gone silent. A node
// on Mnesia shows its own write before its peers have it, and can take it with it.
func (x *execution) readBack(ctx context.Context, lane plan.Lane) laneEnd {
	step := lane.Steps[len(lane.Steps)-1]
	args, _ := Decode(step)
	if change, ok := args.(Change); ok && !step.BestEffort {
		env := x.env(lane.Subject, step)
		if done, err := change.Done(ctx, env); err == nil && !done {
			err = text.Fail(ErrUnknown, "it was seen done, and no longer shows; `warren resume` does it again")
			return laneEnd{true, errors.Join(err, x.Record(env.event(plan.StepUnknown, text.Error(err)))), plan.Unknown}
		}
	}
	return laneEnd{changed: true, outcome: plan.Done}
}

func (x *execution) runLane(ctx context.Context, lane plan.Lane) (end laneEnd) {
	// A panic here would end the program with the terminal still raw.
	defer func() {
		if cause := recover(); cause != nil {
			end = laneEnd{true, text.Fail(ErrUnknown, "warren failed inside a step: %v", cause), plan.Unknown}
		}
	}()
	for _, step := range lane.Steps {
		if end.err = ctx.Err(); end.err != nil {
			break
		}
		changed, err := x.runStep(ctx, lane.Subject, step)
		if end.changed, end.err = end.changed || changed, err; err != nil {
			break
		}
	}
	switch err := end.err; {
	case err == nil:
		end.outcome = plan.Done
	case Stopped(ctx, err):
		end.outcome, end.err = plan.Stopped, nil
	case errors.Is(err, ErrWaiting):
		end.outcome = plan.Waiting
	case errors.Is(err, ErrRefused), errors.Is(err, broker.ErrOtherCluster), errors.Is(err, broker.ErrReadOnly):
		end.outcome = plan.Refused
	case unknown(err):
		end.outcome = plan.Unknown
	default:
		end.outcome = plan.Failed
	}
	return end
}
