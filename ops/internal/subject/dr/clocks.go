package dr

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/slice"
)

// clocks are those of the standby's nodes, each as the range of its offset.
type clocks map[string]struct{ least, most time.Duration }

// read asks each node to which a URL leads. It fails if none answers.
func (c clocks) read(ctx context.Context, client *broker.Client, endpoints []cluster.Endpoint) error {
	ask := func(client *broker.Client) (string, error) {
		began := time.Now()
		node, shown, err := client.Clock(ctx)
		if err == nil {
			c.note(node, offset(shown, time.Now()), offset(shown.Add(time.Second), began))
		}
		return node, err
	}
	first, err := ask(client)
	for _, e := range endpoints {
		if err == nil && e.Node != "" && e.Node != first {
			if other := client.On(ctx, e.Node); other != nil {
				_, _ = ask(other) // its last reading stands
			}
		}
	}
	return err
}

// note follows a clock that is set back. One that jumps ahead has left stamps by its old time.
func (c clocks) note(node string, least, most time.Duration) {
	switch was, known := c[node]; {
	case !known || most < was.least:
		was.least, was.most = least, most
		c[node] = was
	case least <= was.most:
		was.least, was.most = max(was.least, least), min(was.most, most)
		c[node] = was
	}
}

func (c clocks) cover(nodes []string) bool {
	return !slices.ContainsFunc(nodes, func(node string) bool { _, known := c[node]; return !known })
}

// stamp is the least that any of them can have given a copy at a moment, or later.
func (c clocks) stamp(moment time.Time) int64 {
	slowest := slices.Min(slice.Map(slice.Keys(c), func(node string) time.Duration { return c[node].least }))
	return int64((moment.Sub(started) + slowest) / time.Second)
}

// started anchors the watcher's own time, which no change of its host's clock moves.
var started = time.Now()

// offset is what to add to the time since started, to get what another clock showed at a moment.
func offset(shown, moment time.Time) time.Duration {
	return time.Duration(shown.UnixNano()) - moment.Sub(started)
}
