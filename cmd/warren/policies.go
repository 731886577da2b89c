package main

import (
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

type policyDocument struct {
	Vhost      string        `json:"vhost"`
	Name       string        `json:"name"`
	Operator   bool          `json:"operator"`
	Mirroring  bool          `json:"mirroring"`
	Pattern    string        `json:"pattern"`
	ApplyTo    string        `json:"apply_to"`
	Priority   int           `json:"priority"`
	Definition cluster.Table `json:"definition"`
	// Queues are the names of those that the policy wins.
	Queues []string `json:"queues"`
}

func (a *app) policiesCommand() *cobra.Command {
	var vhost string
	cmd := &cobra.Command{
		Use: "policies", GroupID: groupLook, Args: takes(0, 0),
		Short: "List policies and operator policies, and the queues that each wins",
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.lookInVhost(cmd.Context(), vhost, cluster.PartPolicies, cluster.PartQueues)
			if err == nil {
				err = s.Missing(cluster.PartQueues)
			}
			if err != nil {
				return err
			}
			rows, documents := views.PolicyRows(views.NewCluster(s)), []policyDocument{}
			for _, p := range rows {
				names := make([]string, len(p.Wins))
				for i, id := range p.Wins {
					names[i] = id.Name
				}
				documents = append(documents, policyDocument{p.Vhost, p.Name, p.Operator, len(p.MirroringKeys()) > 0, p.Pattern, p.ApplyTo, p.Priority, p.Definition, names})
			}
			return a.show(documents, func(width int) []views.Line {
				list := views.NewPolicies()
				list.SetRows(rows)
				return list.Print(width)
			})
		},
	}
	a.vhostFlag(cmd, &vhost)
	return cmd
}
