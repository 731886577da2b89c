package inspect

import (
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// walkBudget is time enough for PeekDepth messages on a busy leader.
const walkBudget = 5 * time.Minute

// WalkHead is WalkStream for the first messages of a quorum queue, of which it shows depth or all, or fails.
// steady is false if the queue changed under it, so that one may be left out or shown twice.
func WalkHead(
	ctx context.Context, conn *run.Conn, q *cluster.Queue, depth int64, see func(*Message) error,
) (steady bool, err error) {
	p := &peeker{see: see}
	if err = p.run(ctx, conn, q, depth, walkBudget); err == nil && *p.steady && p.seen < min(depth, p.ready) {
		err = fmt.Errorf("the read stopped after %s, to spare the queue's leader", text.Duration(walkBudget))
	}
	return err == nil && *p.steady, err
}
