package savefile

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Target is the file that a plan will write.
type Target struct {
	Path  string
	check plan.Check
}

// Observe makes the path absolute, and looks at what is there.
func (t *Target) Observe() (err error) {
	if t.Path, err = absolute(t.Path); err == nil {
		t.check = checkNew(t.Path)
	}
	return err
}

var unsafeInName = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9._-]+`)

// Suggest names a file for a queue's messages.
func Suggest(queue string, now time.Time) string {
	return fmt.Sprintf("%.100s-%s.jsonl", unsafeInName.ReplaceAllString(queue, "_"), now.UTC().Format("20060102-150405"))
}

// Removal is messages that leave their queue for a file.
type Removal struct {
	Queue cluster.QueueID
	// Only has been checked, by the plan that is about it.
	Only  transfer.Selection
	Limit int64
	// Drain takes what arrives meanwhile too, for a queue that is then deleted. It takes no selection.
	Drain bool
}

// Remove judges a removal, tells the plan of its way back, and gives its step.
func (t Target) Remove(p *plan.Plan, o plan.Observation, r Removal) plan.Step {
	s := save{QueueID: r.Queue, Path: t.Path, Only: r.Only, Limit: r.Limit, Method: removing}
	if r.Drain {
		s.Method = draining
	}
	t.checkTaking(p, o, s)
	p.Note("A message leaves the queue only once it is on disk. A crash can leave up to %s in both places.",
		text.Number(mover.DefaultWindow))
	p.WayBack = text.Command("warren", "restore", t.Path, "--vhost", r.Queue.Vhost, "--to-queue", r.Queue.Name)
	return plan.NewStep(plan.Main, "Move "+s.what()+" to "+t.Path, s).Final()
}

func (t Target) checkTaking(p *plan.Plan, o plan.Observation, s save) {
	transfer.Check(p, o, plan.Main, transfer.Move{From: s.QueueID, Only: s.Only})
	t.checkFile(p, s.QueueID)
}

func (t Target) checkFile(p *plan.Plan, id cluster.QueueID) {
	p.Check(t.check)
	p.Carry(plan.Carry{Role: plan.Main, From: id, Obstacle: "they go to a file"})
	p.Note("The file has every body and header in full, whatever the context hides on screen.")
}

type saveRequest struct {
	queue  cluster.QueueID
	target Target
	only   transfer.Selection
	limit  int64
	remove bool

	// depth is how far a peek must go to see all that is meant, or 0 if it cannot.
	depth int64
}

func (r *saveRequest) Params() []command.Param {
	return command.QueueArg(&r.queue, slices.Concat([]command.Param{
		{Name: "file", Into: &r.target.Path, Positional: true, Required: true, Inferred: true, Shape: "FILE",
			Help: "a new file, such as messages.jsonl",
			Suggest: func(args command.Args, now time.Time) string {
				return Suggest(cmp.Or(args.Text("queue"), "messages"), now)
			}},
		{Name: "remove", Into: &r.remove, Common: true, Help: "remove each from the queue once it is on disk"},
	}, r.only.Params(), []command.Param{
		{Name: "limit", Into: &r.limit, Positive: true, Help: "save at most this many, from the head"},
	})...)
}

func (r *saveRequest) Observe(ctx context.Context, clusters *observe.Clusters) (o plan.Observation, err error) {
	if err := r.target.Observe(); err != nil {
		return o, err
	}
	if o, err = clusters.Main(ctx, transfer.WantEnd(r.queue)); err != nil {
		return o, err
	}
	if err := r.only.Observe(ctx, clusters, o, r.queue); err != nil || r.remove {
		return o, err
	}
	r.depth = r.only.PeekDepth(ctx, clusters, o, r.queue, r.limit)
	return o, ctx.Err()
}

func (r *saveRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Save messages of %s on %s to %s", r.queue, side.Context, r.target.Path)}
	if !p.Require(side.Snapshot, cluster.PartQueues) {
		return p, nil
	}
	q, err := side.FindQueue(r.queue)
	if err != nil {
		return p, err
	}
	if q.Type == cluster.Stream && r.remove {
		p.Refuse("stream", "leave --remove out, and shorten its retention with a policy",
			"Nothing can be removed from a stream")
		return p, nil
	}
	p.Counts = map[string]int64{"saved": 0}
	var matches cluster.Opt[int64]
	harmless := q.Type == cluster.Stream || r.depth > 0
	if harmless {
		matches = r.only.Count(&p, q)
	} else {
		matches = r.only.Check(&p, o, r.queue)
	}
	if matches == cluster.Known[int64](0) {
		p.Note("%s has no such message ready, so no file is made.", r.queue)
		return p, nil
	}
	r.describe(&p, q, matches)
	var step plan.Step
	switch {
	case r.remove:
		step = r.target.Remove(&p, o, Removal{Queue: r.queue, Only: r.only, Limit: r.limit})
	case harmless:
		step = r.read(&p, q)
	default:
		step = r.takeAndGiveBack(&p, o, q)
	}
	p.Then("Save", r.queue.String(), step)
	return p, nil
}

func (r *saveRequest) describe(p *plan.Plan, q *cluster.Queue, saving cluster.Opt[int64]) {
	if r.limit > 0 {
		saving.Value = min(saving.Value, r.limit)
	}
	holds, after := "those that are found", "fewer"
	if saving.Known {
		holds, after = text.Count(saving.Value, "message"), text.Number(q.Ready.Value-saving.Value)+" ready"
	}
	if r.remove && q.Ready.Known {
		p.Change(r.queue.String(), text.Number(q.Ready.Value)+" ready", after)
	}
	p.Change(r.target.Path, "", holds)
	if n := q.Unacked.Value; n > 0 && q.Type != cluster.Stream {
		p.Note("Consumers hold %s unacknowledged, which cannot be saved.", text.Count(n, "message"))
	}
}

func (r *saveRequest) step(w method) (save, plan.Step) {
	s := save{QueueID: r.queue, Path: r.target.Path, Only: r.only, Limit: r.limit, Method: w, Depth: r.depth}
	return s, plan.NewStep(plan.Main, "Copy "+s.what()+" to "+s.Path, s).Locally()
}

// read plans a copy that has no effect.
func (r *saveRequest) read(p *plan.Plan, q *cluster.Queue) plan.Step {
	w, how := peeking, "through the node command"
	if q.Type == cluster.Stream {
		w, how = streaming, "by offset"
	}
	_, step := r.step(w)
	step.ReadsOnly = true
	r.target.checkFile(p, r.queue)
	p.Pass("no-effect", "The messages are read %s, with no effect on the queue", how)
	return step
}

func (r *saveRequest) takeAndGiveBack(p *plan.Plan, o plan.Observation, q *cluster.Queue) plan.Step {
	s, step := r.step(copying)
	if r.only.IsZero() { // or else the selection has judged this
		transfer.CheckStaying(p, o, r.queue)
	}
	r.target.checkTaking(p, o, s)
	// The check of their order says it better.
	p.Checks = slices.DeleteFunc(p.Checks, func(c plan.Check) bool { return c.ID == "source-consumers" })
	p.Note("Nothing is removed. To read a message warren must take it and give it back, just as it does the others.")
	if q.Type == cluster.Quorum && !o.Main().NodeCommand {
		p.Note("With a node command, such as --node-command 'ssh {host} sudo', a copy from the head has no effect.")
	}
	return step
}
