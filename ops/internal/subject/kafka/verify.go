package kafka

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// PlanVerify publishes one marked message, and shows where it arrives on both sides.
func PlanVerify(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	u, err := c.one("verify")
	if err != nil {
		return p, err
	}
	x, exists := c.layout.Exchange(u.Vhost, exchangeName(r.Exchanges[0]))
	switch {
	case !exists || x.Name == "":
		return p, plan.BadInput("only a bridged exchange can be verified, and %s is not one", label(u.Vhost, r.Exchanges[0]))
	case x.table.Internal:
		return p, plan.BadInput("%s is internal; verify an exchange that feeds it", x.Label())
	}
	p.Title = "Send a marked message through " + x.Label()
	if !u.bridged() || !u.has(x.Name) || !c.exists(u.tap()) {
		p.Refuse("kafka-not-bridged", "run "+u.command("bridge")+" first", "%s is not bridged", x.Label())
		return p, nil
	}
	if err := c.needKafka(&p); err != nil {
		return p, err
	}
	step := sendMarker{Kafka: c.Kafka, Move: *u.move, Exchange: x.Name, Key: c.markerKey(x), Headers: r.Headers}
	headers := cluster.Table{}
	for name, value := range r.Headers {
		headers[name] = value
	}
	reached := cluster.NewRouter(c.s).Route(x.Vhost, x.Name, step.Key, headers).Queues
	if !slices.Contains(reached, u.tap().Name) {
		return p, plan.BadInput("no tapped binding of %s matches the key %q; choose a message with --key and --header", x.Label(), step.Key)
	}
	step.Queues, step.Topic = slices.DeleteFunc(reached, own), x.Routes.Topic(step.Key)
	var seen []plan.Object
	for _, index := range x.readers {
		if g := &c.layout.Groups[index]; slices.Contains(g.Topics, step.Topic) && g.Filters[step.Topic].Typed(c.s.Overview.Version).Accepts(step.Key, headers) {
			step.Groups = append(step.Groups, g.Group)
			seen = append(seen, plan.About(g.id(), "%s; group %s has %s", cluster.Amount(g.Consumers, "consumer"), g.Group, text.Count(o.Kafka.Groups[g.Group].Members, "member")))
		}
	}
	c.checkTopics(&p, []string{step.Topic})
	p.Flag(plan.Check{ID: "kafka-marker-seen", Verdict: plan.Warn, Summary: "Real consumers will get this message, which has the header " + markerHeader}, seen)
	if x.Rate.Value > 0 {
		p.Check(plan.Check{ID: "kafka-not-quiet", Verdict: plan.Warn, Summary: fmt.Sprintf(
			"%s carries %.1f messages a second, so its queues' counters cannot single this one out", x.Label(), x.Rate.Value)})
	}
	p.Then("Verify", x.Label(), plan.NewStep(plan.Main, fmt.Sprintf("Publish a marked message with key %q, and find it", step.Key), step).Final())
	p.Confirm, p.WayBack = x.Name, "none: a message cannot be taken back"
	return p, nil
}

// markerKey is the key that was asked for, else one that a binding matches.
func (c *scene) markerKey(x *Exchange) string {
	if c.Key != nil {
		return *c.Key
	}
	if keys := slices.Sorted(maps.Keys(x.Routes.Keys)); len(keys) > 0 {
		return keys[0]
	}
	if x.table.RoutesAs == cluster.TopicExchange && len(x.Bindings) > 0 {
		return joined(strings.Split(x.Bindings[0].RoutingKey, "."), ".", func(word string) string {
			if word == "*" || word == "#" {
				return "warren"
			}
			return word
		})
	}
	return ""
}
