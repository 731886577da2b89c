package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// filter chooses connections, and so their channels and consumers. An empty field is any.
type filter struct {
	vhost, user, host, node, connection string
	memo                                catalogue.Memo
}

func (f *filter) params(more ...command.Param) []command.Param {
	return append(more, command.VhostFilter(&f.vhost),
		command.Param{Name: "user", Into: &f.user, Kind: command.Kind(resource.User), Help: "only those of this user"},
		command.Param{Name: "host", Into: &f.host, Shape: "ADDRESS", Help: "only those from this address"},
		command.Param{Name: "node", Into: &f.node, Kind: command.Node, Help: "only those connected to this node"},
	)
}

func (f *filter) connectionParam() command.Param {
	return command.Param{
		Name: "connection", Into: &f.connection, Kind: command.Kind(resource.Connection),
		Help: "only those of this connection, by the broker's name for it or the client's",
	}
}

// look builds a list from one part and the optional ones, with AMQP 1.0 sessions among the channels.
func (f *filter) look(
	ctx context.Context, env *catalogue.Env, part cluster.Part, build func(view) (*resource.Report, error),
	optional ...cluster.Part,
) (*resource.Report, error) {
	want := cluster.Want{Parts: []cluster.Part{part}, Vhost: f.vhost}
	if f.node != "" {
		want.Parts = append(want.Parts, cluster.PartNodes)
	}
	if f.connection != "" && part != cluster.PartConnections {
		want.Parts = append(want.Parts, cluster.PartConnections)
	}
	return f.memo.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		if f.node != "" {
			node, err := plan.Side{Snapshot: d.Snapshot}.FindNode(f.node)
			if err != nil {
				return nil, err
			}
			f.node = node.Name
		}
		v := newView(d)
		r, err := build(v)
		if err != nil {
			return nil, err
		}
		r.About = resource.ClusterRef(d.Snapshot)
		note(r, env, text.Dim.If(d.SeesOnlyOwn(), "Without the monitoring tag, "+d.User+" sees only its own."))
		if slices.Contains(optional, cluster.PartSessions) {
			note(r, env, v.unasked(f))
		}
		return r, nil
	}, append(optional, cluster.PartNodes)...)
}

func (f *filter) keeps(c *cluster.Connection) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(f.vhost, c.Vhost) && is(f.user, c.User) && is(f.node, c.Node) && (f.host == "" || c.From(f.host)) &&
		(is(f.connection, c.Name) || f.connection == c.ClientName)
}

// title is "Channels of billing from 10.0.0.7".
func (f *filter) title(noun, of string) string {
	words := []string{noun}
	for _, pair := range [][2]string{
		{"of", cmp.Or(of, f.connection, f.user)}, {"from", f.host}, {"to", f.node}, {"in", f.vhost},
	} {
		if pair[1] != "" {
			words = append(words, pair[:]...)
		}
	}
	return strings.Join(words, " ")
}
