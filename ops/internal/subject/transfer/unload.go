package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Load is what is known of messages that come from a file, and so from no queue.
type Load struct {
	Messages int64
	// Bytes and Largest are of their bodies.
	Bytes, Largest int64
	// Expiring have an expiration of their own, of which Soonest is the shortest.
	Expiring int64
	Soonest  time.Duration
}

var (
	ownExpirations = warning(checkExpires, "Messages have expirations of their own, which start again on arrival", "", "")
	mayBeRefused   = warning("message-size",
		"RabbitMQ 4 takes messages of up to 16 MiB by default; any that it refuses will be named by line", "", "")
)

// CheckLoad is Check for the destination of a Load, which must exist.
func CheckLoad(p *plan.Plan, o plan.Observation, id cluster.QueueID, load Load) {
	c := newChecker(p, o)
	if !c.require(plan.Main) {
		return
	}
	to := c.end(plan.Main, id)
	from := end{Queue: &cluster.Queue{Ready: cluster.Known(load.Messages)}, side: to.side}
	from.detail.Bytes = cluster.Known(load.Bytes)
	c.checkDestination(Move{To: id}, from, to)
	if load.Expiring > 0 && to.Type != cluster.Stream {
		c.add(ownExpirations, id, "%s, the soonest after %s", text.Count(load.Expiring, "message"),
			milliseconds(load.Soonest.Milliseconds()))
	}
	if load.Largest > defaultMaxSize && to.side.Overview.Version.AtLeast(4, 0, 0) {
		c.add(mayBeRefused, id, "the largest has %s", text.Bytes(load.Largest))
	}
	p.Check(c.checks...)
	c.passIfKept()
}

// Unload is Move for the messages of a list. In the account they are taken when they arrive, and left until then.
func Unload(
	ctx context.Context, env *run.Env, list *mover.List, id cluster.QueueID, rate float64,
) (status mover.Status, err error) {
	b, err := openBalance(ctx, env, env.Conn, id)
	if err != nil {
		return status, err
	}
	job, err := Move{To: id, Rate: rate}.job(ctx, env, b)
	if err != nil {
		return status, err
	}
	to := Destination{Conn: env.Conn, Vhost: id.Vhost}
	if err := to.connect(ctx, &ledger{env: env, destinations: map[string]*balance{id.Name: b}}, &job); err != nil {
		return status, err
	}
	from := cluster.QueueID{Vhost: id.Vhost, Name: cluster.RecordPrefix + env.RunID} // its inlets are this run's own
	job.Source.Vhost, job.Source.Queue, job.Patience = from.Vhost, from.Name, env.Limit(2*time.Minute)
	filter := progressFilter{env: env}
	job.Report = func(s mover.Status) { filter.show("restoring", s, job) }
	status, err = list.Run(ctx, job)
	stopped := run.Stopped(ctx, err)
	warnOfMishaps(env, from, job, status)

	after, cancel := context.WithTimeout(context.WithoutCancel(ctx), accountLimit)
	defer cancel()
	to.removeInlets(after, env, from)
	end, unchecked := b.close(after, change{added: status.Moved, mayDrop: dropsAccepted(env.Plan, id)})
	shortfall := env.Account(plan.Entry{QueueID: id, To: id.String(), Tally: plan.Tally{
		Taken: status.Moved, Arrived: status.Moved - min(end.missing, status.Moved), Left: list.Left(), Missing: end.missing,
	}})
	if unchecked != nil {
		unchecked = text.Fail(run.ErrUnknown, "it could not be checked against the broker's counts: %w", unchecked)
	}
	if err == nil || stopped {
		return status, cmp.Or(shortfall, err, unchecked)
	}
	switch {
	case errors.Is(err, amqp.ErrRejected), errors.Is(err, mover.ErrFull):
		err = fmt.Errorf("%s is at its length limit; make room there", id)
	case errors.Is(err, amqp.ErrDenied):
		err = fmt.Errorf("%w; warren's user must %s", err, rightsAtDestination)
	}
	return status, fmt.Errorf("%w. `warren resume %s` sends the other %s", err, env.RunID,
		text.Count(list.Left(), "message"))
}
