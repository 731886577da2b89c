package migrate

import (
	"context"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

func init() {
	run.Register[setPhase]()
	run.Register[switchBindings]()
	run.Register[switchWhenRead]()
	run.Register[confirmAlike]()
	run.Register[moveBacklog]()
	run.Register[followBacklog]()
	run.Register[awaitQuiet]()
	run.Register[copyAccounts]()
	run.Register[verifyCopy]()
	run.Register[guard]()
	run.Formerly("delete-unbound-queue", unboundQueue.deletion)
	run.Register[removeVhost]()
	run.Register[confirmIdle]()
}

// guard ties a step to a migration and a direction, so that a run that a colleague
// has overtaken, or an old one that is resumed, does not work against the record.
type guard struct {
	Record  string    `json:"record"`
	Started time.Time `json:"started"`
	Back    bool      `json:"back,omitzero"`
}

func (guard) Kind() string { return "migration-guard" }

func (m Migration) guard() guard { return guard{m.Record(), m.Started, m.Back()} }

func (g guard) Run(ctx context.Context, env *run.Env) error {
	now, err := readRecord(ctx, env, g.Record)
	if err == nil && (!now.Started.Equal(g.Started) || g.Back && !now.Back() || !g.Back && !now.Phase.forward()) {
		return overtaken(now)
	}
	return err
}

// isOfType reports whether the queue exists and, if a type is given, has it.
func isOfType(ctx context.Context, env *run.Env, id cluster.QueueID, only cluster.QueueType) (bool, error) {
	q, err := env.Broker.Queue(ctx, id)
	exists, err := broker.Found(err)
	return exists && (only == "" || q.Type == only), err
}

// readRecord gives the zero Migration when there is no record.
func readRecord(ctx context.Context, env *run.Env, name string) (Migration, error) {
	r, err := record.Read(ctx, env.Cluster(plan.Main).Broker, records, strings.TrimPrefix(name, records.Name("")))
	return r.Value, err
}

func overtaken(now Migration) error {
	if now.Phase == "" {
		return run.Refuse("the migration's record is gone; plan again")
	}
	return run.Refuse("the migration is now %s, by %s; see `warren migrate status`", now.Phase, now.ChangedBy)
}
