package run

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

//go:embed ages.erl
var agesFunction string

// evalBudget is a question's time inside the broker.
const evalBudget = 8 * time.Second

func init() {
	RegisterPart(cluster.PartAges,
		func(ctx context.Context, c *Conn, want cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
			ages, err := c.Ages(ctx, known, want.Details)
			return func(s *cluster.Snapshot) { s.ShownAges = ages }, err
		})
}

// Ages reads how old the oldest message of each quorum queue is, with no effect on any message. known has the
// overview, the queues and the policies. What could not be read of a queue is unknown, and no error.
// Without a node command the error is nodecmd.ErrNone.
func (c *Conn) Ages(
	ctx context.Context, known *cluster.Snapshot, queues []cluster.QueueID,
) (map[cluster.QueueID]cluster.Ages, error) {
	return c.ages(ctx, known, queues, false)
}

// Expiries is Ages with Expired and HeadExpires, for classic queues without priorities too. It looks at about the
// first 100 messages of a quorum queue and 2,000 of a classic one, which takes some 50 ms a queue.
func (c *Conn) Expiries(
	ctx context.Context, known *cluster.Snapshot, queues []cluster.QueueID,
) (map[cluster.QueueID]cluster.Ages, error) {
	return c.ages(ctx, known, queues, true)
}

func (c *Conn) ages(
	ctx context.Context, known *cluster.Snapshot, queues []cluster.QueueID, expiries bool,
) (map[cluster.QueueID]cluster.Ages, error) {
	queues = slice.Filter(queues, func(id cluster.QueueID) bool {
		q, ok := known.Queue(id)
		return ok && q.Reports() && (q.Type == cluster.Quorum || expiries && q.Type == cluster.Classic)
	})
	type answer struct{ Oldest, Expired, Head cluster.Opt[int64] }
	answers, err := AskQueues[answer](ctx, c, known.Overview.Node, queues, agesFunction, fmt.Sprint(expiries))
	duration := func(ms cluster.Opt[int64]) cluster.Opt[time.Duration] {
		return cluster.Opt[time.Duration]{Value: time.Duration(ms.Value) * time.Millisecond, Known: ms.Known}
	}
	ages, policies := map[cluster.QueueID]cluster.Ages{}, known.CompilePolicies()
	for id, a := range answers {
		q, _ := known.Queue(id)
		limited := known.Has(cluster.PartPolicies) && policies.Settings(q).DeliveryLimit.Known
		ages[id] = cluster.Ages{
			Oldest: duration(a.Oldest), AtLeast: a.Oldest.Value > 0 && !limited,
			Expired: a.Expired, HeadExpires: duration(a.Head),
		}
	}
	return ages, err
}

// AskQueues calls an Erlang function that changes nothing with a list of {Vhost, Name}, the args and its time in
// milliseconds, for a list with an answer for each queue. It takes one command for as many as a command line holds.
func AskQueues[A any](
	ctx context.Context, c *Conn, node string, queues []cluster.QueueID, function string, args ...string,
) (map[cluster.QueueID]A, error) {
	const room = 100 << 10 // Linux allows 128 KiB for one argument
	all := make(map[cluster.QueueID]A, len(queues))
	for len(queues) > 0 {
		var terms []string
		for size := 0; size < room && len(terms) < len(queues); {
			id := queues[len(terms)]
			terms = append(terms, "{"+text.ErlangBinary(id.Vhost)+","+text.ErlangBinary(id.Name)+"}")
			size += len(terms[len(terms)-1]) + 1
		}
		var answers []A
		given := append(append([]string{"[" + strings.Join(terms, ",") + "]"}, args...),
			fmt.Sprint(evalBudget.Milliseconds()))
		if err := c.Tools.Eval(ctx, nodecmd.QuestionLimit, node, &answers, function, given...); err != nil {
			return all, err
		} else if len(answers) != len(terms) {
			return all, fmt.Errorf("%s answered for %d of %d queues", node, len(answers), len(terms))
		}
		for i, answer := range answers {
			all[queues[i]] = answer
		}
		queues = queues[len(terms):]
	}
	return all, nil
}
