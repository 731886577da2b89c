package kafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

type verifyRequest struct {
	scope
	key     string
	headers []string
}

func (r *verifyRequest) Params() []command.Param {
	return r.oneExchange(
		command.Param{Name: "key", Into: &r.key, Shape: "KEY", Common: true,
			Help: "its routing key (default: one that a binding matches)"},
		command.Param{Name: "header", Into: &r.headers, Shape: "NAME=VALUE", Help: "a header for it; repeat it"})
}

func (r *verifyRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	m, err := r.selectMove(o)
	if err != nil {
		return p, err
	}
	x := m.rabbit.layout.exchange(m.Vhost, cluster.ExchangeName(r.exchange))
	switch {
	case x == nil || x.Name == "":
		return p, plan.BadInput("only a bridged exchange can be verified, and %s is not one", label(m.Vhost, r.exchange))
	case x.table.Internal:
		return p, plan.BadInput("%s is internal; verify an exchange that feeds it", x.label())
	}
	key, headers, asText := cmp.Or(r.key, matchingKey(x)), cluster.Table{}, map[string]string{}
	for _, header := range r.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return p, plan.BadInput("--header %q has no name and value; write it as NAME=VALUE", header)
		}
		headers[name], asText[name] = value, value
	}
	p.Title = "Send a marked message through " + x.label()
	if !m.bridged() || !m.has(x.Name) || m.tap.queue == nil {
		p.Refuse("kafka-not-bridged", "run "+m.command("bridge")+" first", "%s is not bridged", x.label())
		return p, nil
	}
	if err := m.kafka.require(&p, m); err != nil {
		return p, err
	}
	reached := m.rabbit.router.Route(x.Vhost, x.Name, key, headers).Queues
	if !slices.Contains(reached, m.tap.id.Name) {
		return p, plan.BadInput("no tapped binding of %s matches the key %q; choose a message with --key and --header",
			x.label(), key)
	}
	step := sendMarker{
		Kafka: m.kafka.access, Move: *m.moveRecord, Exchange: x.Name, Key: key, Headers: asText,
		Queues: slices.DeleteFunc(reached, isOwn), Topic: x.Routes.Topic(key),
	}
	var seen []plan.Object
	for _, g := range m.groups {
		filter := g.Filters[step.Topic].Typed(m.rabbit.Overview.Version)
		if slices.Contains(g.Topics, step.Topic) && filter.Accepts(key, headers) {
			step.Groups = append(step.Groups, g.Group)
			seen = append(seen, plan.About(g.id(), "%s; %s", cluster.Amount(g.Consumers, "consumer"), m.kafka.members(g.Group)))
		}
	}
	m.kafka.checkTopics(&p, []string{step.Topic})
	flag(&p, warning, "kafka-marker-seen", seen,
		"Real consumers will get this message, which has the header "+markerHeader, "")
	if x.Rate.Value > 0 {
		p.Warn("kafka-not-quiet", "",
			"%s carries %.1f messages a second, so its queues' counters cannot single this one out", x.label(), x.Rate.Value)
	}
	p.Then("Verify", x.label(), newStep(step, "Publish a marked message with key %q, and find it", key).Final())
	p.Confirm, p.WayBack = x.Name, "none: a message cannot be taken back"
	return p, nil
}

func matchingKey(x *Exchange) string {
	if keys := slice.Keys(x.Routes.Keys); len(keys) > 0 {
		return keys[0]
	}
	if x.table.RoutesAs != cluster.TopicExchange || len(x.Bindings) == 0 {
		return ""
	}
	return joined(strings.Split(x.Bindings[0].RoutingKey, "."), ".", func(word string) string {
		if word == "*" || word == "#" {
			return "warren"
		}
		return word
	})
}
