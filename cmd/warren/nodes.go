package main

import (
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

type nodeDocument struct {
	Name        string             `json:"name"`
	State       string             `json:"state"`
	Running     bool               `json:"running"`
	Drained     bool               `json:"drained"`
	Partitions  []string           `json:"partitions"`
	Version     cluster.Version    `json:"version"`
	Uptime      cluster.Opt[int64] `json:"uptime_seconds"`
	Leaders     cluster.Opt[int]   `json:"leaders"`
	Members     cluster.Opt[int]   `json:"members"`
	MemoryUsed  cluster.Opt[int64] `json:"memory_used"`
	MemoryLimit cluster.Opt[int64] `json:"memory_limit"`
	MemoryAlarm bool               `json:"memory_alarm"`
	DiskFree    cluster.Opt[int64] `json:"disk_free"`
	DiskLimit   cluster.Opt[int64] `json:"disk_limit"`
	DiskAlarm   bool               `json:"disk_alarm"`
	SafeToStop  cluster.Opt[bool]  `json:"safe_to_stop"`
}

func describeNode(c *views.Cluster, n cluster.Node, stop views.StopChecks) nodeDocument {
	load, counted := c.Load(n.Name), c.Has(cluster.PartQueues)
	return nodeDocument{
		Name: n.Name, State: n.State(), Running: n.Running, Drained: n.Drained, Partitions: append([]string{}, n.Partitions...), Version: n.Version,
		Uptime:  cluster.Opt[int64]{Value: int64(n.Uptime.Value.Seconds()), Known: n.Uptime.Known},
		Leaders: cluster.Opt[int]{Value: load.Leaders, Known: counted}, Members: cluster.Opt[int]{Value: load.Members, Known: counted},
		MemoryUsed: n.MemoryUsed, MemoryLimit: n.MemoryLimit, MemoryAlarm: n.MemoryAlarm,
		DiskFree: n.DiskFree, DiskLimit: n.DiskLimit, DiskAlarm: n.DiskAlarm, SafeToStop: stop.Safe(n.Name),
	}
}

func (a *app) nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "nodes", GroupID: groupLook, Args: takes(0, 0),
		Short: "List the nodes, their load, and whether each is safe to stop",
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.look(cmd.Context(), cluster.Want{Parts: append([]cluster.Part{cluster.PartNodes, cluster.PartQueues}, actions.StopParts()...)})
			if err != nil {
				return err
			}
			session, err := a.session()
			if err == nil {
				s, err = session.CountLosses(cmd.Context(), s)
			}
			if err != nil {
				return err
			}
			c, stop, documents := views.NewCluster(s), views.JudgeStops(s), []nodeDocument{}
			for _, n := range s.Nodes {
				documents = append(documents, describeNode(c, n, stop))
			}
			return a.show(documents, func(width int) []views.Line {
				list := views.NewNodes()
				list.Show(c, stop)
				return list.Print(width)
			})
		},
	}
}
