package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// rabbit-hole builds the requests that it gets right, and warren sends them as any other, so that they have a
// context, change-over, read-only mode and the broker's reason for a refusal. It is not used to read what has
// figures, since it takes an absent one for 0; nor arguments and definitions, whose integers it makes floats;
// nor what needs a query, without which a listing is costly or hangs beside a frozen node.
type library = *rabbithole.Client

// relay answers rabbit-hole's requests with a reply's body.
type relay func(method, path string, body io.Reader) ([]byte, error)

func (send relay) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := send(request.Method, escapeDots(strings.TrimPrefix(request.URL.RequestURI(), "/api/")), request.Body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(reply)), Request: request}, nil
}

func callLibrary[T any](call func(library) (T, error), send relay) (result T, err error) {
	l, err := rabbithole.NewTLSClient("http://broker", "", "", send)
	if err == nil {
		result, err = call(l)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return result, err
}

// writeVia makes a write through rabbit-hole. Deleting what is absent succeeds.
func (c *api) writeVia(ctx context.Context, call func(library) (*http.Response, error)) error {
	_, err := callLibrary(call, func(method, path string, body io.Reader) ([]byte, error) { //nolint:bodyclose // in memory
		encoded, err := io.ReadAll(body)
		if err == nil {
			err = c.write(ctx, method, path, encoded)
		}
		if method == http.MethodDelete {
			err = absentIsEmpty(err)
		}
		return nil, err
	})
	return err
}

// getVia makes a read through rabbit-hole.
func getVia[T any](ctx context.Context, c *api, call func(library) (T, error)) (result T, err error) {
	err = askAgain(ctx, listPause, func() (err error) {
		result, err = callLibrary(call, func(_, path string, _ io.Reader) ([]byte, error) {
			var reply json.RawMessage
			err := c.read(ctx, path, listLimit, decodeInto(&reply))
			return reply, err
		})
		return err
	})
	return result, err
}

func listVia[Row, T any](
	ctx context.Context, c *api, call func(library) ([]Row, error), convert func(Row) T,
) (items []T, err error) {
	rows, err := getVia(ctx, c, call)
	if err == nil && rows == nil {
		return nil, errNotAList
	}
	for _, row := range rows {
		items = append(items, convert(row))
	}
	return items, err
}

// tags drops the one empty tag that rabbit-hole finds in the "" of a broker before 3.9.
func tags(read []string) []string {
	return slices.DeleteFunc(read, func(tag string) bool { return tag == "" })
}
