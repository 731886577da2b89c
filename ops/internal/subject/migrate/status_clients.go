package migrate

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Client is an application's connection to the side being left.
type Client struct {
	Connection string `json:"connection"`
	// Name is the one that the client gave itself.
	Name     string   `json:"name,omitempty"`
	User     string   `json:"user"`
	Host     string   `json:"host,omitempty"`
	Vhost    string   `json:"vhost"`
	Consumes []string `json:"consumes,omitempty"`
	// Publishes is true when it has published in the vhost; the broker does not say to which queue.
	Publishes bool `json:"publishes"`

	// unseen is true for a connection too new for the statistics, which may be warren's own.
	unseen bool
}

func (c Client) Label() string { return cmp.Or(c.Name, c.Connection) }

func (c Client) Doing() string {
	doing := "user " + c.User
	if c.Host != "" {
		doing += " on " + c.Host
	}
	if c.Consumes != nil {
		doing += ", consumes " + text.List(c.Consumes, 3)
	}
	if c.Publishes {
		doing += ", publishes"
	}
	return doing
}

func (c Client) consumes() bool { return c.Consumes != nil }

func (c Client) object() plan.Object { return plan.Object{Name: c.Label(), Detail: c.Doing()} }

func (s *Status) findClients(leaving *cluster.Snapshot, from end) {
	consumes, publishes := map[string][]string{}, map[string]bool{}
	for _, c := range leaving.Consumers {
		if from.has(c.Queue) && !c.Own() && !slices.Contains(consumes[c.Connection], c.Queue.Name) {
			consumes[c.Connection] = append(consumes[c.Connection], c.Queue.Name)
		}
	}
	for _, ch := range leaving.Channels {
		publishes[ch.Connection] = publishes[ch.Connection] || ch.Flow.Publish.Total.Value > 0
	}
	for _, c := range leaving.Connections {
		client := Client{
			Connection: c.Name, Name: c.ClientName, User: c.User, Host: c.PeerHost, Vhost: c.Vhost,
			Consumes: consumes[c.Name], Publishes: publishes[c.Name], unseen: !c.Described() && c.User == leaving.User,
		}
		if from.hasVhost(c.Vhost) && !c.Own() && (from.Queue == "" || client.Publishes || client.Consumes != nil) {
			s.Clients = append(s.Clients, client)
		}
	}
	slices.SortStableFunc(s.Clients, func(a, b Client) int { return cmp.Compare(len(b.Consumes), len(a.Consumes)) })
	if from.Queue != "" {
		s.findPublishers(leaving, from)
	}
}

func (s *Status) findPublishers(leaving *cluster.Snapshot, from end) {
	s.Publishers = "unknown, as the broker does not say who publishes where"
	detail, ok := leaving.Detail(from.id())
	if !ok {
		return
	}
	s.bound = len(detail.Bindings)
	if len(detail.Incoming) > 0 {
		exchanges := slice.Map(detail.Incoming, func(name string) string { return cmp.Or(name, "the default exchange") })
		s.Publishers += "; messages came through " + text.List(exchanges, 3)
	}
}

// publisherWords are Publishers with the candidates, for where the clients are not listed.
func (s *Status) publisherWords() string {
	if candidates := clientNames(slice.Filter(s.Clients, func(c Client) bool { return c.Publishes })); candidates != "" {
		return s.Publishers + "; candidates: " + candidates
	}
	return s.Publishers
}

func clientNames(clients []Client) string {
	return text.List(slice.Map(clients, func(c Client) string { return c.Label() + " (user " + c.User + ")" }), 3)
}
