package transfer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/mover"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/text"
)

// afterword bounds what is read and written once a move has ended, stopped or not.
const afterword = 10 * time.Second

// Run is the body of any step that moves messages out of a queue of its cluster.
// It completes job.Source, shows progress, keeps a follower's heartbeat, tells of
// what was parked, and counts "moved", "parked" and "remaining".
func Run(ctx context.Context, env *run.Env, from cluster.QueueID, job mover.Job) (mover.Status, error) {
	status, err := carry(ctx, env, from, job)
	env.Count("moved", status.Moved)
	env.Count("parked", status.Parked)
	if status.Remaining.Known {
		env.Count("remaining", status.Remaining.Value)
	}
	return status, err
}

func carry(ctx context.Context, env *run.Env, from cluster.QueueID, job mover.Job) (status mover.Status, err error) {
	if job.Source, err = readSource(ctx, env, from, job.Source.Parking); err != nil {
		return status, err
	}
	job.To = cmp.Or(job.To, "its destination")
	job.Patience = env.Limit(cmp.Or(job.Patience, 2*time.Minute))
	quota, err := openQuota(env, job.Limit)
	if err != nil || quota.spent() {
		return status, err
	}
	job.Limit -= quota.Taken

	heart, report, show := startHeartbeat(env, from, job), job.Report, narrator{env: env}
	job.Report = func(s mover.Status) {
		show.tell(doing(s, job), progress(s, job))
		heart.note(s)
		if report != nil {
			report(s)
		}
	}
	status, err = mover.Run(ctx, job)

	after, cancel := context.WithTimeout(context.WithoutCancel(ctx), afterword)
	defer cancel()
	stopped := ctx.Err() != nil && errors.Is(err, ctx.Err())
	if err != nil {
		status.Remaining = recount(after, job.Source)
	}
	tell(env, from, job, status)
	if err != nil && !stopped {
		err = advise(err, from, job, status)
	}
	heart.end(after, status, stopped, err)
	return status, cmp.Or(err, quota.close(env, status))
}

func readSource(ctx context.Context, env *run.Env, from cluster.QueueID, parking string) (mover.Source, error) {
	q, settings, err := readQueue(ctx, env.Conn, from)
	if err != nil {
		return mover.Source{}, err
	}
	if problem := Unmovable(&q); problem != "" {
		return mover.Source{}, run.Refuse("%s is %s", from, problem)
	}
	endpoint, err := Endpoint(ctx, env.Conn, from.Vhost)
	return mover.Source{
		Endpoint: endpoint, Queue: from.Name, Parking: cmp.Or(parking, mover.ParkingQueue(from.Name)),
		DeliveryLimit: settings.DeliveryLimit, Bounded: settings.Bounded(),
	}, err
}

// quota keeps a resumed move within the limit that was confirmed.
type quota struct {
	limit int64
	Taken int64 `json:"taken"`
	// Open is true while the mover runs, and so after a crash.
	Open bool `json:"open"`
}

func openQuota(env *run.Env, limit int64) (q quota, err error) {
	if q.limit = limit; limit == 0 {
		return q, nil
	}
	if env.Load(&q) && q.Open {
		return q, run.Refuse("warren was killed during this move, so how much of its limit of %s is used is not known; look at both queues, and start a new move", text.Number(limit))
	}
	q.Open = !q.spent()
	return q, env.Save(q)
}

func (q quota) spent() bool { return q.limit > 0 && q.Taken >= q.limit }

func (q quota) close(env *run.Env, status mover.Status) error {
	if q.limit == 0 {
		return nil
	}
	return env.Save(quota{Taken: q.Taken + status.Taken()})
}

// recount waits for what the mover gave back to be counted again.
func recount(ctx context.Context, source mover.Source) (count cluster.Opt[int64]) {
	for range 5 {
		depth, err := source.Count(ctx, source.Queue)
		if err != nil || count == cluster.Known(depth.Ready) {
			break
		}
		count = cluster.Known(depth.Ready)
		_ = run.Pause(ctx, 100*time.Millisecond)
	}
	return count
}
