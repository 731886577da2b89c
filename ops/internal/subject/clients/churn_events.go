package clients

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/slice"
)

// event is a line of `rabbitmq-diagnostics consume_event_stream`.
type event struct {
	Event      string              `json:"event"`
	At         int64               `json:"timestamp_in_ms"`
	Name       cluster.Opt[string] `json:"name"` // of a refused login, the user's
	Vhost      string              `json:"vhost"`
	Pid        string              `json:"pid"`
	User       string              `json:"user"`
	Actor      string              `json:"user_who_performed_action"`
	ClientName cluster.Opt[string] `json:"user_provided_name"`
	Peer       cluster.Opt[string] `json:"peer_host"`
	Type       cluster.Opt[string] `json:"connection_type"`
}

// events name the beginning and the end of what churns.
var events = map[cluster.ChurnKind][]string{
	cluster.ConnectionChurn: {"connection.created", "connection.closed"},
	cluster.ChannelChurn:    {"channel.created", "channel.closed"},
	cluster.QueueChurn:      {"queue.created", "queue.deleted"},
	cluster.FailingLogins:   {"user.authentication.failure"},
}

// listen hears every node's events for lookSpan. It gives nothing unless all were heard.
func listen(ctx context.Context, tools nodecmd.Runner, nodes []string, kinds []cluster.ChurnKind) looks {
	pattern := strings.Join(slice.FlatMap(kinds, func(kind cluster.ChurnKind) []string { return events[kind] }), "|")
	outputs := make([]string, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	for i, node := range nodes {
		group.Go(func() (err error) {
			outputs[i], err = tools.Ask(ctx, nodecmd.QuestionLimit+lookSpan, node, "rabbitmq-diagnostics",
				"consume_event_stream", "--duration", strconv.Itoa(int(lookSpan.Seconds())), "--pattern", pattern)
			return err
		})
	}
	if group.Wait() != nil {
		return nil
	}
	return looksOf(outputs, kinds)
}

func looksOf(outputs []string, kinds []cluster.ChurnKind) looks {
	var heard []event
	span := lookSpan
	for _, output := range outputs {
		var own []event
		for line := range strings.Lines(output) {
			var e event
			if json.Unmarshal([]byte(line), &e) == nil && e.Event != "" {
				own = append(own, e)
			}
		}
		// Of a flood, only the end of the output is kept.
		if len(output) >= nodecmd.MaxOutput*9/10 && len(own) > 1 {
			span = min(span, time.Duration(own[len(own)-1].At-own[0].At+1)*time.Millisecond)
		}
		heard = append(heard, own...)
	}
	found, byName := looks{}, slice.GroupBy(heard, func(e event) string { return e.Event })
	for _, kind := range kinds {
		names, ended := events[kind], map[string]bool{}
		for _, e := range byName[names[len(names)-1]] { // a refused login is its own end
			ended[e.id()] = true
		}
		seen := slice.Map(byName[names[0]], func(e event) sighting { return e.sighting(kind, ended[e.id()]) })
		found[kind] = summarise(seen, span, true)
	}
	return found
}

func (e event) id() string { return cmp.Or(e.Pid, e.Vhost+"/"+e.Name.Value) }

func (e event) sighting(kind cluster.ChurnKind, ended bool) sighting {
	c := cluster.Connection{Name: e.Name.Value, User: e.User, ClientName: e.ClientName.Value}
	s := sighting{user: cmp.Or(e.User, e.Actor), brief: ended, times: 1}
	switch kind {
	case cluster.FailingLogins:
		s.user, s.host, s.excused = cmp.Or(e.Name.Value, "(none)"), address(e.Peer.Value), e.Type.Value == "direct"
	case cluster.QueueChurn:
		s.name, s.excused = e.Name.Value, strings.HasPrefix(e.Name.Value, cluster.RecordPrefix)
	default: // a channel's name begins with its connection's
		s.host, s.name, s.excused = c.Host(), c.ClientName, c.Direct() || c.OfWarren() || linkName.MatchString(c.ClientName)
	}
	return s
}

var linkName = regexp.MustCompile(`^(Shovel |Federation link)`)

// address reads an IP address that is written as an Erlang tuple. Anything else is a name.
func address(tuple string) string {
	var raw []byte
	parts := strings.Split(strings.Trim(tuple, "{}"), ",")
	for _, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil {
			return tuple
		}
		if raw = binary.BigEndian.AppendUint16(raw, uint16(n)); len(parts) == 4 {
			raw = slices.Delete(raw, len(raw)-2, len(raw)-1)
		}
	}
	if ip, ok := netip.AddrFromSlice(raw); ok {
		return ip.Unmap().String()
	}
	return tuple
}
