package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const undoTheEdit = "undo the edit, or run `warren kafka rollback` first"

// pinChoices reserves the names that moves under way and the map file have chosen, before any is made up.
func (l *layoutBuilder) pinChoices() error {
	for _, m := range l.records {
		if err := l.pinMove(m); err != nil {
			return plan.BadInput("in the record of the move of %s, %w", m.label(), err)
		}
	}
	if l.in.Map == nil {
		return nil
	}
	l.Settings = l.in.Map.Topics
	for _, choice := range l.in.Map.Exchanges {
		if err := l.pinExchange(choice); err != nil {
			return plan.BadInput("in the map file, %w", err)
		}
	}
	for _, choice := range l.in.Map.Groups {
		if err := l.pinGroup(cluster.QueueID{Vhost: choice.Vhost, Name: choice.Queue}, choice.Name); err != nil {
			return plan.BadInput("in the map file, %w", err)
		}
	}
	return nil
}

func (l *layoutBuilder) pinMove(m *moveRecord) error {
	for _, name := range m.exchangeNames() {
		routes := m.Exchanges[name]
		if err := l.pinRoutes(label(m.Vhost, name), routes); err != nil {
			return err
		}
		if x := l.exchange(m.Vhost, name); x != nil && len(routes.topics()) > 0 {
			routes.Keys = maps.Clone(routes.Keys)
			x.Routes, x.frozen = routes, name != ""
		}
	}
	for _, c := range m.cuts {
		if err := l.pinGroup(c.queue(), c.Group); err != nil {
			return err
		}
		if c.Backlog != "" {
			l.topicNames[fold(c.Backlog)] = "the backlog of " + c.queue().String()
		}
	}
	return nil
}

func (l *layoutBuilder) pinRoutes(exchange string, routes Routes) error {
	if routes.Other != "" {
		if err := l.topicNames.pin(routes.Other, "the topic of "+exchange); err != nil {
			return err
		}
	}
	for _, key := range slice.Keys(routes.Keys) {
		if topic := routes.Keys[key]; topic != "" {
			if err := l.topicNames.pin(topic, fmt.Sprintf("the topic for key %q of %s", key, exchange)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *layoutBuilder) pinExchange(choice MapExchange) error {
	name := cluster.ExchangeName(choice.Name)
	wanted := Routes{Keys: choice.Keys, Other: choice.Topic, PartitionBy: choice.PartitionBy}
	x := l.exchange(choice.Vhost, name)
	switch {
	case x == nil && l.coversVhost(choice.Vhost) && l.records.of(choice.Vhost, name) == nil:
		return l.unknown("exchange " + label(choice.Vhost, name))
	case x == nil:
	case len(choice.Keys) > 0 && !byKey(x.table):
		return fmt.Errorf("%s lists keys, but a %s exchange does not route by key; remove them", x.label(), x.Type)
	case name == "" && choice.Topic != "":
		return fmt.Errorf("%s has a topic, but the default exchange has one for each queue; list queues under keys",
			x.label())
	case choice.Group != "" && !sharesOut(x.table):
		return fmt.Errorf("%s has a group, but the queues of a %s exchange share none; name each in a [[group]]",
			x.label(), x.Type)
	case x.frozen && !x.Routes.includes(wanted):
		return fmt.Errorf("%s has other topics or keys than it is bridged with; %s", x.label(), undoTheEdit)
	default:
		x.choice = choice
	}
	if choice.Group != "" {
		if err := l.groupNames.pin(choice.Group, "the shared group of "+label(choice.Vhost, name)); err != nil {
			return err
		}
	}
	return l.pinRoutes(label(choice.Vhost, name), wanted)
}

// includes reports whether r agrees with all that wanted states.
func (r Routes) includes(wanted Routes) bool {
	for key, topic := range wanted.Keys {
		if have, ok := r.Keys[key]; !ok || cmp.Or(topic, have) != have {
			return false
		}
	}
	return cmp.Or(wanted.Other, r.Other) == r.Other && cmp.Or(wanted.PartitionBy, r.PartitionBy) == r.PartitionBy
}

func (l *layoutBuilder) pinGroup(queue cluster.QueueID, name string) error {
	g, found := l.groups[queue]
	retired := func(m *moveRecord) bool { return m.Vhost == queue.Vhost && m.cutOf(queue.Name) != nil }
	switch {
	case !found && l.coversVhost(queue.Vhost) && !slices.ContainsFunc(l.records, retired):
		return l.unknown("queue " + queue.String())
	case name == "":
		return nil
	case found && g.Group != "" && g.Group != name:
		return fmt.Errorf("the queue %s was cut to the group %s, not %s; %s", queue, g.Group, name, undoTheEdit)
	case found:
		g.Group = name
	}
	if x := l.mayShare[queue]; x != nil {
		return l.groupNames.pin(name, "a group behind "+x.label())
	}
	return l.groupNames.pin(name, "the group of "+queue.String())
}

func (l *layoutBuilder) unknown(what string) error {
	return fmt.Errorf("the %s is listed, but %s has none of that name; correct or remove the entry", what, l.Source)
}

// coversVhost is false for a vhost that was left out, whose entries in the map file only reserve their names.
func (l *layoutBuilder) coversVhost(vhost string) bool {
	return l.in.Vhost == "" || l.in.Vhost == vhost
}
