package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/text"
)

// tapFollower keeps a tap bound as the queues are, while its bridge runs.
type tapFollower struct {
	*bridge
	// seen is the exchanges' bindings when the tap last matched them, so that an idle check costs one small read each.
	seen   string
	warned bool
}

func (f *tapFollower) check(ctx context.Context) {
	now, err := f.bindings(ctx)
	if err != nil || now == f.seen {
		return // the bridge itself tells of a cluster that does not answer
	}
	if err = f.follow(ctx); err == nil {
		f.seen = now
	} else if !f.warned && ctx.Err() == nil {
		f.env.Warn("The tap of %s could not follow its queues' bindings, and tries again: %s", f.label(), text.Error(err))
	}
	f.warned = err != nil
}

func (f *tapFollower) bindings(ctx context.Context) (all string, err error) {
	for _, name := range f.exchangeNames() {
		var listed json.RawMessage
		path := broker.Path("exchanges", f.Vhost, name, "bindings", "source")
		if _, err := broker.Found(f.env.Broker.Get(ctx, path, &listed)); err != nil {
			return "", err
		}
		all += string(listed)
	}
	return all, nil
}

// follow reads the records before and after the bindings. A cut is recorded before its queue
// is unbound, and forgotten after it is bound again, so neither then looks like a deleted binding.
func (f *tapFollower) follow(ctx context.Context) error {
	var readings []*cluster.Snapshot
	topology := []cluster.Part{cluster.PartBindings, cluster.PartExchanges, cluster.PartQueues}
	for _, parts := range [][]cluster.Part{{cluster.PartRecords}, topology, {cluster.PartRecords}} {
		s, err := steps.Observe(ctx, f.env.Conn, f.Vhost, parts...)
		if err != nil {
			return err
		}
		readings = append(readings, s)
	}
	earlier, errBefore := readRecords(readings[0])
	later, errAfter := readRecords(readings[2])
	s, stored, m := readings[1], followRecords.In(readings[2], f.id()), later.of(f.Vhost, f.Name)
	if err := cmp.Or(errBefore, errAfter); err != nil || m == nil || !stored.Readable {
		return err
	}
	if was := earlier.of(f.Vhost, f.Name); was != nil {
		m.cuts = append(m.cuts, was.cuts...)
	}
	return f.apply(ctx, stored.Value, m.diffTap(s, cluster.NewRouter(s), f.exchangeNames(), stored.Value.Kept))
}

func (f *tapFollower) apply(ctx context.Context, stored followRecord, r bindingDiff) (err error) {
	if len(r.keep) > 0 {
		stored.Kept = append(stored.Kept, r.keep...)
		err = record.Write(ctx, f.env.Broker, followRecords, f.id(), stored)
	}
	for _, b := range r.add {
		f.env.Note("Tapping %s, since a queue was bound so", describeBinding(b))
		err = errors.Join(err, f.env.Bind(ctx, b))
	}
	for _, b := range r.remove {
		f.env.Note("No longer tapping %s, which no queue has any more and no cut needs", describeBinding(b))
		_, failed := broker.Found(f.env.Broker.Unbind(ctx, b))
		err = errors.Join(err, failed)
	}
	return err
}
