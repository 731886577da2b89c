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
type relay func(method, path string, body io.Reader) (json.RawMessage, error)

func (send relay) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := send(request.Method, escapeDots(strings.TrimPrefix(request.URL.RequestURI(), "/api/")), request.Body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(reply)), Request: request}, nil
}

// library is a rabbit-hole client whose requests end with ctx. Deleting what is absent succeeds.
func (c *api) library(ctx context.Context) library {
	send := func(method, path string, body io.Reader) (reply json.RawMessage, err error) {
		if method == http.MethodGet {
			err = c.read(ctx, path, listLimit, decodeInto(&reply))
			return reply, err
		}
		encoded, err := io.ReadAll(body)
		if err == nil {
			err = c.write(ctx, method, path, encoded)
		}
		if method == http.MethodDelete {
			err = absentIsEmpty(err)
		}
		return nil, err
	}
	l, _ := rabbithole.NewTLSClient("http://broker", "", "", relay(send)) // it fails only on a bad URL
	return l
}

// unwrapped takes the cause out of an error that names a URL, which for rabbit-hole is made up.
func unwrapped(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// written is the outcome of a write through the library.
func written(response *http.Response, err error) error {
	if err != nil {
		return unwrapped(err)
	}
	return response.Body.Close()
}

func getVia[T any](ctx context.Context, c *api, call func(library) (T, error)) (result T, err error) {
	err = askAgain(ctx, listPause, func() (err error) {
		result, err = call(c.library(ctx))
		return unwrapped(err)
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
