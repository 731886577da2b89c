package broker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

type library = *rabbithole.Client

// viaLibrary lets rabbit-hole build a write and sends it as any other, so that
// it has a context, change-over, read-only mode and the broker's reason for a
// refusal. Deleting what is absent succeeds.
func (c *Client) viaLibrary(ctx context.Context, call func(library) (*http.Response, error)) error {
	l, err := rabbithole.NewTLSClient("http://broker", "", "", relay(func(request *http.Request) error {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return err
		}
		err = c.write(ctx, request.Method, strings.TrimPrefix(request.URL.RequestURI(), "/api/"), body)
		if request.Method == http.MethodDelete {
			return absentIsEmpty(err)
		}
		return err
	}))
	if err != nil {
		return err
	}
	response, err := call(l)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type relay func(*http.Request) error

func (send relay) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := send(request); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody, Request: request}, nil
}
