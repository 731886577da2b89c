package inventory

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// deadLetters are the queues that take one queue's dead letters, kept until the routing is read again.
type deadLetters struct {
	readAt [4]time.Time
	queues []string
}

// add says where they go, and links there. The routing is read only for a queue that has a dead-letter exchange.
func (l *deadLetters) add(
	ctx context.Context, r *resource.Report, env *catalogue.Env, d *cluster.Digest, q *cluster.Queue,
) {
	settings := d.PolicySet.Settings(q)
	if !settings.DeadLetterExchange.Known || env.Format == resource.AsJSON {
		return
	}
	s, parts := d.Snapshot, []cluster.Part{cluster.PartExchanges, cluster.PartBindings}
	env.Wanted.Vhost, env.Wanted.Parts = q.Vhost, append(env.Wanted.Parts, parts...)
	var key text.Line
	if env.Watched == nil {
		s, _ = env.Extend(ctx, "", s, cluster.Want{Vhost: q.Vhost, Parts: parts}) // the rest is of use without them
	} else {
		key = text.Join(text.Accent.Text(env.KeyFor("dead-letters")), text.Dim.Text(" goes there"))
	}
	if s == nil || !s.Covers(q.Vhost, parts...) {
		return
	}
	at := func(part cluster.Part) time.Time { return s.Readings[part].At }
	readAt := [...]time.Time{
		at(cluster.PartExchanges), at(cluster.PartBindings), at(cluster.PartPolicies), at(cluster.PartQueues),
	}
	if readAt != l.readAt {
		l.readAt, l.queues = readAt, cluster.NewRouter(s).DeadLetterQueues(q.QueueID, settings)
	}
	link := resource.Link{Key: "dead-letters", Label: "dead letters", Help: "Go to where they go", Quiet: true}
	if link.Request = command.Request("path", "queue", q.Name, "vhost", q.Vhost); len(l.queues) == 1 {
		link.Request = command.Request("queue", "queue", l.queues[0], "vhost", q.Vhost)
	}
	r.Links = append(r.Links, link)
	r.Field("Dead letters", text.Facts(text.Plain(text.List(l.queues, 3)), text.Warn.If(len(l.queues) == 0, "no queue"),
		text.Dim.Text("through "+cluster.ExchangeWords(settings.DeadLetterExchange.Value)), key))
}
