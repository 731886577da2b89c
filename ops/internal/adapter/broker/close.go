package broker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// CloseConnection closes a connection of any node. On 3.x the search among the open ones crashes for one of another
// node than is asked, so it must be found in the statistics, once they have it.
func (c clientsAPI) CloseConnection(ctx context.Context, name string) error {
	// The broker is to look among the open ones, since the statistics lack those of the last seconds.
	err := absentIsEmpty(c.Write(ctx, http.MethodDelete, Path("connections", name)+"?disable_stats=true", nil))
	for began := time.Now(); errors.Is(err, ErrCrashed) && time.Since(began) < cluster.GhostAge; sleep(ctx, time.Second) {
		open, unlisted := c.listedConnections(ctx, true)
		if unlisted != nil || c.lacksStatistics(ctx) {
			break
		} else if !slices.ContainsFunc(open, func(o cluster.Connection) bool { return o.Name == name }) {
			return nil
		}
		again := c.Write(ctx, http.MethodDelete, Path("connections", name), nil)
		if !errors.Is(again, ErrNotFound) && !errors.Is(again, ErrCrashed) {
			return again
		}
	}
	return err
}

func (c clientsAPI) CloseUserConnections(ctx context.Context, user string) error {
	return written(c.library(ctx).CloseAllConnectionsOfUser(user))
}
