package transfer

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/celery"
)

// Destination is the vhost into which a job publishes.
type Destination struct {
	Conn  *run.Conn
	Vhost string
	// Full, if set, decides anew for a message whose queue has no room under its length limit.
	Full func(m *amqp.Message, queue string) mover.Decision
	// move and its queue are set where all goes to one queue, so that the broker might do the job itself.
	move  *Move
	queue *balance
}

// Endpoint is the way into a vhost over AMQP, on the cluster that the plan was made for.
func Endpoint(ctx context.Context, conn *run.Conn, vhost string) (amqp.Endpoint, error) {
	if err := conn.Broker.ConfirmIdentity(ctx); err != nil {
		return amqp.Endpoint{}, err
	}
	return conn.AMQP(ctx, vhost)
}

// Deliver is Run for a job whose messages go to RabbitMQ. It opens the sink, and counts the queues that it sends to.
func Deliver(
	ctx context.Context, env *run.Env, from cluster.QueueID, to Destination, job mover.Job,
) (mover.Status, error) {
	status, err := carry(ctx, env, from, &to, job, nil)
	count(env, status)
	return status, err
}

// connect gives a job its sink, and has it open a balance for each queue before the first message goes there.
func (d Destination) connect(ctx context.Context, l *ledger, job *mover.Job) error {
	endpoint, err := Endpoint(ctx, d.Conn, d.Vhost)
	if err != nil {
		return err
	}
	if d.move != nil {
		l.destinations[d.move.To.Name] = d.queue
		if d.move.dropsExpired(d.queue.Settings) && passesOnExpired(l.source.Settings) {
			d.move.guardDelays(ctx, d.Conn, job)
		}
		if d.move.mayLoop(l.source.Settings, d.queue.Settings) {
			if err := guardCycles(ctx, d.queue, job); err != nil {
				return err
			}
		}
	}
	if job.CanFill == nil {
		job.CanFill = func(ctx context.Context, queue string) bool {
			return queue == "" || canFill(ctx, d.Conn, cluster.QueueID{Vhost: d.Vhost, Name: queue})
		}
	}
	next := job.Transform
	job.Open = mover.Into(endpoint)
	job.Transform = func(m *amqp.Message) (mover.Decision, error) {
		decision, err := next(m)
		if err != nil {
			return decision, err
		}
		return d.admit(context.WithoutCancel(ctx), l, m, decision)
	}
	return nil
}

// canFill reports whether a queue is up, and rejects messages at a length limit. If it cannot be read, its next
// rejection is judged again.
func canFill(ctx context.Context, conn *run.Conn, id cluster.QueueID) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	now, err := newBalance(ctx, conn, id)
	return err == nil && now.Reports() && now.rejects()
}

// admit fits a decision to the queue that it sends to.
func (d Destination) admit(
	ctx context.Context, l *ledger, m *amqp.Message, decision mover.Decision,
) (mover.Decision, error) {
	name := decision.Route.Queue
	if decision.Disposition != mover.Sent || name == "" {
		return decision, nil
	}
	b, err := l.destination(ctx, d.Conn, cluster.QueueID{Vhost: d.Vhost, Name: name})
	fits := true
	if err == nil && d.Full != nil {
		fits, err = b.reserve(ctx, l.env, m)
	}
	if err != nil {
		return decision, err
	} else if !fits {
		return d.admit(ctx, l, m, d.Full(m, name))
	}
	b.mayExpire = b.mayExpire || m.Expiration != ""
	decision.Route = b.routeInto(decision.Route, m)
	return decision, nil
}

// routeInto has the exceptions to a route that keeps the key. Nobody but its owner can bind an exclusive queue.
// A Celery worker retries a task through the exchange that it came by, so that must outlast the move.
func (b *balance) routeInto(route amqp.Route, m *amqp.Message) amqp.Route {
	switch {
	case b.Exclusive:
		return amqp.ToQueue(route.Queue)
	case route.Key == route.Queue || strings.HasPrefix(route.Queue, "warren.") || !celery.IsTask(m):
	case b.DeadLetterExchange.Known && !b.DeadLetterRoutingKey.Known:
		route.Exchange = cluster.InletPrefix + "tasks." + cluster.QueueID{Name: route.Queue}.Digest()
	default:
		return amqp.ToQueue(route.Queue)
	}
	return route
}

// removeInlets deletes the exchanges that moves out of a queue have made, those of a killed one included.
func (d Destination) removeInlets(ctx context.Context, env *run.Env, from cluster.QueueID) {
	r, err := record.Read(ctx, env.Broker, cluster.FollowerRecords, cluster.FollowerKey(from))
	if err == nil && r.Readable && r.Value.Alive(time.Now()) && r.Value.Run != env.RunID {
		return // another warren is using them
	}
	names, err := d.Conn.Broker.ExchangeNames(ctx, d.Vhost, mover.InletPrefix(from))
	for _, name := range names {
		err = cmp.Or(err, d.Conn.Broker.DeleteExchange(ctx, d.Vhost, name))
	}
	if err != nil && len(names) > 0 {
		env.Warn("The exchange %s in vhost %s could not be removed; it is idle, and goes with its queue", names[0], d.Vhost)
	}
}
