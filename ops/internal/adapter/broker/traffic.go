package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const (
	// By default the broker keeps a sample every fineStep for fineSpan, and one a minute before that.
	fineSpan = 10 * time.Minute
	fineStep = 5 * time.Second
	// longestHold is the most time that one reading of the current rates stands for.
	longestHold = 3 * fineStep
)

type trafficRow struct {
	Stats  cluster.Opt[statsRow] `json:"message_stats"`
	Queues cluster.Opt[struct {
		Messages cluster.Opt[int64] `json:"messages"`
	}] `json:"queue_totals"`
	Objects struct {
		Connections cluster.Opt[int64] `json:"connections"`
		Consumers   cluster.Opt[int64] `json:"consumers"`
	} `json:"object_totals"`
	Churn cluster.Opt[struct {
		Opened samplesRow `json:"connection_created_details"`
	}] `json:"churn_rates"`
	RatesMode string `json:"rates_mode"`
	// Kept are the ages, in seconds, up to which the broker has samples.
	Kept cluster.Opt[struct{ Global []int64 }] `json:"sample_retention_policies"`
}

// traffic continues a history. It asks for the broker's samples, which cost more, only for the time that is missing.
func (c nodesAPI) traffic(ctx context.Context, history []cluster.TrafficSample) (cluster.Traffic, error) {
	now := time.Now()
	oldest := now.Add(-cluster.TrafficSpan).UnixMilli()
	history = slices.DeleteFunc(slices.Clone(history), func(s cluster.TrafficSample) bool { return s.To <= oldest })
	end := oldest
	if len(history) > 0 {
		end = history[len(history)-1].To
	}
	missing := now.Sub(time.UnixMilli(end))

	var coarse, row trafficRow
	fine := fineSpan
	if missing > time.Minute {
		if err := c.Get(ctx, overviewWithSamples(cluster.TrafficSpan, time.Minute), &coarse); err != nil {
			return cluster.Traffic{}, err
		}
		for _, kept := range coarse.Kept.Value.Global { // asked for that much, it would answer from coarser samples
			fine = min(fine, max(time.Duration(kept)*time.Second-fineStep, fineStep))
		}
	}
	path := "overview"
	if missing > longestHold {
		path = overviewWithSamples(min(missing.Truncate(fineStep)+fineStep, fine), fineStep)
	}
	if err := c.Get(ctx, path, &row); err != nil {
		return cluster.Traffic{}, err
	}

	t := row.traffic()
	samples := slices.Concat(coarse.samples(now, now.Add(-fine)), row.samples(now, now))
	if t.In.Known && t.Out.Known {
		current := cluster.TrafficSample{From: end, To: now.UnixMilli(), In: t.In.Value, Out: t.Out.Value}
		if missing > longestHold {
			current.From = now.Add(-fineStep).UnixMilli()
		}
		samples = append(samples, current)
	}
	for _, s := range samples {
		if s.From = max(s.From, end); s.From < s.To {
			history, end = append(history, s), s.To
		}
	}
	t.History = history
	return t, nil
}

func overviewWithSamples(age, step time.Duration) string {
	return "overview" + samplesQuery(age, step)
}

func samplesQuery(age, step time.Duration) string {
	return fmt.Sprintf("?msg_rates_age=%.0f&msg_rates_incr=%.0f", age.Seconds(), step.Seconds())
}

func (r *trafficRow) traffic() cluster.Traffic {
	t := cluster.Traffic{
		In: r.Stats.Value.PublishRate.Rate, Out: r.Stats.Value.DeliverRate.Rate, Opened: r.Churn.Value.Opened.Rate,
		Connections: r.Objects.Connections, Consumers: r.Objects.Consumers, Messages: r.Queues.Value.Messages,
	}
	// Churn is there whenever the statistics are. The rest is left out until it first moves.
	if r.Churn.Known && (cluster.Overview{RatesMode: r.RatesMode}).KeepsRates() {
		t.In, t.Out = cluster.Known(t.In.Value), cluster.Known(t.Out.Value)
	}
	if t.In.Value < 0 || t.Out.Value < 0 { // a counter started again
		t.In, t.Out = cluster.Opt[float64]{}, cluster.Opt[float64]{}
	}
	return t
}

// samples turns the broker's running totals into rates up to until, on warren's clock, on which the newest is now.
func (r *trafficRow) samples(now, until time.Time) (samples []cluster.TrafficSample) {
	in, out := r.Stats.Value.PublishRate.trend(), r.Stats.Value.DeliverRate.trend()
	times := in
	if len(in) == 0 {
		times = out
	}
	total := func(counter cluster.Trend, i int) float64 {
		if len(counter) != len(times) {
			return 0
		}
		return float64(counter[i].Value)
	}
	kept := slices.Max(append(r.Kept.Value.Global, 0)) * 1000
	// The newest step is not over yet.
	for i := 1; i < len(times)-1; i++ {
		age, step := times[len(times)-1].At-times[i-1].At, times[i].At-times[i-1].At
		from, seconds := now.UnixMilli()-age, float64(step)/1000
		published, delivered := total(in, i)-total(in, i-1), total(out, i)-total(out, i-1)
		// The broker pads the time before each vhost's first sample with zeros, and has dropped one as old as kept.
		// Totals fall when a node or a vhost goes.
		if age < kept && total(in, i-1)+total(out, i-1) > 0 && published >= 0 && delivered >= 0 {
			samples = append(samples, cluster.TrafficSample{
				From: from, To: min(from+step, until.UnixMilli()), In: published / seconds, Out: delivered / seconds,
			})
		}
	}
	return samples
}
