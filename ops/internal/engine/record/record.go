// Package record keeps warren's records on a cluster, and never overwrites or deletes one that it cannot read.
// cluster.NewRecordKind declares a kind. A Lease keeps a record fresh, and a Guard ties a step to one.
package record

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

func init() { run.Register[setRecord]() }

// Read gives the record that a cluster holds now. One that cannot be read is a refusal, too.
func Read[T any](
	ctx context.Context, b *broker.Client, kind cluster.RecordKind[T], key string,
) (cluster.Record[T], error) {
	raw, err := b.Record(ctx, kind.Name(key))
	if err != nil {
		return cluster.Record[T]{}, err
	}
	r := kind.Decode(key, raw)
	if r.Fault != nil {
		return r, run.Refuse("%w", r.Fault)
	}
	return r, nil
}

// Write stores a value, and refuses to do so over a record that cannot be read.
func Write[T any](ctx context.Context, b *broker.Client, kind cluster.RecordKind[T], key string, value T) error {
	return setRecord{kind.Name(key), kind.Encode(value)}.write(ctx, b)
}

// Delete removes a record if it is there, and refuses to remove one that cannot be read.
func Delete[T any](ctx context.Context, b *broker.Client, kind cluster.RecordKind[T], key string) error {
	return setRecord{Name: kind.Name(key)}.write(ctx, b)
}

// Set is the step that stores a value, or with nil deletes the record. Its way back restores what s has.
func Set[T any](
	role plan.Role, summary string, s *cluster.Snapshot, kind cluster.RecordKind[T], key string, value *T,
) plan.Step {
	next := setRecord{Name: kind.Name(key)}
	if value != nil {
		next.Value = kind.Encode(*value)
	}
	return plan.NewStep(role, summary, next).
		UndoneBy(plan.NewStep(role, "Restore the record "+next.Name, setRecord{next.Name, s.Records[next.Name]}).Optional())
}

type setRecord struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}

func (setRecord) Kind() string { return "set-record" }

func (s setRecord) Done(ctx context.Context, env *run.Env) (bool, error) {
	stored, err := env.Broker.Record(ctx, s.Name)
	if stored == nil || s.Value == nil {
		return err == nil && stored == nil && s.Value == nil, err
	}
	return reflect.DeepEqual(canonical(stored), canonical(s.Value)), err
}

func (s setRecord) Do(ctx context.Context, env *run.Env) error { return s.write(ctx, env.Broker) }

func (s setRecord) write(ctx context.Context, b *broker.Client) error {
	stored, err := b.Record(ctx, s.Name)
	if err != nil {
		return err
	}
	switch fault := cmp.Or(cluster.JudgeRecord(s.Name, stored), cluster.JudgeRecord(s.Name, s.Value)); {
	case fault != nil:
		return run.Refuse("%w", fault)
	case s.Value != nil:
		return b.PutRecord(ctx, s.Name, s.Value)
	case stored != nil:
		return b.DeleteRecord(ctx, s.Name)
	}
	return nil
}

// canonical drops what the broker does not keep apart: null, {} and [].
func canonical(raw json.RawMessage) any {
	var value any
	_ = json.Unmarshal(raw, &value) // it came from a decoder or an encoder
	return prune(value)
}

func prune(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			if v[key] = prune(v[key]); v[key] == nil {
				delete(v, key)
			}
		}
		if len(v) == 0 {
			return nil
		}
	case []any:
		for i := range v {
			v[i] = prune(v[i])
		}
		if len(v) == 0 {
			return nil
		}
	}
	return value
}
