package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/text"
)

// cleanupLimit bounds what is read and written once a move has ended, stopped or not.
const cleanupLimit = 10 * time.Second

// Run is the body of any step that moves messages out of a queue of its cluster. It completes job.Source, shows
// progress, keeps a follower's heartbeat, enters the move in the run's account, and counts "moved",
// "parked" and "remaining".
func Run(ctx context.Context, env *run.Env, from cluster.QueueID, job mover.Job) (mover.Status, error) {
	status, err := carry(ctx, env, from, nil, job, nil)
	count(env, status)
	return status, err
}

func count(env *run.Env, status mover.Status) {
	env.Count("moved", status.Moved)
	env.Count("parked", status.Parked)
	if status.Remaining.Known {
		env.Count("remaining", status.Remaining.Value)
	}
}

// carry takes a nil destination for a job that has a sink of its own, and a nil sifting for one that takes all.
func carry(
	ctx context.Context, env *run.Env, from cluster.QueueID, to *Destination, job mover.Job, sift *sifting,
) (status mover.Status, err error) {
	account := &ledger{env: env, destinations: map[string]*balance{}}
	if err := awaitLeftover(ctx, env, from); err != nil {
		return status, err
	}
	if job.Source, err = account.openSource(ctx, from, job.Source.Parking); err != nil {
		return status, err
	}
	if sift != nil {
		if err := sift.fit(ctx, account.source, &job); err != nil {
			return status, err
		}
	}
	t := transport{ledger: account}
	if to != nil {
		if to.move != nil {
			t.shovel = &shovel{Move: *to.move, ledger: account, to: to.queue}
		}
		if err := to.connect(ctx, account, &job); err != nil {
			return status, err
		}
	}
	if job.Open != nil {
		job.To = cmp.Or(job.To, "its destination")
	}
	job.Patience = env.Limit(cmp.Or(job.Patience, 2*time.Minute))
	limit := job.Limit
	if job.Copies { // each attempt starts again
		limit = 0
	}
	quota, err := openQuota(env, limit)
	if err != nil || quota.spent() {
		return status, err
	}
	if job.Limit -= quota.Taken; sift != nil && sift.most > 0 {
		job.Limit = min(cmp.Or(job.Limit, sift.most), sift.most)
	}

	doing := "moving"
	if job.Chooses != nil {
		doing = "examining"
	}
	heartbeat, report, filter := startHeartbeat(env, from, job), job.Report, progressFilter{env: env}
	job.Report = func(s mover.Status) {
		filter.show(doing, s, job)
		heartbeat.note(s)
		if report != nil {
			report(s)
		}
	}
	t.job = job
	// Made first where it will be needed, since a kill while a message is in hand counts as its return.
	if job.Source.Waiting != "" && job.Chooses != nil && sift.most == 0 && account.source.before.Ready.Value > 0 {
		err = job.Source.BeforeWaiting(ctx)
	}
	if err == nil {
		status, err = t.run(ctx)
	}
	stopped, unsaved := run.Stopped(ctx, err), quota.close(env, status)
	warnOfMishaps(env, from, job, status)
	var stranded error
	if sift != nil {
		account.lost = sift.others.lost(ctx, status.Aside)
		account.waiting, stranded = sift.others.putBack(ctx, account.source)
	}
	left, shortfall := account.close(ctx, job.To, status)
	status.Remaining = cmp.Or(left.Ready, status.Remaining)
	// A plain move says so itself, and one that is repeated would have the first word stand.
	sole := sift != nil || to == nil
	if n := left.Held.Value; n > 0 && err == nil && sole && account.source.mayDelay() &&
		(job.Limit == 0 || job.Used(status) < job.Limit) {
		env.Conclude("Done, but for %s that %s is delaying for a retry; run this again when %s due",
			text.Count(n, "message"), from, text.Agree(n, "it is", "they are"))
	}
	if n := status.Remaining.Value - status.Left; n > 0 && err == nil && job.BacklogOnly && job.Limit == 0 &&
		status.InDoubt > 0 { // a classic queue that crashed can deliver any number again
		env.Conclude("Done, but a link was lost, and %s in %s may be from before the run; run this again for those",
			text.Count(n, "message"), from)
	}
	if err != nil && !stopped && !errors.Is(err, run.ErrRefused) && !errors.Is(err, run.ErrUnknown) {
		err = advise(err, from, job, status)
	}

	after, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	heartbeat.end(after, status, stopped, err)
	if to != nil {
		to.removeInlets(after, env, from)
	}
	if status.Renewed > 0 {
		Destination{Conn: env.Conn, Vhost: from.Vhost}.removeInlets(after, env, from)
	}
	if stranded != nil {
		if err != nil && !stopped {
			env.Warn("%s", text.Error(err))
		}
		return status, cmp.Or(shortfall, stranded)
	}
	if stopped && errors.Is(shortfall, run.ErrUnknown) {
		env.Warn("%s", text.Error(shortfall))
	} else if stopped && shortfall != nil {
		return status, shortfall
	}
	return status, cmp.Or(err, shortfall, unsaved)
}

func (l *ledger) openSource(
	ctx context.Context, from cluster.QueueID, parking string,
) (source mover.Source, err error) {
	if l.source, err = openBalance(ctx, l.env, l.env.Conn, from); err != nil {
		return source, err
	}
	if problem := Unmovable(&l.source.Queue); problem != "" {
		return source, run.Refuse("%s is %s", from, problem)
	}
	endpoint, err := Endpoint(ctx, l.env.Conn, from.Vhost)
	parking = cmp.Or(parking, mover.ParkingQueue(from.Name))
	return mover.Source{
		Endpoint: endpoint, Queue: from.Name, DeliveryLimit: l.source.DeliveryLimit, Bounded: l.source.Bounded(),
		Classic: l.source.Type == cluster.Classic, Parking: parking, BeforeParking: func(ctx context.Context) error {
			return l.openParking(ctx, cluster.QueueID{Vhost: from.Vhost, Name: parking})
		},
	}, err
}

// openParking refuses a queue that could drop what is parked, which then stays in the source.
func (l *ledger) openParking(ctx context.Context, id cluster.QueueID) error {
	if l.parking != nil {
		return nil
	}
	s, err := steps.Observe(ctx, l.env.Conn, id.Vhost, cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies)
	if err != nil {
		return err
	}
	own, threat := judgeParking(s, id)
	if threat != "" {
		return mover.Fatal(
			fmt.Errorf("it could be dropped there (%s); exempt that queue, or name another with --parking-queue", threat))
	}
	if own {
		if err := l.env.Do(ctx, steps.Shelter(l.env.Role(), id)); err != nil {
			return mover.Fatal(err)
		}
	}
	l.parking, err = openBalance(ctx, l.env, l.env.Conn, id)
	return err
}

// judgeParking says whether a parking queue is warren's to exempt from policies, and what could
// still drop messages there.
func judgeParking(s *cluster.Snapshot, id cluster.QueueID) (own bool, threat string) {
	q, exists := s.Queue(id)
	if !exists || strings.HasPrefix(id.Name, mover.ParkingPrefix) {
		_, threat = steps.WithShelter(s, id)
		return true, threat
	}
	return false, steps.Threat(s, q)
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
		return q, run.Refuse("warren was killed during this move, so how much of its limit of %s is used is not known; "+
			"look at both queues, and start a new move", text.Number(limit))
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
