package migrate

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Condition("consumers-started", "a new queue is read, or the old one is not",
		condition{judge: consumersStarted})
	catalogue.Condition("consumers-moved", "the old side has no consumer", condition{judge: consumersMoved})
	catalogue.Condition("retention-over", "the old side's retention period is over", condition{judge: retentionOver})
}

// condition is a runbook's question about a migration. It reads the old side alone.
type condition struct {
	name  Name
	judge func(*Status) []plan.Check
}

func (c *condition) Params() []command.Param {
	return []command.Param{
		{Name: "source", Into: &c.name.Words, Required: true, Help: "the migration's name, as for `migrate status`"},
		{Name: "vhost", Into: &c.name.Vhost, Kind: command.Vhost, Help: "the old side's vhost"},
	}
}

func (c *condition) Want() cluster.Want {
	return cluster.Want{Vhost: c.name.Vhost, Parts: append([]cluster.Part{cluster.PartRecords}, usageParts...)}
}

func (c *condition) Judge(s *cluster.Snapshot) []plan.Check {
	m, err := c.name.Find(s)
	if err != nil {
		return []plan.Check{{ID: "no-such-migration", Verdict: plan.Block, Summary: text.Error(err)}}
	}
	if m.Back() {
		return catalogue.Never("rolled-back", m.ChangedBy+" has turned this migration back")
	}
	sides := map[plan.Role]plan.Side{plan.Main: {Snapshot: s}, plan.Destination: {Snapshot: s}}
	return c.judge(new(newStatus(m, plan.Observation{Now: s.TakenAt, Sides: sides})))
}

func consumersMoved(s *Status) []plan.Check {
	consumers := slice.Map(slice.Filter(s.Clients, Client.consumes), Client.object)
	return catalogue.Holds("consumers-moved", s.ConsumersMoved(),
		"The old side has no consumer", "The old side still has consumers", consumers...)
}

func consumersStarted(s *Status) []plan.Check {
	return catalogue.Holds("consumers-started", s.ReadersArrived(),
		"The new queue is read, or the old one is not", "Only the old queue is read")
}

func retentionOver(s *Status) []plan.Check {
	left := s.RetentionLeft()
	return catalogue.Holds("retention", left == 0,
		"The retention period is over", "The old side is kept for another "+text.Duration(left+time.Second-1))
}
