package migrate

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

func TestDeletionsInEarlierJournalsKeepTheirGuards(t *testing.T) {
	id := cluster.QueueID{Vhost: "shop", Name: "orders"}
	rule := guard{Record: "warren.migration.1f", Started: noon, Back: true}
	for _, c := range []struct {
		kind, args string
		want       steps.Deletion
	}{
		{"delete-empty-queue", `{"vhost":"shop","name":"orders","type":"quorum"}`,
			steps.Deletion{QueueID: id, Type: cluster.Quorum}},
		{"delete-unbound-queue", `{"leg":{"record":"warren.migration.1f","started":"2026-03-01T12:00:00Z","back":true},` +
			`"queue":{"vhost":"shop","name":"orders"},"type":"classic"}`,
			steps.Deletion{QueueID: id, Type: cluster.Classic, Unbound: true, Guard: record.NewGuard(rule)}},
	} {
		got, err := run.Decode(plan.Step{Kind: c.kind, Args: json.RawMessage(c.args)})
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s is read as %+v, %v", c.kind, got, err)
		}
	}
}
