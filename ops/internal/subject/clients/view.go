package clients

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// mostAsked bounds the requests for sessions, one a connection, that a list costs the broker.
const mostAsked = 200

func readSessions(ctx context.Context, c *run.Conn, _ cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
	asked := slice.Filter(known.Connections, cluster.Connection.HasSessions)
	sessions, err := c.Broker.Sessions(ctx, asked[:min(len(asked), mostAsked)])
	return func(s *cluster.Snapshot) { s.Sessions = sessions }, err
}

// view is one reading, with its connections by name.
type view struct {
	*cluster.Snapshot
	read        *cluster.Digest
	connections map[string]*cluster.Connection
}

func newView(d *cluster.Digest) view {
	v := view{d.WithSessions(), d, make(map[string]*cluster.Connection, len(d.Connections))}
	for i := range d.Connections {
		v.connections[d.Connections[i].Name] = &d.Connections[i]
	}
	return v
}

// owner is the listed connection of that name, or else the little that its channel or consumer says of it.
func (v view) owner(told cluster.Connection) *cluster.Connection {
	if listed, ok := v.connections[told.Name]; ok {
		return listed
	}
	return new(told)
}

// note says what a list lacks. JSON has no place for it, so it goes beside that.
func note(r *resource.Report, env *catalogue.Env, line text.Line) {
	if env.Format == resource.AsJSON && len(line) > 0 {
		env.Tell(line)
	} else {
		r.Say(line)
	}
}

func (v view) unasked(f *filter) text.Line {
	n := slice.Count(v.Connections, func(c cluster.Connection) bool {
		_, asked := v.read.Sessions[c.Name]
		return c.HasSessions() && !asked && f.keeps(&c)
	})
	if n == 0 || !v.Has(cluster.PartSessions) ||
		v.Readings[cluster.PartSessions].At.Before(v.Readings[cluster.PartConnections].At) &&
			len(v.read.Sessions) < mostAsked && v.Overview.Version.AtLeast(4, 1, 0) {
		return nil // they are still to come
	}
	return text.Dim.Textf("The sessions of %s are missing. warren asks about %d, and a broker answers from 4.1 on.",
		text.Count(n, "AMQP 1.0 connection"), mostAsked)
}

func (v view) age(c *cluster.Connection) cluster.Opt[int64] {
	age := v.Readings[cluster.PartConnections].At.Sub(c.ConnectedAt)
	return cluster.Opt[int64]{Value: int64(max(age, 0) / time.Second), Known: !c.ConnectedAt.IsZero()}
}

func seconds(n int64) string { return text.Duration(time.Duration(n) * time.Second) }

// label is what the client calls itself, or else its address.
func label(c *cluster.Connection) string {
	if c.ClientName != "" {
		return c.ClientName
	}
	return c.Peer()
}

var protocolNames = strings.NewReplacer("1-0", "1.0", "3-1-1", "3.1.1", "3-1-0", "3.1", "5-0", "5.0",
	"Direct 0-9-1", "direct")

// protocol spells versions as their specifications do.
func protocol(c *cluster.Connection) string {
	if c.Protocol == "AMQP 0-9-1" {
		return c.Protocol
	}
	return protocolNames.Replace(c.Protocol)
}

func connectionRef(c *cluster.Connection, row string) resource.Ref {
	if c.Name == "" {
		return resource.Ref{Vhost: c.Vhost, Row: row}
	}
	return resource.Ref{Kind: resource.Connection, Vhost: c.Vhost, Name: c.Name, Row: row}
}

// closeLinks close the chosen connections or, for one, all those of its user or its host.
func closeLinks(chosen []*cluster.Connection) []resource.Link {
	const action = "close-connection"
	names := slices.DeleteFunc(slice.Distinct(slice.Map(chosen, func(c *cluster.Connection) string { return c.Name })),
		func(name string) bool { return name == "" })
	if len(names) == 0 {
		return nil
	}
	request := command.Request(action)
	request.Args["name"] = names
	links := []resource.Link{{Key: action, Label: action, Request: request}}
	if c := chosen[0]; len(chosen) == 1 && !c.Direct() {
		links = append(links, resource.Link{
			Label: "close the user's", Help: "Close every connection of " + c.User, Quiet: true,
			Request: command.Request(action, "user", c.User),
		}, resource.Link{
			Label: "close the host's", Help: "Close every connection from " + c.Host(), Quiet: true,
			Request: command.Request(action, "host", c.Host()),
		})
	}
	return links
}

func closeOwners[R owned](chosen []R) []resource.Link { return closeLinks(slice.Map(chosen, R.owner)) }

func vhostOf(c *cluster.Connection) string { return c.Vhost }
func userOf(c *cluster.Connection) string  { return c.User }

func hostOf(c *cluster.Connection) string {
	if c.PeerHost != "" {
		return c.PeerHost
	}
	return c.Host()
}

func searchable(c *cluster.Connection, more ...string) string {
	return strings.ToLower(strings.Join(append(more, c.Name, c.ClientName, c.Vhost, c.User, c.PeerHost, c.Node,
		protocol(c), c.Library), " "))
}

// worstStates are those of a connection or a channel that is held back.
var worstStates = []string{"blocked", "blocking", "flow"}

func stateRank(state string) int {
	if i := slices.Index(worstStates, state); i >= 0 {
		return i
	}
	return len(worstStates)
}

func stateCell(state string) text.Line {
	return [...]text.Tone{text.Bad, text.Warn, text.Warn, text.Dim}[stateRank(state)].Text(state).Or("-")
}

var stateMeanings = map[string]string{
	"blocked":  "It has published during an alarm. Until that clears, the broker reads nothing from it, acks included.",
	"blocking": "There is an alarm. It will be blocked when it next publishes.",
	"flow":     "It publishes faster than its queues take messages, so the broker slows it down.",
}
