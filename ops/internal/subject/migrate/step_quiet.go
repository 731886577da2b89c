package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// awaitQuiet refuses to go on while anyone consumes a queue, or could be publishing to it by name.
type awaitQuiet struct {
	Queue  cluster.QueueID   `json:"queue"`
	OnlyIf cluster.QueueType `json:"only_if"`
	Window time.Duration     `json:"window"`
}

func (awaitQuiet) Kind() string { return "await-quiet-default-exchange" }

func (s awaitQuiet) step() plan.Step {
	summary := "See that " + s.Queue.Name + " has no consumer"
	if s.Window > 0 {
		summary += fmt.Sprintf(", and that the default exchange stays idle for %s", text.Duration(s.Window))
	}
	return plan.NewStep(plan.Main, summary, s)
}

func (s awaitQuiet) Run(ctx context.Context, env *run.Env) error {
	if is, err := isOfType(ctx, env, s.Queue, s.OnlyIf); !is {
		return err
	}
	if _, accepted := env.Plan.AcceptedFor(checkDefaultExchange); !accepted && s.Window > 0 {
		if err := s.watch(ctx, env); err != nil {
			return err
		}
	}
	h, err := env.Holdings(ctx, s.Queue)
	switch {
	case h.Consumers.Value > 0:
		return run.Refuse("%s has %s; stop them, and run this again", s.Queue, text.Count(h.Consumers.Value, "consumer"))
	case h.Unacked.Value+h.Held.Value > 0:
		return run.Refuse("%s holds %s, and only ready ones can be moved; run this again when the rest are settled",
			s.Queue, h)
	}
	return err
}

func (s awaitQuiet) watch(ctx context.Context, env *run.Env) error {
	window, began := max(s.Window, cluster.StatisticsLag), time.Now()
	var last int64
	for since, first := began, true; ; first = false {
		exchange, err := env.Broker.Exchange(ctx, s.Queue.Vhost, "")
		if err != nil {
			return err
		}
		if total := exchange.PublishIn.Total.Value; !first && total != last {
			if time.Since(began) > cluster.StatisticsLag { // what shows earlier may have been published before
				return run.Refuse("something publishes to the default exchange of vhost %s, "+
					"and a message for %s would be dropped while it is redeclared; "+
					"stop that publisher, or migrate with --to-queue", s.Queue.Vhost, s.Queue.Name)
			}
			since = time.Now()
		}
		last = exchange.PublishIn.Total.Value
		quiet := time.Since(since)
		if quiet >= window {
			return nil
		}
		env.Progress("watching the default exchange", plan.Progress{
			Done: int64(quiet.Seconds()), Total: int64(window.Seconds()), Unit: "second", Rate: 1,
		})
		if err := run.Pause(ctx, time.Second/2); err != nil {
			return err
		}
	}
}
