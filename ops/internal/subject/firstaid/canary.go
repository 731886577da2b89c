package firstaid

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// deadLetterDelay is the time for a message that has left its queue to show in the one where it died.
const deadLetterDelay = time.Second

// canaries are the first few messages of a replay, on whose fate the rest depends.
type canaries struct {
	dead cluster.QueueID
	// before is the dead-letter queue as it was when warren did not yet consume from it.
	before   cluster.Holdings
	s        *cluster.Snapshot
	router   *cluster.Router
	policies *cluster.PolicySet

	// sent has what they are known by again, and origins the queues that they went to.
	sent    map[[sha256.Size]byte]bool
	origins map[string]*origin
	// elsewhere is what the neighbours of those held.
	elsewhere map[cluster.QueueID]int64
	// showing keeps the answers of showsDeaths.
	showing map[string]bool
}

// origin is what was seen of a queue while it had canaries.
type origin struct {
	// backlog is what it held after the last one.
	backlog int64
	// flow is from when the statistics must have had all earlier acknowledgements, which would pass for theirs.
	flow cluster.Opt[cluster.Flow]
	// consumed is set once it had a consumer, caughtUp once nothing was ready, and emptied once it held nothing.
	consumed, caughtUp, emptied bool
}

func newCanaries(ctx context.Context, env *run.Env, dead cluster.QueueID) (*canaries, error) {
	s, err := steps.Observe(ctx, env.Conn, dead.Vhost, cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies,
		cluster.PartExchanges, cluster.PartBindings)
	if err != nil {
		return nil, err
	}
	before, err := env.Holdings(ctx, dead)
	return &canaries{
		dead: dead, before: before, s: s, router: cluster.NewRouter(s), policies: s.CompilePolicies(),
		sent: map[[sha256.Size]byte]bool{}, origins: map[string]*origin{}, elsewhere: map[cluster.QueueID]int64{},
		showing: map[string]bool{},
	}, err
}

// identity is what a death, or a framework that files a failure, leaves as it is.
func identity(m *amqp.Message) [sha256.Size]byte {
	return sha256.Sum256(append(fmt.Appendf(nil, "%q%q", m.MessageId, m.CorrelationId), m.Body...))
}

func (c *canaries) id(name string) cluster.QueueID {
	return cluster.QueueID{Vhost: c.dead.Vhost, Name: name}
}

func (c *canaries) diesInto(q *cluster.Queue) []string {
	return c.router.DeadLetterTargets(q.Vhost, c.policies.Settings(q))
}

// showsDeaths reports whether what dies in an origin goes where it stays, and so can be counted.
func (c *canaries) showsDeaths(ctx context.Context, env *run.Env, name string) (shows bool, err error) {
	q, exists := c.s.Queue(c.id(name))
	if shows, known := c.showing[name]; known || !exists {
		return shows, nil
	}
	for _, target := range c.diesInto(q) {
		h := c.before
		if target != c.dead.Name {
			if h, err = env.Glance(ctx, c.id(target)); err != nil {
				return false, err
			}
		}
		if shows = h.Consumers.Value == 0; shows {
			break
		}
	}
	c.showing[name] = shows
	return shows, nil
}

// guarding leaves a message whose second death would pass for its being processed.
func (c *canaries) guarding(ctx context.Context, env *run.Env, next mover.Transform) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		name := inspect.Origin(m)
		_, exists := c.s.Queue(c.id(name))
		if exists && slices.ContainsFunc(m.Deaths(), func(d amqp.Death) bool { return d.Queue == name }) {
			if shows, err := c.showsDeaths(context.WithoutCancel(ctx), env, name); !shows {
				return mover.Leave(leftSince + "a canary that died in " + name + " would now be dropped or consumed unseen; " +
					"have it dead-letter to a queue without consumers, or leave --canary out"), err
			}
		}
		return next(m)
	}
}

// noting wraps the replay's transform.
func (c *canaries) noting(ctx context.Context, env *run.Env, next mover.Transform) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		decision, err := next(m)
		if err != nil || decision.Disposition != mover.Sent {
			return decision, err
		}
		if c.sent[identity(m)] = true; c.origins[decision.Route.Queue] == nil {
			err = c.meet(context.WithoutCancel(ctx), env, decision.Route.Queue)
		}
		return decision, err
	}
}

// meet takes the figures of an origin's neighbours, before a canary goes there.
func (c *canaries) meet(ctx context.Context, env *run.Env, name string) error {
	c.origins[name] = &origin{}
	q, _ := c.s.Queue(c.id(name))
	if q == nil {
		return nil
	}
	for _, id := range c.neighbours(q) {
		if _, known := c.elsewhere[id]; !known && id != c.dead {
			h, err := env.Glance(ctx, id)
			if err != nil {
				return err
			}
			c.elsewhere[id] = h.Total().Value
		}
	}
	return nil
}

// neighbours are the queues to which an origin dead-letters, and those in which a consumer can have
// a message wait for a retry, since they dead-letter to the origin.
func (c *canaries) neighbours(origin *cluster.Queue) (ids []cluster.QueueID) {
	ids = slice.Map(c.diesInto(origin), c.id)
	for i := range c.s.Queues {
		if q := &c.s.Queues[i]; slices.Contains(c.diesInto(q), origin.Name) {
			ids = append(ids, q.QueueID)
		}
	}
	return ids
}

// judge is nil once the canaries are seen to be processed, and none to have died again. expected is what
// the dead-letter queue holds if nothing has come since they left it.
func (c *canaries) judge(ctx context.Context, env *run.Env, wait time.Duration, expected int64) error {
	pending, grown := c.await(ctx, env, wait)
	if err := run.Pause(ctx, deadLetterDelay); err != nil {
		return err
	}
	if grown == "" {
		grown = c.grownElsewhere(ctx, env)
	}
	died, err := c.died(ctx, env, expected)
	const rest = "so the rest were not replayed"
	switch env.Count("died_again", died); {
	case err != nil:
		return err
	case died > 0:
		return text.Fail(run.ErrWaiting, "%s died again, %s. Fix the cause, and run this again",
			text.Count(died, "canary message"), rest)
	case grown != "":
		return text.Fail(run.ErrWaiting, "Messages have reached %s meanwhile, and may be the canaries, %s. "+
			"Look there, and run this again", grown, rest)
	case pending != nil:
		return text.Fail(run.ErrWaiting, "After %s the canaries were not seen to be processed in %s, %s. "+
			"Check the consumers there, or give a longer --canary-wait", text.Duration(env.Limit(wait)),
			text.List(pending, 3), rest)
	}
	return nil
}

// await returns the origins in which the canaries may still be.
func (c *canaries) await(ctx context.Context, env *run.Env, wait time.Duration) (pending []string, grown string) {
	env.Progress("waiting for the canaries to be processed", plan.Progress{})
	reported := time.Now().Add(cluster.StatisticsLag)
	// Running out of time is judged below.
	_ = env.Until(ctx, wait, "the canaries", func(ctx context.Context) (bool, error) {
		all := true
		for name, o := range c.origins {
			h, err := env.Holdings(ctx, c.id(name))
			if err != nil {
				return false, err
			}
			o.backlog, o.consumed = cmp.Or(o.backlog, h.Total().Value), o.consumed || h.Consumers.Value > 0
			o.caughtUp, o.emptied = o.caughtUp || h.Ready.Value == 0, o.emptied || h.Empty()
			if all = all && o.emptied; !o.emptied && !o.flow.Known && time.Now().After(reported) {
				detail, err := env.Broker.Detail(ctx, c.id(name))
				o.flow = cluster.Opt[cluster.Flow]{Value: detail.Flow, Known: err == nil}
			}
		}
		grown = c.grownElsewhere(ctx, env)
		return all || grown != "", nil
	})
	return slice.Filter(slice.Keys(c.origins), func(name string) bool { return !c.processed(ctx, env, name) }), grown
}

// processed goes by an origin's having been empty. One with a standing backlog must have had as many acknowledgements
// as it held, and no redelivery. Where nothing was ready, what stays is held by a consumer, and may be a canary.
func (c *canaries) processed(ctx context.Context, env *run.Env, name string) bool {
	o := c.origins[name]
	if o.emptied || o.caughtUp || !o.flow.Known {
		if !o.emptied || o.consumed {
			return o.emptied
		}
		shows, _ := c.showsDeaths(ctx, env, name) // what cannot be counted does not show
		return shows
	}
	detail, err := env.Broker.Detail(ctx, c.id(name))
	now, was := detail.Flow, o.flow.Value
	return err == nil && now.Redeliver.Total == was.Redeliver.Total && now.Finished()-was.Finished() >= o.backlog
}

func (c *canaries) grownElsewhere(ctx context.Context, env *run.Env) string {
	for id, held := range c.elsewhere {
		if h, err := env.Glance(ctx, id); err != nil && ctx.Err() == nil || h.Total().Value > held {
			return id.Name
		}
	}
	return ""
}

// died counts the canaries that are back. It looks only if something has come.
func (c *canaries) died(ctx context.Context, env *run.Env, expected int64) (n int64, err error) {
	h, err := env.Holdings(ctx, c.dead)
	switch {
	case err != nil:
		return 0, err
	case h.Consumers.Value > 0:
		return 0, text.Fail(run.ErrWaiting, "%s has a consumer, which would take a canary that died again; stop it, "+
			"and run this again", c.dead)
	case !h.Total().Known:
		return 0, errors.New("the broker gives no count of " + c.dead.String())
	case h.Total().Value == expected && !c.sheds(expected):
		return 0, nil
	}
	_, err = transfer.Pass(ctx, env, c.dead, func(m *amqp.Message) {
		if c.sent[identity(m)] {
			n++
		}
	})
	return min(n, int64(len(c.sent))), err
}

// sheds reports whether the dead-letter queue may lose a message for each that comes.
func (c *canaries) sheds(holds int64) bool {
	q, ok := c.s.Queue(c.dead)
	if !ok {
		return true
	}
	settings := c.policies.Settings(q)
	return settings.MaxBytes.Known || settings.Excess(holds+1, nil) > 0 || settings.MessageTTL.Known
}
