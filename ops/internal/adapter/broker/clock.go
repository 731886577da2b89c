package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// Clock is the time, rounded down to a second, on the node that answers. That
// is the end of any range of samples; the reply's own date may be a proxy's.
func (c *api) Clock(ctx context.Context) (node string, now time.Time, err error) {
	var row struct {
		Node  string `json:"node"`
		Churn cluster.Opt[struct {
			Created struct{ Samples []struct{ Timestamp int64 } } `json:"queue_created_details"`
		}] `json:"churn_rates"`
	}
	const ranges = "lengths_age=1&lengths_incr=1&msg_rates_age=1&msg_rates_incr=1" // churn takes both
	if err := c.Get(ctx, "overview?columns=node,churn_rates&"+ranges, &row); err != nil {
		return "", now, err
	}
	samples := row.Churn.Value.Created.Samples
	if len(samples) == 0 {
		return "", now, fmt.Errorf("%s does not tell its time, since %w", c.access.Name, ErrNoStatistics)
	}
	return row.Node, time.UnixMilli(samples[0].Timestamp), nil
}
