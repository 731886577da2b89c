// Package broker is warren's only client of RabbitMQ's management API.
package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/warren/warren/ops/config"
)

const (
	// readLimit is above the 10 s that light listings take beside a frozen node.
	readLimit = 30 * time.Second
	// listLimit is for replies that grow with the cluster.
	listLimit = 2 * time.Minute
	// writeLimit is above the 60 s for which a write hangs in a Khepri minority.
	writeLimit   = 70 * time.Second
	connectLimit = 5 * time.Second
	maxReplySize = 512 << 20
	// Concurrency is how many requests about single queues are in flight at once.
	Concurrency = 16
)

// Client talks to one cluster through whichever of its endpoints answers.
type Client struct {
	access config.Access
	http   *http.Client
	*endpoints
	backlog   *backlogSources
	sightings *sightings
	proofs    *proofs
	scrapes   *scrapes
	maxReply  int64
	// pinned is the id of the only cluster that may be written to.
	pinned string
	// pinnedNodes are those that it had then.
	pinnedNodes []string
}

// New makes a client. It connects when first used.
func New(access config.Access) *Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectLimit}).DialContext,
		TLSClientConfig:     access.TLS,
		TLSHandshakeTimeout: connectLimit,
		MaxIdleConnsPerHost: 2 * Concurrency,
		IdleConnTimeout:     4 * time.Second, // the broker closes idle connections at 5 s
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		access:    access,
		http:      &http.Client{Transport: transport, CheckRedirect: stay},
		endpoints: newEndpoints(access.URLs),
		backlog:   &backlogSources{},
		sightings: newSightings(),
		scrapes:   new(scrapes), proofs: &proofs{clusterNames: map[string]string{}, claimed: map[string]bool{}},
		maxReply: maxReplySize,
	}
}

// Pinned returns a client that writes only to the cluster with this id and one of these nodes.
func (c *Client) Pinned(clusterID string, nodes []string) *Client {
	pinned := *c
	pinned.pinned, pinned.pinnedNodes = clusterID, nodes
	return &pinned
}

// Path joins the segments of an API path, escaping each. Dots are escaped in
// "." and "..", which a server or proxy would otherwise resolve.
func Path(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = strings.ReplaceAll(url.QueryEscape(segment), "+", "%20")
		if segment == "." || segment == ".." {
			escaped[i] = strings.Repeat("%2E", len(segment))
		}
	}
	return strings.Join(escaped, "/")
}

// Get decodes the reply to a path below /api, which may end in a query.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	return askAgain(ctx, 0, func() error { return c.read(ctx, path, readLimit, decodeInto(into)) })
}

// GetLarge is Get for a reply that grows with the cluster, such as its definitions.
func (c *Client) GetLarge(ctx context.Context, path string, into any) error {
	return askAgain(ctx, listPause, func() error { return c.read(ctx, path, listLimit, decodeInto(into)) })
}

func decodeInto(into any) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(into) }
}

// list decodes an array row by row, so that the whole reply is never in memory.
func list[Row, T any](ctx context.Context, c *Client, path string, convert func(*Row) T) (items []T, err error) {
	decodeRows := func(body io.Reader) error {
		items = nil
		decoder := json.NewDecoder(body)
		if open, err := decoder.Token(); err != nil || open != json.Delim('[') {
			return errors.Join(err, errNotAList)
		}
		for decoder.More() {
			var row Row
			if err := decoder.Decode(&row); err != nil {
				return err
			}
			items = append(items, convert(&row))
		}
		_, err := decoder.Token() // a reply that was cut short lacks its ]
		return err
	}
	err = askAgain(ctx, listPause, func() error { return c.read(ctx, path, listLimit, decodeRows) })
	return items, err
}

func same[T any](row *T) T { return *row }

// Write sends a change. Its success is no proof that the change was made.
func (c *Client) Write(ctx context.Context, method, path string, body any) error {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}
	return c.write(ctx, method, path, encoded)
}
