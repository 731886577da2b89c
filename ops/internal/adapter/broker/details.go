package broker

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

type statsRow struct {
	Publish        cluster.Opt[int64] `json:"publish"`
	PublishRate    samplesRow         `json:"publish_details"`
	Deliver        cluster.Opt[int64] `json:"deliver_get"`
	DeliverRate    samplesRow         `json:"deliver_get_details"`
	Ack            cluster.Opt[int64] `json:"ack"`
	AckRate        samplesRow         `json:"ack_details"`
	Redeliver      cluster.Opt[int64] `json:"redeliver"`
	RedeliverRate  samplesRow         `json:"redeliver_details"`
	AutoAck        cluster.Opt[int64] `json:"deliver_no_ack"`
	AutoAckGet     cluster.Opt[int64] `json:"get_no_ack"`
	Get            cluster.Opt[int64] `json:"get"`
	GetRate        samplesRow         `json:"get_details"`
	GetEmpty       cluster.Opt[int64] `json:"get_empty"`
	GetEmptyRate   samplesRow         `json:"get_empty_details"`
	AutoAckRate    samplesRow         `json:"deliver_no_ack_details"`
	AutoAckGetRate samplesRow         `json:"get_no_ack_details"`
	PublishIn      cluster.Opt[int64] `json:"publish_in"`
	PublishInRate  samplesRow         `json:"publish_in_details"`
	PublishOut     cluster.Opt[int64] `json:"publish_out"`
	PublishOutRate samplesRow         `json:"publish_out_details"`
}

func (r statsRow) flow() cluster.Flow {
	return cluster.Flow{
		Publish:   cluster.Counter{Total: r.Publish, Rate: r.PublishRate.Rate},
		Deliver:   cluster.Counter{Total: r.Deliver, Rate: r.DeliverRate.Rate},
		Ack:       cluster.Counter{Total: r.Ack, Rate: r.AckRate.Rate},
		Redeliver: cluster.Counter{Total: r.Redeliver, Rate: r.RedeliverRate.Rate},
		AutoAck:   cluster.Counter{Total: sum(r.AutoAck, r.AutoAckGet), Rate: sum(r.AutoAckRate.Rate, r.AutoAckGetRate.Rate)},
		Polls:     cluster.Counter{Total: sum(r.Get, r.AutoAckGet, r.GetEmpty), Rate: sum(r.GetRate.Rate, r.AutoAckGetRate.Rate, r.GetEmptyRate.Rate)},
	}
}

// sum is known if any part is, since the broker omits a counter until it first moves.
func sum[N int64 | float64](parts ...cluster.Opt[N]) (total cluster.Opt[N]) {
	for _, part := range parts {
		total = cluster.Opt[N]{Value: total.Value + part.Value, Known: total.Known || part.Known}
	}
	return total
}

type detailRow struct {
	countRow
	Bytes           cluster.Opt[int64]                 `json:"message_bytes"`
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
		QueueID: r.QueueID, Messages: r.Messages, Ready: r.Ready, Unacked: r.Unacked, Persistent: r.Persistent, Bytes: r.Bytes, Memory: r.Memory,
		ConsumerCount: r.ConsumerCount, Capacity: r.Capacity, Flow: r.Stats.Value.flow(), ReadyBytes: r.ReadyBytes, PersistentBytes: r.PersistentBytes, Owner: r.Owner.Value.Name,
		Policy: r.Policy.Value, OperatorPolicy: r.OperatorPolicy.Value, Effective: r.Effective, ActiveConsumer: r.ActiveConsumer.Value,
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

func (c *Client) queueStats(ctx context.Context, vhost string) ([]cluster.QueueDetail, error) {
	details, err := list(ctx, c, within("queues", vhost), (*detailRow).detail)
	slices.SortFunc(details, byQueue)
	return details, absentIsEmpty(err)
}

// Detail reads one queue's statistics and consumers. An absent queue is ErrNotFound.
func (c *Client) Detail(ctx context.Context, id cluster.QueueID) (cluster.QueueDetail, error) {
	var row detailRow
	err := c.Get(ctx, Path("queues", id.Vhost, id.Name), &row)
	return row.detail(), err
}

// Raft reads the state of a quorum queue's members. Before 4.3 it fails while any member's node is dead.
func (c *Client) Raft(ctx context.Context, id cluster.QueueID) ([]cluster.RaftMember, error) {
	var rows []struct {
		Node         string              `json:"Node Name"`
		State        cluster.Opt[string] `json:"Raft State"`
		Membership   cluster.Opt[string] `json:"Membership"`
		LastLogIndex cluster.Opt[int64]  `json:"Last Log Index"`
		CommitIndex  cluster.Opt[int64]  `json:"Commit Index"`
		Term         cluster.Opt[int64]  `json:"Term"`
	}
	// Asked once: beside a dead member, each try only adds a crash report to the broker's log.
	err := c.read(ctx, Path("queues", "quorum", id.Vhost, id.Name, "status"), readLimit, decodeInto(&rows))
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
func (c *Client) details(ctx context.Context, want cluster.Want) ([]cluster.QueueDetail, error) {
	type request struct {
		full, raft, gone bool
		detail           cluster.QueueDetail
	}
	byID := map[cluster.QueueID]*request{}
	var requests []*request
	for i, id := range slices.Concat(want.Details, want.Raft) {
		if byID[id] == nil {
			byID[id] = &request{detail: cluster.QueueDetail{QueueID: id}}
			requests = append(requests, byID[id])
		}
		byID[id].full = byID[id].full || i < len(want.Details)
		byID[id].raft = byID[id].raft || i >= len(want.Details)
	}
	err := each(ctx, requests, func(ctx context.Context, r *request) (err error) {
		id := r.detail.QueueID
		if r.full {
			if r.detail, err = c.Detail(ctx, id); err == nil {
				r.detail.Bindings, err = c.QueueBindings(ctx, id)
			}
			if r.gone = errors.Is(err, ErrNotFound); err != nil {
				return absentIsEmpty(err)
			}
		}
		if r.raft {
			if r.detail.Raft, err = c.Raft(ctx, id); Lost(err) {
				return err
			}
			r.detail.RaftError = text.Error(err)
		}
		return nil
	})
	details := make([]cluster.QueueDetail, 0, len(requests))
	for _, r := range requests {
		if !r.gone {
			details = append(details, r.detail)
		}
	}
	slices.SortFunc(details, byQueue)
	return details, err
}

// mergeStats keeps what only single reads give when the listing is renewed.
func mergeStats(listed, old []cluster.QueueDetail) []cluster.QueueDetail {
	for i := range listed {
		if j, ok := slices.BinarySearchFunc(old, listed[i], byQueue); ok {
			d, o := &listed[i], &old[j]
			d.Consumers, d.Bindings, d.Incoming, d.Raft, d.RaftError = o.Consumers, o.Bindings, o.Incoming, o.Raft, o.RaftError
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

func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Concurrency)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
