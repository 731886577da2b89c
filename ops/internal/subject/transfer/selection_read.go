package transfer

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
)

// These are for a step that only reads the selected messages, so that the others need no care.

// PeekDepth is how many of a quorum queue's messages a peek must examine to have all the selected ones, or the first
// limit of those. It is 0 where a peek does not work, or cannot go so far. It needs Observe first.
func (s *Selection) PeekDepth(
	ctx context.Context, c *observe.Clusters, o plan.Observation, id cluster.QueueID, limit int64,
) int64 {
	q, exists := o.Main().Queue(id)
	if _, waiting := o.Main().Waiting(id); !exists || waiting || c.Recorded() || q.Type != cluster.Quorum {
		return 0
	}
	look, depth := s.preview.look, q.Ready.Value
	switch matched, marks := s.preview.matched, int64(len(s.Marks)); {
	case s.IsZero():
		look, _ = inspect.Read(ctx, c.MainConn(), q, inspect.Query{Limit: 1}) // the plan has another way
		depth = min(depth, cmp.Or(limit, depth))
	case limit > 0 && limit <= int64(len(matched)):
		depth = matched[limit-1].Position
	case marks > 0 && marks == int64(len(matched)):
		depth = matched[marks-1].Position
	}
	if look == nil || look.Method != inspect.Peeked || depth > inspect.PeekDepth {
		return 0
	}
	return depth
}

// Count is Check without the judgement of the others.
func (s *Selection) Count(p *plan.Plan, q *cluster.Queue) (matches cluster.Opt[int64]) {
	switch {
	case q.Ready.Value == 0: // a stream's count can be old
		return matches
	case s.IsZero():
		return q.Ready
	}
	return s.count(p, q)
}

// Sieve holds a Selection against messages that are read in their order.
type Sieve struct{ chooser *chooser }

func (s *Selection) Sieve(env *run.Env) (Sieve, error) {
	c, err := newChooser(env, s)
	return Sieve{c}, err
}

func (s Sieve) Passes(m *inspect.Message) bool { return s.chooser.passes(m) }

// Report tells of what was meant and not found. complete is true if all were looked for.
func (s Sieve) Report(env *run.Env, matched int64, complete bool) {
	if !s.chooser.IsZero() {
		s.chooser.report(env, 0, matched, complete)
	}
}
