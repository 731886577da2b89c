package broker

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

const (
	// unroutableSpan is within the least for which brokers are set to keep a vhost's samples.
	unroutableSpan = 55 * time.Second
	// traceLifetime spares a cluster that loses messages all day the listing of its channels at each poll.
	traceLifetime = time.Minute
	// namedClients bounds the requests for clients' names.
	namedClients = 5
)

type unroutableRow struct {
	Name  string `json:"name"`
	Stats cluster.Opt[struct {
		Dropped   samplesRow `json:"drop_unroutable_details"`
		Returned  samplesRow `json:"return_unroutable_details"`
		Delivered samplesRow `json:"deliver_get_details"`
	}] `json:"message_stats"`
}

// total is the running total of messages that were dropped or returned. The broker samples the two together.
func (r *unroutableRow) total() cluster.Trend {
	return added(r.Stats.Value.Dropped, r.Stats.Value.Returned)
}

func (r *unroutableRow) unroutable() cluster.Unroutable {
	total := r.total()
	u, rate := cluster.Unroutable{Vhost: r.Name}, cluster.UnroutableRate(total)
	if rate > 0 {
		returned := r.Stats.Value.Returned.trend().Gain(cluster.UnroutableSteps)
		u.Returned = rate * float64(returned) / float64(total.Gain(cluster.UnroutableSteps))
		u.Dropped = max(rate-u.Returned, 0)
	}
	return u
}

// inSteps is how many messages come at a rate in so many of the broker's samples.
func inSteps(rate float64, steps int) int64 {
	return int64(math.Round(rate * float64(steps) * fineStep.Seconds()))
}

func samplesOf(span time.Duration) string { return samplesQuery(span, fineStep) }

const unroutableColumns = "message_stats.drop_unroutable_details,message_stats.return_unroutable_details"

// unroutable takes one request while every message reaches a queue.
func (c *Client) unroutable(
	ctx context.Context, vhost string, known []cluster.Unroutable,
) ([]cluster.Unroutable, error) {
	var overview struct {
		unroutableRow
		Kept cluster.Opt[struct{ Detailed []int64 }] `json:"sample_retention_policies"`
	}
	path := "overview" + samplesOf(unroutableSpan) + "&columns=sample_retention_policies," + unroutableColumns
	if err := c.Get(ctx, path, &overview); err != nil || overview.unroutable().Rate() == 0 {
		return nil, err
	}
	// An exchange's samples may be kept for as little as 10 s, and read 0 before that.
	steps := cluster.UnroutableSteps
	if kept := overview.Kept.Value.Detailed; len(kept) > 0 {
		steps = min(steps, max(int(time.Duration(slices.Max(kept))*time.Second/fineStep)-1, 1))
	}
	vhosts, err := list(ctx, c.api, "vhosts"+samplesOf(unroutableSpan)+"&columns=name,"+unroutableColumns,
		func(r *cluster.Opt[unroutableRow]) unroutableRow { return r.Value }) // [] for one that is being deleted
	if err != nil {
		return nil, err
	}
	vhosts = slices.DeleteFunc(vhosts, func(r unroutableRow) bool {
		return vhost != "" && r.Name != vhost || r.unroutable().Rate() == 0
	})
	slices.SortStableFunc(vhosts, func(a, b unroutableRow) int {
		return cmp.Compare(b.unroutable().Rate(), a.unroutable().Rate())
	})
	return gather(ctx, vhosts, func(ctx context.Context, r unroutableRow) ([]cluster.Unroutable, error) {
		u := r.unroutable()
		lost := inSteps(u.Rate(), steps) // a late report leaves one step empty, and puts two in the next
		if lost < 3 {
			lost = r.total().Gain(steps)
		}
		if i := slices.IndexFunc(known, func(k cluster.Unroutable) bool { return k.Vhost == u.Vhost }); i >= 0 {
			was := known[i]
			if lost == 0 || time.Since(was.Traced) < traceLifetime && math.Abs(u.Rate()-was.Rate()) < was.Rate()/10 {
				u.Exchanges, u.Clients, u.Traced = was.Exchanges, was.Clients, was.Traced
				return []cluster.Unroutable{u}, nil
			}
		}
		err := c.traceUnroutable(ctx, &u, lost, steps)
		if !Lost(err) { // the loss stands, even for a user who may not see where it is
			err = nil
		}
		return []cluster.Unroutable{u}, err
	})
}

// traceUnroutable finds the exchanges that lost so many messages in the last steps, and the clients that sent them.
func (c *Client) traceUnroutable(ctx context.Context, u *cluster.Unroutable, lost int64, steps int) error {
	const columns = "&columns=name,type,message_stats.publish_in_details,message_stats.publish_out_details," +
		"message_stats.publish_in,message_stats.publish_out"
	var ever []cluster.Throughput
	exchanges, err := list(ctx, c.api, Path("exchanges", u.Vhost)+samplesOf(time.Duration(steps)*fineStep)+columns,
		func(r *exchangeRow) cluster.Throughput {
			in, out := r.Stats.Value.PublishInRate.trend(), r.Stats.Value.PublishOutRate.trend()
			if all := r.Stats.Value; all.PublishOut.Value < all.PublishIn.Value/2 {
				ever = append(ever, cluster.Throughput{Exchange: r.Name, Type: r.Type, In: all.PublishIn.Value,
					Out: all.PublishOut.Value})
			}
			x := cluster.Throughput{Exchange: r.Name, Type: r.Type, In: in.Gain(steps), Out: out.Gain(steps)}
			if steady := inSteps(r.Stats.Value.PublishInRate.Rate.Value, steps); steady > x.In { // its newest step is not over
				x.In, x.Out = steady, inSteps(r.Stats.Value.PublishOutRate.Rate.Value, steps)
			}
			return x
		})
	if Lost(err) {
		return err
	}
	router := sync.OnceValue(func() *cluster.Router {
		parts := []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies}
		s, _ := c.Observe(ctx, cluster.Want{Vhost: u.Vhost, Parts: parts}) // what is not read rules nothing out
		return cluster.NewRouter(s)
	})
	mayLose := func(x string, copies float64) bool {
		queues := slice.Distinct(slice.Map(router().Reachable(u.Vhost, x, nil), func(b cluster.Binding) string {
			return b.Destination
		}))
		_, known := router().Table(u.Vhost, x)
		return !known || !router().TakesAll(u.Vhost, x) && copies <= float64(max(len(queues), 1))
	}
	if lost > 0 {
		u.Exchanges = cluster.FindLeaks(lost, exchanges, mayLose)
	}
	// A window of one step can miss a report. An exchange that has lost most of all it ever took is then the guess.
	if len(u.Exchanges) == 0 && len(ever) == 1 && mayLose(ever[0].Exchange, 0) {
		u.Exchanges = []cluster.Leak{{Exchange: ever[0].Exchange, Type: ever[0].Type, Share: 1}}
	}
	rest, unexpected := u.Unexpected()
	if unexpected {
		u.Clients, err = c.unroutableClients(ctx, u.Vhost, rest.Rate())
	}
	if !unexpected || len(u.Exchanges) > 0 && len(u.Clients) > 0 {
		u.Traced = time.Now()
	}
	return err
}

// unroutableClients are those whose rate is nearest to the given one. It misses a client that opens a channel for
// each message, since a channel's figures go with it.
func (c clientsAPI) unroutableClients(
	ctx context.Context, vhost string, rate float64,
) (clients []cluster.UnroutableClient, _ error) {
	type row struct {
		unroutableRow
		User       string `json:"user"`
		Connection cluster.Opt[struct {
			Name     string              `json:"name"`
			PeerHost cluster.Opt[string] `json:"peer_host"`
		}] `json:"connection_details"`
	}
	const steps = cluster.UnroutableSteps
	const columns = "&columns=user,connection_details,message_stats.deliver_get_details," + unroutableColumns
	channels, err := list(ctx, c.api, ofVhost(vhost, "channels")+samplesOf(steps*fineStep)+columns, same[row])
	type tally struct {
		cluster.UnroutableClient
		lost, given int64
	}
	tallies := map[string]tally{}
	for _, ch := range channels {
		from := ch.Connection.Value
		t := tallies[from.Name]
		t.Connection, t.User, t.PeerHost = from.Name, ch.User, from.PeerHost.Value
		if t.PeerHost == "undefined" { // a plugin's own connection, such as a shovel's
			t.PeerHost = ""
		}
		t.lost, t.given = t.lost+ch.total().Gain(steps), t.given+ch.Stats.Value.Delivered.trend().Gain(steps)
		tallies[from.Name] = t
	}
	for _, t := range tallies {
		if t.lost > 0 && t.Connection != "" {
			t.Rate = float64(t.lost) / (steps * fineStep).Seconds()
			t.Answers = t.given > 0 && max(t.lost-t.given, t.given-t.lost) <= max(t.lost/5, 2)
			clients = append(clients, t.UnroutableClient)
		}
	}
	slices.SortFunc(clients, func(a, b cluster.UnroutableClient) int {
		return cmp.Or(cmp.Compare(math.Abs(a.Rate-rate), math.Abs(b.Rate-rate)), cmp.Compare(a.Connection, b.Connection))
	})
	clients = clients[:min(len(clients), namedClients)]
	for i, client := range clients {
		var described connectionRow
		if c.Get(ctx, Path("connections", client.Connection), &described) == nil {
			clients[i].Name = described.connection().ClientName
		}
	}
	return clients, absentIsEmpty(err)
}
