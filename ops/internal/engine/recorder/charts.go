package recorder

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// chartSteps is into how many a chart's time is cut: about the dots across a wide pane.
const chartSteps = 180

// Trends gives the course of some measures over a span that ends now, or at a moment of the past. Where the
// history has none of the present span, the broker's own samples stand in.
func (a *Archive) Trends(
	ctx context.Context, measures []cluster.Measure, span time.Duration, past cluster.Opt[time.Time],
) map[cluster.Measure]cluster.Trend {
	to, step := past.Or(time.Now()), max(span/chartSteps, cluster.HistoryStep)
	trends := map[cluster.Measure]cluster.Trend{}
	if h := a.known.Load(); h != nil {
		trends, _ = h.Trends(ctx, measures, to.Add(-span), to, step) // a chart shows what could be read
	}
	for _, m := range measures {
		if recorded := trends[m]; !past.Known && len(recorded) < int(span/step)*9/10 {
			samples, _ := a.conn.Broker.Samples(ctx, m, span) // the same
			trends[m] = recorded.Filled(samples, 2*step.Milliseconds())
		}
	}
	return trends
}
