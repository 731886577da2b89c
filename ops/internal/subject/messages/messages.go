// Package messages has the commands that show messages, and the one that sends a test message.
package messages

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func init() {
	catalogue.Report[request](command.Spec{
		Name: "messages", Summary: "Show a queue's messages, and group them",
		Takes: []resource.Kind{resource.Queue},
	})
}

// request is that of `messages`. It is a Reader and, for a queue that has no harmless way, a Planner.
type request struct {
	cluster.QueueID
	Limit                  int64
	Where, GroupBy, Offset string
	Marks                  []string

	// look is kept for a screen, which reads again and again. With nil the next Read looks anew.
	look *inspect.Look
}

func (r *request) Params() []command.Param {
	return command.QueueArg(&r.QueueID,
		command.Param{Name: "limit", Into: &r.Limit, Positive: true, Default: "100", Common: true,
			Help: "examine at most this many messages"},
		command.Param{Name: "where", Into: &r.Where, Shape: "EXPRESSION", Common: true,
			Help: `show only those that match, as in 'origin == "billing" && headers.n > 3'`},
		command.Param{Name: "group-by", Into: &r.GroupBy, Shape: "FIELD", Common: true,
			Help: "count them by a field, such as origin, reason, routing_key or json.customer"},
		command.Param{Name: "mark", Into: &r.Marks, Shape: "MARK", Help: "show the message with this mark in full"},
		command.Param{Name: "offset", Into: &r.Offset, Shape: "OFFSET",
			Help: "where to start in a stream: first, last, a number, an RFC 3339 time, or a duration ago"})
}

func (r *request) Read(ctx context.Context, env *catalogue.Env) (_ *resource.Report, err error) {
	if r.look == nil {
		return nil, run.Mark(catalogue.ErrNeedsPlan, "%s cannot be read without an effect", r.QueueID)
	}
	return r.screen(env, r.look)
}

func (r *request) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	return clusters.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}})
}

func (r *request) Plan(o plan.Observation) (plan.Plan, error) {
	return plan.Plan{Title: "Look at the messages of " + r.QueueID.String()}, nil
}
