package kafka

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Service is what one client must change, wave by wave.
type Service struct {
	Name    string          `json:"name"`
	Changes []ServiceChange `json:"changes"`
	// It needs both brokers from the start of the wave BothFrom to the end of BothUntil. Both are 0 if it never does.
	BothFrom  int `json:"both_brokers_from"`
	BothUntil int `json:"both_brokers_until"`
}

type ServiceChange struct {
	Wave   int    `json:"wave"`
	Change string `json:"change"`
}

// serviceNames names each connection's service: by the name that the client gave, less any random part,
// or else by user and host.
func serviceNames(s *cluster.Snapshot) func(connection, user, host string) string {
	named := make(map[string]*cluster.Connection, len(s.Connections))
	for i := range s.Connections {
		named[s.Connections[i].Name] = &s.Connections[i]
	}
	return func(connection, user, host string) string {
		if c := named[connection]; c != nil {
			if pattern, _, _ := splitInstance(text.Redact(c.ClientName)); pattern != "" {
				return pattern
			}
			user, host = cmp.Or(user, c.User), cmp.Or(host, c.PeerHost)
		}
		if user == "" || user == cluster.PluginUser {
			return connection
		}
		return user + "@" + cmp.Or(host, "?")
	}
}

func (l *layoutBuilder) observeClients() {
	s, serviceOf := l.original, serviceNames(l.original)
	for _, c := range s.Consumers {
		if g := l.groups[c.Queue]; g != nil && !c.Own() {
			g.services = append(g.services, serviceOf(c.Connection, c.User, c.PeerHost))
		}
	}
	for _, g := range l.Groups {
		g.Consumers = cluster.Opt[int64]{Value: int64(len(g.services)), Known: s.Has(cluster.PartConsumers)}
		g.services = slice.Distinct(g.services)
	}
	l.PublishersKnown = s.Has(cluster.PartPublishers) && s.Overview.RatesMode == "detailed"
	for _, x := range l.Exchanges {
		reading := append([]string{}, slice.FlatMap(x.readers, func(g *Group) []string { return g.services })...)
		publishing := slice.Map(s.PublishersOf(x.Vhost, x.Name), func(p cluster.Publisher) string {
			return serviceOf(p.Connection, p.User, p.PeerHost)
		})
		x.Consumers = cluster.Opt[[]string]{Value: slice.Distinct(reading), Known: s.Has(cluster.PartConsumers)}
		// The broker names only channels that are open now, so an empty list proves nothing.
		x.Publishers = cluster.Opt[[]string]{Value: slice.Distinct(publishing), Known: len(publishing) > 0}
	}
}

func (l *layoutBuilder) observeTraffic() {
	if l.original.Overview.RatesMode == "none" {
		l.Window = "not counted, since management.rates_mode is none"
		if l.original.Overview.StatisticsOff {
			l.Window = "not counted, since management statistics are off"
		}
		return
	}
	l.Window = "messages since the exchange was declared or its nodes last started; rates over the broker's last sample"
	before := map[[2]string]int64{}
	if l.in.Earlier != nil {
		l.Window = "messages and rates over the last " + text.Duration(l.in.Window)
		for _, x := range l.in.Earlier.Exchanges {
			before[[2]string{x.Vhost, x.Name}] = x.PublishIn.Total.Value
		}
	}
	for _, x := range l.Exchanges {
		// The broker omits a counter until it first moves, and loses a node's share when that node restarts.
		x.Published = cluster.Known(max(0, x.table.PublishIn.Total.Value-before[[2]string{x.Vhost, x.Name}]))
		x.Rate = cluster.Known(x.table.PublishIn.Rate.Value)
		if l.in.Earlier != nil {
			x.Rate = cluster.Known(float64(x.Published.Value) / l.in.Window.Seconds())
		}
	}
}

func (l *layoutBuilder) listServices() {
	changes := map[string][]ServiceChange{}
	add := func(services []string, x *Exchange, format string, args ...any) {
		for _, name := range services {
			changes[name] = append(changes[name], ServiceChange{x.Wave, fmt.Sprintf(format, args...)})
		}
	}
	for _, g := range l.Groups {
		queue, group := cmp.Or(g.Family, g.Queue), "group "+g.Group
		if g.Family != "" {
			group = "a group for each instance"
		}
		for _, x := range g.sources {
			for _, reader := range g.readersOf(x, group) {
				add(g.services, x, "read %s's messages as %s, not from queue %s", x.label(), reader, queue)
			}
		}
	}
	for _, x := range l.Exchanges {
		if len(x.Topics) > 0 {
			add(x.Publishers.Value, x, "publish to %s, not to %s, once its queues are cut", text.List(x.Topics, 3), x.label())
		}
	}
	for _, name := range slice.Keys(changes) {
		slices.SortStableFunc(changes[name], func(a, b ServiceChange) int { return cmp.Compare(a.Wave, b.Wave) })
		s := Service{Name: name, Changes: slices.Compact(changes[name])}
		if len(s.Changes) > 1 {
			s.BothFrom, s.BothUntil = s.Changes[0].Wave, s.Changes[len(s.Changes)-1].Wave
		}
		l.Services = append(l.Services, s)
	}
}
