package kafka

import (
	"cmp"
	"fmt"
	"strings"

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
		return x.Reason + ", and nothing was published; delete it with " + x.command("retire")
	case x.Verdict == Unused && !l.Live && x.Name == "":
		return x.Reason + "; only the live cluster can show whether publishers also address queues by name"
	case x.Verdict == Unused && !l.Live && !builtIn(x.Name):
		return x.Reason + "; only the live cluster can show that it is safe to delete"
	}
	return x.Reason
}

func (x *Exchange) command(verb string, more ...string) string {
	return command(verb, x.Vhost, cmp.Or(x.Name, DefaultExchange), more...)
}

// command is the `warren kafka` command for an exchange or queue.
func command(verb, vhost, name string, more ...string) string {
	words := append([]string{"warren", "kafka", verb}, more...)
	if vhost != "/" {
		words = append(words, "--vhost", vhost)
	}
	if strings.HasPrefix(name, "-") {
		return "`" + text.Command(append(words, "--", name)...) + "`"
	}
	return "`" + text.Command(append(append(words[:3:3], name), words[3:]...)...) + "`"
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
func (g *Group) Subscription() []string {
	return mapped(g.Topics, func(topic string) string {
		if filter := g.Filters[topic]; filter != nil {
			return topic + " where " + filter.String()
		}
		return topic
	})
}
