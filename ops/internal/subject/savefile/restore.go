package savefile

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

type restoreRequest struct {
	path string
	to   cluster.QueueID
	rate int64

	contents contents
}

func (r *restoreRequest) Params() []command.Param {
	return []command.Param{
		{Name: "file", Into: &r.path, Positional: true, Required: true, Inferred: true, Shape: "FILE",
			Help: "a file that warren save wrote"},
		{Name: "to-queue", Into: &r.to.Name, Kind: command.Queue, Required: true, Help: "the queue to put them in"},
		{Name: "vhost", Short: "p", Into: &r.to.Vhost, Kind: command.Vhost, Default: "/", Help: "the queue's vhost"},
		{Name: "rate", Into: &r.rate, Positive: true, Help: "restore at most this many messages a second"},
	}
}

func (r *restoreRequest) Observe(ctx context.Context, clusters *observe.Clusters) (o plan.Observation, err error) {
	if r.path, err = absolute(r.path); err != nil {
		return o, err
	}
	if r.contents, err = check(ctx, r.path); err != nil {
		return o, err
	}
	return clusters.Main(ctx, transfer.WantEnd(r.to))
}

// check reads the whole file. What is wrong with it is bad input.
func check(ctx context.Context, path string) (c contents, err error) {
	file, err := open(path, os.O_RDONLY)
	if err == nil {
		defer file.Close()
		c, err = scan(ctx, file.whole())
	}
	switch _, damaged := errors.AsType[damage](err); {
	case ctx.Err() != nil:
		return c, ctx.Err()
	case errors.Is(err, errNewer):
		return c, plan.BadInput("%s, %w; restore it with the newer one", path, err)
	case damaged:
		return c, plan.BadInput("%s, %w. Nothing was sent; mend or remove that line, or get the file again", path, err)
	case err != nil:
		return c, plan.BadInput("%s cannot be read: %w; name a file that `warren save` wrote", path, cause(err))
	case c.headers == 0 && c.Messages == 0:
		return c, plan.BadInput("%s is empty; name a file that `warren save` wrote", path)
	}
	return c, nil
}

func (r *restoreRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side, c := o.Main(), r.contents
	p := plan.Plan{Title: fmt.Sprintf("Restore %s to %s on %s", r.path, r.to, side.Context)}
	if !p.Require(side.Snapshot, cluster.PartQueues) {
		return p, nil
	}
	q, err := side.FindQueue(r.to)
	if err != nil {
		return p, err
	}
	p.Counts = map[string]int64{"restored": 0}
	if c.checkComplete(&p); c.Messages == 0 {
		p.Note("The file holds no message.")
		return p, nil
	}
	transfer.CheckLoad(&p, o, r.to, c.Load)
	before, after := "?", "?"
	if q.Ready.Known {
		before, after = text.Number(q.Ready.Value)+" ready", text.Number(q.Ready.Value+c.Messages)+" ready"
	}
	p.Change(fmt.Sprintf("%s (%s)", r.to, q.Type), before, after)
	if h := c.first; c.headers == 1 && h.Queue != "" {
		p.Note("They were saved from %s on %s, at %s.", cluster.QueueID{Vhost: h.Vhost, Name: h.Queue}, h.Cluster, h.At)
	}
	p.Note("They go to the back of this queue and to no other, in order and with their routing keys. "+
		"A crash can repeat up to %s; a stop repeats none, or says so.", text.Number(mover.DefaultWindow))
	p.Note("The file stays as it is, so to restore it again adds them again.")
	p.WayBack = "none; `warren purge --where` discards those that no consumer has taken"
	step := restore{Path: r.path, Digest: c.digest, Messages: c.Messages, To: r.to, Rate: float64(r.rate)}
	summary := fmt.Sprintf("Publish the %s of %s to %s", text.Count(c.Messages, "message"), r.path, r.to)
	p.Then("Restore", r.to.String(), plan.NewStep(plan.Main, summary, step).Final())
	return p, nil
}

// checkComplete only warns, since to remove lines is a way to choose what is restored.
func (c contents) checkComplete(p *plan.Plan) {
	const id = "file-complete"
	holds := text.Count(c.Messages, "message")
	switch {
	case c.unfinished > 0:
		torn := ""
		if c.torn > 0 {
			torn = fmt.Sprintf(" Line %d is half written, and is passed over.", c.torn)
		}
		p.Warn(id, "", "The save did not finish. The file holds %s, among them all that it removed from the queue; "+
			"the last few may be there too.%s", holds, torn)
	case c.headers == 0:
		p.Warn(id, "", "The file holds %s, and has lost the first line, which said how many were saved", holds)
	case c.Messages < c.saved:
		p.Warn(id, "if nobody removed lines, get the whole file first",
			"The file holds %s, and %s saved: it was cut short, or lines were removed",
			holds, text.Number(c.saved)+text.Agree(c.saved, " was", " were"))
	case c.Messages > c.saved:
		p.Warn(id, "", "The file holds %s, and only %s saved: lines were added",
			holds, text.Number(c.saved)+text.Agree(c.saved, " was", " were"))
	default:
		p.Pass(id, "The file is complete and sound: %s, %s of bodies", holds, text.Bytes(c.Bytes))
	}
}
