package inventory

import (
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// deepen adds a quorum queue's Raft state and its oldest message: for a command now, and for a screen from now on.
func deepen(ctx context.Context, env *catalogue.Env, d *cluster.Digest, q *cluster.Queue) (*cluster.Digest, error) {
	if q.Type != cluster.Quorum {
		return d, nil
	}
	want := cluster.Want{Details: []cluster.QueueID{q.QueueID}, Raft: []cluster.QueueID{q.QueueID}}
	if env.MainConn().Tools.Available() && (q.Messages != cluster.Known[int64](0) || env.Watched == nil) {
		want.Parts = []cluster.Part{cluster.PartAges}
	}
	if env.Watched != nil {
		env.Wanted.Raft, env.Wanted.Parts = want.Raft, append(env.Wanted.Parts, want.Parts...)
		return d, nil
	}
	s, err := env.Extend(ctx, "", d.Snapshot, want)
	if err != nil {
		return nil, err
	}
	return d.Next(s), nil
}

// oldest words the age of a quorum queue's oldest message. It is read seldom, so a screen says when.
func (v queueView) oldest(env *catalogue.Env) text.Line {
	ages, read := v.d.ShownAges[v.QueueID]
	reading := v.d.Readings[cluster.PartAges]
	when := text.Dim.If(env.Format == resource.OnScreen, " at "+reading.At.Format(time.TimeOnly))
	switch {
	case v.Type != cluster.Quorum, v.Messages == cluster.Known[int64](0) && ages.Oldest.Value == 0:
		return nil
	case env.Recorded():
		return text.Dim.Text("unknown: it was not recorded")
	case !env.MainConn().Tools.Available():
		return text.Dim.Text("unknown: it needs a node command")
	case v.Trouble >= cluster.NoLeader:
		return text.Dim.Text("unknown while the queue is down")
	case reading.Error != "", read && !ages.Oldest.Known:
		return text.Dim.Text("unknown: " + cmp.Or(reading.Error, "the leader did not tell"))
	case v.Messages == cluster.Known[int64](0) && env.Watched != nil: // it has been emptied since
		return nil
	case !read:
		return text.Dim.Text("reading…")
	case ages.Oldest.Value == 0:
		return text.Join(text.Plain("none"), when)
	}
	return text.Join(text.Normal.If(ages.AtLeast, "at least "), text.Plain(text.Duration(ages.Oldest.Value)+" old"), when,
		text.Dim.If(ages.AtLeast, " (a requeue resets it)"))
}

type queueDetailsDocument struct {
	queueDocument
	Arguments cluster.Table `json:"arguments"`
	// OldestSeconds is 0 for an empty quorum queue. With OldestAtLeast, a requeued message may be older.
	OldestSeconds cluster.Opt[float64] `json:"oldest_seconds"`
	OldestAtLeast bool                 `json:"oldest_at_least"`
	Details       *cluster.QueueDetail `json:"details"`
}

func (v queueView) document() queueDetailsDocument {
	ages := v.d.ShownAges[v.QueueID]
	detail, _ := v.d.Detail(v.QueueID)
	listed := describeQueue(v.d, v.Queue, false)
	if v.Trouble >= cluster.NoLeader { // its statistics are from before
		detail = nil
	} else {
		listed.Consumers = cmp.Or(listed.Consumers, v.detail().ConsumerCount)
	}
	return queueDetailsDocument{
		listed, v.Arguments.Without(),
		cluster.Opt[float64]{Value: ages.Oldest.Value.Seconds(), Known: ages.Oldest.Known}, ages.AtLeast, detail,
	}
}
