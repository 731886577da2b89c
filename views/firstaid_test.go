package views

import (
	"strings"
	"testing"

	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/ops/plan"
)

func TestWhyPrintsACommandForTheClusterThatItAsked(t *testing.T) {
	d := firstaid.Diagnosis{Causes: []firstaid.Cause{{
		Culprits: []firstaid.Client{{Connection: "a:1 -> b:2", Vhost: "shop"}}, Fix: &plan.Request{Action: "close-connection"},
	}}}
	lines := Why(d, []string{"--context", "prod"}, 40)
	const want = "warren close-connection 'a:1 -> b:2' --vhost shop --context prod"
	if got := strings.TrimSpace(lines[len(lines)-1].String()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
