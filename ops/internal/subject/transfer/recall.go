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
	var levels []string
	for _, name := range celery.LevelNames(r.Prefix) {
		if _, ok := s.Queue(cluster.QueueID{Vhost: r.Vhost, Name: name}); ok {
			levels = append(levels, name)
		}
	}
	from, err := Endpoint(ctx, env.Conn, r.Vhost)
	if err != nil {
		return err
	}
	to := Destination{Conn: cmp.Or(env.Cluster(r.ToRole), env.Conn), Vhost: r.ToVhost}
	sweeper := sweeper{env: env, from: from, to: to, levels: levels, left: map[string]int64{}, job: mover.Job{
		To: "vhost " + r.ToVhost, BacklogOnly: true,
		Transform: celery.Recall(cluster.NewRouter(s), r.Vhost, r.Prefix, r.Queues),
	}}
	return sweeper.run(ctx)
}

type sweeper struct {
	env    *run.Env
	from   amqp.Endpoint
	to     Destination
	levels []string
	job    mover.Job

	left  map[string]int64 // by level, the tasks for other queues
	taken int64
}

func (s *sweeper) run(ctx context.Context) error {
	// A task between two levels is in the count of neither, so one empty sweep proves little.
	const emptySweeps, mostSweeps = 2, 100
	for sweeps, empty := 0, 0; empty < emptySweeps; sweeps++ {
		if sweeps == mostSweeps {
			return run.Mark(run.ErrWaiting,
				"delayed tasks keep arriving in vhost %s; stop its producers and workers, and run this again", s.from.Vhost)
		}
		before := s.taken
		if err := cmp.Or(s.sweep(ctx), run.Pause(ctx, 250*time.Millisecond)); err != nil {
			return err
		}
		if empty++; s.taken > before {
			empty = 0
		}
	}
	var left int64
	for _, n := range s.left {
		left += n
	}
	if left > 0 {
		s.env.Warn("%s for other queues %s in the delay levels of vhost %s",
			text.Count(left, "task"), text.Agree(left, "stays", "stay"), s.from.Vhost)
	}
	return nil
}

func (s *sweeper) sweep(ctx context.Context) error {
	depths, err := s.from.CountAll(ctx, s.levels...)
	if err != nil {
		return err
	}
	for _, level := range s.levels {
		if ready := depths[level].Ready; ready == 0 || ready == s.left[level] {
			s.left[level] = ready
			continue
		}
		status, err := carry(ctx, s.env, cluster.QueueID{Vhost: s.from.Vhost, Name: level}, &s.to, s.job)
		s.left[level], s.taken = status.Left, s.taken+status.Taken()
		s.env.Count("moved", status.Moved)
		s.env.Count("recalled", status.Moved)
		s.env.Count("parked", status.Parked)
		if err != nil {
			return err
		}
	}
	return nil
}
