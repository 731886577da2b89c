package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func (a *app) whyCommand() *cobra.Command {
	var vhost, wait string
	var whole bool
	cmd := &cobra.Command{
		Use: "why QUEUE", GroupID: groupLook, Args: takes(0, 1),
		Short: "Say why a queue is backing up, and who is at fault",
		Long: "Say why a queue is backing up, with the figures that show it.\n\n" +
			"The broker's figures trail by up to 10 s, so this watches for 12 s, and longer while\n" +
			"they are too young to judge. It exits 0 whatever it finds.",
		Example: "  warren why orders --vhost shop\n  warren why --cluster",
		RunE: func(cmd *cobra.Command, words []string) error {
			limit, err := actions.ParseDuration(wait)
			switch {
			case err != nil:
				return plan.BadInput("--wait: %w", err)
			case whole == (len(words) == 1), !whole && words[0] == "":
				return plan.BadInput("why takes a queue, or --cluster for alarms, lost majorities and partitions; give one of the two")
			case whole:
				return a.advise(cmd.Context())
			}
			return a.why(cmd.Context(), cluster.QueueID{Vhost: cmp.Or(vhost, "/"), Name: words[0]}, limit)
		},
	}
	cmd.Flags().StringVarP(&vhost, "vhost", "p", "/", "the queue's `VHOST`")
	cmd.Flags().StringVar(&wait, "wait", "45s", "watch for at most this `DURATION`; 0 answers from the figures at hand")
	cmd.Flags().BoolVar(&whole, "cluster", false, "explain alarms, limits ahead, lost majorities and partitions instead")
	a.completeFlag(cmd, "vhost", actions.Param{Kind: actions.Vhost})
	a.completeArguments(cmd, []actions.Param{{Kind: actions.Queue}})
	return cmd
}

func (a *app) why(ctx context.Context, id cluster.QueueID, limit time.Duration) error {
	session, err := a.session()
	if err != nil {
		return err
	}
	var once sync.Once
	d, err := session.Why(ctx, id, limit, func(so firstaid.Diagnosis) {
		once.Do(func() {
			out := a.stderr()
			if out.terminal {
				out.print(views.Dim.Textf("Waiting up to %s for fresh figures. So far: %s", text.Duration(limit), so.Summary).Wrap(out.width)...)
			}
		})
	})
	if err != nil {
		return err
	}
	return a.show(d, func(width int) []views.Line { return views.Why(d, session.TargetFlags(), width) })
}

func (a *app) advise(ctx context.Context) error {
	s, err := a.look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog}})
	if err != nil {
		return err
	}
	session, err := a.session()
	if err != nil {
		return err
	}
	advice := session.Advise(ctx, s)
	return a.show(advice, func(width int) []views.Line { return views.Advice(advice, width) })
}

func (a *app) clientsCommand() *cobra.Command {
	var of firstaid.Selection
	cmd := &cobra.Command{
		Use: "clients", GroupID: groupLook, Args: takes(0, 0),
		Short:   "List consumers and other connections, worst first",
		Example: "  warren clients --queue orders --vhost shop\n  warren clients --node mq2",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if of.Queue != "" {
				of.Vhost = cmp.Or(of.Vhost, "/")
			} else if of.Vhost != "" {
				if _, err := a.lookInVhost(cmd.Context(), of.Vhost, cluster.PartOverview); err != nil {
					return err
				}
			}
			session, err := a.session()
			if err != nil {
				return err
			}
			clients, err := session.Clients(cmd.Context(), of)
			if err != nil {
				return err
			}
			return a.show(clients, func(width int) []views.Line {
				list := views.NewClients(of)
				list.SetRows(clients)
				return list.Print(width)
			})
		},
	}
	a.vhostFlag(cmd, &of.Vhost)
	cmd.Flags().StringVar(&of.Queue, "queue", "", "only the consumers of this `QUEUE`")
	cmd.Flags().StringVar(&of.Node, "node", "", "only those connected to this `NODE`")
	a.completeFlag(cmd, "queue", actions.Param{Kind: actions.Queue})
	a.completeFlag(cmd, "node", actions.Param{Kind: actions.Node})
	return cmd
}
