// Package demo fills two lab clusters with a small shop: queues of every type,
// live traffic, a standby, and a few things that are wrong on purpose.
package demo

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/lab"
)

// DefaultVersion is the primary's release: the last with mirrored queues.
const DefaultVersion = "3.13.7"

// The clusters' names, which are also their contexts' names.
const (
	PrimaryName = "primary"
	StandbyName = "standby"
)

// Demo is a running demonstration. Its brokers end with this process.
type Demo struct {
	Primary, Standby *lab.Cluster
	// Kafka, if the caller sets it, is closed with the rest.
	Kafka *lab.Kafka

	// The outage moves the displaced clients to the first node, and takes the mailer away.
	steady, displaced, mailer crew
}

// Warren does what the lab cannot, since that knows nothing of actions.
type Warren struct {
	// Record begins the clusters' histories, and Protect protects ProtectedQueues on the standby.
	Record, Protect func(context.Context, *lab.Lab, *Demo) error
	// Recorded waits a while for the primary's history to have an event of a kind.
	Recorded func(ctx context.Context, kind string)
}

// Start returns when the shop is trading. If it fails, it leaves nothing behind.
func Start(ctx context.Context, l *lab.Lab, version string, warren Warren) (*Demo, error) {
	for _, name := range []string{PrimaryName, StandbyName} {
		if c, err := l.Cluster(name); err == nil && !c.Detached && !c.Abandoned() {
			return nil, errors.New("a demo is running already: quit it, or give this one a folder of its own with --dir")
		}
	}
	d := &Demo{}
	if err := d.start(ctx, l, version, warren); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, l *lab.Lab, version string, warren Warren) error {
	l.Progress.Say("Starting five real brokers on this machine and giving them a past, which takes about two minutes")
	if err := d.startClusters(ctx, l, version); err != nil {
		return err
	}
	if err := warren.Record(ctx, l, d); err != nil {
		return err
	}
	l.Progress.Say("Declaring queues and filling backlogs")
	if err := stockPrimary(ctx, d.Primary); err != nil {
		return err
	}
	if err := withChannel(d.Primary.Nodes[0], shopVhost, declareRefunds); err != nil {
		return err
	}
	if err := stockStandby(d.Standby, d.Primary); err != nil {
		return err
	}
	l.Progress.Say("Protecting some of the shop's queues on the standby")
	if err := warren.Protect(ctx, l, d); err != nil {
		return err
	}
	l.Progress.Say("Starting the shop's publishers and consumers")
	d.startTraffic()
	if err := d.outage(ctx, l, warren.Recorded); err != nil {
		return err
	}
	// Only now, since the outage could start the shovel again.
	if err := breakShovel(ctx, d.Primary, d.Standby); err != nil {
		return err
	}
	// The queues exist by now, so the fourth node is left with no members.
	if _, err := d.Primary.AddNode(ctx); err != nil {
		return err
	}
	return awaitStatistics(ctx, d.Primary)
}

func (d *Demo) startClusters(ctx context.Context, l *lab.Lab, version string) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		spec := lab.Spec{Name: PrimaryName, NodePrefix: "mq", Version: version, Size: 3, StatsInterval: time.Second}
		d.Primary, err = l.Up(ctx, spec)
		return err
	})
	g.Go(func() (err error) {
		d.Standby, err = l.Up(ctx, lab.Spec{Name: StandbyName, NodePrefix: "dr", StatsInterval: time.Second})
		return err
	})
	return g.Wait()
}

// Close stops the brokers and the traffic, and deletes their data.
func (d *Demo) Close() error {
	for _, c := range d.crews() {
		c.dismiss()
	}
	var errs []error
	for _, c := range []*lab.Cluster{d.Primary, d.Standby} {
		if c != nil {
			errs = append(errs, c.Down())
		}
	}
	if d.Kafka != nil {
		errs = append(errs, d.Kafka.Down())
	}
	for _, c := range d.crews() {
		c.leave()
	}
	return errors.Join(errs...)
}

// awaitStatistics keeps the first screen from being full of unknowns.
func awaitStatistics(ctx context.Context, c *lab.Cluster) error {
	api, err := c.Nodes[0].Management()
	if err != nil {
		return err
	}
	// Should they be late, the console says what it does not know yet.
	for range 60 {
		node, nodeErr := api.GetNode(c.Nodes[len(c.Nodes)-1].Name)
		queue, queueErr := api.GetQueue(shopVhost, stuckQueue)
		reported := nodeErr == nil && queueErr == nil && node.Uptime > 0 && queue.MessagesUnacknowledged > 0
		if reported || !pause(ctx, 250*time.Millisecond) {
			break
		}
	}
	return ctx.Err()
}

// pause reports whether the whole time passed.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
