package broker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// retention is for how long a stock broker keeps samples, and how far apart. Only the cluster's and the nodes'
// reach past an hour.
var retention = []struct{ span, step time.Duration }{
	{fineSpan - fineStep, fineStep}, {59 * time.Minute, time.Minute},
	{470 * time.Minute, 10 * time.Minute}, {23*time.Hour + 30*time.Minute, 30 * time.Minute},
}

// Samples gives the broker's own course of a measure, on warren's clock, as far back in span as it has one.
func (c *Client) Samples(ctx context.Context, m cluster.Measure, span time.Duration) (trend cluster.Trend, err error) {
	for i, kept := range retention {
		if i > 0 && (span <= retention[i-1].span || m.Kind == cluster.Backlog && kept.span > time.Hour) {
			break
		}
		samples, err := c.samples(ctx, m, min(span, kept.span).Truncate(kept.step), kept.step)
		if err != nil {
			return trend, err
		}
		if len(trend) > 0 {
			samples = slices.DeleteFunc(samples, func(s cluster.Sample) bool { return s.At >= trend[0].At })
		}
		trend = append(samples, trend...)
	}
	return trend, nil
}

func (c *Client) samples(ctx context.Context, m cluster.Measure, age, step time.Duration) (cluster.Trend, error) {
	now := time.Now()
	query := func(of, column string) string {
		return fmt.Sprintf("?%[1]s_age=%.0[2]f&%[1]s_incr=%.0[3]f&columns=%[4]s", of, age.Seconds(), step.Seconds(), column)
	}
	var path string
	switch m.Kind {
	case cluster.Backlog:
		path = queuePath(m.Of) + query("lengths", "messages_details")
	case cluster.MemoryUsed:
		path = Path("nodes", m.Of.Name) + query("node_stats", "mem_used_details")
	case cluster.DiskFree:
		path = Path("nodes", m.Of.Name) + query("node_stats", "disk_free_details")
	default:
		return c.trafficSamples(ctx, m.Kind, age, step)
	}
	var row map[string]cluster.Opt[samplesRow]
	err := c.Get(ctx, path, &row)
	var trend cluster.Trend
	for _, column := range row {
		trend = column.Value.trend()
	}
	for i := range trend {
		trend[i].At += now.UnixMilli() - trend[len(trend)-1].At
	}
	// The broker pads the time before its first sample with zeros.
	for len(trend) > 0 && trend[0].Value == 0 {
		trend = trend[1:]
	}
	return trend, err
}

func (c *Client) trafficSamples(
	ctx context.Context, kind cluster.MeasureKind, age, step time.Duration,
) (trend cluster.Trend, err error) {
	var row trafficRow
	err = c.Get(ctx, overviewWithSamples(age, step), &row)
	now := time.Now()
	for _, s := range row.samples(now, now) {
		rate := s.In
		if kind == cluster.TrafficOut {
			rate = s.Out
		}
		trend = append(trend, cluster.Sample{At: s.To, Value: int64(math.Ceil(rate))})
	}
	return trend, err
}
