package firstaid

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/savefile"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const checkUnavailable = "queue-unavailable"

type (
	discardRequest struct {
		queue cluster.QueueID
		keeping
	}
	purgeRequest struct {
		discardRequest
		subset
	}
	deleteRequest struct{ discardRequest }
)

func (r *discardRequest) Params() []command.Param {
	return command.QueueArg(&r.queue, command.Param{
		Name: "aside", Into: &r.aside, Common: true,
		Help: "first move the messages to this queue, which is declared if need be",
	}, command.Param{
		Name: "save", Into: &r.file.Path, Shape: "FILE", Common: true, Inferred: true,
		Help: "first write the messages to this new file, which warren restore reads",
	})
}

func (r *discardRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	if err := r.observe(); err != nil {
		return plan.Observation{}, err
	}
	ids := []cluster.QueueID{r.queue}
	if r.aside != "" && r.aside != r.queue.Name {
		ids = append(ids, cluster.QueueID{Vhost: r.queue.Vhost, Name: r.aside})
	}
	return clusters.Main(ctx, wantCounted(ids...))
}

func (r *purgeRequest) Params() []command.Param {
	limit := command.Param{Name: "limit", Into: &r.Limit, Positive: true, Help: "discard at most this many, from the head"}
	return slices.Concat(r.discardRequest.Params(), r.Only.Params(), []command.Param{limit})
}

func (r *purgeRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	o, err := r.discardRequest.Observe(ctx, clusters)
	if err != nil {
		return o, err
	}
	return o, r.Only.Observe(ctx, clusters, o, r.queue)
}

func wantCounted(ids ...cluster.QueueID) cluster.Want {
	parts := []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies}
	return cluster.Want{Parts: parts, Details: ids, Count: cluster.Counting{Queues: ids}}
}

// discard is a purge or a deletion being planned.
type discard struct {
	plan.Plan
	*cluster.Queue
	action string
	o      plan.Observation
	detail cluster.QueueDetail
	holds  cluster.Holdings
	// going is how many of the ready messages it is about.
	going cluster.Opt[int64]
	subset
}

func newDiscard(o plan.Observation, action, verb string, id cluster.QueueID) *discard {
	d := &discard{action: action, o: o, Plan: plan.Plan{Title: fmt.Sprintf("%s %s on %s", verb, id, o.Main().Context)}}
	d.Queue, _ = o.Main().Queue(id)
	if detail, ok := o.Main().Detail(id); ok {
		d.detail = *detail
	}
	if d.Queue != nil {
		d.holds = d.Holdings()
	}
	if !d.holds.Ready.Known { // it could not be counted, so the statistics are the best there is
		d.holds = (&cluster.Queue{Messages: d.detail.Messages, Ready: d.detail.Ready, Unacked: d.detail.Unacked}).Holdings()
	}
	d.going = d.holds.Ready
	return d
}

// consumers goes by the fresh count, if there is one.
func (d *discard) consumers() int64 {
	return d.holds.Consumers.Or(max(int64(len(d.detail.Consumers)), d.detail.ConsumerCount.Value))
}

// purgeable is what the broker's purge discards. From 4.3 that includes dead letters and delayed retries.
func purgeable(h cluster.Holdings, version cluster.Version) cluster.Holdings {
	none := cluster.Known[int64](0)
	if h.Unacked = none; !version.AtLeast(4, 3, 0) {
		h.Held = none
	}
	return h
}

// Plan empties a queue of its ready messages: for good, or into a queue or a file if one is named.
func (r *purgeRequest) Plan(o plan.Observation) (plan.Plan, error) {
	id := r.queue
	d := newDiscard(o, "purge", "Purge", id)
	if !d.Require(o.Main().Snapshot, cluster.PartQueues) {
		return d.Plan, nil
	}
	if _, err := o.Main().FindQueue(id); err != nil {
		return d.Plan, err
	}
	if d.Type == cluster.Stream {
		d.Refuse("stream", "shorten its retention with a policy, or delete it", "A stream cannot be purged")
	}
	d.subset = r.subset
	if d.checkReachable(); slices.ContainsFunc(d.Blocks(), func(c plan.Check) bool { return c.ID != checkWaiting }) {
		return d.Plan, nil
	}
	if !d.all() {
		err := d.purgeSome(r.keeping)
		return d.Plan, err
	}
	goes := purgeable(d.holds, o.Main().Overview.Version)
	if r.keeps() {
		goes.Held = cluster.Known[int64](0)
	}
	if n := d.holds.Unacked.Value; n > 0 {
		d.Note("Consumers hold %s unacknowledged. A purge leaves those, and they come back if their connection closes.",
			text.Count(n, "message"))
	}
	if n := d.holds.Held.Value - goes.Held.Value; n > 0 {
		d.Note("%s being dead-lettered or delayed, and will stay in the queue.", text.CountVerb(n, "message", "is", "are"))
	}
	if goes.Empty() && !d.Ready.Known {
		d.Check(plan.Check{
			ID: checkUnavailable, Verdict: plan.Block, Transient: true,
			Summary: "The queue gives no count, and its last report of none may be old",
			Remedy:  "try again when its node has recovered",
		})
		return d.Plan, nil
	}
	if goes.Empty() {
		d.Note("%s has no ready message.", id)
		d.Counts = map[string]int64{"purged": 0}
		return d.Plan, nil
	}
	d.Confirm = id.Name
	d.Change(id.String(), messages(goes.Ready)+" ready", "none")
	if goes.Held.Value > 0 {
		d.Changes[0].Before = goes.String()
	}
	if r.keeps() {
		err := d.keep(r.keeping)
		return d.Plan, err
	}
	d.warnOfLoss(goes)
	d.Note("What arrives before the purge runs is discarded too. Purged messages are not dead-lettered.")
	d.Then("Purge", id.String(), plan.NewStep(plan.Main, "Discard the ready messages of "+id.String(), purge{id}).Final())
	return d.Plan, nil
}

// Plan deletes a queue with its messages, or after moving them to a queue or a file if one is named.
func (r *deleteRequest) Plan(o plan.Observation) (plan.Plan, error) {
	id := r.queue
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
	d.Confirm = id.Name
	d.Change(id.String(), string(d.Type)+" queue, "+d.holds.String(), "deleted")
	bindings := slice.Filter(d.detail.Bindings, func(b cluster.Binding) bool { return b.Source != "" })
	d.checkUsers(bindings, r.keeps())
	if !r.keeps() {
		d.warnOfLoss(d.holds)
		if d.holds.Total().Value > 0 {
			d.Note("What arrives before the deletion runs is lost too.")
		}
		d.Note("A client that declares the queue brings it back, empty.")
		step := deleteQueue{
			QueueID: id, Type: d.Type, Messages: d.holds.Total().Value, Idle: d.holds.Empty() && d.consumers() == 0,
		}
		d.Then("Delete", id.String(),
			plan.NewStep(plan.Main, "Delete the queue "+id.String()+" with its messages", step).Final())
		return d.Plan, nil
	}
	d.checkMovable()
	err := d.keep(r.keeping, steps.UnbindAll(plan.Main, bindings)...)
	d.Then("Delete", id.String(), steps.DeleteQueue(plan.Main, *d.Queue))
	return d.Plan, err
}

func (d *discard) checkReachable() {
	if waiting, ok := d.o.Main().Waiting(d.QueueID); ok && d.all() {
		d.Check(plan.Check{
			ID: checkWaiting, Verdict: plan.Block,
			Summary: "Some of its messages wait in " + waiting.Name + ", and would be left there",
			Remedy:  "put them back first", Fix: new(command.Request("put-back", "queue", d.Name, "vhost", d.Vhost)),
		})
	}
	if d.Exclusive {
		d.Refuse("exclusive", "close that connection with close-connection; the queue goes with it",
			"%s is exclusive to the connection that declared it", d.QueueID)
	}
	if h := d.o.Main().Health(d.Queue); h.Members > 0 && !h.Available() {
		d.Check(plan.Check{
			ID: checkUnavailable, Verdict: plan.Block, Transient: true,
			Summary: "The queue is not available, so the broker may hang, or act only when it is back",
			Objects: []plan.Object{plan.About(d.QueueID, "%d of %d members live", h.Live, h.Members)},
			Remedy:  "start the nodes that hold it",
		})
	}
}

func (d *discard) checkUsers(bindings []cluster.Binding, keeping bool) {
	if n := d.consumers(); n > 0 {
		check := plan.Check{
			ID: "has-consumers", Verdict: plan.Warn, Summary: text.Count(n, "consumer") + " will be cancelled",
		}
		if keeping {
			check.Verdict, check.Transient, check.Final = plan.Block, true, true
			check.Summary = "The queue has " + text.Count(n, "consumer") +
				", and what a consumer holds cannot be moved aside or saved"
			check.Remedy = "stop the consumers first"
		}
		for _, c := range d.detail.Consumers {
			check.Objects = append(check.Objects, plan.Object{Name: c.Connection, Detail: "user " + c.User})
		}
		d.Check(check)
	}
	d.Flag(plan.Check{
		ID: "has-bindings", Verdict: plan.Warn, Summary: text.Count(len(bindings), "binding") +
			" will go; a message that no other queue takes is then dropped, and still confirmed",
	}, slice.Map(bindings, func(b cluster.Binding) plan.Object {
		return plan.Object{Name: b.Source, Detail: fmt.Sprintf("key %q", b.RoutingKey)}
	}))
}

func (d *discard) warnOfLoss(lost cluster.Holdings) {
	if d.WayBack = "none"; lost.Empty() {
		d.Pass(checkLost, "The queue is empty")
	} else {
		d.warnOf(lost.String())
	}
}

const checkLost, checkWaiting = "messages-lost", "messages-waiting"

// request is this plan's own, with more arguments.
func (d *discard) request(pairs ...string) plan.Request {
	if pairs = append(pairs, d.Only.Args()...); d.Limit > 0 {
		pairs = append(pairs, "limit", strconv.FormatInt(d.Limit, 10))
	}
	return command.Request(d.action, append(pairs, "queue", d.Name, "vhost", d.Vhost)...)
}

// warnOf also offers to keep the messages, where the mover can take them.
func (d *discard) warnOf(lost string) {
	d.WayBack = "none"
	check := plan.Check{ID: checkLost, Verdict: plan.Warn, Summary: "This destroys " + lost + " for good"}
	if transfer.Unmovable(d.Queue) == "" {
		aside := steps.AsideName(d.Name)
		file := savefile.Suggest(d.Name, d.o.Now)
		check.Remedy = "to keep them, move them aside first: " + text.Command("--aside", aside) +
			"; or save them: " + text.Command("--save", file)
		check.SaveFirst = new(d.request("save", file))
		check.FixLabel = "move aside"
		check.Fix = new(d.request("aside", aside))
	}
	d.Check(check)
}
