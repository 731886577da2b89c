package runbook

import (
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/migrate"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func migrationConditions() []condition {
	params := []actions.Param{
		{Name: "source", Kind: actions.Text, Repeated: true, Required: true, Help: "the migration's name, as for `migrate status`"},
		{Name: "vhost", Kind: actions.Vhost, Help: "the old side's vhost"},
	}
	want := func(args actions.Args) cluster.Want {
		return cluster.Want{Vhost: args.Text("vhost"), Parts: []cluster.Part{
			cluster.PartRecords, cluster.PartVhosts, cluster.PartQueues, cluster.PartBacklog, cluster.PartConsumers, cluster.PartConnections,
		}}
	}
	return []condition{
		{Name: "consumers-started", Summary: "a new queue is read, or the old one is not", Params: params, want: want, judge: aboutMigration(consumersStarted)},
		{Name: "consumers-moved", Summary: "the old side has no consumer", Params: params, want: want, judge: aboutMigration(consumersMoved)},
		{Name: "retention-over", Summary: "the old side's retention period is over", Params: params, want: want, judge: aboutMigration(retentionOver)},
	}
}

// aboutMigration surveys the old side alone, which is all that these conditions ask about.
func aboutMigration(judge func(*migrate.Status) []plan.Check) func(*cluster.Snapshot, actions.Args) []plan.Check {
	return func(s *cluster.Snapshot, args actions.Args) []plan.Check {
		m, err := migrate.Name{Words: args["source"], Vhost: args.Text("vhost")}.Find(s)
		if err != nil {
			return []plan.Check{{ID: "no-such-migration", Verdict: plan.Block, Summary: text.Error(err)}}
		}
		if m.Back() {
			return []plan.Check{{ID: "rolled-back", Verdict: plan.Block, Final: true, Summary: m.ChangedBy + " has turned this migration back"}}
		}
		status := migrate.Survey(m, plan.Observation{Now: s.TakenAt, Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}, plan.Destination: {Snapshot: s}}})
		return judge(&status)
	}
}

func consumersMoved(s *migrate.Status) []plan.Check {
	var consumers []plan.Object
	for _, c := range s.Clients {
		if c.Consumes != nil {
			consumers = append(consumers, plan.Object{Name: c.Label(), Detail: c.Doing()})
		}
	}
	return holds("consumers-moved", s.ConsumersMoved(), "The old side has no consumer", "The old side still has consumers", consumers...)
}

func consumersStarted(s *migrate.Status) []plan.Check {
	return holds("consumers-started", s.ReadersArrived(), "The new queue is read, or the old one is not", "Only the old queue is read")
}

func retentionOver(s *migrate.Status) []plan.Check {
	left := s.RetentionLeft()
	return holds("retention", left == 0, "The retention period is over", "The old side is kept for another "+text.Duration(left+time.Second-1))
}
