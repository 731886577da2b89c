package actions

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
)

func needOf(request catalogue.Request, s *cluster.Snapshot) catalogue.Need {
	if needer, ok := request.(catalogue.Needer); ok && s != nil {
		return needer.Need(s)
	}
	return catalogue.NeedsRecords
}

// needsOf are those of a runbook's actions. One that cannot be filled in yet is judged when it is reached.
func needsOf(requests []plan.Request) (needs []catalogue.Need) {
	for _, request := range requests {
		if entry, ok := catalogue.Find(request.Action); ok && entry.New != nil {
			if typed, err := entry.Fill(request.Args); err == nil {
				needs = append(needs, needOf(typed, &cluster.Snapshot{}))
			}
		}
	}
	return needs
}

// checkProvider blocks what takes more than the broker's provider grants.
func (s *Session) checkProvider(ctx context.Context, p *plan.Plan, side plan.Side, needs ...catalogue.Need) error {
	if side.Snapshot == nil || len(p.Stages) == 0 {
		return nil
	}
	if slices.Contains(needs, catalogue.NeedsNode) && !side.NodeCommand && side.Hosted() != "" {
		p.Block("hosted", "have the provider do it, from its console or API, once `warren ok-to-stop` agrees. "+
			"If you can reach the nodes, set a node command, or accept this and run each command by hand",
			"This takes a command on a node, and %s seems to be hosted: %s", side.Context, side.Hosted())
	}
	if !slices.Contains(needs, catalogue.NeedsMembers) || s.Recorded() {
		return nil
	}
	locked, err := s.MainConn().Broker.MembersLocked(ctx)
	if locked {
		p.Refuse("members-locked", "ask whoever runs the broker to change the members, or to lift "+
			"management.restrictions.quorum_queue_replica_operations.disabled",
			"The settings of %s forbid changing the members of quorum queues", side.Context)
	}
	return err
}
