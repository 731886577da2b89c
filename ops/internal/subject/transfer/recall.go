package transfer

import (
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Recall takes waiting tasks out of the delay levels of Vhost, with their ETA, to classic queues in ToVhost.
// A task can fall due meanwhile, so move the queues of Vhost themselves after this.
type Recall struct {
	Vhost, Prefix, ToVhost string
	// ToRole is the cluster of ToVhost. Empty is the step's.
	ToRole plan.Role
	// Queues maps the queue that a task is bound for to the one that gets it. Tasks for others stay.
	Queues map[string]string
}

// Run sweeps the levels, downwards as tasks travel, until sweeps find nothing.
func (r Recall) Run(ctx context.Context, env *run.Env) error {
	s, err := steps.Observe(ctx, env.Conn, r.Vhost, celery.Parts...)
	if err != nil {
		return err
	}
	from, err := Endpoint(ctx, env.Conn, r.Vhost)
	if err != nil {
		return err
	}
	job := mover.Job{
		To: "vhost " + r.ToVhost, BacklogOnly: true,
		Transform: celery.Recall(cluster.NewRouter(s), r.Vhost, r.Prefix, r.Queues),
	}
	levels := celery.DeclaredLevels(s, r.Vhost, r.Prefix)
	others := map[string]int64{} // by level, the tasks for other queues
	// A task between two levels is in the count of neither, so one empty sweep proves little.
	const emptySweeps, mostSweeps = 2, 100
	for sweeps, empty := 0, 0; empty < emptySweeps; sweeps++ {
		if sweeps == mostSweeps {
			return text.Fail(run.ErrWaiting,
				"delayed tasks keep arriving in vhost %s; stop its producers and workers, and run this again", r.Vhost)
		}
		taken, err := r.sweep(ctx, env, from, job, levels, others)
		if err := cmp.Or(err, run.Pause(ctx, 250*time.Millisecond)); err != nil {
			return err
		}
		if empty++; taken > 0 {
			empty = 0
		}
	}
	var left int64
	for _, n := range others {
		left += n
	}
	if left > 0 {
		env.Warn("%s for other queues %s in the delay levels of vhost %s",
			text.Count(left, "task"), text.Agree(left, "stays", "stay"), r.Vhost)
	}
	return nil
}

func (r Recall) sweep(
	ctx context.Context, env *run.Env, from amqp.Endpoint, job mover.Job, levels []string, others map[string]int64,
) (taken int64, err error) {
	depths, err := from.CountAll(ctx, levels...)
	if err != nil {
		return 0, err
	}
	to := Destination{Conn: env.Cluster(r.ToRole), Vhost: r.ToVhost}
	for _, level := range levels {
		if ready := depths[level].Ready; ready == 0 || ready == others[level] {
			others[level] = ready
			continue
		}
		status, err := carry(ctx, env, cluster.QueueID{Vhost: r.Vhost, Name: level}, &to, job, nil)
		others[level], taken = status.Left, taken+status.Taken()
		env.Count("moved", status.Moved)
		env.Count("recalled", status.Moved)
		env.Count("parked", status.Parked)
		if err != nil {
			return taken, err
		}
	}
	return taken, nil
}
