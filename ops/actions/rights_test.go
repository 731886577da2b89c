package actions

import (
	"testing"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// A kind that was renamed would no longer be refused to a policymaker before the run.
func TestTheAdministratorsStepsExist(t *testing.T) {
	for _, kind := range administratorsSteps {
		if _, err := run.Decode(plan.Step{Kind: kind, Args: []byte("{}")}); err != nil {
			t.Error(err)
		}
	}
}
