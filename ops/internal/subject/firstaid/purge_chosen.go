package firstaid

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// subset is which of a queue's messages a purge is about, where that is not all.
type subset struct {
	Only  transfer.Selection `json:"only,omitzero"`
	Limit int64              `json:"limit,omitzero"`
}

func (s *subset) all() bool { return s.Only.IsZero() && s.Limit == 0 }

// purgeSome plans the purge of the chosen messages, or of the first few.
func (d *discard) purgeSome(k keeping) error {
	d.Title = "Purge some of the messages of " + d.QueueID.String() + " on " + d.o.Main().Context
	d.Counts = map[string]int64{"purged": 0}
	if d.Only.IsZero() && k.aside != "" { // only a selection does so by itself
		transfer.PutBackFirst(&d.Plan, d.o, d.QueueID)
	}
	going := d.Only.Check(&d.Plan, d.o, d.QueueID)
	if going == cluster.Known[int64](0) {
		d.Note("%s has no such message ready.", d.QueueID)
		return nil
	}
	what := d.Only.Of(d.QueueID)
	if going.Known && d.Limit > 0 {
		going.Value = min(going.Value, d.Limit)
	}
	if d.Limit > 0 {
		what = "the first " + text.Number(d.Limit) + " of " + what
	}
	lost, after := what, "fewer"
	if going.Known && d.holds.Ready.Known {
		lost, after = messages(going), messages(cluster.Known(d.holds.Ready.Value-going.Value))+" ready"
	}
	d.Confirm, d.going = d.Name, going
	d.Change(d.QueueID.String(), messages(d.holds.Ready)+" ready", after)
	if k.keeps() {
		return d.keep(k)
	}
	transfer.Check(&d.Plan, d.o, plan.Main, transfer.Move{From: d.QueueID, Only: d.Only})
	d.warnOf(lost)
	d.Note("Purged messages are not dead-lettered.")
	step := plan.NewStep(plan.Main, "Discard "+what, purgeChosen{d.QueueID, d.subset}).Final()
	if step.IfResumed = "This destroys " + what + " for good"; d.Only.Seen == nil {
		step.IfResumed += ", also those that have arrived since the run began"
	}
	d.Then("Purge", d.QueueID.String(), step)
	return nil
}

type purgeChosen struct {
	cluster.QueueID
	subset
}

func (purgeChosen) Kind() string { return "purge-messages" }

func (s purgeChosen) Run(ctx context.Context, env *run.Env) error {
	status, err := transfer.Choose(ctx, env, s.QueueID, &s.Only, nil, mover.Job{
		Limit: s.Limit, Once: s.Limit > 0, // an acknowledgement that was lost would use up the limit twice
		Transform: func(*amqp.Message) (mover.Decision, error) { return mover.Discard(""), nil },
	})
	env.Count("purged", status.Discarded)
	return err
}
