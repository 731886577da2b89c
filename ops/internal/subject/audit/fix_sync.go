package audit

import (
	"context"
	"net/http"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { run.Register[syncMirrors]() }

func synchronise(p *plan.Plan, s *cluster.Snapshot, r fixRequest) {
	var lanes []plan.Lane
	var paused []plan.Object
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Type != cluster.Classic || len(q.Unsynced) == 0 || !r.picks(q.Vhost, q.Name) {
			continue
		}
		step := plan.NewStep(plan.Main, "Synchronise the mirrors of "+q.Name, syncMirrors{q.QueueID})
		lanes = append(lanes, plan.Lane{Subject: q.String(), Steps: []plan.Step{step}})
		paused = append(paused, plan.About(q.QueueID, "to %s", text.List(q.Unsynced, 4)))
	}
	flagOrPass(p, plan.Check{
		ID: "queue-pauses", Verdict: plan.Warn, Objects: paused,
		Summary: text.CountVerb(len(paused), "queue", "takes and delivers nothing while it is",
			"take and deliver nothing while they are") + " copied, one at a time",
	}, "No such queue has a mirror that is not synchronised")
	p.Add("Synchronise", 1, lanes...)
	if len(lanes) > 0 {
		p.WayBack = "none is needed; `rabbitmqctl cancel_sync_queue` stops a copy that takes too long"
	}
}

// syncLimit is for a backlog of many gigabytes.
const syncLimit = 2 * time.Hour

type syncMirrors struct{ cluster.QueueID }

func (syncMirrors) Kind() string { return "sync-mirrors" }

func (s syncMirrors) Done(ctx context.Context, env *run.Env) (bool, error) {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	if err == nil && !q.Mirrored() {
		return false, run.Refuse("%s no longer has mirrors", s.QueueID)
	}
	return err == nil && len(q.Unsynced) == 0, err
}

func (s syncMirrors) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.Write(ctx, http.MethodPost, broker.Path("queues", s.Vhost, s.Name, "actions"),
		map[string]string{"action": "sync"})
}

func (s syncMirrors) Verify(ctx context.Context, env *run.Env) error {
	env.Progress("copying to the mirrors", plan.Progress{})
	return env.Until(ctx, syncLimit, "the mirrors of "+s.String(),
		func(ctx context.Context) (bool, error) { return s.Done(ctx, env) })
}
