package broker

import (
	"context"
	"errors"
	"net/http"
)

// MembersLocked reports whether the broker's settings forbid adding and deleting members of quorum queues. Nothing
// lists that, but the route then answers 405 to OPTIONS too, before it looks for the queue. A proxy's own answer
// to OPTIONS, or a release without the route, tells nothing and counts as no.
func (c *api) MembersLocked(ctx context.Context) (locked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	err = c.inTurn(ctx, func(at *endpoint) error {
		response, err := c.send(ctx, at, http.MethodOptions, "queues/quorum/warren/warren/replicas/add", nil)
		if err == nil {
			return response.Body.Close()
		} else if locked = errors.Is(err, errRestricted); Lost(err) && !errors.Is(err, errTurnedAway) {
			return err
		}
		return nil
	})
	return locked, err
}
