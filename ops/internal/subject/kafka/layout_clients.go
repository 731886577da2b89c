package kafka

import (
	"cmp"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// client is what one service does, by index into the layout's groups and exchanges.
type client struct{ consumes, publishes []int }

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
		if user == "" {
			return connection
		}
		return user + "@" + cmp.Or(host, "?")
	}
}

// observeClients fills in consumers, publishers and traffic, which stay unknown for a file.
func (l *layoutBuilder) observeClients() map[string]*client {
	clients := map[string]*client{}
	if !l.Live {
		return clients
	}
	s, serviceOf := l.original, serviceNames(l.original)
	service := func(name string) *client {
		if clients[name] == nil {
			clients[name] = &client{}
		}
		return clients[name]
	}
	consumers := make([][]string, len(l.Groups))
	for _, c := range s.Consumers {
		if i, ok := l.groupIndex(c.Queue); ok && !c.Own() {
			name := serviceOf(c.Connection, c.User, c.PeerHost)
			consumers[i], service(name).consumes = append(consumers[i], name), append(service(name).consumes, i)
		}
	}
	for i := range l.Groups {
		l.Groups[i].Consumers = cluster.Opt[int64]{Value: int64(len(consumers[i])), Known: s.Has(cluster.PartConsumers)}
	}
	l.PublishersKnown = s.Has(cluster.PartPublishers) && s.Overview.RatesMode == "detailed"
	for i := range l.Exchanges {
		x := &l.Exchanges[i]
		reading, publishing := []string{}, []string{}
		for _, reader := range x.readers {
			reading = append(reading, consumers[reader]...)
		}
		for _, p := range s.PublishersOf(x.Vhost, x.Name) {
			name := serviceOf(p.Connection, p.User, p.PeerHost)
			publishing, service(name).publishes = append(publishing, name), append(service(name).publishes, i)
		}
		x.Consumers = cluster.Opt[[]string]{Value: sortedSet(reading), Known: s.Has(cluster.PartConsumers)}
		// The broker names only channels that are open now, so an empty list proves nothing.
		x.Publishers = cluster.Opt[[]string]{Value: sortedSet(publishing), Known: len(publishing) > 0}
	}
	l.observeTraffic()
	return clients
}

func (l *layoutBuilder) observeTraffic() {
	if l.original.Overview.RatesMode == "none" {
		l.Window = "not counted, since management.rates_mode is none"
		return
	}
	l.Window = "messages since the exchange was declared or its nodes last started; rates over the broker's last sample"
	before := map[[2]string]int64{}
	if l.in.Earlier != nil {
		l.Window = fmt.Sprintf("messages and rates over the last %s", text.Duration(l.in.Window))
		for _, x := range l.in.Earlier.Exchanges {
			before[[2]string{x.Vhost, x.Name}] = x.PublishIn.Total.Value
		}
	}
	for i := range l.Exchanges {
		x := &l.Exchanges[i]
		// The broker omits a counter until it first moves, and loses a node's share when that node restarts.
		x.Published = cluster.Known(max(0, x.table.PublishIn.Total.Value-before[[2]string{x.Vhost, x.Name}]))
		x.Rate = cluster.Known(x.table.PublishIn.Rate.Value)
		if l.in.Earlier != nil {
			x.Rate = cluster.Known(float64(x.Published.Value) / l.in.Window.Seconds())
		}
	}
}
