package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// uris are one URI or a list, redacted as they are read.
type uris []string

func (u *uris) UnmarshalJSON(data []byte) error {
	if one := ""; json.Unmarshal(data, &one) == nil {
		*u = uris{one}
	} else if err := json.Unmarshal(data, (*[]string)(u)); err != nil {
		return errors.New("a shovel's URI is neither text nor a list")
	}
	for i, uri := range *u {
		(*u)[i] = text.Redact(uri)
	}
	return nil
}

// The broker's defaults for a shovel and for a federation link.
const linkDelay, linkPrefetch = 5, 1000

// linkTime reads the time of a link's status, which names no zone.
func linkTime(stamp string) time.Time {
	at, _ := time.Parse(time.DateTime, stamp)
	return at
}

type shovelDefinitionRow struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Value struct {
		SourceURIs          uris                `json:"src-uri"`
		SourceQueue         cluster.Opt[string] `json:"src-queue"`
		SourceExchange      cluster.Opt[string] `json:"src-exchange"`
		DestinationURIs     uris                `json:"dest-uri"`
		DestinationQueue    cluster.Opt[string] `json:"dest-queue"`
		DestinationExchange cluster.Opt[string] `json:"dest-exchange"`
		AckMode             cluster.Opt[string] `json:"ack-mode"`
		DeleteAfter         json.RawMessage     `json:"src-delete-after"` // a word or a number
		SourceProtocol      cluster.Opt[string] `json:"src-protocol"`
		SourceAddress       cluster.Opt[string] `json:"src-address"`
		DestinationProtocol cluster.Opt[string] `json:"dest-protocol"`
		DestinationAddress  cluster.Opt[string] `json:"dest-address"`
		ReconnectDelay      cluster.Opt[int64]  `json:"reconnect-delay"`
		Prefetch            cluster.Opt[int64]  `json:"src-prefetch-count"`
		Stamps              cluster.Opt[bool]   `json:"dest-add-timestamp-header"`
		// These two are the older names.
		OldDeleteAfter json.RawMessage    `json:"delete-after"`
		OldPrefetch    cluster.Opt[int64] `json:"prefetch-count"`
	} `json:"value"`
}

func (r *shovelDefinitionRow) shovel() cluster.Shovel {
	v := r.Value
	if v.DeleteAfter == nil {
		v.DeleteAfter = v.OldDeleteAfter
	}
	deleteAfter := string(v.DeleteAfter)
	_ = json.Unmarshal(v.DeleteAfter, &deleteAfter)
	return cluster.Shovel{
		Vhost: r.Vhost, Name: r.Name, Defined: true,
		SourceURIs: v.SourceURIs, SourceQueue: v.SourceQueue.Value, SourceExchange: v.SourceExchange.Value,
		DestinationURIs: v.DestinationURIs, DestinationQueue: v.DestinationQueue.Value,
		DestinationExchange: v.DestinationExchange.Value, AckMode: v.AckMode.Or("on-confirm"),
		DeleteAfter:    cmp.Or(deleteAfter, "never"),
		SourceProtocol: v.SourceProtocol.Or("amqp091"), DestinationProtocol: v.DestinationProtocol.Or("amqp091"),
		SourceAddress: v.SourceAddress.Value, DestinationAddress: v.DestinationAddress.Value,
		ReconnectDelay: cluster.Known(v.ReconnectDelay.Or(linkDelay)),
		Prefetch:       cluster.Known(v.Prefetch.Or(v.OldPrefetch.Or(linkPrefetch))),
		Stamps:         v.Stamps.Value,
	}
}

type shovelStatusRow struct {
	Vhost               string              `json:"vhost"`
	Name                string              `json:"name"`
	State               string              `json:"state"`
	Reason              cluster.Opt[string] `json:"reason"`
	Node                string              `json:"node"`
	SourceURIs          uris                `json:"src_uri"`
	SourceQueue         cluster.Opt[string] `json:"src_queue"`
	DestinationURIs     uris                `json:"dest_uri"`
	DestinationQueue    cluster.Opt[string] `json:"dest_queue"`
	Blocked             cluster.Opt[string] `json:"blocked_status"`
	Forwarded           cluster.Opt[int64]  `json:"forwarded"`
	ToConfirm           cluster.Opt[int64]  `json:"remaining"`
	ToForward           cluster.Opt[int64]  `json:"remaining_unacked"`
	Type                string              `json:"type"`
	Timestamp           string              `json:"timestamp"`
	SourceProtocol      cluster.Opt[string] `json:"src_protocol"`
	SourceExchange      cluster.Opt[string] `json:"src_exchange"`
	SourceAddress       cluster.Opt[string] `json:"src_address"`
	DestinationProtocol cluster.Opt[string] `json:"dest_protocol"`
	DestinationExchange cluster.Opt[string] `json:"dest_exchange"`
	DestinationAddress  cluster.Opt[string] `json:"dest_address"`
}

// undefined is what the status tells of a shovel whose definition is not at hand.
func (r shovelStatusRow) undefined() cluster.Shovel {
	return cluster.Shovel{
		Vhost: r.Vhost, Name: r.Name, Static: r.Type == "static",
		SourceURIs: r.SourceURIs, SourceProtocol: r.SourceProtocol.Value, SourceAddress: r.SourceAddress.Value,
		SourceQueue: r.SourceQueue.Value, SourceExchange: r.SourceExchange.Value,
		DestinationURIs: r.DestinationURIs, DestinationProtocol: r.DestinationProtocol.Value,
		DestinationAddress: r.DestinationAddress.Value,
		DestinationQueue:   r.DestinationQueue.Value, DestinationExchange: r.DestinationExchange.Value,
	}
}

// update prefers a live row and then the later one, since a shovel that moved between nodes can have two.
func (r shovelStatusRow) update(s *cluster.Shovel) {
	if since := linkTime(r.Timestamp); !cluster.LinkAlive(s.State) &&
		(cluster.LinkAlive(r.State) || !since.Before(s.Since)) {
		s.State, s.Reason, s.Node, s.Since = r.State, text.ErlangReason(r.Reason.Value), r.Node, since
		s.Blocked, s.Forwarded = r.Blocked.Value, r.Forwarded
	}
}

// Told says which halves of a listing of links the broker gave. A monitoring user gets no definitions, and
// a broker without the link's management plugin gives no status.
type Told struct{ Definitions, Status bool }

func (c shovelsAPI) Shovels(ctx context.Context) ([]cluster.Shovel, error) {
	shovels, _, err := c.ShovelsTold(ctx)
	return shovels, err
}

// ShovelsTold joins definitions with status. Each node runs a static shovel for itself.
func (c shovelsAPI) ShovelsTold(ctx context.Context) (_ []cluster.Shovel, told Told, _ error) {
	shovels, err := list(ctx, c.api, "parameters/shovel", (*shovelDefinitionRow).shovel)
	if absentIsEmpty(err) != nil && !errors.Is(err, ErrDenied) {
		return nil, told, err
	}
	told.Definitions = !errors.Is(err, ErrDenied)
	statuses, err := list(ctx, c.api, "shovels", same[shovelStatusRow])
	if errors.Is(err, errNoReason) {
		// The listing crashes while any shovel's reason for stopping has a letter such as é.
		const columns = "vhost,name,state,node,src_uri,src_queue,dest_uri,dest_queue,blocked_status,forwarded," +
			"type,timestamp,src_protocol,src_exchange,src_address,dest_protocol,dest_exchange,dest_address"
		statuses, err = list(ctx, c.api, "shovels?columns="+columns, same[shovelStatusRow])
	}
	if told.Status, err = Found(err); err != nil {
		return nil, told, err
	}
	index := make(map[[2]string]int, len(shovels))
	for i, s := range shovels {
		index[[2]string{s.Vhost, s.Name}] = i
	}
	for _, status := range statuses {
		key := [2]string{status.Vhost, status.Name}
		if status.Type == "static" {
			key[0] = "\x00" + status.Node
		}
		if _, ok := index[key]; !ok {
			index[key] = len(shovels)
			shovels = append(shovels, status.undefined())
		}
		status.update(&shovels[index[key]])
	}
	slices.SortFunc(shovels, func(a, b cluster.Shovel) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node))
	})
	return shovels, told, nil
}

// MonitoredShovel is ShovelDefinition for a monitoring user, and for a shovel that has a status.
func (c shovelsAPI) MonitoredShovel(ctx context.Context, vhost, name string) (cluster.Shovel, error) {
	var row shovelDefinitionRow
	// Asked once: for a shovel that was deleted 3.13 answers 500, and logs a crash each time.
	err := c.read(ctx, Path("shovels", "vhost", vhost, name), readLimit, decodeInto(&row))
	if err != nil && !errors.Is(err, errNoReason) {
		return cluster.Shovel{}, absentIsEmpty(err)
	}
	shovel := row.shovel()
	shovel.Defined = err == nil
	return shovel, nil
}

// RestartShovel has the broker stop a shovel and start it. For one without a status it is ErrNotFound.
func (c shovelsAPI) RestartShovel(ctx context.Context, vhost, name string) error {
	return c.Write(ctx, http.MethodDelete, Path("shovels", "vhost", vhost, name, "restart"), nil)
}

// RedefineShovel starts a shovel that has no status. The broker ignores a definition that has not changed, so this
// stores one that means the same, with a source URI listed twice, and then the original. That stays out for
// a shovel that deletes itself, which it would bring back.
func (c shovelsAPI) RedefineShovel(ctx context.Context, vhost, name string, deletesItself bool) error {
	path := Path("parameters", "shovel", vhost, name)
	var original struct {
		Value map[string]json.RawMessage `json:"value"`
	}
	if err := c.Get(ctx, path, &original); err != nil {
		return err
	}
	sources := make([]string, 1)
	if given := original.Value["src-uri"]; json.Unmarshal(given, &sources[0]) != nil {
		if json.Unmarshal(given, &sources) != nil || len(sources) == 0 {
			return errors.New("the shovel's definition has no source")
		}
	}
	same := original
	same.Value = maps.Clone(original.Value)
	same.Value["src-uri"], _ = json.Marshal(append(sources, sources[0])) // strings always encode
	if err := c.Write(ctx, http.MethodPut, path, same); err != nil || deletesItself {
		return err
	}
	return c.Write(ctx, http.MethodPut, path, original)
}

// ShovelDefinition is a shovel without its status. Defined is false if there is none.
func (c shovelsAPI) ShovelDefinition(ctx context.Context, vhost, name string) (cluster.Shovel, error) {
	var row shovelDefinitionRow
	if defined, err := Found(c.Get(ctx, Path("parameters", "shovel", vhost, name), &row)); !defined {
		return cluster.Shovel{Vhost: vhost, Name: name}, err
	}
	return row.shovel(), nil
}

// ShovelDefinitions are the shovels of a vhost, without their status.
func (c shovelsAPI) ShovelDefinitions(ctx context.Context, vhost string) ([]cluster.Shovel, error) {
	return list(ctx, c.api, Path("parameters", "shovel", vhost), (*shovelDefinitionRow).shovel)
}

// ShovelProgress is the status of a shovel that ends after a number of messages.
type ShovelProgress struct {
	cluster.Shovel
	// Settled is true if every message that it has forwarded is confirmed.
	Settled bool
}

// Shovel is the status of one shovel, and whether it is defined after that was read.
func (c shovelsAPI) Shovel(ctx context.Context, vhost, name string) (ShovelProgress, error) {
	s := ShovelProgress{Shovel: cluster.Shovel{Vhost: vhost, Name: name}}
	statuses, err := list(ctx, c.api, Path("shovels", vhost), same[shovelStatusRow])
	for _, status := range statuses {
		if status.Name == name {
			status.update(&s.Shovel)
			s.Settled = status.ToConfirm.Known && status.ToConfirm == status.ToForward
		}
	}
	definition, lookup := c.ShovelDefinition(ctx, vhost, name)
	if s.Defined = definition.Defined; !s.Defined {
		return s, lookup
	}
	return s, absentIsEmpty(err)
}

// NoLocalShovel says why this user cannot have the cluster run a shovel of the "local" protocol, or is "".
func (c shovelsAPI) NoLocalShovel(ctx context.Context) (string, error) {
	overview, err := c.Overview(ctx)
	if err != nil || !overview.Version.AtLeast(4, 2, 0) {
		return "that takes RabbitMQ 4.2", err
	}
	me, err := getVia(ctx, c.api, library.Whoami)
	if err != nil || me == nil || !slices.Contains(me.Tags, "administrator") {
		return "warren's user is not an administrator", err
	}
	if enabled, err := Found(c.Get(ctx, "shovels?columns=name", &[]struct{}{})); !enabled {
		return "the plugin rabbitmq_shovel_management is not enabled", err
	}
	return "", nil
}

// PutShovel defines a shovel. The broker accepts one that can never start.
func (c shovelsAPI) PutShovel(ctx context.Context, vhost, name string, definition ShovelSpec) error {
	err := written(c.library(ctx).PutRuntimeParameter("shovel", vhost, name, definition))
	if errors.Is(err, ErrCrashed) {
		return fmt.Errorf("%w; if that recurs, look for noproc in the node's log: its shovels then need it restarted", err)
	}
	return err
}

// ShovelSpec is a dynamic shovel as warren defines one. Its URIs can hold a password.
type ShovelSpec struct {
	SourceProtocol    string   `json:"src-protocol,omitempty"`
	SourceURIs        []string `json:"src-uri"`
	SourceQueue       string   `json:"src-queue,omitempty"`
	SourceExchange    string   `json:"src-exchange,omitempty"`
	SourceKey         string   `json:"src-exchange-key,omitempty"`
	SourcePredeclared bool     `json:"src-predeclared,omitzero"`
	// DeleteAfter is a number of messages, or "never".
	DeleteAfter any `json:"src-delete-after,omitempty"`

	DestinationProtocol    string        `json:"dest-protocol,omitempty"`
	DestinationURI         string        `json:"dest-uri"`
	DestinationQueue       string        `json:"dest-queue,omitempty"`
	DestinationArgs        cluster.Table `json:"dest-queue-args,omitempty"`
	DestinationExchange    string        `json:"dest-exchange,omitempty"`
	DestinationKey         string        `json:"dest-exchange-key,omitempty"`
	DestinationPredeclared bool          `json:"dest-predeclared,omitzero"`
	Stamps                 bool          `json:"dest-add-timestamp-header,omitzero"`

	AckMode string `json:"ack-mode,omitempty"`
	// ReconnectDelay is in seconds, and 0 is never.
	ReconnectDelay *int `json:"reconnect-delay,omitempty"`
}

// DeleteShovel removes a shovel's definition. The shovel can outlive it.
func (c shovelsAPI) DeleteShovel(ctx context.Context, vhost, name string) error {
	return written(c.library(ctx).DeleteShovel(vhost, name))
}

// DiscardShovel is DeleteShovel for a caller that may not wait for the answer. The broker abandons DeleteShovel half
// way when its client goes, and carries this through. It answers after 5 s at the latest, and tells of no failure.
func (c shovelsAPI) DiscardShovel(ctx context.Context, vhost, name string) error {
	return c.Write(ctx, http.MethodDelete, Path("shovels", "vhost", vhost, name), nil)
}

// ShovelPassword finds the password with which a vhost's shovels, of those whose
// names start with prefix, log in to their source as user. It is a secret: never show or store it.
func (c shovelsAPI) ShovelPassword(ctx context.Context, vhost, prefix, user string) (string, error) {
	type row struct {
		Name  string `json:"name"`
		Value struct {
			URIs cluster.Opt[[]string] `json:"src-uri"`
		} `json:"value"`
	}
	rows, err := list(ctx, c.api, Path("parameters", "shovel", vhost), same[row])
	for _, r := range rows {
		for _, uri := range r.Value.URIs.Value {
			if u, err := url.Parse(uri); err == nil && strings.HasPrefix(r.Name, prefix) && u.User.Username() == user {
				password, _ := u.User.Password()
				return password, nil
			}
		}
	}
	return "", absentIsEmpty(err)
}
