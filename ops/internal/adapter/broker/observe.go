package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Recorded is the reading that follows previous after an attempt that began at started.
func Recorded(previous cluster.Reading, started time.Time, err error) cluster.Reading {
	previous.Took, previous.Error, previous.Denied = time.Since(started), text.Error(err), errors.Is(err, ErrDenied)
	previous.NoStatistics = errors.Is(err, ErrNoStatistics)
	if err == nil {
		previous.At = time.Now()
	}
	return previous
}

// statsGrace is the least time that counts get once the queues are listed. Beside a frozen node they hang for a minute.
const statsGrace = 10 * time.Second

// hangable are the parts that are given up after statsGrace.
var hangable = []cluster.Part{
	cluster.PartChurn, cluster.PartLimitUse,
	cluster.PartBacklog, cluster.PartTraffic, cluster.PartVhostStates,
	cluster.PartUnroutable, cluster.PartSlowHealth,
}

var errNoCounts = errors.New("the counts did not come; a node may be frozen")

// Observe reads the wanted parts at once. A part that fails is marked in the
// Snapshot's Readings. The error is set only when the cluster could not be
// reached or refused the login; the Snapshot then says so too.
func (c *Client) Observe(ctx context.Context, want cluster.Want) (*cluster.Snapshot, error) {
	return c.Extend(ctx, &cluster.Snapshot{}, want)
}

// Extend is Observe on top of a copy of base.
func (c *Client) Extend(ctx context.Context, base *cluster.Snapshot, want cluster.Want) (*cluster.Snapshot, error) {
	return c.ReadParts(ctx, base, want, want.AllParts(), c.Read)
}

// ReadParts is Extend for some of the wanted parts, each of which read fetches.
func (c *Client) ReadParts(
	ctx context.Context, base *cluster.Snapshot, want cluster.Want, parts []cluster.Part,
	read func(context.Context, cluster.Part, cluster.Want, *cluster.Snapshot) (cluster.Patch, error),
) (*cluster.Snapshot, error) {
	if base.Has(cluster.PartQueues) && c.silenceFound(ctx) != nil { // they cannot be listed again
		parts = slice.Filter(parts, func(part cluster.Part) bool { return part != cluster.PartQueues })
	}
	patches, errs := make([]cluster.Patch, len(parts)), make([]error, len(parts))
	readings := make([]cluster.Reading, len(parts))
	countsCtx, giveUpCounts := context.WithCancelCause(ctx)
	defer giveUpCounts(nil)
	started := time.Now()

	var wg sync.WaitGroup
	for i, part := range parts {
		wg.Go(func() {
			ctx := ctx
			if slices.Contains(hangable, part) {
				ctx = countsCtx
			}
			patches[i], errs[i] = read(ctx, part, want, base)
			readings[i] = Recorded(cluster.Reading{}, started, errs[i])
			if part == cluster.PartQueues {
				time.AfterFunc(max(statsGrace, time.Since(started)), func() { giveUpCounts(errNoCounts) })
			}
		})
	}
	wg.Wait()

	s := new(*base)
	s.TakenAt, s.Readings = time.Now(), map[cluster.Part]cluster.Reading{}
	maps.Copy(s.Readings, base.Readings)
	for i, part := range parts {
		if s.Readings[part] = readings[i]; errs[i] == nil {
			patches[i](s)
		}
	}
	if found := c.awaitSilence(ctx); found != nil {
		found.mark(s)
	}
	c.Describe(s)
	if i := slices.IndexFunc(errs, Lost); i >= 0 {
		s.UnreachableSince = started
		return s, errs[i]
	}
	return s, ctx.Err()
}
