package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

var historyQuery = fmt.Sprintf("?lengths_age=%[1]d&lengths_incr=%[2]d&msg_rates_age=%[1]d&msg_rates_incr=%[2]d"+
	"&node_stats_age=%[1]d&node_stats_incr=%[2]d", int(cluster.HistorySpan.Seconds()), int(cluster.HistoryStep.Seconds()))

type samplesRow struct {
	Rate    cluster.Opt[float64] `json:"rate"`
	Samples []struct {
		At    int64 `json:"timestamp"`
		Value int64 `json:"sample"`
	} `json:"samples"`
}

func (r samplesRow) trend() (trend cluster.Trend) {
	for _, s := range r.Samples {
		trend = append(trend, cluster.Sample{At: s.At, Value: s.Value})
	}
	slices.SortFunc(trend, func(a, b cluster.Sample) int { return cmp.Compare(a.At, b.At) })
	return trend
}

func (r statsRow) history() cluster.History {
	return cluster.History{
		Published: r.PublishRate.trend(), Delivered: r.DeliverRate.trend(), Redelivered: r.RedeliverRate.trend(),
		Acked: r.AckRate.trend(), AutoAcked: added(r.AutoAckRate, r.AutoAckGetRate),
		Polled: added(r.GetRate, r.AutoAckGetRate, r.GetEmptyRate),
	}
}

// added sums series of one reply, which have the same times or are absent.
func added(series ...samplesRow) (total cluster.Trend) {
	for _, row := range series {
		trend := row.trend()
		for i := range min(len(total), len(trend)) {
			total[i].Value += trend[i].Value
		}
		if total == nil {
			total = trend
		}
	}
	return total
}

// levelsRow is a queue's samples.
type levelsRow struct {
	ReadySamples   cluster.Opt[samplesRow] `json:"messages_ready_details"`
	AllSamples     cluster.Opt[samplesRow] `json:"messages_details"`
	UnackedSamples cluster.Opt[samplesRow] `json:"messages_unacknowledged_details"`
}

func (r levelsRow) history(stats statsRow) cluster.History {
	h := stats.history()
	h.Ready, h.Unacked = r.ReadySamples.Value.trend(), r.UnackedSamples.Value.trend()
	h.Messages = r.AllSamples.Value.trend()
	return h
}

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
	polls, autoAckGets := sum(r.Get, r.AutoAckGet, r.GetEmpty), r.AutoAckGetRate.Rate
	return cluster.Flow{
		Publish:   cluster.Counter{Total: r.Publish, Rate: r.PublishRate.Rate},
		Deliver:   cluster.Counter{Total: r.Deliver, Rate: r.DeliverRate.Rate},
		Ack:       cluster.Counter{Total: r.Ack, Rate: r.AckRate.Rate},
		Redeliver: cluster.Counter{Total: r.Redeliver, Rate: r.RedeliverRate.Rate},
		AutoAck:   cluster.Counter{Total: sum(r.AutoAck, r.AutoAckGet), Rate: sum(r.AutoAckRate.Rate, autoAckGets)},
		Polls:     cluster.Counter{Total: polls, Rate: sum(r.GetRate.Rate, autoAckGets, r.GetEmptyRate.Rate)},
	}
}

// sum is known if any part is, since the broker omits a counter until it first moves.
func sum[N int64 | float64](parts ...cluster.Opt[N]) (total cluster.Opt[N]) {
	for _, part := range parts {
		total = cluster.Opt[N]{Value: total.Value + part.Value, Known: total.Known || part.Known}
	}
	return total
}
