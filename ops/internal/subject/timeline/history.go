package timeline

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type historyRequest struct{ since string }

func (r *historyRequest) Params() []command.Param {
	return []command.Param{timeParam("since", &r.since, "leave out what had ended by then")}
}

func (r *historyRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	since, err := parseTime("since", r.since, env.Now, time.Time{})
	if err != nil {
		return nil, err
	}
	events, now, err := timelineOf(ctx, env)
	if err != nil {
		return nil, err
	}
	events = append(cluster.Timeline{}, events.Since(since)...)
	report, table := &resource.Report{JSON: events}, view{now}.table()
	if env.Format == resource.OnScreen {
		events = slices.Clone(events)
		slices.Reverse(events)
		table.Order, report.Every = "newest", 2*time.Second
		table.First = func(e cluster.Event) bool { return !e.Start.After(env.Moment().Or(e.Start)) }
	} else if env.Format == resource.AsText {
		table.Columns = table.Columns[:len(table.Columns)-1]
	}
	if r.since != "" {
		table.Empty = "Nothing has happened since " + text.Clock(since, now) + "."
	}
	report.List = table.Of(events)
	return report, nil
}

// timelineOf gives a console the whole timeline also while it shows the past, since that is the way on from there.
func timelineOf(ctx context.Context, env *catalogue.Env) (_ cluster.Timeline, now time.Time, err error) {
	past := env.Moment().Known
	switch {
	case env.Watched != nil && !past && (env.Watched.Timeline != nil || env.Recorded()):
		return env.Watched.Timeline, env.Watched.TakenAt, nil
	case env.Watched == nil && env.Recorded() && env.Recording().Timeline != nil:
		return env.Recording().Timeline, env.Recording().TakenAt, nil
	}
	archive, h, err := openHistory(ctx, env)
	if err != nil && env.Watched != nil && past { // paused, with nothing stored
		return env.Watched.Timeline, env.Now, nil
	} else if err != nil {
		return nil, now, err
	}
	now = time.Now()
	events, err := archive.Timeline(h, now)
	return events, now, err
}
