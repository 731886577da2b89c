package firstaid

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/amqp"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/internal/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// discard is a purge or a deletion being planned.
type discard struct {
	plan.Plan
	*cluster.Queue
	action string
	o      plan.Observation
	detail cluster.QueueDetail
}

func newDiscard(o plan.Observation, action, verb string, id cluster.QueueID) *discard {
	d := &discard{action: action, o: o, Plan: plan.Plan{Title: fmt.Sprintf("%s %s on %s", verb, id, o.Main().Context)}}
	d.Queue, _ = o.Main().Queue(id)
	if detail, ok := o.Main().Detail(id); ok {
		d.detail = *detail
	}
	return d
}

func (d *discard) ready() cluster.Opt[int64] { return cmp.Or(d.Ready, d.detail.Ready) }

// PlanPurge plans to empty a queue of its ready messages: for good, or into the
// queue aside if that is named. It needs the Queues, the Policies and the queue's Detail.
func PlanPurge(o plan.Observation, id cluster.QueueID, aside string) (plan.Plan, error) {
	d := newDiscard(o, "purge", "Purge", id)
	if !d.Require(o.Main().Snapshot, cluster.PartQueues) {
		return d.Plan, nil
	}
	if _, err := o.Main().FindQueue(id); err != nil {
		return d.Plan, err
	}
	if d.Type == cluster.Stream {
		d.Check(plan.Check{ID: "stream", Verdict: plan.Block, Final: true, Summary: "A stream cannot be purged", Remedy: "shorten its retention with a policy, or delete it"})
	}
	if d.checkReachable(); d.Blocked() {
		return d.Plan, nil
	}
	if held := d.detail.Unacked.Value; held > 0 {
		d.Note("Consumers hold %s unacknowledged. A purge leaves those, and they come back if their connection closes.", text.Count(held, "message"))
	}
	if d.ready() == cluster.Known[int64](0) {
		d.Note("%s has no ready message.", id)
		d.Counts = map[string]int64{"purged": 0}
		return d.Plan, nil
	}
	d.Confirm = id.Name
	d.Changes = []plan.Change{{Subject: id.String(), Before: messages(d.ready()) + " ready", After: "none"}}
	if aside != "" {
		err := d.moveAside(aside)
		return d.Plan, err
	}
	d.warnOfLoss(d.ready())
	d.Note("What arrives before the purge runs is discarded too. Purged messages are not dead-lettered.")
	d.Then("Purge", id.String(), plan.NewStep(plan.Main, "Discard the ready messages of "+id.String(), purge{id}).Final())
	return d.Plan, nil
}

// PlanDelete plans to delete a queue with its messages, or after moving them to
// the queue aside if that is named. It needs what PlanPurge does.
func PlanDelete(o plan.Observation, id cluster.QueueID, aside string) (plan.Plan, error) {
	d := newDiscard(o, "delete-queue", "Delete", id)
	if !d.Require(o.Main().Snapshot, cluster.PartQueues) {
		return d.Plan, nil
	}
	if _, err := o.Main().FindQueue(id); err != nil {
		d.Note("There is nothing to delete: %s.", err)
		return d.Plan, nil
	}
	if d.checkReachable(); !d.Require(o.Main().Snapshot, cluster.PartDetails) {
		return d.Plan, nil
	}
	held := d.ready()
	held.Value += d.detail.Unacked.Value
	d.Confirm = id.Name
	d.Changes = []plan.Change{{Subject: id.String(), Before: string(d.Type) + " queue, " + messages(held), After: "deleted"}}
	bindings := slices.DeleteFunc(slices.Clone(d.detail.Bindings), func(b cluster.Binding) bool { return b.Source == "" })
	d.checkUsers(bindings, aside != "")
	if aside == "" {
		d.warnOfLoss(held)
		d.Note("What arrives before the deletion runs is lost too. A client that declares the queue brings it back, empty.")
		d.Then("Delete", id.String(), plan.NewStep(plan.Main, "Delete the queue "+id.String()+" with its messages", deleteQueue{id, d.Type, held.Value}).Final())
		return d.Plan, nil
	}
	var unbind []plan.Step
	for _, binding := range bindings {
		unbind = append(unbind, steps.Unbind(plan.Main, binding))
	}
	err := d.moveAside(aside, unbind...)
	d.Then("Delete", id.String(), steps.DeleteQueue(plan.Main, *d.Queue))
	return d.Plan, err
}

func (d *discard) checkReachable() {
	if d.Exclusive {
		d.Check(plan.Check{
			ID: "exclusive", Verdict: plan.Block, Final: true, Summary: d.String() + " is exclusive to the connection that declared it",
			Remedy: "close that connection with close-connection; the queue goes with it",
		})
	}
	if h := d.o.Main().Health(d.Queue); h.Members > 0 && !h.Available() {
		d.Check(plan.Check{
			ID: "queue-unavailable", Verdict: plan.Block, Transient: true, Summary: "The queue is not available, so the broker may hang, or act only when it is back",
			Objects: []plan.Object{plan.About(d.QueueID, "%d of %d members live", h.Live, h.Members)}, Remedy: "start the nodes that hold it",
		})
	}
}

func (d *discard) checkUsers(bindings []cluster.Binding, keeping bool) {
	if n := max(len(d.detail.Consumers), int(d.detail.ConsumerCount.Value)); n > 0 {
		check := plan.Check{ID: "has-consumers", Verdict: plan.Warn, Summary: text.Count(n, "consumer") + " will be cancelled"}
		if keeping {
			check.Verdict, check.Transient, check.Final = plan.Block, true, true
			check.Summary, check.Remedy = "The queue has "+text.Count(n, "consumer")+", and what a consumer holds cannot be moved aside", "stop the consumers first"
		}
		for _, c := range d.detail.Consumers {
			check.Objects = append(check.Objects, plan.Object{Name: c.Connection, Detail: "user " + c.User})
		}
		d.Check(check)
	}
	if len(bindings) > 0 {
		check := plan.Check{ID: "has-bindings", Verdict: plan.Warn, Summary: text.Count(len(bindings), "binding") + " will go; a message that no other queue takes is then dropped, and still confirmed"}
		for _, b := range bindings {
			check.Objects = append(check.Objects, plan.Object{Name: b.Source, Detail: fmt.Sprintf("key %q", b.RoutingKey)})
		}
		d.Check(check)
	}
}

// warnOfLoss also offers to keep the messages, where the mover can take them.
func (d *discard) warnOfLoss(count cluster.Opt[int64]) {
	const id = "messages-lost"
	d.WayBack = "none"
	if count == cluster.Known[int64](0) {
		d.Pass(id, "The queue is empty")
		return
	}
	check := plan.Check{ID: id, Verdict: plan.Warn, Summary: "This destroys " + messages(count) + " for good"}
	if transfer.Unmovable(d.Queue) == "" {
		aside := "warren.aside." + d.Name
		aside = string([]rune(aside)[:min(len([]rune(aside)), amqp.MaxName/4)]) // a rune is at most 4 bytes
		check.Remedy = "to keep them, move them aside first: " + text.Command("--aside", aside)
		check.FixLabel = "move aside"
		check.Fix = &plan.Request{Action: d.action, Args: map[string][]string{"queue": {d.Name}, "vhost": {d.Vhost}, "aside": {aside}}}
	}
	d.Check(check)
}

// moveAside adds the stage that moves the messages to another queue, after declaring it if need be and taking the steps first.
func (d *discard) moveAside(name string, first ...plan.Step) error {
	if len(name) > amqp.MaxName {
		return plan.BadInput("--aside has %d bytes, and a queue's name can have %d; choose a shorter one", len(name), amqp.MaxName)
	}
	move := transfer.Move{From: d.QueueID, To: cluster.QueueID{Vhost: d.Vhost, Name: name}}
	side := d.o.Main()
	if _, exists := side.Queue(move.To); !exists {
		none := cluster.Known[int64](0)
		q := cluster.Queue{QueueID: move.To, Type: cluster.Quorum, Durable: true, Messages: none, Ready: none}
		if side.Overview.Version.AtLeast(4, 0, 0) { // so that looking at a message never drops it
			q.Arguments = cluster.Table{"x-delivery-limit": -1}
		}
		// A rollback leaves it, since it holds the messages.
		first = slices.Insert(first, 0, steps.DeclareQueue(plan.Main, q).UndoneBy())
		// The move is judged as if the queue were there, since a policy may give it a limit or a TTL.
		after := *side.Snapshot
		after.Nodes, after.Queues = slices.Clone(after.Nodes), append(slices.Clone(after.Queues), q)
		after.Details = append(slices.Clone(after.Details), cluster.QueueDetail{QueueID: move.To, Bytes: none})
		after.Sort()
		side.Snapshot = &after
	}
	transfer.Check(&d.Plan, plan.Observation{Now: d.o.Now, Sides: map[plan.Role]plan.Side{plan.Main: side}}, plan.Main, move)
	d.Title += ", keeping its messages in " + name
	d.Changes = append(d.Changes, plan.Change{Subject: move.To.String(), Before: "", After: "gains " + messages(d.ready())})
	d.WayBack = text.Command("warren", "move", name, "--vhost", d.Vhost, "--to-queue", d.Name)
	if d.action != "purge" {
		d.WayBack = "declare and bind the queue again, then " + d.WayBack
	}
	d.Note("No message is discarded. They take up as much room in %s, so this does not clear an alarm.", name)
	d.Then("Move aside", d.String(), append(first, move.Step(plan.Main).Final())...)
	return nil
}
