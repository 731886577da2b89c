package firstaid

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// closeRequest takes the named connections, or else all of a user or a host. An empty field is any.
type closeRequest struct {
	names             []string
	user, host, vhost string
}

func (r *closeRequest) Params() []command.Param {
	return []command.Param{
		{Name: "name", Into: &r.names, Kind: command.Kind(resource.Connection), Positional: true, Help: "the connections"},
		{Name: "user", Into: &r.user, Kind: command.Kind(resource.User), Common: true, Help: "all those of this user"},
		{Name: "host", Into: &r.host, Shape: "ADDRESS", Common: true, Help: "all those from this address"},
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Help: "look only in this vhost"},
	}
}

// closeTargets is what a request comes to.
type closeTargets struct {
	closing []cluster.Connection
	// spared are warren's own, and gone the names of no open connection.
	spared []cluster.Connection
	gone   []string
}

func (r *closeRequest) choose(s *cluster.Snapshot) (c closeTargets, err error) {
	fits := func(c cluster.Connection) bool {
		return (r.vhost == "" || c.Vhost == r.vhost) && (r.user == "" || c.User == r.user) && (r.host == "" || c.From(r.host))
	}
	fitting := &cluster.Snapshot{Connections: slice.Filter(s.Connections, fits)}
	if len(r.names) == 0 {
		c.spared = slice.Filter(fitting.Connections, cluster.Connection.OfWarren)
		c.closing = slices.DeleteFunc(fitting.Connections, cluster.Connection.OfWarren)
		return c, nil
	}
	named := map[string]bool{}
	for _, connection := range fitting.Connections {
		named[connection.Name] = false
	}
	for _, name := range r.names {
		if _, open := named[name]; open {
			named[name] = true
		} else if found := fitting.FindConnections("", name); len(found) == 0 {
			c.gone = append(c.gone, name)
		} else if named[found[0].Name] = true; len(found) > 1 {
			return c, plan.BadInput("%d connections call themselves %q; give one by the broker's name for it, such as %q, "+
				"as `warren connections` shows", len(found), name, found[0].Name)
		}
	}
	c.closing = slice.Filter(fitting.Connections, func(c cluster.Connection) bool { return named[c.Name] })
	return c, nil
}

// nameless are those that may be warren's own: of its user, and too new for the statistics to have their names.
func (r *closeRequest) nameless(s *cluster.Snapshot) []cluster.Connection {
	c, _ := r.choose(s)
	return slice.Filter(c.closing, func(c cluster.Connection) bool {
		return len(r.names) == 0 && c.User == s.User && c.Protocol == ""
	})
}

// Observe reads the connections' vhost, and then the queues that may end with them.
func (r *closeRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	if len(r.names) == 0 && r.user+r.host == "" {
		return plan.Observation{}, plan.BadInput("close-connection needs NAME (the connection), --user or --host; " +
			"see `warren close-connection --help`")
	}
	o, err := r.observeConnections(ctx, clusters)
	if err != nil {
		return o, err
	}
	c, _ := r.choose(o.Main().Snapshot) // Plan says what is wrong
	if len(c.closing) == 0 {
		return o, nil
	}
	want := cluster.Want{Parts: []cluster.Part{
		cluster.PartChannels, cluster.PartConsumers, cluster.PartBacklog, cluster.PartPolicies,
	}}
	if len(slice.GroupBy(c.closing, func(c cluster.Connection) string { return c.Vhost })) == 1 {
		want.Vhost = c.closing[0].Vhost
	}
	if err = clusters.Deepen(ctx, o, want); err != nil {
		return o, err
	}
	if !clusters.Recorded() {
		side := o.Main()
		side.Snapshot = new(*side.Snapshot)
		if side.Sessions, err = clusters.MainConn().Broker.Sessions(ctx, c.closing); err != nil {
			return o, err
		}
		o.Sides[plan.Main] = side
	}
	v := newCloseImpact(o.Main().Snapshot, c.closing)
	bounded := slices.Collect(maps.Keys(v.mayOverflow()))
	counted := slices.SortedFunc(slices.Values(append(v.mayEnd(), bounded...)), cluster.QueueID.Compare)
	return o, clusters.Deepen(ctx, o, cluster.Want{
		Details: append(v.mayOwn(), bounded...),
		Count:   cluster.Counting{Queues: slices.Compact(counted), SkipConsumers: true},
	})
}

// observeConnections waits for the names of those that may be warren's own, but not for any that open meanwhile.
func (r *closeRequest) observeConnections(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	read := func() (plan.Observation, error) {
		return clusters.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartConnections}, Vhost: r.vhost})
	}
	o, err := read()
	if err != nil || o.Main().Overview.StatisticsOff {
		return o, err
	}
	awaited := namesOf(r.nameless(o.Main().Snapshot))
	return clusters.CatchUp(ctx, o, func(o plan.Observation) bool {
		return slices.ContainsFunc(r.nameless(o.Main().Snapshot), func(c cluster.Connection) bool { return awaited[c.Name] })
	}, read)
}

func namesOf(connections []cluster.Connection) map[string]bool {
	names := make(map[string]bool, len(connections))
	for _, c := range connections {
		names[c.Name] = true
	}
	return names
}

// whose is "of user app from 10.0.0.7".
func (r *closeRequest) whose() string {
	return text.JoinWith(" ", text.Labelled("of user", text.Plain(r.user)), text.Labelled("from", text.Plain(r.host)),
		text.Labelled("in vhost", text.Plain(r.vhost))).String()
}

func (r *closeRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: "Close the connections " + r.whose() + " on " + side.Context}
	if len(r.names) > 0 {
		p.Title = fmt.Sprintf("Close the %s %s on %s", text.Agree(len(r.names), "connection", "connections"),
			text.List(r.names, 2), side.Context)
	}
	if !p.Require(side.Snapshot, cluster.PartConnections) {
		return p, nil
	}
	c, err := r.choose(side.Snapshot)
	if err != nil {
		return p, err
	}
	r.noteLeftOut(&p, c)
	if len(c.closing) == 0 || !p.Require(side.Snapshot, cluster.PartQueues, cluster.PartPolicies) {
		return p, nil
	}
	if side.Overview.StatisticsOff {
		p.Block("holdings-unknown", "accept that, or turn the statistics on", "The broker's statistics are off, so it does "+
			"not say which messages go back, nor which exclusive or auto-delete queues are deleted with theirs")
	} else if v := newCloseImpact(side.Snapshot, c.closing); p.Require(
		side.Snapshot, cluster.PartChannels, cluster.PartConsumers) {
		v.checkReturns(&p)
		v.checkQueuesDeleted(&p)
	} else {
		return p, nil
	}
	if len(r.names) == 1 {
		planOne(&p, side, c.closing[0])
	} else {
		r.planMany(&p, side, c.closing)
	}
	p.Note("Work that %s has done and not acknowledged will be done again, and its unconfirmed publishes may be lost.",
		text.Agree(len(c.closing), "the client", "a client"))
	p.WayBack = "none; most clients connect again by themselves"
	return p, nil
}

func (r *closeRequest) noteLeftOut(p *plan.Plan, c closeTargets) {
	switch {
	case len(c.gone) == 1:
		p.Note("No open connection is named %q: it has closed already, or is misspelt. `warren connections` lists them.",
			c.gone[0])
	case len(c.gone) > 1:
		p.Note("These have closed already, or are misspelt: %s.", text.List(c.gone, 3))
	case len(c.closing)+len(c.spared) == 0:
		p.Note("No connection %s is open. `warren connections` lists those that are.", r.whose())
	}
	if n := len(c.spared); n > 0 {
		p.Note("%s warren's own, and left open.", text.CountVerb(n, "connection", "is", "are"))
	}
}

func planOne(p *plan.Plan, side plan.Side, c cluster.Connection) {
	if c.ClientName != "" {
		p.Title = "Close the connection of " + c.ClientName + " on " + side.Context
	}
	p.Note("It is %s, of user %s in vhost %s, to %s.", c.Name, c.User, c.Vhost, c.Node)
	step := plan.NewStep(plan.Main, "Close the connection "+c.Name, closeConnection{c.Name})
	p.Then("Close", c.Name, step.Final().Locally())
}

func (r *closeRequest) planMany(p *plan.Plan, side plan.Side, closing []cluster.Connection) {
	about := func(c cluster.Connection) plan.Object {
		return plan.Object{Name: c.Name, Detail: text.JoinWith(", ", text.Plain(c.ClientName),
			text.Labelled("user", text.Plain(c.User)), text.Labelled("vhost", text.Plain(c.Vhost))).String()}
	}
	count := text.Count(len(closing), "connection")
	p.Title = strings.Join(strings.Fields("Close "+count+" "+r.whose()), " ") + " on " + side.Context
	p.Flag(plan.Check{
		ID: "connections-closed", Verdict: plan.Warn,
		Summary: text.CountVerb(len(closing), "connection", "is", "are") + " closed, and none that opens later",
	}, slice.Map(closing, about))
	p.Flag(plan.Check{
		ID: "may-be-own", Verdict: plan.Warn, Remedy: "let any move or migration end first",
		Summary: "The broker does not say what these call themselves, and warren logs in as the same user",
	}, slice.Map(r.nameless(side.Snapshot), about))
	if len(r.names) == 0 && len(closing) > 1 {
		p.Confirm = cmp.Or(r.user, r.host)
	}
	names := slice.Map(closing, func(c cluster.Connection) string { return c.Name })
	p.Counts = map[string]int64{"closed": 0}
	p.Then("Close", count, plan.NewStep(plan.Main, "Close "+count, closeConnections{names}).Final().Locally())
}
