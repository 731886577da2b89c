package dr

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
)

func init() {
	run.Register[putRecord]()
	run.Register[fenceUser]()
	run.Register[unfenceUser]()
	run.Register[disconnect]()
	run.Register[closePublishers]()
	run.Register[putLink]()
	run.Register[removeLink]()
	run.Register[dropLink]()
	run.Register[awaitDropped]()
	run.Register[removeLinkUser]()
	run.Register[setAside]()
	run.Register[setAsideOversized]()
	run.Register[moveQueue]()
	run.Register[emptyCatch]()
	run.Register[drainQueues]()
	run.Register[stampTaps]()
	run.Register[verifyPromoted]()
	run.Register[probe]()
	run.Register[pairUnchanged]()
	run.Register[noteMade]()
	run.Register[markChange]()
	run.Register[undisturbed]()
	run.Register[copyUser]()
	run.Register[deleteUser]()
	run.Register[skipProcessed]()
	run.Register[replayProcessed]()

	type removeTap struct {
		guard
		Name string `json:"name"`
	}
	run.Formerly("dr-remove-tap", func(old removeTap) steps.Deletion { return old.discard(old.Name) })
}

// guard keeps a run that is resumed or rolled back late from acting on a pair
// that has moved on, where it would fence the primary or set its messages aside.
type guard struct {
	Vhost  string `json:"vhost"`
	Serial int    `json:"serial"`
	Token  string `json:"token"`
	// Despite are the records that could not be read, and that a failover was accepted without.
	Despite []string `json:"despite,omitempty"`
}

func (g guard) stored(ctx context.Context, conn *run.Conn) (*pairRecord, error) {
	r, err := record.Read(ctx, conn.Broker, pairRecords, g.Vhost)
	return readable(r), err
}

// accepts reports whether err is about a record that the plan does without.
func (g guard) accepts(err error) bool {
	fault, ok := errors.AsType[*cluster.RecordFault](err)
	return ok && slices.Contains(g.Despite, fault.Name)
}

// check refuses if another plan has changed the pair since this one was made.
func (g guard) check(ctx context.Context, conn *run.Conn) error {
	r, err := g.stored(ctx, conn)
	if g.accepts(err) {
		return nil
	}
	return cmp.Or(g.overtakenBy(r), err)
}

func (g guard) overtakenBy(r *pairRecord) error {
	if r != nil && r.Serial > g.Serial && r.Token != g.Token {
		return run.Refuse("%s has changed the pair since this plan was made, and it is now %s; "+
			"see `warren dr status`, and plan again", r.By, r.Phase)
	}
	return nil
}

func (g guard) id(queue string) cluster.QueueID { return cluster.QueueID{Vhost: g.Vhost, Name: queue} }

func (g guard) discard(queue string) steps.Deletion {
	return steps.Deletion{QueueID: g.id(queue), Discard: true, Guard: record.NewGuard(pairUnchanged{g})}
}

// pairUnchanged is the guard as a shared step holds it.
type pairUnchanged struct{ guard }

func (pairUnchanged) Kind() string { return "dr-pair-unchanged" }

func (s pairUnchanged) Run(ctx context.Context, env *run.Env) error { return s.check(ctx, env.Conn) }

// putRecord stores a pair's record, or deletes it.
type putRecord struct {
	guard
	Record *pairRecord `json:"record"`
}

func (putRecord) Kind() string { return "dr-record" }

func (s putRecord) Done(ctx context.Context, env *run.Env) (bool, error) {
	r, err := s.stored(ctx, env.Conn)
	if err != nil || r == nil || s.Record == nil {
		return err == nil && r == nil && s.Record == nil, err
	}
	return r.Serial == s.Record.Serial && r.Token == s.Record.Token && r.Role == s.Record.Role, nil
}

func (s putRecord) Do(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	if s.Record == nil {
		return record.Delete(ctx, env.Broker, pairRecords, s.Vhost)
	}
	return record.Write(ctx, env.Broker, pairRecords, s.Vhost, *s.Record)
}
