package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/text"
)

type decoder = func(io.Reader) error

// read tries each endpoint in turn until one answers.
func (c *api) read(ctx context.Context, path string, limit time.Duration, decode decoder) error {
	return c.inTurn(ctx, func(at *endpoint) error {
		ctx, done := c.track(ctx, pendingRead{at: at, movable: true})
		defer done()
		err := c.guardPath(ctx, at, path)
		if err == nil {
			err = c.doubt(ctx, at, path, true, c.readWatched(ctx, at, path, limit, decode))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// The cluster is not lost for one path that is closed.
		if c.proxyAnswered(at, err, errTurnedAway) {
			route, _, _ := strings.Cut(path, "?")
			return text.Fail(ErrProxy, "a proxy at %s answers for /api/%s in place of the broker; have it pass all of /api on",
				at.url.Host, route)
		}
		return err
	})
}

// inTurn passes over the endpoints that cannot serve a request. One that turns the login down is among them:
// it may be a node that has lost its data.
func (c *api) inTurn(ctx context.Context, try func(*endpoint) error) (failure error) {
	if err := c.locate(ctx); err != nil {
		return err
	}
	for _, at := range c.inOrder() {
		err := c.persist(at, try)
		if weight(err) == 0 {
			return err
		}
		c.passOver(at)
		if weight(err) > weight(failure) {
			failure = err
		}
	}
	return failure
}

// weight ranks the reasons to pass an endpoint over by how far the request got. Any other outcome has none.
func weight(err error) int {
	return 1 + slices.IndexFunc([]error{ErrUnreachable, ErrLogin, ErrProxy}, func(kind error) bool {
		return errors.Is(err, kind)
	})
}

// readWatched gives up on an endpoint that is frozen. A request can also hang
// because of another node, so a slow one only makes warren probe its endpoint.
func (c *api) readWatched(ctx context.Context, at *endpoint, path string, limit time.Duration, decode decoder) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	suspicion := time.AfterFunc(suspectAfter, func() {
		for ctx.Err() == nil {
			if err := c.probe(at); errors.Is(err, ErrUnreachable) {
				abandon(err)
			}
			sleep(ctx, probeLimit)
		}
	})
	defer suspicion.Stop()
	err := c.readFrom(ctx, at, path, limit, decode)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *api) readFrom(ctx context.Context, at *endpoint, path string, limit time.Duration, decode decoder) error {
	ctx, done := c.track(ctx, pendingRead{at: at, hangs: c.hangs(ctx, path)})
	defer done()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	response, err := c.send(ctx, at, http.MethodGet, path, nil)
	if err == nil {
		defer response.Body.Close()
		err = c.decodeReply(at, response, decode)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return text.Fail(context.DeadlineExceeded, "%s did not answer in %s; a node may be frozen or overloaded",
			at.url.Host, text.Duration(limit))
	} else if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *api) decodeReply(at *endpoint, response *http.Response, decode decoder) error {
	if !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return notManagement(at, response.StatusCode)
	}
	body := http.MaxBytesReader(nil, response.Body, c.maxReply)
	err := decode(body)
	if _, huge := errors.AsType[*http.MaxBytesError](err); huge {
		return fmt.Errorf("the reply of %s passed the limit of %s; narrow the request with --vhost",
			at.url.Host, text.Bytes(c.maxReply))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return c.unreachable(at, err)
	}
	if err != nil {
		return fmt.Errorf("the reply of %s is not what a management API sends (%w); check the URL", at.url.Host, err)
	}
	_, _ = io.CopyN(io.Discard, body, 1<<10) // so that the connection can be used again
	return nil
}

// write moves to another endpoint only while nothing has been sent.
func (c *api) write(ctx context.Context, method, path string, body []byte) error {
	if c.access.ReadOnly {
		return ErrReadOnly
	}
	return c.inTurn(ctx, func(at *endpoint) error {
		if err := cmp.Or(c.confirmIdentity(ctx, at), c.guardPath(ctx, at, path)); err != nil {
			return err
		}
		return c.doubt(ctx, at, path, false, c.writeTo(ctx, at, method, path, body))
	})
}

func (c *api) writeTo(ctx context.Context, at *endpoint, method, path string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	var sent, answered atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders:         func() { sent.Store(true) },
		GotFirstResponseByte: func() { answered.Store(true) },
	})
	response, err := c.send(ctx, at, method, path, body)
	if err == nil {
		return response.Body.Close()
	}
	if errors.Is(err, ErrUnreachable) && sent.Load() && !answered.Load() {
		return text.Fail(ErrOutcomeUnknown, "%s did not answer a write, which may still take effect", at.url.Host)
	}
	return err
}

// send makes one request, and once more if the password has changed at its source.
func (c *api) send(ctx context.Context, at *endpoint, method, path string, body []byte) (*http.Response, error) {
	secret, err := c.access.Secret.Value()
	if err != nil {
		return nil, text.Fail(ErrLogin, "%v", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, at.url.String()+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "warren")
	if request.SetBasicAuth(c.User(), secret); c.access.Bearer {
		request.Header.Set("Authorization", "Bearer "+secret)
	}

	started := time.Now()
	response, err := c.http.Do(request)
	logged := []any{"method", method, "url", request.URL, "took", time.Since(started)}
	if err != nil {
		slog.Debug("request failed", append(logged, "error", text.Error(err))...)
		return nil, c.unreachable(at, err)
	}
	slog.Debug("request", append(logged, "status", response.StatusCode)...)
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	_ = response.Body.Close()
	err = c.statusError(at, request, response.StatusCode, reply)
	if errors.Is(err, ErrLogin) && c.access.Secret.Renew(secret) {
		return c.send(ctx, at, method, path, body)
	}
	return nil, err
}
