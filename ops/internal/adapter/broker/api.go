package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/slice"
)

// api makes requests to whichever of a cluster's endpoints answers. The parts of a Client share one.
type api struct {
	access config.Access
	http   *http.Client
	// route is nil where the URLs were given.
	route Route
	*endpoints
	maxReply int64
	// pinned is the id of the only cluster that may be written to, and pinnedNodes are those that it had then.
	pinned      string
	pinnedNodes []string
	// unrecorded takes a record that the user may not read for absent.
	unrecorded bool
}

func Path(segments ...string) string {
	escape := func(segment string) string { return strings.ReplaceAll(url.QueryEscape(segment), "+", "%20") }
	return escapeDots(strings.Join(slice.Map(segments, escape), "/"))
}

// escapeDots keeps a server or proxy from resolving the names "." and "..".
func escapeDots(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if segment == "." || segment == ".." {
			segments[i] = strings.Repeat("%2E", len(segment))
		}
	}
	return strings.Join(segments, "/")
}

func within(collection, vhost string) string {
	if vhost == "" {
		return collection
	}
	return Path(collection, vhost)
}

func ofVhost(vhost, collection string) string {
	if vhost == "" {
		return collection
	}
	return Path("vhosts", vhost, collection)
}

// Get decodes the reply to a path below /api, which may end in a query.
func (c *api) Get(ctx context.Context, path string, into any) error {
	return askAgain(ctx, 0, func() error { return c.read(ctx, path, readLimit, decodeInto(into)) })
}

// GetLarge is Get for a reply that grows with the cluster, such as its definitions.
func (c *api) GetLarge(ctx context.Context, path string, into any) error {
	return askAgain(ctx, listPause, func() error { return c.read(ctx, path, listLimit, decodeInto(into)) })
}

func decodeInto(into any) decoder {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(into) }
}

func skipBody(io.Reader) error { return nil }

const longListing = 5000

// list decodes an array row by row, so that the whole reply is never in memory.
func list[Row, T any](ctx context.Context, c *api, path string, convert func(*Row) T) (items []T, err error) {
	decodeRows := func(body io.Reader) error {
		items = nil
		if last, long := c.lengths.Load(path); long {
			items = make([]T, 0, last.(int)+last.(int)/50)
		}
		rows := json.NewDecoder(body)
		if open, err := rows.Token(); err != nil || open != json.Delim('[') {
			return errors.Join(err, errNotAList)
		}
		for rows.More() {
			var row Row
			if err := rows.Decode(&row); err != nil {
				return err
			}
			items = append(items, convert(&row))
		}
		_, err := rows.Token() // a reply that was cut short lacks its ]
		return err
	}
	err = askAgain(ctx, listPause, func() error { return c.read(ctx, path, listLimit, decodeRows) })
	if len(items) >= longListing {
		c.lengths.Store(path, len(items))
	} else if err == nil {
		c.lengths.Delete(path)
	}
	return items, err
}

func same[T any](row *T) T { return *row }

// getEach reads each distinct path, and passes over what is absent.
func getEach[Row, T any](ctx context.Context, c *api, paths []string, convert func(*Row) T) ([]T, error) {
	return gather(ctx, slice.Distinct(paths), func(ctx context.Context, path string) ([]T, error) {
		var row Row
		if found, err := Found(c.Get(ctx, path, &row)); !found {
			return nil, err
		}
		return []T{convert(&row)}, nil
	})
}

// gather asks about several items at a time, and joins the answers in the items' order.
func gather[In, Out any](ctx context.Context, items []In, ask func(context.Context, In) ([]Out, error)) ([]Out, error) {
	answers := make([][]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Concurrency)
	for i, item := range items {
		group.Go(func() (err error) {
			answers[i], err = ask(ctx, item)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(answers...), err
}

// sleep is false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Write sends a change. Its success is no proof that the change was made.
func (c *api) Write(ctx context.Context, method, path string, body any) error {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}
	return c.write(ctx, method, path, encoded)
}
