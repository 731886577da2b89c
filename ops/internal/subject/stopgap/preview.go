package stopgap

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
)

var policyParts = []cluster.Part{cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies}

// preview is a vhost before and after some edits.
type preview struct {
	*cluster.Snapshot
	vhost         string
	edits         []edit
	before, after *cluster.PolicySet
	// effects are for the queues that the edits change.
	effects []effect
	// first are the edits to make and wait for before the others. A classic queue takes up a new limit before
	// a new overflow, and so would drop its oldest messages if it were given both at once.
	first []edit
}

// effect is what the edits do to one queue.
type effect struct {
	*cluster.Queue
	// old and next are its effective definitions, and was and is the settings that follow.
	old, next cluster.Table
	was, is   cluster.Settings
	// overflowFirst is true if it stops dropping its head before it is given new limits.
	overflowFirst bool
}

func newPreview(s *cluster.Snapshot, edits []edit) *preview {
	version := s.Overview.Version
	v := &preview{Snapshot: s, edits: edits, before: s.CompilePolicies()}
	v.after = cluster.CompilePolicies(policiesAfter(s.Policies, edits), version)
	if len(edits) == 0 {
		return v
	}
	v.vhost = edits[0].PolicyID().Vhost
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Vhost != v.vhost {
			continue
		}
		was, is := v.before.ForQueue(q.QueueID, q.Type), v.after.ForQueue(q.QueueID, q.Type)
		e := effect{Queue: q, old: v.effective(q, was), next: v.effective(q, is)}
		if len(e.changedKeys()) > 0 {
			e.was = cluster.SettingsOf(q.Type, q.Arguments, e.old, version)
			e.is = cluster.SettingsOf(q.Type, q.Arguments, e.next, version)
			v.effects = append(v.effects, e)
		}
	}
	v.planOverflowFirst()
	return v
}

func (v *preview) effective(q *cluster.Queue, a cluster.Applied) cluster.Table {
	if winning := winner(v.Snapshot, q, a); winning != a.Policy {
		a = a.With(winning)
	}
	return a.Definition
}

func (e effect) changedKeys() []string {
	return slices.DeleteFunc(e.old.Differing(e.next), func(name string) bool { return name == filler })
}

// lowers reports whether a limit is new, or lower than it was.
func lowers(was, is cluster.Opt[int64]) bool { return is.Known && (!was.Known || is.Value < was.Value) }

func (e effect) lowersLimit() bool {
	return lowers(e.was.MaxLength, e.is.MaxLength) || lowers(e.was.MaxBytes, e.is.MaxBytes)
}

func (e effect) needsOverflowFirst() bool {
	return e.Type == cluster.Classic && e.was.Overflow == cluster.DropHead && e.is.Overflow != cluster.DropHead &&
		e.lowersLimit()
}

// planOverflowFirst works out the first edits, which change nothing but the overflow.
func (v *preview) planOverflowFirst() {
	needy := slice.Filter(v.effects, effect.needsOverflowFirst)
	for _, e := range v.edits {
		i := slices.IndexFunc(needy, func(n effect) bool { return e.Queue == "" || e.Queue == n.Name })
		if i < 0 {
			continue
		}
		half := *cmp.Or(e.Before, e.After)
		if e.Before == nil {
			winning := winner(v.Snapshot, needy[i].Queue, v.before.ForQueue(needy[i].QueueID, cluster.Classic))
			half.Definition = definitionOf(winning)
		}
		half.Definition = overlaid(half.Definition, cluster.Table{overflow: needy[i].is.Overflow})
		v.first = append(v.first, edit{PolicyChange: cluster.PolicyChange{Before: e.Before, After: &half}})
	}
	if v.first == nil {
		return
	}
	between := cluster.CompilePolicies(policiesAfter(v.Policies, v.first), v.Overview.Version)
	for i, e := range v.effects {
		v.effects[i].overflowFirst = e.needsOverflowFirst() && between.Settings(e.Queue).Overflow != cluster.DropHead
	}
}

// needsCount reports whether what the queue holds bears on the change.
func (e effect) needsCount() bool {
	return e.lowersLimit() || e.is.Bounded() && e.was.Overflow != e.is.Overflow || e.was.AtLeastOnce &&
		!e.is.AtLeastOnce ||
		lowers(e.was.MessageTTL, e.is.MessageTTL) || lowers(e.was.Expires, e.is.Expires) ||
		lowers(e.was.DeliveryLimit, e.is.DeliveryLimit) || e.shortensRetention() || e.shortensTimeout() ||
		e.endsDeadLettering()
}

func (e effect) endsDeadLettering() bool {
	return e.was.DeadLetterExchange.Known && !e.is.DeadLetterExchange.Known
}

func (e effect) needsSize() bool {
	return e.Type != cluster.Stream && e.is.MaxBytes.Known && e.needsCount()
}

func (e effect) reroutes() bool {
	return e.is.DeadLetterExchange.Known && (e.was.DeadLetterExchange != e.is.DeadLetterExchange ||
		e.was.DeadLetterRoutingKey != e.is.DeadLetterRoutingKey || e.is.AtLeastOnce && !e.was.AtLeastOnce)
}

func (e effect) shortensRetention() bool {
	of := func(definition cluster.Table) cluster.Opt[int64] {
		return ageOf(cmp.Or(definition.Text(maxAge), e.Arguments.Text("x-"+maxAge)))
	}
	return e.Type == cluster.Stream && (lowers(of(e.old), of(e.next)) || e.lowersLimit())
}

// shortensTimeout takes the broker's default for the timeout of a queue that has none of its own.
func (e effect) shortensTimeout() bool {
	of := func(definition cluster.Table) int64 {
		return definition.Int(consumerTimeout).Or(cluster.DefaultConsumerTimeout.Milliseconds())
	}
	return of(e.next) < of(e.old)
}

func (v *preview) ids(of func(effect) bool) []cluster.QueueID {
	return slice.Map(slice.Filter(v.effects, of), func(e effect) cluster.QueueID { return e.QueueID })
}

// deepen adds what judging the edits needs: fresh counts, sizes that agree with them, and the routes of dead letters.
func deepen(ctx context.Context, conn *run.Conn, s *cluster.Snapshot, edits []edit) (*cluster.Snapshot, error) {
	v := newPreview(s, edits)
	sized := v.ids(effect.needsSize)
	want := cluster.Want{Vhost: v.vhost, Details: slices.Clone(sized),
		Count: cluster.Counting{Queues: v.ids(effect.needsCount)}}
	for _, detail := range s.Details {
		want.Details = append(want.Details, detail.QueueID)
	}
	if len(v.ids(effect.reroutes)) > 0 {
		want.Parts = []cluster.Part{cluster.PartExchanges, cluster.PartBindings}
	}
	s, err := conn.Extend(ctx, s, want)
	lags := func(id cluster.QueueID) bool {
		q, _ := s.Queue(id)
		detail, ok := s.Detail(id)
		return q.Messages.Value > 0 && (!ok || !detail.ReadyBytes.Known || detail.Ready != q.Ready || detail.Bytes.Value == 0)
	}
	// The statistics of a busy queue never agree with a count, and are taken as they are in the end.
	for until := time.Now().Add(cluster.GhostAge); err == nil && slices.ContainsFunc(sized, lags) &&
		time.Now().Before(until); {
		if err = run.Pause(ctx, time.Second/2); err == nil {
			s, err = conn.Extend(ctx, s,
				cluster.Want{Details: want.Details, Count: cluster.Counting{Queues: sized, Quick: true}})
		}
	}
	return s, err
}
