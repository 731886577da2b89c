package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/plan"
)

// SetRecord stores value, a struct with a version, under the full name of a
// record; nil deletes it. old is what Snapshot.Records held.
func SetRecord(role plan.Role, summary, name string, old json.RawMessage, value any) plan.Step {
	var next json.RawMessage
	if value != nil {
		var err error
		if next, err = json.Marshal(value); err != nil {
			panic(fmt.Sprintf("record %s is not plain data: %v", name, err))
		}
	}
	return plan.NewStep(role, summary, setRecord{name, next}).
		UndoneBy(plan.NewStep(role, "Restore the record "+name, setRecord{name, old}).Optional())
}

type setRecord struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}

func (setRecord) Kind() string { return "set-record" }

func (s setRecord) Done(ctx context.Context, env *run.Env) (bool, error) {
	stored, err := env.Broker.Record(ctx, s.Name)
	if s.Value == nil {
		return broker.Gone(err)
	}
	exists, err := broker.Found(err)
	return exists && reflect.DeepEqual(canonical(stored), canonical(s.Value)), err
}

func (s setRecord) Do(ctx context.Context, env *run.Env) error {
	if s.Value == nil {
		return env.Broker.DeleteRecord(ctx, s.Name)
	}
	return env.Broker.PutRecord(ctx, s.Name, s.Value)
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
