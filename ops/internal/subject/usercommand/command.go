// Package usercommand plans and runs the commands that a user has named in the config.
package usercommand

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const action = "run-command"

func init() {
	run.Register[step]()
	catalogue.Action[request](command.Spec{
		Name: action, Summary: "Run a command of your own from the config",
		Help:    "It is a [commands.NAME] table with a kind and what to run; docs/stopgaps.md has the placeholders.",
		Example: "  warren run-command ticket orders --vhost shop\n  warren run-command disk-usage mq2",
	})
}

// Offer is one of the user's commands, filled in for each of some selected things.
type Offer struct {
	Name, Summary, Action string
	Each                  []command.Args
}

// Offers are the commands for things of one kind.
func Offers(file *config.File, refs []resource.Ref) (offers []Offer) {
	for _, name := range slice.Keys(file.Commands) {
		c := file.Commands[name]
		offer := Offer{Name: name, Summary: cmp.Or(c.Summary, c.Run), Action: action}
		seen := map[cluster.QueueID]bool{} // several rows can be about one thing
		for _, ref := range refs {
			// As with warren's own, a command for the cluster is offered for nodes and queues too.
			if c.Kind == resource.Cluster && slices.Contains([]resource.Kind{c.Kind, resource.Node, resource.Queue}, ref.Kind) {
				ref = resource.Ref{Kind: resource.Cluster}
			}
			if ref.Kind != c.Kind || seen[ref.QueueID()] {
				continue
			}
			seen[ref.QueueID()] = true
			offer.Each = append(offer.Each, command.Request(action, "command", name, "name", ref.Name, "vhost", ref.Vhost).Args)
		}
		if len(offer.Each) > 0 {
			offers = append(offers, offer)
		}
	}
	return offers
}

type request struct {
	name, object, vhost string

	command config.Command
}

func (r *request) Params() []command.Param {
	return []command.Param{
		{Name: "command", Into: &r.name, Positional: true, Required: true, Help: "its name in the config"},
		{Name: "name", Into: &r.object, Positional: true, Help: "the queue, node or other thing to run it for"},
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Default: "/", Help: "that thing's vhost"},
	}
}

func (r *request) Observe(ctx context.Context, c *observe.Clusters) (o plan.Observation, err error) {
	file, known := c.Config(), false
	switch r.command, known = file.Commands[r.name]; {
	case len(file.Commands) == 0:
		return o, plan.BadInput("the config has no commands; add [commands.%s] with a kind and what to run to %s",
			r.name, file.Path)
	case !known:
		return o, plan.BadInput("the config has no command %q; %s", r.name, text.Suggest(r.name, slice.Keys(file.Commands)))
	case r.command.Kind == resource.Cluster && r.object != "":
		return o, plan.BadInput("%s is for the whole cluster; leave %q out", r.name, r.object)
	case r.command.Kind != resource.Cluster && r.object == "":
		return o, plan.BadInput("%s is for a %s; write `warren %s %[1]s NAME`", r.name, r.command.Kind, action)
	}
	// A command that needs nothing from the cluster may be the one that brings it back.
	return c.Sides(ctx, observe.Look{Role: plan.Main, Want: cluster.Want{Parts: r.parts()}, MayBeLost: r.parts() == nil})
}

// parts are what must be read to find the thing and its node.
func (r *request) parts() []cluster.Part {
	onNode := slices.ContainsFunc(slice.FlatMap(r.command.Words(), text.Placeholders), func(name string) bool {
		return name == "node" || name == "host" || name == "short_host"
	})
	switch {
	case r.command.Kind == resource.Queue:
		return []cluster.Part{cluster.PartOverview, cluster.PartQueues}
	case r.command.Kind == resource.Node:
		return []cluster.Part{cluster.PartNodes}
	case onNode:
		return []cluster.Part{cluster.PartOverview}
	}
	return nil
}

// values are the placeholders'. The node is the one selected, a queue's leader, or else the one that answered.
func (r *request) values(side plan.Side) (map[string]string, error) {
	name, vhost, node := r.object, r.vhost, side.Overview.Node
	switch r.command.Kind {
	case resource.Cluster:
		name = side.Context
	case resource.Vhost:
		vhost = name
	case resource.Node:
		found, err := side.FindNode(name)
		if err != nil {
			return nil, err
		}
		name, node = found.Name, found.Name
	case resource.Queue:
		q, err := side.FindQueue(cluster.QueueID{Vhost: vhost, Name: name})
		if err != nil {
			return nil, err
		}
		node = cmp.Or(q.Leader, node)
	}
	return map[string]string{
		"name": name, "vhost": vhost, "kind": string(r.command.Kind), "context": side.Context, "url": side.Endpoint.URL,
		"node": node, "host": cluster.Host(node), "short_host": cluster.ShortHost(cluster.Host(node)),
	}, nil
}

func (r *request) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Run %s on %s", r.name, side.Context)}
	if !p.Require(side.Snapshot, r.parts()...) {
		return p, nil
	}
	values, err := r.values(side)
	if err != nil {
		return p, err
	}
	subject := values["name"]
	if r.command.HasVhost() && r.command.Kind != resource.Vhost {
		subject = cluster.QueueID{Vhost: r.vhost, Name: subject}.String()
	}
	if r.command.Kind != resource.Cluster {
		p.Title = fmt.Sprintf("Run %s for %s %s on %s", r.name, r.command.Kind, subject, side.Context)
	}
	words := fill(&p, r.command.Words(), values)
	if p.Blocked() {
		return p, nil
	}
	p.Warn("own-command", "", "This is a command from your config: warren cannot check what it does")
	if r.command.Summary != "" {
		p.Note("%s.", strings.TrimSuffix(r.command.Summary, "."))
	}
	p.Note("It runs on this host, without a terminal, for at most %s.", text.Duration(r.command.Limit()))
	p.WayBack = "none that warren knows"
	p.Then("Run", r.name, plan.NewStep(plan.Main, "Run "+text.Command(words...), step{words, r.command.Limit()}).Final())
	return p, nil
}
