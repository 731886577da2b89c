package main

import (
	"bytes"
	"context"
	"os"
	"time"

	"github.com/google/renameio/v2"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/kafka"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

func (a *app) kafkaCommand() *cobra.Command {
	cmd := parent("kafka", groupJobs, "Leave for Kafka, one exchange at a time", a.kafkaPlanCommand(), a.kafkaStatusCommand())
	cmd.Long = "The order is plan, apply, bridge, cut (each queue), retire. status names the next step, and rollback undoes any."
	return cmd
}

type kafkaPlanFlags struct {
	vhost, mapFile, writeMap string
	window                   time.Duration
	markdown, full           bool
}

func (a *app) kafkaPlanCommand() *cobra.Command {
	var f kafkaPlanFlags
	cmd := &cobra.Command{
		Use: "plan [FILE]", Short: "Work out topics, consumer groups and the order of the move", Args: takes(0, 1),
		Long:    "Reads the live cluster, or a definitions FILE (- for a pipe), and changes nothing.",
		Example: "  warren kafka plan --write-map kafka.toml\n  warren kafka plan definitions.json --markdown > plan.md",
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.markdown && a.json {
				return plan.BadInput("--markdown and --json are two formats; choose one")
			}
			in, err := a.kafkaInput(cmd.Context(), args, f)
			if err != nil {
				return err
			}
			layout, err := kafka.NewLayout(in)
			if err == nil && f.writeMap != "" {
				err = a.writeKafkaMap(layout, f)
			}
			switch {
			case err != nil:
				return err
			case f.markdown:
				return layout.WriteMarkdown(a.out)
			}
			return a.show(layout, func(width int) []views.Line { return views.KafkaPlan(layout, width, f.full) })
		},
	}
	a.vhostFlag(cmd, &f.vhost)
	flags := cmd.Flags()
	flags.StringVar(&f.mapFile, "map", "", "follow the choices in this map `FILE`")
	flags.StringVar(&f.writeMap, "write-map", "", "write a map `FILE` to edit; it replaces only the one given to --map")
	flags.DurationVar(&f.window, "window", 0, "count traffic for this long, such as 5m (default: the broker's own counters)")
	flags.BoolVar(&f.markdown, "markdown", false, "print a Markdown report with a Mermaid graph")
	flags.BoolVar(&f.full, "full", false, "list everything, however long")
	// A script can then give every kafka command the same flags.
	flags.StringArray("brokers", nil, "")
	_ = flags.MarkHidden("brokers")
	return cmd
}

func (a *app) kafkaInput(ctx context.Context, args []string, f kafkaPlanFlags) (in kafka.Input, err error) {
	in = kafka.Input{Vhost: f.vhost, Live: len(args) == 0, Window: f.window}
	if f.mapFile != "" {
		data, err := kafka.LoadMap(f.mapFile)
		if err != nil {
			return in, err
		}
		if in.Map, err = kafka.ParseMap(f.mapFile, data); err != nil {
			return in, err
		}
	}
	if f.window < 0 || f.window > 0 && (!in.Live || a.recording != "") {
		return in, plan.BadInput("--window takes a time above 0, and a live cluster; leave it out")
	}
	if !in.Live {
		file, err := a.openDefinitions(args[0])
		if err != nil {
			return in, err
		}
		in.Snapshot = file.Snapshot
		if f.vhost != "" && !in.Snapshot.HasVhost(f.vhost) {
			return in, plan.BadInput("%s has no vhost %q; leave out --vhost to see those that it has", args[0], f.vhost)
		}
		return in, nil
	}
	if f.window > 0 {
		if in.Earlier, err = a.countTraffic(ctx, f); err != nil {
			return in, err
		}
	}
	if in.Snapshot, err = a.lookInVhost(ctx, f.vhost, kafka.Want(f.vhost).Parts...); err != nil {
		return in, err
	}
	return in, in.Snapshot.Missing(cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies)
}

// countTraffic reads the counters, and returns when the window is over.
func (a *app) countTraffic(ctx context.Context, f kafkaPlanFlags) (*cluster.Snapshot, error) {
	earlier, err := a.lookInVhost(ctx, f.vhost, cluster.PartExchanges)
	if err != nil {
		return nil, err
	}
	a.stderr().print(views.Dim.Textf("Counting traffic for %s", f.window))
	select {
	case <-time.After(f.window):
		return earlier, earlier.Missing(cluster.PartExchanges)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// writeKafkaMap never overwrites choices that it has not read.
func (a *app) writeKafkaMap(layout *kafka.Layout, f kafkaPlanFlags) error {
	if existing, err := os.Stat(f.writeMap); err == nil {
		if read, err := os.Stat(f.mapFile); err != nil || !os.SameFile(existing, read) {
			return plan.BadInput("%s exists; to bring it up to date give it to --map too, or choose another name", f.writeMap)
		}
	}
	var content bytes.Buffer
	if err := layout.WriteMap(&content); err != nil {
		return err
	}
	if err := renameio.WriteFile(f.writeMap, content.Bytes(), 0o644); err != nil { // it holds no secret, and is meant to be shared
		return plan.BadInput("cannot write the map file: %w; check --write-map", err)
	}
	a.stderr().print(views.Textf("Wrote %s. Edit it, and give it to the other kafka commands with --map.", f.writeMap))
	return nil
}

func (a *app) kafkaStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [EXCHANGE...]", Short: "Show both sides of each move, and its next step", Args: takes(0, -1),
		Long: "Exits 3 if a move has a problem, such as a gap or a tap that no bridge empties, and 1 if Kafka does not answer.",
	}
	flagged := a.addParamFlags(cmd, actions.KafkaStatusAction().Params)
	cmd.RunE = func(cmd *cobra.Command, exchanges []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		args := flagged()
		args["exchange"] = exchanges
		status, err := session.KafkaStatus(cmd.Context(), args)
		if err != nil {
			return err
		}
		switch err := a.show(status, func(width int) []views.Line { return views.KafkaStatus(status, width) }); {
		case err != nil:
			return err
		case status.KafkaError != "" && len(status.Brokers) > 0:
			return exitFailed
		case !status.Healthy():
			return exitBlocked
		}
		return nil
	}
	return cmd
}
