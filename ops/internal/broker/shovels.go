package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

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
	} `json:"value"`
}

func (r *shovelDefinitionRow) shovel() cluster.Shovel {
	v := r.Value
	deleteAfter := string(v.DeleteAfter)
	_ = json.Unmarshal(v.DeleteAfter, &deleteAfter)
	return cluster.Shovel{
		Vhost: r.Vhost, Name: r.Name, Defined: true,
		SourceURIs: v.SourceURIs, SourceQueue: v.SourceQueue.Value, SourceExchange: v.SourceExchange.Value,
		DestinationURIs: v.DestinationURIs, DestinationQueue: v.DestinationQueue.Value, DestinationExchange: v.DestinationExchange.Value,
		AckMode: v.AckMode.Or("on-confirm"), DeleteAfter: cmp.Or(deleteAfter, "never"),
	}
}

type shovelStatusRow struct {
	Vhost            string              `json:"vhost"`
	Name             string              `json:"name"`
	State            string              `json:"state"`
	Reason           cluster.Opt[string] `json:"reason"`
	Node             string              `json:"node"`
	SourceURIs       uris                `json:"src_uri"`
	SourceQueue      cluster.Opt[string] `json:"src_queue"`
	DestinationURIs  uris                `json:"dest_uri"`
	DestinationQueue cluster.Opt[string] `json:"dest_queue"`
	Blocked          cluster.Opt[string] `json:"blocked_status"`
	Forwarded        cluster.Opt[int64]  `json:"forwarded"`
}

// Shovels joins definitions with status. A monitoring user sees only status, and
// a broker without the shovel management plugin gives only definitions.
func (c *Client) Shovels(ctx context.Context) ([]cluster.Shovel, error) {
	shovels, err := list(ctx, c, "parameters/shovel", (*shovelDefinitionRow).shovel)
	if absentIsEmpty(err) != nil && !errors.Is(err, ErrDenied) {
		return nil, err
	}
	statuses, err := list(ctx, c, "shovels", same[shovelStatusRow])
	if errors.Is(err, errNoReason) {
		// The listing crashes while any shovel's reason for stopping has a letter such as é.
		statuses, err = list(ctx, c, "shovels?columns=vhost,name,state,node,src_uri,src_queue,dest_uri,dest_queue,blocked_status,forwarded", same[shovelStatusRow])
	}
	if absentIsEmpty(err) != nil {
		return nil, err
	}
	index := make(map[[2]string]int, len(shovels))
	for i, s := range shovels {
		index[[2]string{s.Vhost, s.Name}] = i
	}
	for _, status := range statuses {
		key := [2]string{status.Vhost, status.Name}
		if _, ok := index[key]; !ok {
			index[key] = len(shovels)
			shovels = append(shovels, cluster.Shovel{
				Vhost: status.Vhost, Name: status.Name, SourceURIs: status.SourceURIs, SourceQueue: status.SourceQueue.Value,
				DestinationURIs: status.DestinationURIs, DestinationQueue: status.DestinationQueue.Value,
			})
		}
		// A shovel that moved between nodes can have two rows.
		if s := &shovels[index[key]]; s.State != "running" {
			s.State, s.Reason, s.Node = status.State, text.Redact(status.Reason.Value), status.Node
			s.Blocked, s.Forwarded = status.Blocked.Value, status.Forwarded
		}
	}
	slices.SortFunc(shovels, func(a, b cluster.Shovel) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return shovels, nil
}

// PutShovel defines a shovel. The broker accepts one that can never start.
func (c *Client) PutShovel(ctx context.Context, vhost, name string, definition any) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) {
		return l.PutRuntimeParameter("shovel", vhost, name, definition)
	})
}

// DeleteShovel removes a shovel's definition. The shovel can outlive it.
func (c *Client) DeleteShovel(ctx context.Context, vhost, name string) error {
	return c.viaLibrary(ctx, func(l library) (*http.Response, error) { return l.DeleteRuntimeParameter("shovel", vhost, name) })
}
