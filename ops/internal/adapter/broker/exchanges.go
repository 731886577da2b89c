package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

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

func (c exchangesAPI) exchanges(ctx context.Context, vhost string) ([]cluster.Exchange, error) {
	exchanges, err := list(ctx, c.api, within("exchanges", vhost), (*exchangeRow).exchange)
	inlet := func(x cluster.Exchange) bool { return strings.HasPrefix(x.Name, cluster.InletPrefix) }
	return slices.DeleteFunc(exchanges, inlet), absentIsEmpty(err)
}

// ExchangeNames lists those of a vhost's exchanges that start with prefix, inlets included.
func (c exchangesAPI) ExchangeNames(ctx context.Context, vhost, prefix string) (names []string, err error) {
	var page struct{ Items []struct{ Name string } }
	const query = "?disable_stats=true&columns=name&page=1&page_size=500&name="
	err = c.GetLarge(ctx, Path("exchanges", vhost)+query+url.QueryEscape(prefix), &page)
	for _, x := range page.Items {
		if strings.HasPrefix(x.Name, prefix) {
			names = append(names, x.Name)
		}
	}
	return names, absentIsEmpty(err)
}

// Exchange reads one exchange with its traffic; "" is the default exchange.
func (c exchangesAPI) Exchange(ctx context.Context, vhost, name string) (cluster.Exchange, error) {
	var row exchangeRow
	err := c.Get(ctx, Path("exchanges", vhost, cmp.Or(name, cluster.DefaultExchange)), &row)
	return row.exchange(), err
}

func listBindings(ctx context.Context, c *api, path string) ([]cluster.Binding, error) {
	bindings, err := list(ctx, c, path, same[cluster.Binding])
	return append([]cluster.Binding{}, slices.DeleteFunc(bindings, func(b cluster.Binding) bool {
		return b.Source == "" || strings.HasPrefix(b.Source, cluster.InletPrefix)
	})...), err
}

func bindingPath(b cluster.Binding) string {
	kind := "q"
	if b.DestinationType == cluster.ToExchange {
		kind = "e"
	}
	return Path("bindings", b.Vhost, "e", b.Source, kind, b.Destination)
}

// Binding finds the broker's copy of a binding, which has its PropertiesKey.
func (c exchangesAPI) Binding(ctx context.Context, b cluster.Binding) (cluster.Binding, error) {
	between, err := listBindings(ctx, c.api, bindingPath(b))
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

type declaration struct {
	Type       string        `json:"type,omitempty"`
	Durable    bool          `json:"durable"`
	AutoDelete bool          `json:"auto_delete"`
	Internal   bool          `json:"internal,omitempty"`
	Arguments  cluster.Table `json:"arguments,omitempty"`
}

// DeclareExchange does without rabbit-hole, which cannot declare an internal one.
func (c exchangesAPI) DeclareExchange(ctx context.Context, e cluster.Exchange) error {
	body := declaration{e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments}
	declare := func() error { return c.Write(ctx, http.MethodPut, Path("exchanges", e.Vhost, e.Name), body) }
	if err := declare(); err != nil {
		return err
	}
	if _, err := c.Exchange(ctx, e.Vhost, e.Name); !errors.Is(err, ErrNotFound) {
		return nil
	}
	if err := c.EndExchangeDeletion(ctx, e.Vhost, e.Name); err != nil {
		return fmt.Errorf("the broker ignores the declaration of exchange %s, "+
			"as it does after a deletion that was cut off, and that could not be ended: %w", e.Name, err)
	}
	return declare()
}

// EndExchangeDeletion clears the mark that a deletion leaves when its client hangs up. While it
// stands, the broker accepts anyone's declaration of that exchange and does nothing.
func (c exchangesAPI) EndExchangeDeletion(ctx context.Context, vhost, name string) error {
	return written(c.library(ctx).DeleteRuntimeParameter("exchange-delete-in-progress", vhost, name))
}

// DeleteExchange removes an exchange and its bindings.
func (c exchangesAPI) DeleteExchange(ctx context.Context, vhost, name string) error {
	return written(c.library(ctx).DeleteExchange(vhost, name))
}

func (c exchangesAPI) Bind(ctx context.Context, b cluster.Binding) error {
	return c.Write(ctx, http.MethodPost, bindingPath(b), struct {
		RoutingKey string        `json:"routing_key"`
		Arguments  cluster.Table `json:"arguments,omitempty"`
	}{b.RoutingKey, b.Arguments})
}

func (c exchangesAPI) Unbind(ctx context.Context, b cluster.Binding) error {
	found, err := c.Binding(ctx, b)
	if err == nil {
		err = c.Write(ctx, http.MethodDelete, bindingPath(b)+"/"+Path(found.PropertiesKey), nil)
	}
	return absentIsEmpty(err)
}
