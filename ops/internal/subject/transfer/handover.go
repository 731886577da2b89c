package transfer

import (
	"context"
	"errors"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/text"
)

// handOver is the record of an unfinished move between a queue and its holding queue. The
// older messages are then in To.
type handOver struct {
	From cluster.QueueID `json:"from"`
	To   cluster.QueueID `json:"to"`
}

var handOverRecords = cluster.NewRecordKind("handover", 1, "a move to or from a holding queue",
	func(h handOver, key string) bool { return h.key() == key })

func (h handOver) ends() (original, holding cluster.QueueID, held bool) {
	if strings.HasPrefix(h.From.Name, steps.HoldingPrefix) {
		return h.To, h.From, true
	}
	return h.From, h.To, strings.HasPrefix(h.To.Name, steps.HoldingPrefix)
}

// key is the same in both directions. It is empty if neither end is a holding queue.
func (h handOver) key() string {
	if _, holding, held := h.ends(); held {
		return holding.Digest()
	}
	return ""
}

// requireOriginal refuses if the queue for which the holding queue stands in has gone. It is not declared again
// unasked, since the run could then end as if nothing had gone with it.
func (h handOver) requireOriginal(ctx context.Context, env *run.Env) error {
	original, holding, _ := h.ends()
	_, err := env.Broker.Queue(ctx, original)
	if errors.Is(err, broker.ErrNotFound) {
		return run.Refuse("%s has gone during the run, with any messages and bindings that it had then; %s has the rest. "+
			"Declare and bind it as its application does, and run this again", original, holding.Name)
	}
	return err
}

// inOrder first finishes a move the other way that was cut short. Otherwise the older messages
// would land behind the newer.
func (m Move) inOrder(ctx context.Context, env *run.Env) error {
	this := handOver{m.From, m.To}
	if err := this.requireOriginal(ctx, env); err != nil {
		return err
	}
	earlier, err := record.Read(ctx, env.Broker, handOverRecords, this.key())
	if err != nil {
		return err
	}
	if earlier.Value == (handOver{m.To, m.From}) {
		err := Move{From: m.To, To: m.From, Succeeds: true}.move(ctx, env)
		if ctx.Err() != nil || errors.Is(err, run.ErrMissing) {
			return err
		}
		if err != nil { // what stopped that move must not bar the way back
			env.Warn("Older messages will follow newer ones in %s, since the earlier move cannot be finished: %s",
				m.To, text.Error(err))
		}
	}
	if err := record.Write(ctx, env.Broker, handOverRecords, this.key(), this); err != nil {
		return err
	}
	if err := m.move(ctx, env); err != nil {
		return err
	}
	return record.Delete(context.WithoutCancel(ctx), env.Broker, handOverRecords, this.key())
}
