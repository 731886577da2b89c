package dr

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

func TestAnEarlierJournalsDeletionOfATapKeepsItsGuard(t *testing.T) {
	const released = `{"vhost":"stored-switchover","serial":1,"token":"dnxjxt5vkrf8","name":"warren.dr.tap.orders"}`
	want := steps.Deletion{
		QueueID: cluster.QueueID{Vhost: "stored-switchover", Name: "warren.dr.tap.orders"}, Discard: true,
		Guard: record.NewGuard(pairUnchanged{guard{Vhost: "stored-switchover", Serial: 1, Token: "dnxjxt5vkrf8"}}),
	}
	got, err := run.Decode(plan.Step{Kind: "dr-remove-tap", Args: json.RawMessage(released)})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}
