package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/amqp"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/mover"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// warren's mover speaks AMQP 0-9-1, which changes some messages and cannot receive others.
// Where a queue may have such messages, the broker's own shovel moves them, or the plan blocks.

const (
	checkProtocols  = "other-protocols"
	checkUnreadable = "unreadable-message"

	// OtherCluster is the Obstacle of whatever leaves its cluster.
	OtherCluster = "they leave the cluster"

	wouldLose = "such as AMQP 1.0's subject, footer and typed ids, and MQTT 5's payload format and repeated user properties"
)

// unreadable is the record of a queue at whose head a move met a message that it cannot receive.
// Each further try would bring that message nearer to the queue's delivery limit.
type unreadable struct {
	Queue cluster.QueueID `json:"queue"`
	Cause string          `json:"cause"`
	At    time.Time       `json:"at"`
}

var unreadableRecords = cluster.NewRecordKind("unreadable", 1, "a queue with a message that cannot be received", func(u unreadable, key string) bool {
	return u.Queue.Digest() == key
})

// Carry is the move as a plan notes it. It needs the overview, queues and policies of the role's cluster.
func (m Move) Carry(role plan.Role, s *cluster.Snapshot, policies *cluster.PolicySet) plan.Carry {
	var from, to cluster.Settings
	kind := cluster.Quorum // as any that warren is about to declare
	if q, ok := s.Queue(m.From); ok {
		from = policies.Settings(q)
	}
	if q, ok := s.Queue(m.To); ok {
		to, kind = policies.Settings(q), q.Type
	}
	return m.carry(role, from, to, kind)
}

func (m Move) carry(role plan.Role, from, to cluster.Settings, kind cluster.QueueType) plan.Carry {
	c := plan.Carry{Role: role, From: m.From, Lasting: m.Follow, GuardsETA: m.StopAtETA && kind == cluster.Quorum}
	switch limit := from.DeliveryLimit; {
	case cmp.Or(m.ToRole, role) != role:
		c.Obstacle = OtherCluster
	case m.Celery != nil:
		c.Obstacle = "--celery must read each one"
	case m.Rate > 0:
		c.Obstacle = "it cannot keep to a --rate"
	case limit.Known && limit.Value < 2:
		c.Obstacle = "the queue's delivery limit is too low for what it fetches ahead"
	case limit.Known && m.Limit > 0:
		c.Obstacle = "with --limit, what it fetches ahead counts towards the queue's delivery limit"
	case m.Keep && !to.DeadLetterExchange.Known && (kind != cluster.Quorum || to.DeliveryLimit.Known):
		c.Obstacle = "they could expire in a queue that warren has not declared"
	}
	return c
}

// obstacle adds what the cluster says to what the plan knows.
func obstacle(ctx context.Context, conn *run.Conn, c plan.Carry) (string, error) {
	if c.Obstacle != "" {
		return c.Obstacle, nil
	}
	why, err := conn.Broker.NoLocalShovel(ctx)
	if why != "" || err != nil || !c.GuardsETA {
		return why, err
	}
	names, err := conn.Broker.ExchangeNames(ctx, c.From.Vhost, "celery")
	if len(names) > 0 {
		return "Celery uses the vhost, and it would not stop at a task with an ETA", err
	}
	return "", err
}

// CheckCarried blocks unless the messages that a plan carries out of the role's cluster would arrive whole.
func CheckCarried(ctx context.Context, p *plan.Plan, role plan.Role, s *cluster.Snapshot, conn *run.Conn) error {
	var altered, stuck []plan.Object
	groups := map[plan.Carry][]cluster.QueueID{}
	for _, c := range p.Carries {
		if id := c.From; c.Role == role {
			c.From.Name = ""
			groups[c] = append(groups[c], id)
		}
	}
	for c, ids := range groups {
		why, err := obstacle(ctx, conn, c)
		if err != nil {
			return err
		}
		holding := map[string]int64{}
		for _, id := range ids {
			q, exists := s.Queue(id)
			if !exists || why == "" || q.Holdings().Empty() && !c.Lasting {
				continue
			}
			holding[id.Name] = q.Holdings().Total().Value
			if r := unreadableRecords.In(s, id.Digest()); r.Fault != nil {
				p.Check(plan.UnreadableRecord(r.Fault))
			} else if r.Readable && !q.Holdings().Empty() {
				stuck = append(stuck, plan.About(id, "%s; the broker's shovel could move it, but %s", r.Value.Cause, why))
			}
		}
		if len(holding) == 0 {
			continue
		}
		likely, err := conn.LikelyOtherProtocols(ctx, c.From.Vhost, holding, false)
		if err != nil {
			return err
		}
		for _, name := range likely {
			altered = append(altered, plan.About(cluster.QueueID{Vhost: c.From.Vhost, Name: name}, "the broker's shovel would keep them whole, but %s", why))
		}
	}
	byName := func(a, b plan.Object) int { return cmp.Compare(a.String(), b.String()) }
	p.Flag(plan.Check{
		ID: checkProtocols, Verdict: plan.Block, Summary: "There are signs of AMQP 1.0 or MQTT 5 messages, which would lose fields " + wouldLose,
		Remedy: "let their own consumers take them; accept this if there are none, or if nothing reads those fields",
	}, slices.Compact(slices.SortedFunc(slices.Values(altered), byName)))
	p.Flag(plan.Check{
		ID: checkUnreadable, Verdict: plan.Block, Summary: "An earlier move met a message that warren cannot receive, and each try counts towards its delivery limit",
		Remedy: "have its own consumer take it, then accept this",
	}, slices.SortedFunc(slices.Values(stuck), byName))
	return nil
}

// transport moves one queue's messages by the way that keeps them whole.
type transport struct {
	*ledger
	job mover.Job
	// shovel is nil for a job that only the mover can do.
	shovel *shovel
}

func (t transport) run(ctx context.Context) (status mover.Status, err error) {
	id, env := t.source.queue.QueueID, t.env
	met, err := steps.ReadRecord(ctx, env.Broker, unreadableRecords, id.Digest())
	if errors.Is(err, broker.ErrDenied) {
		err = nil // nor could this user have written one
	}
	why := "warren must read each one"
	if err == nil && t.shovel != nil {
		why, err = obstacle(ctx, env.Conn, t.shovel.carry(env.Role(), t.source.settings, t.shovel.to, t.shovel.kind))
	}
	if err != nil {
		return status, err
	}
	if why == "" {
		t.shovel.place(ctx, env.Conn, t.source.queue)
	}
	signs, err := t.signs(ctx, why == "")
	_, mayAlter := env.Plan.AcceptedFor(checkProtocols)
	_, mayTry := env.Plan.AcceptedFor(checkUnreadable)
	switch idle := t.source.before.Ready == cluster.Known[int64](0) && !t.job.Follow; {
	case err != nil:
		return status, err
	case why == "" && (met.Readable || signs):
		status, err = t.shovel.run(ctx, t.ledger, t.job, status)
	case idle && (met.Readable || signs):
	case met.Readable && !mayTry:
		return status, run.Refuse("an earlier move met a message in %s that warren cannot receive; have its own consumer take it, then run this again with --accept %s", id, checkUnreadable)
	case signs && !mayAlter:
		return status, run.Refuse("%s shows signs of AMQP 1.0 or MQTT 5 messages, which would lose fields %s; to move them all the same, run this again with --accept %s", id, wouldLose, checkProtocols)
	default:
		t.job.Wary = met.Readable
		if status, err = mover.Run(ctx, t.job); errors.Is(err, amqp.ErrUnreadable) && why == "" {
			t.awaitReturn(ctx)
			status, err = t.shovel.run(ctx, t.ledger, t.job, status)
		}
	}
	t.remember(ctx, met.Readable, err)
	return status, err
}

// signs of other protocols are any doubt where the shovel can serve. Elsewhere the plan has
// judged the queue, and only such clients as have connected since are a reason to stop half way.
func (t transport) signs(ctx context.Context, shovelServes bool) (bool, error) {
	b := t.source
	id, holding := b.queue.QueueID, b.before.Total().Value
	parked := strings.HasPrefix(id.Name, mover.ParkingPrefix)
	switch {
	case t.shovel == nil, !shovelServes && strings.HasPrefix(id.Name, cluster.RecordPrefix):
		return false, nil
	case !shovelServes, parked, t.shovel.host == nil: // only the mover undoes parking, and repeats nothing from any node
		likely, err := t.env.LikelyOtherProtocols(ctx, id.Vhost, map[string]int64{id.Name: holding}, !shovelServes)
		return len(likely) > 0, err
	case t.shovel.Succeeds && b.settings.DeadLetterExchange.Known: // 4.x starts x-death's counts again for what a client publishes
		return true, nil
	case b.queue.Type == cluster.Quorum && !b.settings.DeliveryLimit.Known: // a shelter, whose expirations only the mover gives back
		return t.env.MayHaveOtherProtocols(ctx, id, holding, cluster.StatisticsLag)
	}
	return t.env.MayHaveOtherProtocols(ctx, id, holding, 0)
}

// awaitReturn lets the source take back what the mover held, so that it stays at the head.
func (t transport) awaitReturn(ctx context.Context) {
	was := t.source.before
	_ = t.env.Until(ctx, cluster.StatisticsLag, "the message to return", func(ctx context.Context) (bool, error) { // else others have come
		h, err := t.env.Glance(ctx, t.source.queue.QueueID)
		return h.Consumers.Value <= was.Consumers.Value && h.Unacked.Value <= was.Unacked.Value, err
	})
}

func (t transport) remember(ctx context.Context, recorded bool, outcome error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), afterword)
	defer cancel()
	id := t.source.queue.QueueID
	switch {
	case errors.Is(outcome, amqp.ErrUnreadable):
		record := unreadable{id, text.Error(outcome), time.Now().UTC()}
		if err := steps.WriteRecord(ctx, t.env.Broker, unreadableRecords, id.Digest(), record); err != nil {
			t.env.Warn("That could not be recorded, so nothing stops another move from fetching the message again: %s", text.Error(err))
		}
	case outcome == nil && recorded && t.job.Limit == 0:
		_ = steps.DeleteRecord(ctx, t.env.Broker, unreadableRecords, id.Digest()) // at worst the next plan asks again
	}
}
