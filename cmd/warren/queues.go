package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

type queueDocument struct {
	cluster.QueueID
	Type     cluster.QueueType   `json:"type"`
	Leader   cluster.Opt[string] `json:"leader"`
	Members  []string            `json:"members"`
	Live     []string            `json:"live"`
	Spare    cluster.Opt[int]    `json:"spare"`
	Messages cluster.Opt[int64]  `json:"messages"`
	Ready    cluster.Opt[int64]  `json:"ready"`
	Unacked  cluster.Opt[int64]  `json:"unacked"`
	Risk     string              `json:"risk,omitempty"`
}

func describeQueue(s *cluster.Snapshot, q *cluster.Queue) queueDocument {
	trouble, health := s.Assess(q)
	d := queueDocument{QueueID: q.QueueID, Type: q.Type, Messages: q.Messages, Ready: q.Ready, Unacked: q.Unacked, Risk: trouble.String()}
	if health.HasLeader { // the broker goes on naming a dead one
		d.Leader = cluster.Known(q.Leader)
	}
	if health.Members > 0 {
		d.Members, d.Live, d.Spare = q.Members, s.LiveMembers(q), cluster.Known(health.Spare())
	}
	return d
}

func (a *app) queuesCommand() *cobra.Command {
	var vhost string
	cmd := &cobra.Command{
		Use: "queues", GroupID: groupLook, Args: takes(0, 0),
		Short: "List the queues with their members and backlogs",
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.lookInVhost(cmd.Context(), vhost, cluster.PartQueues, cluster.PartBacklog, cluster.PartNodes)
			if err != nil {
				return err
			}
			var documents []queueDocument
			if a.json {
				documents = slices.Grow([]queueDocument{}, len(s.Queues))
				for i := range s.Queues {
					documents = append(documents, describeQueue(s, &s.Queues[i]))
				}
			}
			return a.show(documents, func(width int) []views.Line {
				list := views.NewQueues()
				list.Show(views.NewCluster(s), nil)
				return list.Print(width)
			})
		},
	}
	a.vhostFlag(cmd, &vhost)
	return cmd
}

func (a *app) vhostFlag(cmd *cobra.Command, vhost *string) {
	cmd.Flags().StringVarP(vhost, "vhost", "p", "", "only those in this `VHOST`")
	a.completeFlag(cmd, "vhost", actions.Param{Kind: actions.Vhost})
}

// lookInVhost is look, narrowed to a vhost unless that is empty. A recording is narrowed here.
func (a *app) lookInVhost(ctx context.Context, vhost string, parts ...cluster.Part) (*cluster.Snapshot, error) {
	if vhost == "" {
		return a.look(ctx, cluster.Want{Parts: parts})
	}
	whole, err := a.look(ctx, cluster.Want{Parts: append([]cluster.Part{cluster.PartOverview, cluster.PartVhosts}, parts...), Vhost: vhost})
	if err != nil {
		return nil, err
	}
	if whole.Has(cluster.PartVhosts) && !whole.HasVhost(vhost) {
		return nil, plan.BadInput("%s has no vhost %q that %s may see; choose from %s", whole.Context, vhost, whole.User, text.List(whole.VhostNames(), 12))
	}
	s := *whole
	s.Queues = slices.DeleteFunc(slices.Clone(s.Queues), func(q cluster.Queue) bool { return q.Vhost != vhost })
	s.Policies = slices.DeleteFunc(slices.Clone(s.Policies), func(p cluster.Policy) bool { return p.Vhost != vhost })
	return &s, s.Missing(parts[0])
}
