// Package timeline records a cluster unattended, and shows what its history holds: the events, and the draft
// of a post-mortem.
package timeline

import (
	"context"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/history"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/recorder"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[historyRequest](command.Spec{
		Name: "history", Summary: "List what happened: risks, changes and runs",
		Help: "It reads what the console or `warren record` has recorded on this account, also when the cluster is " +
			"gone. Give an event's time to --at to see the cluster as it was then.",
		Example: "  warren history --since 8h\n  warren queues --at 03:12",
	})
	catalogue.Report[reportRequest](command.Spec{
		Name: "report", Summary: "Draft a post-mortem from the history, in Markdown",
		Help:    "It has each incident's time to recover, the queues that suffered, who ran what, and the timeline.",
		Example: "  warren report --since 6h > post-mortem.md\n  warren report --since 02:30 --until 04:00",
	})
	catalogue.Report[recordRequest](command.Spec{
		Name: "record", Summary: "Record the cluster's history until stopped", Only: command.Shell, Group: command.Jobs,
		Help: "It reads what the console reads, and prints each event. It goes on while the cluster does not answer. " +
			"If another warren on this account records already, it stands by. The history remembers its limits.",
		Example: "  warren record --context prod\n  warren record --context prod --keep 7d --max-size 2GiB",
	})
}

// timeParam takes a time as --at does.
func timeParam(name string, into *string, help string) command.Param {
	help += ": 03:12, RFC 3339, or ago, as 2h"
	return command.Param{Name: name, Into: into, Shape: "TIME", Common: true, Help: help}
}

// parseTime gives fallback for a flag that was left out. A duration counts back from now.
func parseTime(flag, typed string, now, fallback time.Time) (time.Time, error) {
	if typed == "" {
		return fallback, nil
	}
	at, err := text.ParseTime(typed, now)
	if err != nil {
		return at, plan.BadInput("--%s: %w", flag, err)
	}
	return at, nil
}

func openHistory(ctx context.Context, env *catalogue.Env) (*recorder.Archive, *history.History, error) {
	archive, err := env.Archive()
	if err != nil {
		return nil, nil, err
	}
	h, err := archive.History(ctx)
	if caveat := archive.Caveat(); caveat != "" && !env.Moment().Known {
		env.Tell(text.Warn.Text(caveat))
	}
	return archive, h, err
}
