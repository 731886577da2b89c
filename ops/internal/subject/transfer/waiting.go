package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// A quorum queue counts every message that is given back, and serves those in the order of their return. So the ones
// that a run passes over go to a waiting queue, the rest follow, and then all return. A record says which
// way they are going, so that any warren can finish after a crash.

// waiting is the messages that wait beside one queue.
type waiting struct {
	env   *run.Env
	queue cluster.QueueID
	// phase is "" while there are none.
	phase   cluster.Phase
	opened  bool
	release func()
}

func (w *waiting) name() cluster.QueueID { return cluster.WaitingQueue(w.queue) }

// lock keeps other warrens off them, and learns how they stand.
func (w *waiting) lock(ctx context.Context) error {
	if w.release != nil {
		return nil
	}
	release, err := lock(ctx, w.env, w.queue, cluster.SiftingLock(w.queue).Name)
	if err != nil {
		return err
	}
	w.release = release
	return w.read(ctx)
}

func (w *waiting) unlock() {
	if w.release != nil {
		w.release()
	}
}

func (w *waiting) read(ctx context.Context) error {
	r, err := record.Read(ctx, w.env.Broker, cluster.SiftingRecords, w.queue.Digest())
	if w.phase = ""; r.Value.Unfinished() {
		w.phase = r.Value.Phase
	}
	return err
}

func (w *waiting) enter(ctx context.Context, phase cluster.Phase) error {
	err := record.Write(ctx, w.env.Broker, cluster.SiftingRecords, w.queue.Digest(),
		cluster.Sifting{Queue: w.queue, Run: w.env.RunID, Operator: w.env.Operator, Phase: phase})
	if err == nil {
		w.phase = phase
	}
	return err
}

// open makes the waiting queue, unless it has done so.
func (w *waiting) open(ctx context.Context) error {
	if w.opened {
		return nil
	} else if err := w.lock(ctx); err != nil {
		return err
	} else if w.phase != "" {
		return run.Refuse("another warren has just left messages in %s; run this again", w.name())
	}
	s, err := steps.Observe(ctx, w.env.Conn, w.queue.Vhost, cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies)
	if err != nil {
		return err
	}
	h, err := w.env.Glance(ctx, w.queue)
	if err != nil {
		return err
	}
	if threat := waitingThreat(s, w.queue, h.Ready.Value, 0); threat != "" {
		return run.Refuse("the messages that stay could not all be kept in %s (%s); exclude it from that operator policy",
			w.name(), threat)
	}
	if err := w.enter(ctx, cluster.Leaving); err != nil {
		return err
	}
	err = w.env.Do(ctx, steps.Shelter(w.env.Role(), w.name()))
	w.opened = err == nil
	return err
}

// recover puts back what an earlier run has left waiting, with an entry in the account.
func (w *waiting) recover(ctx context.Context) error {
	if err := w.read(ctx); err != nil || w.phase == "" {
		return err
	}
	if err := w.lock(ctx); err != nil || w.phase == "" {
		return err
	}
	held, err := w.count(ctx)
	if err != nil || held == 0 {
		return cmp.Or(err, w.close(ctx))
	}
	home, err := openBalance(ctx, w.env, w.env.Conn, w.queue)
	if errors.Is(err, run.ErrRefused) {
		return run.Refuse("%w, so %s cannot go back; declare it again, or take them with `%s`", err,
			text.Count(held, "message"),
			text.Command("warren", "move", w.name().Name, "--vhost", w.queue.Vhost, "--to-queue", "QUEUE"))
	} else if err != nil {
		return err
	}
	if left, err := w.putBack(ctx, home); err != nil || left > 0 {
		return err
	}
	end, err := home.close(context.WithoutCancel(ctx), change{added: held})
	w.env.Note("Put back %s that an earlier run had left in %s", text.Count(held, "message"), w.name())
	return cmp.Or(w.env.Account(plan.Entry{
		QueueID: w.name(), To: w.queue.String(),
		Tally: plan.Tally{Taken: held, Arrived: held - min(end.missing, held), Missing: end.missing},
	}), err)
}

// lost is how many of those that were set aside are no longer there.
func (w *waiting) lost(ctx context.Context, setAside int64) int64 {
	if setAside == 0 {
		return 0
	}
	held, err := w.count(context.WithoutCancel(ctx))
	if err != nil {
		return 0 // the source's own count has the last word
	}
	return max(setAside-held, 0)
}

// count waits until the broker has back what a killed warren held.
func (w *waiting) count(ctx context.Context) (held int64, err error) {
	err = w.env.Until(ctx, lettingGo, "the consumers of "+w.name().String()+" to leave",
		func(ctx context.Context) (bool, error) {
			h, err := w.env.Glance(ctx, w.name())
			_, err = broker.Found(err)
			held = h.Queued().Value
			return h.Consumers.Value == 0, err
		})
	return held, err
}

// putBack returns all to their queue, and says how many still wait. It does not heed a stop,
// since no moment before its end is a safe point.
func (w *waiting) putBack(ctx context.Context, home *balance) (left int64, err error) {
	if w.phase == "" {
		return 0, nil
	}
	ctx = context.WithoutCancel(ctx)
	leaving := w.phase == cluster.Leaving
	if left, err = w.count(ctx); err == nil && left > 0 && leaving {
		err = w.gather(ctx, home)
	}
	if err == nil && left > 0 {
		err = w.send(ctx, home, leaving)
	}
	if err == nil {
		err = w.close(ctx)
	}
	if err == nil {
		return 0, nil
	}
	if now, uncounted := w.count(ctx); uncounted == nil {
		left = now
	}
	if errors.Is(err, mover.ErrFull) || errors.Is(err, amqp.ErrRejected) {
		err = errors.New("it has filled up meanwhile")
	}
	return left, text.Fail(run.ErrWaiting, "%s of %s still wait in %s (%s); `%s` returns them",
		text.Count(left, "message"), w.queue, w.name().Name, text.Error(err),
		text.Command("warren", "put-back", w.queue.Name, "--vhost", w.queue.Vhost))
}

// gather has the rest of the queue follow those that wait, or they would end up ahead of them.
func (w *waiting) gather(ctx context.Context, home *balance) error {
	job, err := w.job(ctx, w.queue.Name, "setting the others aside")
	if err != nil {
		return err
	}
	// What a mover held must be back at the head first. Consumers that stay were accepted.
	_ = w.env.Until(ctx, lettingGo/3, "the messages in hand to return", func(ctx context.Context) (bool, error) {
		h, err := w.env.Glance(ctx, w.queue)
		return h.Consumers.Value == 0, err
	})
	job.Source.DeliveryLimit, job.Source.Bounded = home.DeliveryLimit, home.Bounded()
	job.Source.Waiting, job.Source.BeforeWaiting = w.name().Name, func(context.Context) error { return nil }
	job.Chooses, job.BacklogOnly = func(int64, *amqp.Message) bool { return false }, true
	status, err := mover.Run(ctx, job)
	warnOfMishaps(w.env, w.queue, job, status)
	if errors.Is(err, amqp.ErrUnreadable) { // it never will be, and the others must not wait for ever
		w.env.Warn("Older messages will follow newer ones in %s: %s", w.queue, text.Error(err))
		err = nil
	}
	if err != nil {
		return err
	}
	return w.enter(ctx, cluster.Returning)
}

// send returns them. emptied says that their queue has just been emptied, so that all else in it is new.
func (w *waiting) send(ctx context.Context, home *balance, emptied bool) error {
	job, err := w.job(ctx, w.name().Name, "putting the others back")
	if err != nil {
		return err
	}
	s, _ := steps.Observe(ctx, w.env.Conn, w.queue.Vhost, cluster.PartExchanges, cluster.PartBindings,
		cluster.PartPolicies)
	way := wayHome{home: home}
	if s != nil && s.Has(cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies) {
		way.router = cluster.NewRouter(s)
	}
	job.Open, job.Verbatim, job.Transform = mover.Into(job.Source.Endpoint), true, way.decide
	job.CanFill = func(ctx context.Context, _ string) bool { return canFill(ctx, w.env.Conn, w.queue) }
	if home.DropsHead() {
		home.room = nil
		if err := (Move{To: w.queue}).guardLimits(ctx, w.env, &job, home); err != nil {
			return err
		}
	}
	defer Destination{Conn: w.env.Conn, Vhost: w.queue.Vhost}.removeInlets(ctx, w.env, w.name())
	status, err := mover.Run(ctx, job)
	warnOfMishaps(w.env, w.queue, job, status)
	if h, _ := w.env.Glance(ctx, w.queue); err == nil && emptied && h.Ready.Value > status.Moved {
		w.env.Warn("Up to %s that reached %s while the others returned got ahead of some of them",
			text.Count(h.Ready.Value-status.Moved, "message"), w.queue)
	}
	if errors.Is(err, amqp.ErrDenied) || errors.Is(err, amqp.ErrNoQueue) || errors.Is(err, amqp.ErrUnroutable) {
		way.router = nil // an exchange is closed to warren, or has changed
		status, err = mover.Run(ctx, job)
		warnOfMishaps(w.env, w.queue, job, status)
	}
	return err
}

func (w *waiting) job(ctx context.Context, from, doing string) (mover.Job, error) {
	endpoint, err := Endpoint(ctx, w.env.Conn, w.queue.Vhost)
	job := mover.Job{
		Source: mover.Source{Endpoint: endpoint, Queue: from, Parking: mover.ParkingQueue(w.queue.Name)},
		To:     w.queue.String(), Patience: w.env.Limit(2 * time.Minute),
	}
	filter := progressFilter{env: w.env}
	job.Report = func(s mover.Status) { filter.show(doing, s, job) }
	return job, err
}

// close removes the waiting queue, which must be empty, and then the record.
func (w *waiting) close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := steps.RemoveQueue(ctx, w.env, w.name(), 0); err != nil {
		return err
	}
	s, err := steps.Observe(ctx, w.env.Conn, w.queue.Vhost, cluster.PartQueues)
	switch {
	case err != nil:
	case slices.ContainsFunc(s.Queues, func(q cluster.Queue) bool { return strings.HasPrefix(q.Name, cluster.DRPrefix) }):
		err = w.enter(ctx, cluster.Returned)
	default:
		err = record.Delete(ctx, w.env.Broker, cluster.SiftingRecords, w.queue.Digest())
	}
	if err == nil {
		w.phase = ""
	}
	return err
}

// wayHome sends a message back through the exchange that it came by, where that leads nowhere else, so that it
// keeps that name too.
type wayHome struct {
	home   *balance
	router *cluster.Router
}

func (w *wayHome) decide(m *amqp.Message) (mover.Decision, error) {
	if _, copies := m.Headers["CC"]; !copies && w.leadsOnlyHome(m.From) {
		return mover.Send(amqp.Route{Exchange: m.From.Exchange, Key: m.From.Key}), nil
	}
	return mover.Send(w.home.routeInto(m.To(w.home.Name), m)), nil
}

func (w *wayHome) leadsOnlyHome(from amqp.Route) bool {
	if w.router == nil || from.Exchange == "" {
		return false
	}
	vhost, plain := w.home.Vhost, []string{cluster.DirectExchange, cluster.FanoutExchange, cluster.TopicExchange}
	if x, exists := w.router.Table(vhost, from.Exchange); !exists || x.Internal || !slices.Contains(plain, x.Type) {
		return false
	}
	routed := w.router.Route(vhost, from.Exchange, from.Key, nil)
	return len(routed.Visits) == 1 && slices.Equal(routed.Queues, []string{w.home.Name})
}
