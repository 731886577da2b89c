package run

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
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

// extendParts reads the broker's own parts, and then the registered ones, which rest on them.
func (c *Conn) extendParts(ctx context.Context, base *cluster.Snapshot, want cluster.Want) (*cluster.Snapshot, error) {
	registered := func(part cluster.Part) bool { return partReaders[part] != nil }
	all := want.AllParts()
	first := slices.DeleteFunc(slices.Clone(all), registered)
	snapshot, err := c.Broker.ReadParts(ctx, base, want, first, c.Read)
	if err != nil || len(first) == len(all) {
		return snapshot, err
	}
	rest := slices.DeleteFunc(all, func(part cluster.Part) bool { return !registered(part) })
	return c.Broker.ReadParts(ctx, snapshot, want, rest, c.Read)
}
