package main

import (
	"bytes"
	"maps"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/ops/watch"
	"github.com/warren/warren/views"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "snapshot [FILE]", GroupID: groupLook, Args: takes(0, 1),
		Short:   "Save what warren can see of the cluster, without secrets, for --from",
		Long:    "Save what warren can see of the cluster, without secrets, to FILE or to stdout.\nWith --from FILE, the console, the audit and every dry run work on it.",
		Example: "  warren snapshot incident.json\n  warren --from incident.json\n  warren drain mq2 --dry-run --from incident.json",
	}
	vhost := cmd.Flags().StringP("vhost", "p", "", "only the queues and clients of this `VHOST`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		s, err := session.Record(cmd.Context(), *vhost)
		if err != nil {
			return err
		}
		for _, part := range slices.Sorted(maps.Keys(s.Readings)) {
			if problem := s.Readings[part].Error; problem != "" {
				a.stderr().print(views.Warn.Textf("The snapshot lacks the %s: %s", part, problem))
			}
		}
		if len(args) == 0 || args[0] == "-" {
			a.printedJSON = true
			return watch.WriteRecording(a.out, s)
		}
		return a.saveRecording(args[0], s)
	}
	return cmd
}

func (a *app) saveRecording(path string, s *cluster.Snapshot) error {
	var encoded bytes.Buffer
	if err := watch.WriteRecording(&encoded, s); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, encoded.Bytes(), 0o600); err != nil {
		return plan.BadInput("cannot save the snapshot: %w; name a file that can be written", err)
	}
	saved := struct {
		File   string `json:"file"`
		Queues int    `json:"queues"`
	}{path, len(s.Queues)}
	return a.show(saved, func(int) []views.Line {
		return []views.Line{views.Textf("Saved %s and %s; open it with %s", text.Count(len(s.Nodes), "node"), text.Count(len(s.Queues), "queue"), text.Command("warren", "--from", path))}
	})
}

// readRecording reads the file that --from names; without the flag it returns nil.
func (a *app) readRecording() (*cluster.Snapshot, error) {
	if a.recording == "" {
		return nil, nil
	}
	s, err := watch.LoadRecording(a.recording)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	a.stderr().print(views.Warn.Textf("This is a recording of %s, taken %s.", s.Context, s.TakenAt.Local().Format("on 2 Jan 2006 at 15:04 MST")))
	return s, nil
}
