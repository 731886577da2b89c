package dr

import (
	"context"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/record"
)

// lastWordLimit bounds what a watcher writes as it is stopped.
const lastWordLimit = 3 * time.Second

// backgroundJobs are a watcher's heartbeat and trimmer for each vhost, which a slow plan or command must not hold up.
type backgroundJobs struct {
	clusters       *observe.Clusters
	interval, keep time.Duration
	byVhost        map[string]backgroundJob
	running        sync.WaitGroup
}

type backgroundJob struct {
	*trimmer
	end context.CancelFunc
}

// follow starts them for the vhosts that warren protects, and ends them for those that it no longer does.
func (d *backgroundJobs) follow(ctx context.Context, statuses []Status) {
	paired, certain := map[string]bool{}, len(statuses) > 0
	for _, s := range statuses {
		// A cluster that does not answer may have the only record.
		paired[s.Vhost], certain = s.Phase != "", certain && s.Primary.Reachable && s.Standby.Reachable
		if current, ok := d.byVhost[s.Vhost]; ok {
			current.status.Store(&s)
		} else if s.Phase != "" {
			d.start(ctx, s)
		}
	}
	for vhost, current := range d.byVhost {
		if certain && !paired[vhost] {
			current.end()
			delete(d.byVhost, vhost)
		}
	}
}

func (d *backgroundJobs) start(watching context.Context, s Status) {
	ctx, end := context.WithCancel(watching)
	t := newTrimmer(d.clusters, d.interval, d.keep)
	t.status.Store(&s)
	d.byVhost[s.Vhost] = backgroundJob{t, end}
	for _, target := range []string{s.Primary.Target, s.Standby.Target} {
		conn, err := d.clusters.Conn(target)
		if err != nil || conn.Access.ReadOnly {
			continue
		}
		lease := &record.Lease[cluster.DRWatcher]{
			Broker: conn.Broker, Kind: cluster.DRWatcherRecords, Key: s.Vhost,
			Every: cluster.FollowerBeat, Limit: lastWordLimit,
			Value: func() cluster.DRWatcher {
				return cluster.DRWatcher{Operator: d.clusters.Operator(), Beat: time.Now().UTC(), Stopped: ctx.Err() != nil}
			},
		}
		d.running.Go(func() {
			lease.Hold()
			if <-ctx.Done(); watching.Err() == nil {
				lease.Release()
				return
			}
			lease.Stop()
			_ = lease.Renew(context.WithoutCancel(ctx)) // or else the heartbeat lapses
		})
	}
	d.running.Go(func() { t.run(ctx) })
}
