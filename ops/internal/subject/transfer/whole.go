package transfer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// warren's mover speaks AMQP 0-9-1, which changes some messages and cannot receive others.
// Where a queue may have such messages, the broker's own shovel moves them, or the plan blocks.

const (
	checkProtocols  = "other-protocols"
	checkUnreadable = "unreadable-message"
	checkPriority   = "priority-zero"

	// OtherCluster is the Obstacle of whatever leaves its cluster.
	OtherCluster = "they leave the cluster"

	watchPause = 3 * time.Second

	wouldLose = "such as AMQP 1.0's subject, footer and typed ids, " +
		"and MQTT 5's payload format and repeated user properties"
)

// unreadable is the record of a queue at whose head a move met a message that it cannot receive.
// Each further try would bring that message nearer to the queue's delivery limit.
type unreadable struct {
	Queue cluster.QueueID `json:"queue"`
	Cause string          `json:"cause"`
	At    time.Time       `json:"at"`
}

var unreadableRecords = cluster.NewRecordKind("unreadable", 1, "a queue with a message that cannot be received",
	func(u unreadable, key string) bool { return u.Queue.Digest() == key })

// Carry is the move as a plan notes it. It needs the overview, queues and policies of the role's cluster.
func (m Move) Carry(role plan.Role, s *cluster.Snapshot, policies *cluster.PolicySet) plan.Carry {
	var from queue
	to := queue{Queue: cluster.Queue{Type: cluster.Quorum}} // as any that warren is about to declare
	if q, ok := s.Queue(m.From); ok {
		from = queue{*q, policies.Settings(q)}
	}
	if q, ok := s.Queue(m.To); ok {
		to = queue{*q, policies.Settings(q)}
	}
	return m.carry(role, from, to)
}

type queue struct {
	cluster.Queue
	cluster.Settings
}

// mayDelay reports whether messages that the queue holds back can be retries, and not only dead letters.
func (q queue) mayDelay() bool { return q.Retry.On() || q.Type == cluster.Quorum && !q.AtLeastOnce }

func (q queue) rejects() bool { return q.Bounded() && q.Overflow != cluster.DropHead }

func (m Move) carry(role plan.Role, from, to queue) plan.Carry {
	c := plan.Carry{Role: role, From: m.From, Lasting: m.Follow, GuardsETA: m.StopAtETA && to.Type == cluster.Quorum}
	switch limit := from.DeliveryLimit; {
	case cmp.Or(m.ToRole, role) != role:
		c.Obstacle = OtherCluster
	case !m.Only.IsZero():
		c.Obstacle = mustRead
	case m.Celery != nil:
		c.Obstacle = "--celery must read each one"
	case m.Rate > 0:
		c.Obstacle = "it cannot keep to a --rate"
	case limit.Known && limit.Value < 2:
		c.Obstacle = "the queue's delivery limit is too low for what it fetches ahead"
	case from.Retry.On():
		c.Obstacle = "it gives back what it has fetched ahead, which the queue would then delay"
	case to.Retry.On() && to.Bounded():
		c.Obstacle = "it cannot see how much of the destination's length limit delayed retries take"
	case from.Type == cluster.Quorum && m.Limit > 0:
		c.Obstacle = "with --limit it fetches too many, and a quorum queue takes those back out of order"
	case limit.Known && to.rejects() && (to.Type != cluster.Quorum || limit.Value < 3):
		c.Obstacle = "it would try what a full destination rejects until the queue's delivery limit drops it"
	case m.Keep && !to.DeadLetterExchange.Known && (to.Type != cluster.Quorum || to.DeliveryLimit.Known):
		c.Obstacle = "they could expire in a queue that warren has not declared"
	case passesOnExpired(from.Settings) && m.dropsExpired(to.Settings) && to.Consumers.Value == 0:
		c.Obstacle = "it cannot stop at one that would expire there, with no consumer and no dead-letter exchange"
	case to.Type == cluster.Stream:
		c.Obstacle = "it cannot park one whose headers a stream would drop"
	case m.mayLoop(from.Settings, to.Settings):
		c.LoopsThrough = m.To
	}
	return c
}

// obstacle adds what the cluster says to what the plan knows.
func obstacle(ctx context.Context, conn *run.Conn, c plan.Carry) (string, error) {
	if c.Obstacle != "" {
		return c.Obstacle, nil
	}
	why, err := conn.Broker.NoLocalShovel(ctx)
	if why == "" && err == nil && c.LoopsThrough.Name != "" {
		var onward map[string]bool
		if onward, err = diesInto(ctx, conn, c.LoopsThrough); slices.Contains(slices.Collect(maps.Values(onward)), true) {
			why = "it keeps a dead letter's history, by which the destination could drop it as a cycle"
		}
	}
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
	var altered, unsure, stuck, promoted []plan.Object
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
			if q.Type == cluster.Quorum && s.Overview.Version.AtLeast(4, 3, 0) {
				if detail, _ := conn.Broker.Detail(ctx, id); needsZero(detail) {
					promoted = append(promoted, plan.About(id, "the broker's shovel would keep it, but %s", why))
				}
			}
			if r := unreadableRecords.In(s, id.Digest()); r.Fault != nil {
				p.Check(plan.UnreadableRecord(r.Fault))
			} else if r.Readable && !q.Holdings().Empty() {
				stuck = append(stuck, plan.About(id, "%s; the broker's shovel could move it, but %s", r.Value.Cause, why))
			}
		}
		if len(holding) == 0 {
			continue
		}
		likely, possible, err := conn.LikelyOtherProtocols(ctx, c.From.Vhost, holding, false)
		if err != nil {
			return err
		}
		for _, name := range possible {
			unsure = append(unsure, plan.About(cluster.QueueID{Vhost: c.From.Vhost, Name: name}, ""))
		}
		for _, name := range likely {
			altered = append(altered, plan.About(cluster.QueueID{Vhost: c.From.Vhost, Name: name},
				"the broker's shovel would keep them whole, but %s", why))
		}
	}
	sorted := func(objects []plan.Object) []plan.Object {
		slices.SortFunc(objects, func(a, b plan.Object) int { return cmp.Compare(a.String(), b.String()) })
		return slices.Compact(objects)
	}
	p.Flag(plan.Check{
		ID: checkProtocols, Verdict: plan.Block,
		Summary: "There are signs of AMQP 1.0 or MQTT 5 messages, which would lose fields " + wouldLose,
		Remedy:  "let their own consumers take them; accept this if there are none, or if nothing reads those fields",
	}, sorted(altered))
	p.Flag(plan.Check{
		ID: checkProtocols, Verdict: plan.Warn,
		Summary: "The cluster has had AMQP 1.0 or MQTT 5 messages. Any in these queues would lose fields " + wouldLose,
	}, sorted(unsure))
	p.Flag(plan.Check{
		ID: checkUnreadable, Verdict: plan.Block,
		Summary: "An earlier move met a message that warren cannot receive, and each try counts towards its delivery limit",
		Remedy:  "have its own consumer take it, then accept this",
	}, sorted(stuck))
	p.Flag(plan.Check{
		ID: checkPriority, Verdict: plan.Block,
		Summary: "warren cannot send a priority of 0. Without it a message counts as 4, and gets ahead of others here",
		Remedy:  "let their own consumers take them; accept this if that order does not matter",
	}, sorted(promoted))
	return nil
}

// needsZero reports whether a queue has messages of priority 0 that would, without one, pass others that it has.
func needsZero(d cluster.QueueDetail) bool {
	return d.ByPriority[0] > 0 && d.ByPriority[1]+d.ByPriority[2]+d.ByPriority[3]+d.ByPriority[4] > 0
}
