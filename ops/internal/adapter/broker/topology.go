package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Policies lists policies and operator policies.
func (c *Client) Policies(ctx context.Context) ([]cluster.Policy, error) {
	policies, err := list(ctx, c, "policies", same[cluster.Policy])
	if err != nil {
		return nil, err
	}
	operator, err := list(ctx, c, "operator-policies", same[cluster.Policy])
	for i := range operator {
		operator[i].Operator = true
	}
	policies = append(policies, operator...)
	slices.SortStableFunc(policies, func(a, b cluster.Policy) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return policies, err
}

func policyPath(vhost, name string, operator bool) string {
	if operator {
		return Path("operator-policies", vhost, name)
	}
	return Path("policies", vhost, name)
}

// Policy reads one policy. An absent one is ErrNotFound, as for all single objects.
func (c *Client) Policy(ctx context.Context, vhost, name string, operator bool) (cluster.Policy, error) {
	policy := cluster.Policy{Operator: operator}
	err := c.Get(ctx, policyPath(vhost, name, operator), &policy)
	return policy, err
}

// tags are a list, or one string with commas before 3.9.
type tags []string

func (t *tags) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) == nil {
		*t = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' })
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}

type vhostRow struct {
	Name             string              `json:"name"`
	Description      cluster.Opt[string] `json:"description"`
	Tags             tags                `json:"tags"`
	DefaultQueueType cluster.Opt[string] `json:"default_queue_type"`
}

func (r *vhostRow) vhost() cluster.Vhost {
	vhost := cluster.Vhost{Name: r.Name, Description: r.Description.Value, Tags: r.Tags}
	if r.DefaultQueueType.Value != "undefined" {
		vhost.DefaultQueueType = cluster.QueueType(r.DefaultQueueType.Value)
	}
	return vhost
}

// listedVhost has no name when the broker wrote [] for it, as it does for a vhost deleted during the listing.
type listedVhost struct{ vhostRow }

func (r *listedVhost) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, &r.vhostRow)
}

func (c *Client) vhosts(ctx context.Context) ([]cluster.Vhost, error) {
	vhosts, err := list(ctx, c, "vhosts?disable_stats=true", (*listedVhost).vhost)
	return slices.DeleteFunc(vhosts, func(v cluster.Vhost) bool { return v.Name == "" }), err
}

// Vhost reads one vhost.
func (c *Client) Vhost(ctx context.Context, name string) (cluster.Vhost, error) {
	var row vhostRow
	err := c.Get(ctx, Path("vhosts", name)+"?disable_stats=true", &row)
	return row.vhost(), err
}

type exchangeRow struct {
	cluster.Exchange
	Stats cluster.Opt[statsRow] `json:"message_stats"`
}

func (r *exchangeRow) exchange() cluster.Exchange {
	stats := r.Stats.Value
	r.PublishIn = cluster.Counter{Total: stats.PublishIn, Rate: stats.PublishInRate.Rate}
	r.PublishOut = cluster.Counter{Total: stats.PublishOut, Rate: stats.PublishOutRate.Rate}
	return r.Exchange
}

func (c *Client) exchanges(ctx context.Context, vhost string) ([]cluster.Exchange, error) {
	exchanges, err := list(ctx, c, within("exchanges", vhost), (*exchangeRow).exchange)
	return slices.DeleteFunc(exchanges, func(x cluster.Exchange) bool { return strings.HasPrefix(x.Name, cluster.InletPrefix) }), absentIsEmpty(err)
}

// ExchangeNames lists those of a vhost's exchanges that start with prefix, inlets included.
func (c *Client) ExchangeNames(ctx context.Context, vhost, prefix string) (names []string, err error) {
	var page struct{ Items []struct{ Name string } }
	err = c.GetLarge(ctx, Path("exchanges", vhost)+"?disable_stats=true&columns=name&page=1&page_size=500&name="+url.QueryEscape(prefix), &page)
	for _, x := range page.Items {
		if strings.HasPrefix(x.Name, prefix) {
			names = append(names, x.Name)
		}
	}
	return names, absentIsEmpty(err)
}

// Exchange reads one exchange with its traffic; "" is the default exchange.
func (c *Client) Exchange(ctx context.Context, vhost, name string) (cluster.Exchange, error) {
	var row exchangeRow
	err := c.Get(ctx, Path("exchanges", vhost, cmp.Or(name, "amq.default")), &row)
	return row.exchange(), err
}

func (c *Client) bindings(ctx context.Context, path string) ([]cluster.Binding, error) {
	bindings, err := list(ctx, c, path, same[cluster.Binding])
	return append([]cluster.Binding{}, slices.DeleteFunc(bindings, func(b cluster.Binding) bool {
		return b.Source == "" || strings.HasPrefix(b.Source, cluster.InletPrefix)
	})...), err
}

// QueueBindings lists the bindings to a queue, without the default exchange's.
func (c *Client) QueueBindings(ctx context.Context, id cluster.QueueID) ([]cluster.Binding, error) {
	return c.bindings(ctx, Path("queues", id.Vhost, id.Name, "bindings"))
}

func bindingPath(b cluster.Binding) string {
	kind := "q"
	if b.DestinationType == cluster.ToExchange {
		kind = "e"
	}
	return Path("bindings", b.Vhost, "e", b.Source, kind, b.Destination)
}

// Binding finds the broker's copy of a binding, which has its PropertiesKey.
func (c *Client) Binding(ctx context.Context, b cluster.Binding) (cluster.Binding, error) {
	between, err := c.bindings(ctx, bindingPath(b))
	if err != nil {
		return b, err
	}
	for _, matches := range []func(cluster.Binding) bool{b.Identical, b.Same} {
		if i := slices.IndexFunc(between, matches); i >= 0 {
			return between[i], nil
		}
	}
	return b, ErrNotFound
}

func (c *Client) readUsers(ctx context.Context) (cluster.Patch, error) {
	type userRow struct {
		Name string `json:"name"`
		Tags tags   `json:"tags"`
	}
	users, err := list(ctx, c, "users", func(r *userRow) cluster.User { return cluster.User{Name: r.Name, Tags: r.Tags} })
	if err != nil {
		return nil, err
	}
	permissions, err := list(ctx, c, "permissions", same[cluster.Permission])
	if err != nil {
		return nil, err
	}
	topics, err := list(ctx, c, "topic-permissions", same[cluster.TopicPermission])
	return func(s *cluster.Snapshot) { s.Users, s.Permissions, s.TopicPermissions = users, permissions, topics }, err
}

// Limits reads the limits of every user, or of every vhost.
func (c *Client) Limits(ctx context.Context, ofUsers bool) (map[string]cluster.Limits, error) {
	var rows []struct {
		User, Vhost string
		Value       cluster.Opt[cluster.Limits]
	}
	err := c.Get(ctx, limitsPath(ofUsers), &rows)
	limits := map[string]cluster.Limits{}
	for _, row := range rows {
		limits[cmp.Or(row.User, row.Vhost)] = row.Value.Value
	}
	return limits, err
}

func limitsPath(ofUsers bool) string {
	if ofUsers {
		return "user-limits"
	}
	return "vhost-limits"
}

func (c *Client) readLimits(ctx context.Context) (cluster.Patch, error) {
	users, err := c.Limits(ctx, true)
	if err != nil {
		return nil, err
	}
	vhosts, err := c.Limits(ctx, false)
	return func(s *cluster.Snapshot) { s.UserLimits, s.VhostLimits = users, vhosts }, err
}
