package links

import (
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// named is a request about a shovel, or about the links from one upstream.
type named struct {
	kind        cluster.LinkKind
	name, vhost string
}

func (n *named) Params() []command.Param {
	noun, list := "shovel", "shovels"
	if n.kind == cluster.FederationLink {
		noun, list = "upstream", "federation"
	}
	return []command.Param{
		{Name: "name", Into: &n.name, Kind: command.Kind(n.kind), Positional: true, Required: true, ListedBy: list,
			Help: "the " + noun},
		{Name: "vhost", Short: "p", Into: &n.vhost, Kind: command.Vhost, Inferred: true,
			Help: "its vhost, if several have one of that name"},
	}
}

func (n *named) find(s *cluster.Snapshot) (found []*cluster.Link) {
	links := linksOf(s, n.kind)
	for i := range links {
		if l := &links[i]; l.Name == n.name && (n.vhost == "" || l.Vhost == n.vhost) {
			found = append(found, l)
		}
	}
	return found
}

type detailsRequest struct{ named }

func (r *detailsRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{Parts: parts(r.kind)})
	if err != nil {
		return nil, err
	}
	found := r.find(d.Snapshot)
	if len(found) == 0 {
		return (&resource.Report{Title: r.name}).Say(text.Warn.Textf("There is no %s %s now.", r.kind, r.name)), nil
	}
	worst := found[0]
	for _, l := range found {
		if l.Down && !worst.Down {
			worst = l
		}
	}
	report := &resource.Report{Title: title(worst), About: refOf(worst), Links: shortcuts(worst)}
	describe(report, newRow(d.Snapshot, worst))
	if len(found) > 1 {
		shown, more := resource.Fold(found, resource.Printed)
		report.Section("All its links").Add(resource.Rows(nil, slice.Map(shown, func(l *cluster.Link) []text.Line {
			return []text.Line{
				text.Plain(endWords(l, l.Destination)), state(l), text.Dim.Text(d.Short(l.Node)), text.Dim.Text(l.Why()),
			}
		}))...).Add(more...)
	}
	return report, nil
}

var stateNotes = map[string]string{
	cluster.LinkFlow:    "Its destination is slowing it down.",
	cluster.LinkDeleted: "The shovel is gone. The broker keeps this status until its node restarts.",
}

func describe(report *resource.Report, r row) *resource.Report {
	waiting := text.Normal.If(r.Waiting.Known, text.CountVerb(r.Waiting.Value, "message", "waits", "wait"))
	forwarded := text.Dim.If(r.Forwarded.Known, text.Number(r.Forwarded.Value)+" forwarded since it connected")
	report.Say(text.Facts(state(r.Link), waiting, forwarded, text.Dim.If(r.Static, "static")),
		text.Dim.Text(stateNotes[r.State]))
	report.Flag(text.Warn, "Cause", text.Plain(r.Cause)).Field("Reason", text.Plain(r.Reason))
	if r.Down {
		report.Flag(text.Accent, "Remedy", text.Prose(r.Remedy()))
	}
	describeEnd(report.Section("From"), r.Link, r.Source)
	describeEnd(report.Section("To"), r.Link, r.Destination)
	report.Section("Settings").Field("Node", text.Plain(r.Node))
	if !r.Since.IsZero() {
		report.Field("Last change",
			text.Join(text.Plain(r.Since.Format(time.DateTime)), text.Dim.Text(" by its node's clock")))
	}
	report.Field("Policies", text.Plain(text.List(r.Policies, resource.Printed)))
	if !r.Defined {
		unread := r.State != cluster.LinkDeleted && r.State != cluster.LinkNoUpstream
		return report.Say(text.Dim.If(r.Static, "It is defined in its node's config file."),
			text.Dim.If(unread && !r.Static, "It has no definition that this user may read."))
	}
	retry := "never"
	if delay := r.ReconnectDelay.Value; delay > 0 {
		retry = "after " + text.Duration(time.Duration(delay)*time.Second)
	}
	report.Field("Ack mode", text.Plain(r.AckMode)).Field("Prefetch", resource.Figure(r.Prefetch, text.Number))
	return report.Field("Reconnects", text.Plain(retry)).
		Field("Deleted after", text.Normal.If(deletesItself(r.Link), r.DeleteAfter))
}

func deletesItself(l *cluster.Link) bool { return cmp.Or(l.DeleteAfter, "never") != "never" }

var protocolNames = map[string]string{"amqp091": "AMQP 0-9-1", "amqp10": "AMQP 1.0"}

func describeEnd(report *resource.Report, l *cluster.Link, end cluster.LinkEnd) {
	report.Field("Exchange", text.Plain(end.Exchange)).Field("Queue", text.Plain(end.Queue))
	report.Field("Address", text.Plain(end.Address))
	report.Field("Vhost", text.Facts(text.Plain(end.Vhost), text.Dim.If(end.Local, "on this cluster")))
	for _, uri := range end.URIs {
		report.Field("URI", text.Plain(uri))
	}
	if l.Kind == cluster.ShovelLink {
		report.Field("Protocol", text.Plain(cmp.Or(protocolNames[end.Protocol], end.Protocol)))
	}
}

// shortcuts lead to the queues and exchanges of this cluster that a link joins, and to its restart if that may help.
func shortcuts(l *cluster.Link) (links []resource.Link) {
	if l.RestartMayHelp() {
		request := command.Request("restart-shovel", "name", l.Name, "vhost", l.Vhost)
		links = append(links, resource.Link{Key: "restart-shovel", Label: "restart", Request: request})
	}
	for _, end := range []struct {
		cluster.LinkEnd
		key, label string
	}{{l.Source, "link-source", "source"}, {l.Destination, "link-destination", "destination"}} {
		ref := resource.Ref{Kind: resource.Queue, Vhost: end.Vhost, Name: end.Queue}
		if end.Queue == "" {
			ref.Kind, ref.Name = resource.Exchange, end.Exchange
		}
		for _, entry := range catalogue.All() {
			if end.Local && ref.Name != "" && entry.Key == resource.Open && len(entry.Takes) > 0 && entry.Takes[0] == ref.Kind {
				request := command.Request(entry.Name)
				request.Args = entry.For(ref)[0]
				links = append(links, resource.Link{
					Key: end.key, Label: end.label, Help: "Open the " + string(ref.Kind) + " " + ref.String(), Request: request,
				})
				break
			}
		}
	}
	return links
}
