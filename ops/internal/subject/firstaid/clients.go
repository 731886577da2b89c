package firstaid

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

type State string

const (
	Stuck      State = "stuck"   // it can take no more, and has long acknowledged nothing
	Blocked    State = "blocked" // an alarm keeps the broker from reading its connection
	Looping    State = "looping" // it keeps giving messages back
	Full       State = "full"    // its prefetch is used up, and it is not stuck
	Working    State = "working"
	Unmeasured State = "new" // the broker has no figures for it yet
	Publishing State = "publishing"
	Waiting    State = "waiting" // behind a single active consumer
	Idle       State = "idle"
)

var worstFirst = []State{Stuck, Blocked, Looping, Full, Working, Unmeasured, Publishing, Waiting, Idle}

// Client is a channel with consumers, since that is what the broker measures,
// or a connection that has none.
type Client struct {
	Connection string `json:"connection"`
	// Name is the one that the client gave its connection.
	Name    string   `json:"name"`
	Host    string   `json:"host"`
	User    string   `json:"user"`
	Library string   `json:"library"`
	Vhost   string   `json:"vhost"`
	Node    string   `json:"node"`
	Channel string   `json:"channel,omitempty"`
	Queues  []string `json:"queues"`
	State   State    `json:"state"`
	// Prefetch is that of its consumers together; 0 is unlimited.
	Prefetch cluster.Opt[int64]   `json:"prefetch"`
	Unacked  cluster.Opt[int64]   `json:"unacked"`
	AckRate  cluster.Opt[float64] `json:"ack_rate"`
	AutoAck  bool                 `json:"auto_ack,omitzero"`
	// Shared is true when the figures include consumers of queues that are not listed.
	Shared bool `json:"shared,omitzero"`
	// Silent is for how many seconds it has held messages and acknowledged none.
	Silent int `json:"silent_seconds,omitzero"`

	consumers int
	connected time.Time
	heldFor   time.Duration
	// doubtful is a silence that is too short to judge.
	doubtful bool
	search   string
}

// With no Queue, an empty field of a clientsRequest is any.
type clientsRequest struct {
	Vhost, Queue, Node string
}

// clients takes a queue's consumers from its Detail, and others from Consumers.
func (of *clientsRequest) clients(s *cluster.Snapshot) []Client {
	clients := []Client{}
	if of.Queue != "" {
		if c, ok := newEvidence(s).examine(cluster.QueueID{Vhost: of.Vhost, Name: of.Queue}); ok {
			clients = c.clients
		}
	} else {
		clients = append(indexClients(s).consuming(s.Consumers), notConsuming(s)...)
	}
	clients = slices.DeleteFunc(clients, func(c Client) bool {
		return of.Node != "" && c.Node != of.Node || of.Vhost != "" && c.Vhost != of.Vhost
	})
	sortClients(clients)
	return clients
}

func sortClients(clients []Client) {
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(
			cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)),
			cmp.Compare(b.Unacked.Value, a.Unacked.Value), cmp.Compare(a.AckRate.Value, b.AckRate.Value),
			cmp.Compare(a.Connection, b.Connection), cmp.Compare(a.Channel, b.Channel),
		)
	})
}

// clientIndex has a Snapshot's channels and connections by name, and by vhost the channels that hold what they polled.
type clientIndex struct {
	channels, polling map[string][]cluster.Channel
	connections       map[string][]cluster.Connection
}

func indexClients(s *cluster.Snapshot) clientIndex {
	polling := slice.Filter(s.Channels, func(c cluster.Channel) bool {
		return c.Unacked.Value > 0 && c.Flow.Polls.Total.Value > 0
	})
	return clientIndex{
		slice.GroupBy(s.Channels, func(c cluster.Channel) string { return c.Name }),
		slice.GroupBy(polling, func(c cluster.Channel) string { return c.Vhost }),
		slice.GroupBy(s.Connections, func(c cluster.Connection) string { return c.Name }),
	}
}

// pollers are the clients in a vhost that hold messages and have used basic.get, those with the most first.
func (x clientIndex) pollers(vhost string) []Client {
	clients := slice.Map(x.polling[vhost], func(channel cluster.Channel) Client {
		c := Client{
			Connection: channel.Connection, Channel: channel.Name, User: channel.User, Vhost: vhost, Node: channel.Node,
			Queues: []string{}, State: Working, Unacked: channel.Unacked,
		}
		c.poll(channel)
		if found := x.connections[c.Connection]; len(found) > 0 {
			c.describe(found[0])
		}
		return c
	})
	sortClients(clients)
	return clients
}

// poll judges a channel that may hold what it took with basic.get.
func (c *Client) poll(channel cluster.Channel) {
	h, sampled := samplesOf(channel.History)
	if silence := h.silence(channel.Unacked.Value); sampled && silence >= h.patience() {
		c.State, c.Silent = Stuck, int(silence.Seconds())
	}
}

func (x clientIndex) consuming(consumers []cluster.Consumer) []Client {
	channels, connections := x.channels, x.connections
	clients := []Client{}
	for name, group := range slice.GroupBy(consumers, func(c cluster.Consumer) string { return c.Channel }) {
		c := subscriber(group)
		if found := channels[name]; name != "" && len(found) > 0 {
			c.measure(found[0])
		}
		if found := connections[c.Connection]; len(found) > 0 {
			c.describe(found[0])
		}
		clients = append(clients, c)
	}
	return clients
}

func subscriber(consumers []cluster.Consumer) Client {
	first := consumers[0]
	c := Client{
		Connection: first.Connection, Channel: first.Channel, Host: first.PeerHost, User: first.User, Node: first.Node,
		Vhost: first.Queue.Vhost, State: Waiting, AutoAck: true, Prefetch: cluster.Known[int64](0), consumers: len(consumers),
	}
	unlimited := false
	anyActive := slices.ContainsFunc(consumers, func(c cluster.Consumer) bool { return c.Active })
	for _, consumer := range consumers {
		c.Queues = append(c.Queues, consumer.Queue.Name)
		if consumer.Active == anyActive {
			c.AutoAck = c.AutoAck && !consumer.AckRequired
			c.Prefetch.Value += consumer.Prefetch.Value
			unlimited = unlimited || consumer.Prefetch.Value == 0
		}
	}
	if anyActive {
		c.State = Unmeasured
	}
	if unlimited {
		c.Prefetch.Value = 0
	}
	c.Queues = slice.Distinct(c.Queues)
	return c
}

// full reports whether the broker can send it no more, or would never stop.
func (c *Client) full(unacked int64) bool {
	return !c.AutoAck && unacked > 0 && unacked >= c.Prefetch.Value
}

func (c *Client) measure(channel cluster.Channel) {
	if global := channel.GlobalPrefetch.Value; global > 0 && (c.Prefetch.Value == 0 || global < c.Prefetch.Value) {
		c.Prefetch = channel.GlobalPrefetch
	}
	c.Unacked, c.Shared = channel.Unacked, channel.ConsumerCount.Value > int64(c.consumers)
	if !c.Unacked.Known {
		return
	}
	h, sampled := samplesOf(channel.History)
	c.AckRate = cluster.Known(channel.Flow.Ack.Rate.Value)
	var silence time.Duration
	if sampled {
		c.AckRate, silence = cluster.Known(h.pace(h.Acked)+h.pace(h.AutoAcked)), h.silence(c.Unacked.Value)
	}
	c.Silent, c.heldFor = int(silence.Seconds()), h.heldFor(c.Unacked.Value)
	switch full := c.full(c.Unacked.Value); {
	case c.State == Waiting:
	case full && sampled && silence >= h.patience():
		c.State = Stuck
	case sampled && h.looping():
		c.State = Looping
	case full && c.Prefetch.Value > 0:
		c.State, c.doubtful = Full, silence >= 2*step || sampled && h.at(h.Acked, 0) == 0
	case c.Unacked.Value > 0, c.AckRate.Value > 0:
		c.State = Working
	default:
		c.State = Idle
	}
}

func (c *Client) describe(connection cluster.Connection) {
	c.Name, c.Library, c.Host = connection.ClientName, connection.Library, cmp.Or(connection.PeerHost, c.Host)
	c.connected = connection.ConnectedAt
	if connection.State == "blocked" {
		c.State = Blocked
	}
}

func connected(c cluster.Connection) Client {
	return Client{Connection: c.Name, User: c.User, Vhost: c.Vhost, Node: c.Node, Queues: []string{}, State: Idle}
}

func notConsuming(s *cluster.Snapshot) (clients []Client) {
	consumers := slice.GroupBy(s.Consumers, func(c cluster.Consumer) string { return c.Connection })
	channels := slice.GroupBy(s.Channels, func(c cluster.Channel) string { return c.Connection })
	for _, connection := range s.Connections {
		if consumers[connection.Name] != nil {
			continue
		}
		c := connected(connection)
		if connection.State == "" {
			c.State = Unmeasured
		}
		for _, channel := range channels[connection.Name] {
			if channel.Unacked.Value > 0 { // taken with basic.get
				c.Unacked = cluster.Known(c.Unacked.Value + channel.Unacked.Value)
			}
			if h, sampled := samplesOf(channel.History); sampled && h.gain(h.Delivered, lately) > 0 {
				c.State, c.AckRate = Working, cluster.Known(c.AckRate.Value+h.pace(h.Acked)+h.pace(h.AutoAcked))
			} else if c.State != Working && (h.gain(h.Published, lately) > 0 || channel.Flow.Publish.Rate.Value > 0) {
				c.State = Publishing
			}
		}
		for _, channel := range channels[connection.Name] {
			c.poll(channel)
		}
		c.describe(connection)
		clients = append(clients, c)
	}
	return clients
}
