package actions_test

import (
	"strings"
	"testing"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	_ "github.com/warren/warren/ops/runbook"
)

// releasedKinds are the steps that d67259a can have written to a journal, but for a runbook's own.
const releasedKinds = `
	add-member add-stream-replica await-quiet-default-exchange bind broker-rebalance close-connection confirm-side-idle
	copy-accounts declare-classic-queue-on declare-exchange declare-queue delete-empty-queue delete-empty-vhost
	delete-exchange delete-member delete-queue delete-stream-replica delete-unbound-queue delete-vhost dr-disconnect
	dr-fence dr-hand-over dr-lift-fence dr-link dr-probe dr-record dr-remove-link dr-remove-link-user dr-remove-tap
	dr-set-aside dr-stamp-taps dr-sweep dr-verify-promoted dr-wind-down drain enable-feature-flag forget-node
	kafka-await-empty kafka-bridge kafka-carry-back kafka-create-topic kafka-delete-tap kafka-flush-tap
	kafka-forget-group kafka-move-backlog kafka-send-marker kafka-start-group migrate-backlog migrate-until-idle
	migration-phase move-leaders move-messages purge-queue put-topic-permission put-vhost reapply-policies
	replay-messages revive set-limit set-permission set-policy set-record stop-node switch-bindings
	sync-mirrors unbind verify-copy`

func TestEveryReleasedKindOfStepIsStillRead(t *testing.T) {
	for kind := range strings.FieldsSeq(releasedKinds) {
		if _, err := run.Decode(plan.Step{Kind: kind, Args: []byte("{}")}); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
