package run

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// PartReader reads a part that takes more than the management API: the node command, or a subject's judgement.
// known has the broker's own parts, as far as they were wanted and could be read.
type PartReader func(ctx context.Context, c *Conn, want cluster.Want, known *cluster.Snapshot) (cluster.Patch, error)

var partReaders = map[cluster.Part]PartReader{}

// RegisterPart says how a part is read; call it from init.
func RegisterPart(part cluster.Part, read PartReader) { partReaders[part] = read }

// Read fetches one part, of the broker's or a registered one. With Describe it makes a Conn a watcher's source.
func (c *Conn) Read(
	ctx context.Context, part cluster.Part, want cluster.Want, known *cluster.Snapshot,
) (cluster.Patch, error) {
	if read, ok := partReaders[part]; ok {
		return read(ctx, c, want, known)
	}
	return c.Broker.Read(ctx, part, want, known)
}

func (c *Conn) Describe(s *cluster.Snapshot) { c.Broker.Describe(s) }

// extendParts reads the broker's own parts, then the registered ones, which rest on them, and last the causes.
func (c *Conn) extendParts(ctx context.Context, s *cluster.Snapshot, want cluster.Want) (_ *cluster.Snapshot,
	err error) {
	stages := slice.GroupBy(want.AllParts(), func(part cluster.Part) int {
		switch {
		case part == cluster.PartCauses:
			return 2
		case partReaders[part] != nil:
			return 1
		}
		return 0
	})
	for stage := 0; stage < 3 && err == nil; stage++ {
		if stage == 0 || len(stages[stage]) > 0 {
			s, err = c.Broker.ReadParts(ctx, s, want, stages[stage], c.Read)
		}
	}
	return s, err
}
