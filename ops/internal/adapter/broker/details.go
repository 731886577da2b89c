package broker

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

type detailRow struct {
	countRow
	Bytes           cluster.Opt[int64]                 `json:"message_bytes"`
	DeadLetters     cluster.Opt[int64]                 `json:"messages_dlx"`
	Delayed         cluster.Opt[int64]                 `json:"messages_delayed"`
	NextRetry       cluster.Opt[int64]                 `json:"next_delayed_at"`
	ByPriority      cluster.Opt[map[int]int64]         `json:"messages_by_priority"`
	Persistent      cluster.Opt[int64]                 `json:"messages_persistent"`
	PersistentBytes cluster.Opt[int64]                 `json:"message_bytes_persistent"`
	ReadyBytes      cluster.Opt[int64]                 `json:"message_bytes_ready"`
	Owner           cluster.Opt[struct{ Name string }] `json:"owner_pid_details"`
	Memory          cluster.Opt[int64]                 `json:"memory"`
	ConsumerCount   cluster.Opt[int64]                 `json:"consumers"`
	Capacity        cluster.Opt[float64]               `json:"consumer_capacity"`
	Stats           cluster.Opt[statsRow]              `json:"message_stats"`
	Policy          cluster.Opt[string]                `json:"policy"`
	OperatorPolicy  cluster.Opt[string]                `json:"operator_policy"`
	Effective       cluster.Opt[cluster.Table]         `json:"effective_policy_definition"`
	DeliveryLimit   any                                `json:"delivery_limit"` // a number or "unlimited"
	ActiveConsumer  cluster.Opt[string]                `json:"single_active_consumer_tag"`
	Consumers       []consumerRow                      `json:"consumer_details"`
	Incoming        []struct {
		Exchange struct{ Name string } `json:"exchange"`
	} `json:"incoming"`
}

func (r *detailRow) detail() cluster.QueueDetail {
	d := cluster.QueueDetail{
		QueueID: r.QueueID, Messages: r.Messages, Ready: r.Ready, Unacked: r.Unacked, Persistent: r.Persistent,
		Bytes: r.Bytes, ReadyBytes: r.ReadyBytes, PersistentBytes: r.PersistentBytes, Memory: r.Memory,
		ConsumerCount: r.ConsumerCount, Capacity: r.Capacity, Flow: r.Stats.Value.flow(), Owner: r.Owner.Value.Name,
		Policy: r.Policy.Value, OperatorPolicy: r.OperatorPolicy.Value, Effective: r.Effective,
		ActiveConsumer: r.ActiveConsumer.Value, DeadLetters: r.DeadLetters,
		Delayed: r.Delayed, ByPriority: r.ByPriority.Value,
	}
	if r.NextRetry.Known && r.Delayed.Value > 0 {
		d.NextRetry = time.UnixMilli(r.NextRetry.Value)
	}
	if limit, ok := r.DeliveryLimit.(float64); ok {
		d.DeliveryLimit = cluster.Known(int64(limit))
	} else if r.DeliveryLimit == "unlimited" {
		d.DeliveryLimit = cluster.Known[int64](-1)
	}
	for i := range r.Consumers {
		d.Consumers = append(d.Consumers, r.Consumers[i].consumer())
	}
	for _, from := range r.Incoming {
		d.Incoming = append(d.Incoming, from.Exchange.Name)
	}
	return d
}

func byQueue(a, b cluster.QueueDetail) int { return a.Compare(b.QueueID) }

func (c queuesAPI) queueStats(ctx context.Context, vhost string) ([]cluster.QueueDetail, error) {
	details, err := list(ctx, c.api, within("queues", vhost), (*detailRow).detail)
	slices.SortFunc(details, byQueue)
	return details, absentIsEmpty(err)
}

// Detail reads one queue's statistics and consumers. An absent queue is ErrNotFound.
func (c queuesAPI) Detail(ctx context.Context, id cluster.QueueID) (cluster.QueueDetail, error) {
	var row detailRow
	err := c.Get(ctx, queuePath(id), &row)
	return row.detail(), err
}

// Raft reads the state of a quorum queue's members. Before 4.3 it fails while any member's node is dead.
func (c queuesAPI) Raft(ctx context.Context, id cluster.QueueID) ([]cluster.RaftMember, error) {
	var rows []struct {
		Node         string              `json:"Node Name"`
		State        cluster.Opt[string] `json:"Raft State"`
		Membership   cluster.Opt[string] `json:"Membership"`
		LastLogIndex cluster.Opt[int64]  `json:"Last Log Index"`
		CommitIndex  cluster.Opt[int64]  `json:"Commit Index"`
		Term         cluster.Opt[int64]  `json:"Term"`
	}
	// Asked once: beside a dead member, each try only adds a crash report to the broker's log.
	err := c.read(ctx, quorumPath(id)+"/status", readLimit, decodeInto(&rows))
	members := make([]cluster.RaftMember, len(rows))
	for i, r := range rows {
		members[i] = cluster.RaftMember{
			Node: r.Node, State: r.State.Value, Membership: r.Membership.Value,
			LastLogIndex: r.LastLogIndex, CommitIndex: r.CommitIndex, Term: r.Term,
		}
	}
	slices.SortFunc(members, func(a, b cluster.RaftMember) int { return cluster.CompareNodes(a.Node, b.Node) })
	return members, err
}

// details reads the wanted queues one by one, and leaves out those that are gone.
func (c queuesAPI) details(ctx context.Context, want cluster.Want) ([]cluster.QueueDetail, error) {
	sorted := func(ids ...[]cluster.QueueID) []cluster.QueueID {
		return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(ids...)), cluster.QueueID.Compare))
	}
	full, raft := sorted(want.Details), sorted(want.Raft)
	return gather(ctx, sorted(full, raft), func(ctx context.Context, id cluster.QueueID) ([]cluster.QueueDetail, error) {
		d := cluster.QueueDetail{QueueID: id}
		var err error
		if _, wanted := slices.BinarySearchFunc(full, id, cluster.QueueID.Compare); wanted {
			if d, err = c.Detail(ctx, id); err == nil {
				d.Bindings, err = c.QueueBindings(ctx, id)
			}
			if err != nil {
				return nil, absentIsEmpty(err)
			}
		}
		if _, wanted := slices.BinarySearchFunc(raft, id, cluster.QueueID.Compare); wanted {
			if d.Raft, err = c.Raft(ctx, id); Lost(err) {
				return nil, err
			}
			d.RaftError = text.Error(err)
		}
		return []cluster.QueueDetail{d}, nil
	})
}

// mergeStats keeps what only single reads give when the listing is renewed.
func mergeStats(listed, old []cluster.QueueDetail) []cluster.QueueDetail {
	for i := range listed {
		if j, ok := slices.BinarySearchFunc(old, listed[i], byQueue); ok {
			d, o := &listed[i], &old[j]
			d.Consumers, d.Bindings, d.Incoming = o.Consumers, o.Bindings, o.Incoming
			d.Raft, d.RaftError = o.Raft, o.RaftError
		}
	}
	return listed
}

// mergeDetails lays single reads over the listing, if that is wanted too. Other
// details go, so that an old Raft state never speaks for a member.
func mergeDetails(read []cluster.QueueDetail, s *cluster.Snapshot, want cluster.Want) []cluster.QueueDetail {
	if !slices.Contains(want.Parts, cluster.PartQueueStats) {
		return read
	}
	merged := slices.Clone(s.Details)
	for i := range merged {
		merged[i].Raft, merged[i].RaftError = nil, ""
	}
	listed := len(merged)
	for _, d := range read {
		switch i, ok := slices.BinarySearchFunc(merged[:listed], d, byQueue); {
		case !ok:
			merged = append(merged, d)
		case d.Messages.Known || d.Bindings != nil:
			merged[i] = d
		default:
			merged[i].Raft, merged[i].RaftError = d.Raft, d.RaftError
		}
	}
	slices.SortFunc(merged, byQueue)
	return merged
}
