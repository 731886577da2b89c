// Package actionstest gives the tests of a front end what only a broker could: messages, a look that fails,
// and a history.
package actionstest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Message is a JSON message. With an Origin it is a dead letter.
type Message struct {
	Key, Body, Origin, Reason string
	Sent                      time.Time
}

// KeepLook makes the session's next look at the first limit messages of a queue give these, of so many.
func KeepLook(t testing.TB, s *actions.Session, id cluster.QueueID, limit, of int64, messages ...Message) {
	t.Helper()
	into, err := inspect.Collect(s.MainConn().Access, id, inspect.Query{Limit: limit})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range messages {
		seen := &amqp.Message{
			From:    amqp.Route{Exchange: "dead-letters", Key: m.Key},
			Content: amqp.Content{ContentType: "application/json", Timestamp: m.Sent, Body: []byte(m.Body)},
		}
		if m.Origin != "" {
			seen.SetHeader("x-death", []any{amqp.Table{
				"queue": m.Origin, "reason": m.Reason, "count": int64(1), "time": m.Sent,
				"exchange": "shop", "routing-keys": []any{m.Key},
			}})
		}
		into.See(seen)
	}
	inspect.Keep(s.MainConn(), into.Done(inspect.Peeked, cluster.Known(of)))
}

// Scripted is the look `scripted QUEUE`, which answers as it is told, and counts its reads.
var Scripted struct {
	Reads atomic.Int64
	Err   atomic.Pointer[error]
}

func init() {
	catalogue.Report[scripted](command.Spec{Name: "scripted", Only: command.Console})
}

type scripted struct{ cluster.QueueID }

func (r *scripted) Params() []command.Param { return command.QueueArg(&r.QueueID) }

func (r *scripted) Read(context.Context, *catalogue.Env) (*resource.Report, error) {
	Scripted.Reads.Add(1)
	if err := Scripted.Err.Load(); err != nil {
		return nil, *err
	}
	return new(resource.Report).Say(text.Plain("What the look saw")), nil
}

func (r *scripted) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	return clusters.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}})
}

func (r *scripted) Plan(plan.Observation) (plan.Plan, error) {
	return plan.Plan{Title: "The plan of the look"}, nil
}
