package kafka

import (
	"cmp"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Traffic words an exchange's count and rate.
func (x *Exchange) Traffic() string {
	if !x.Published.Known {
		return "unknown"
	}
	return fmt.Sprintf("%s, %.1f/s", text.Number(x.Published.Value), x.Rate.Value)
}

// Clients words a list of services, of which at most limit are named.
func Clients(services cluster.Opt[[]string], limit int) string {
	if !services.Known {
		return "unknown"
	}
	return cmp.Or(text.List(services.Value, limit), "none")
}

// Advice says what to do with an exchange that gets no topic.
func (l *Layout) Advice(x *Exchange) string {
	switch {
	case x.Deletable:
		return x.Reason + ", and nothing was published; delete it with `" + commandLine("retire", x.Vhost, x.Name) + "`"
	case x.Verdict == Unused && !l.Live && x.Name == "":
		return x.Reason + "; only the live cluster can show whether publishers also address queues by name"
	case x.Verdict == Unused && !l.Live && !builtIn(x.Name):
		return x.Reason + "; only the live cluster can show that it is safe to delete"
	}
	return x.Reason
}

// Brokers words when a service needs both brokers.
func (s Service) Brokers() string {
	switch s.BothFrom {
	case 0:
		return "switches in one step"
	case s.BothUntil:
		return fmt.Sprintf("uses both brokers during wave %d", s.BothFrom)
	}
	return fmt.Sprintf("uses both brokers from wave %d to wave %d", s.BothFrom, s.BothUntil)
}

// Subscription words a group's topics, each with its filter.
func (g *Group) Subscription() []string { return subscription(g.Topics, g.Filters) }

func subscription(topics []string, filters map[string]Filter) []string {
	return mapped(topics, func(topic string) string {
		if filter := filters[topic]; filter != nil {
			return topic + " where " + filter.String()
		}
		return topic
	})
}
