package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

func init() {
	run.Register[enter]()
	run.Register[switchBindings]()
	run.Register[switchWhenRead]()
	run.Register[confirmAlike]()
	run.Register[drain]()
	run.Register[settle]()
	run.Register[awaitQuiet]()
	run.Register[copyAccounts]()
	run.Register[verifyCopy]()
	run.Register[guard]()
	run.Formerly("delete-unbound-queue", unboundQueue.deletion)
	run.Register[removeVhost]()
	run.Register[confirmIdle]()
}

type enter struct {
	Migration Migration `json:"migration"`
	// From are the phases in which the record may be found; "" is no record.
	From []Phase `json:"from"`
	// Begins replaces the record of an earlier migration of the same source.
	Begins bool `json:"begins,omitzero"`
}

func (enter) Kind() string { return "migration-phase" }

func (s enter) step() plan.Step {
	return plan.NewStep(plan.Main, "Record the migration as "+string(s.Migration.Phase), s)
}

func (m Migration) enter(phase Phase, from ...Phase) plan.Step {
	return enter{Migration: m.in(phase), From: from}.step()
}

func (s enter) Run(ctx context.Context, env *run.Env) error {
	m := s.Migration
	now, err := readRecord(ctx, env, m.Record())
	switch same := now.Started.Equal(m.Started); {
	case err != nil:
		return err
	case same && now.Phase == m.Phase:
		return nil
	case !slices.Contains(s.From, now.Phase), !same && !s.Begins:
		return overtaken(now)
	}
	m.ChangedBy, m.Changed, m.IdleSince = env.Operator, time.Now().UTC(), time.Time{}
	if m.Phase == Drained || m.Phase == RolledBack {
		m.IdleSince = m.Changed
	}
	// The write is not given up half way, and the broker's copy is the proof.
	ctx = context.WithoutCancel(ctx)
	sent := record.Write(ctx, env.Cluster(plan.Main).Broker, records, m.key(), m)
	if sent != nil && !errors.Is(sent, broker.ErrOutcomeUnknown) {
		return sent
	}
	return env.Until(ctx, 30*time.Second, "the record to show", func(ctx context.Context) (bool, error) {
		now, err := readRecord(ctx, env, m.Record())
		return now.Phase == m.Phase && now.Started.Equal(m.Started), err
	})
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
