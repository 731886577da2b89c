package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
)

type memberBody struct {
	Node string `json:"node"`
}

// AddMember adds a member to a quorum queue. It returns before the member has caught up.
func (c *Client) AddMember(ctx context.Context, id cluster.QueueID, node string) error {
	return c.Write(ctx, http.MethodPost, Path("queues", "quorum", id.Vhost, id.Name, "replicas", "add"), memberBody{node})
}

// DeleteMember removes a member, even when that costs the queue its majority.
func (c *Client) DeleteMember(ctx context.Context, id cluster.QueueID, node string) error {
	return c.Write(ctx, http.MethodDelete, Path("queues", "quorum", id.Vhost, id.Name, "replicas", "delete"), memberBody{node})
}

// Rebalance starts the broker's rebalance of all leaders, which runs in the background.
func (c *Client) Rebalance(ctx context.Context) error {
	return c.viaLibrary(ctx, library.RebalanceQueues)
}

// PutVhost creates a vhost or sets its metadata.
func (c *Client) PutVhost(ctx context.Context, v cluster.Vhost) error {
	settings := rabbithole.VhostSettings{Description: v.Description, Tags: v.Tags, DefaultQueueType: string(v.DefaultQueueType)}
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.PutVhost(v.Name, settings) })
}

// DeleteVhost removes a vhost with all that it holds.
func (c *Client) DeleteVhost(ctx context.Context, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.DeleteVhost(name) })
}

type declaration struct {
	Type       string        `json:"type,omitempty"`
	Durable    bool          `json:"durable"`
	AutoDelete bool          `json:"auto_delete"`
	Internal   bool          `json:"internal,omitempty"`
	Arguments  cluster.Table `json:"arguments,omitempty"`
}

// DeclareExchange declares an exchange. rabbit-hole cannot declare an internal one.
func (c *Client) DeclareExchange(ctx context.Context, e cluster.Exchange) error {
	declare := func() error {
		return c.Write(ctx, http.MethodPut, Path("exchanges", e.Vhost, e.Name), declaration{e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments})
	}
	if err := declare(); err != nil {
		return err
	}
	if _, err := c.Exchange(ctx, e.Vhost, e.Name); !errors.Is(err, ErrNotFound) {
		return nil
	}
	if err := c.EndExchangeDeletion(ctx, e.Vhost, e.Name); err != nil {
		return fmt.Errorf("the broker ignores the declaration of exchange %s, as it does after a deletion that was cut off, and that could not be ended: %w", e.Name, err)
	}
	return declare()
}

// EndExchangeDeletion clears the mark that a deletion leaves when its client hangs up. While it
// stands, the broker accepts anyone's declaration of that exchange and does nothing.
func (c *Client) EndExchangeDeletion(ctx context.Context, vhost, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) {
		return l.DeleteRuntimeParameter("exchange-delete-in-progress", vhost, name)
	})
}

// DeleteExchange removes an exchange and its bindings.
func (c *Client) DeleteExchange(ctx context.Context, vhost, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.DeleteExchange(vhost, name) })
}

// DeclareQueue declares a queue, whose type is the argument x-queue-type.
func (c *Client) DeclareQueue(ctx context.Context, id cluster.QueueID, durable, autoDelete bool, arguments cluster.Table) error {
	return c.Write(ctx, http.MethodPut, Path("queues", id.Vhost, id.Name), declaration{Durable: durable, AutoDelete: autoDelete, Arguments: arguments})
}

// DeleteQueue removes a queue. Only a classic queue can be deleted on the condition that it is empty and unused.
func (c *Client) DeleteQueue(ctx context.Context, id cluster.QueueID, ifIdle bool) error {
	path := Path("queues", id.Vhost, id.Name)
	if ifIdle {
		path += "?if-empty=true&if-unused=true"
	}
	return absentIsEmpty(c.Write(ctx, http.MethodDelete, path, nil))
}

// PurgeQueue discards a queue's ready messages.
func (c *Client) PurgeQueue(ctx context.Context, id cluster.QueueID) error {
	return c.Write(ctx, http.MethodDelete, Path("queues", id.Vhost, id.Name, "contents"), nil)
}

// Bind adds a binding.
func (c *Client) Bind(ctx context.Context, b cluster.Binding) error {
	return c.Write(ctx, http.MethodPost, bindingPath(b), struct {
		RoutingKey string        `json:"routing_key"`
		Arguments  cluster.Table `json:"arguments,omitempty"`
	}{b.RoutingKey, b.Arguments})
}

// Unbind removes a binding.
func (c *Client) Unbind(ctx context.Context, b cluster.Binding) error {
	found, err := c.Binding(ctx, b)
	if err == nil {
		err = c.Write(ctx, http.MethodDelete, bindingPath(b)+"/"+Path(found.PropertiesKey), nil)
	}
	return absentIsEmpty(err)
}

// PutPolicy sets a policy or an operator policy.
func (c *Client) PutPolicy(ctx context.Context, p cluster.Policy) error {
	policy := rabbithole.Policy{Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: rabbithole.PolicyDefinition(p.Definition)}
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) {
		if p.Operator {
			return l.PutOperatorPolicy(p.Vhost, p.Name, rabbithole.OperatorPolicy(policy))
		}
		return l.PutPolicy(p.Vhost, p.Name, policy)
	})
}

// DeletePolicy removes a policy or an operator policy.
func (c *Client) DeletePolicy(ctx context.Context, vhost, name string, operator bool) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) {
		if operator {
			return l.DeleteOperatorPolicy(vhost, name)
		}
		return l.DeletePolicy(vhost, name)
	})
}

// PutUser creates a user, or sets its password and tags.
func (c *Client) PutUser(ctx context.Context, user cluster.User, password string) error {
	settings := rabbithole.UserSettings{Name: user.Name, Tags: user.Tags, Password: password}
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.PutUser(user.Name, settings) })
}

// DeleteUser removes a user.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.DeleteUser(name) })
}

// PutPermission sets a user's rights in a vhost.
func (c *Client) PutPermission(ctx context.Context, p cluster.Permission) error {
	rights := rabbithole.Permissions{Configure: p.Configure, Write: p.Write, Read: p.Read}
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.UpdatePermissionsIn(p.Vhost, p.User, rights) })
}

// DeletePermission takes a user's rights in a vhost away.
func (c *Client) DeletePermission(ctx context.Context, vhost, user string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.ClearPermissionsIn(vhost, user) })
}

// PutTopicPermission sets a user's rights on a topic exchange.
func (c *Client) PutTopicPermission(ctx context.Context, p cluster.TopicPermission) error {
	rights := rabbithole.TopicPermissions{Exchange: p.Exchange, Write: p.Write, Read: p.Read}
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.UpdateTopicPermissionsIn(p.Vhost, p.User, rights) })
}

// SetLimit sets a limit of a user or a vhost; an unknown value clears it.
func (c *Client) SetLimit(ctx context.Context, ofUser bool, owner, limit string, value cluster.Opt[int64]) error {
	path := Path(limitsPath(ofUser), owner, limit)
	if !value.Known {
		return absentIsEmpty(c.Write(ctx, http.MethodDelete, path, nil))
	}
	return c.Write(ctx, http.MethodPut, path, map[string]int64{"value": value.Value})
}

// CloseConnection closes one connection.
func (c *Client) CloseConnection(ctx context.Context, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.CloseConnection(name) })
}

// CloseUserConnections closes every connection of a user.
func (c *Client) CloseUserConnections(ctx context.Context, user string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.CloseAllConnectionsOfUser(user) })
}

// EnableFeatureFlag enables a flag for good.
func (c *Client) EnableFeatureFlag(ctx context.Context, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.EnableFeatureFlag(name) })
}
