package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
)

const demoRecording = " --from testdata/demo-d67259a.json"

// Scripts rely on this JSON and these exit codes. `go test ./cmd/warren -update` rewrites the files.
func TestGoldenJSON(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for name, command := range map[string]string{
		"status":        "status",
		"queues":        "queues --vhost legacy",
		"no-such-vhost": "queues --vhost nowhere",
		"nodes":         "nodes",
		"policies":      "policies",
		"ok-to-stop":    "ok-to-stop mq1 mq2",
		"why":           "why emails --vhost shop",
		"why-cluster":   "why --cluster",
		"clients":       "clients --queue emails --vhost shop",
		"add-member":    "add-member orders mq4 --vhost shop --dry-run",
		"delete-member": "delete-member orders mq3 --vhost shop --dry-run",
		"grow":          "grow mq4 all --queue-pattern ^pay --dry-run",
		"shrink":        "shrink mq3 --to mq4 --queue-pattern ^orders --errors-only --dry-run",
		"rebalance":     "rebalance --dry-run",
		"reconcile":     "reconcile --target-group-size 4 --queue-pattern ^orders --dry-run",
		"share":         "share mq4 --queue-pattern ^(pay|ship) --dry-run",
		"drain":         "drain mq2 --wait 2m --dry-run",
		"revive":        "revive mq2 --dry-run",
		"stop-node":     "stop-node mq4 --dry-run",
		"forget-node":   "forget-node mq4 --dry-run",
		"move-streams":  "move-streams mq1 --dry-run",
		"move-classic":  "move-classic mq1 --dry-run",
		"move":          "move reports --vhost legacy --to-queue exports --limit 10 --dry-run",
		"purge":         "purge emails --vhost shop --aside emails.old --dry-run",
		"replay":        "replay payments.dead --vhost shop --rate 5 --dry-run",
	} {
		t.Run(name, func(t *testing.T) {
			code, out, _ := runPiped(t, "", command+" --json"+demoRecording)
			golden.Assert(t, fmt.Sprintf("$ warren %s --json\n%sexit %d\n", command, out, code), name+".txt")
		})
	}
}

func TestAnEmptyValueNeverWidensAChange(t *testing.T) {
	code, _, errs := runPiped(t, "", "grow mq4 --queue-pattern= --dry-run"+demoRecording)
	if code != 2 || !strings.Contains(errs, "it is empty") {
		t.Errorf("exit %d: %s", code, errs)
	}
}

func TestAnEmptyIdNeverMeansTheLastRun(t *testing.T) {
	resume, _ := actions.Find("resume")
	if args, err := resume.Parse([]string{""}); !errors.Is(err, plan.ErrBadInput) {
		t.Errorf("got %v, %v", args, err)
	}
}
