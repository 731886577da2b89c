package actions

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func TestBadArgumentsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		action string
		args   command.Args
		want   string
	}{
		{"grow", command.Args{}, "needs NODE"},
		{"grow", command.Args{"node": {"a"}, "strategy": {"odd"}}, "choose from all and even"},
		{"grow", command.Args{"node": {"a"}, "queue-pattern": {"("}}, "--queue-pattern"},
		{"grow", command.Args{"node": {"a", "b"}}, "takes one NODE"},
		{"grow", command.Args{"node": {"a"}, "nod": {"a"}}, `takes no "nod"`},
		{"drain", command.Args{"node": {"a"}, "wait": {"30"}}, "with a unit"},
		{"reconcile", command.Args{"target-group-size": {"-3"}}, "whole number"},
	} {
		action, _ := Find(c.action)
		if _, err := action.Check(c.args); !errors.Is(err, plan.ErrBadInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %v: got %v, want %q", c.action, c.args, err, c.want)
		}
	}
}

func TestDurationsTakeDays(t *testing.T) {
	for written, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour,
	} {
		if got, err := text.ParseDuration(written); got != want || err != nil {
			t.Errorf("%s: got %v, %v", written, got, err)
		}
	}
}

func TestTheSameCommandKeepsNamesLiteral(t *testing.T) {
	action, _ := Find("add-member")
	for queue, want := range map[string]string{
		"orders":    "warren add-member orders mq1 --context prod",
		"#it's $up": `warren add-member '#it'\''s $up' mq1 --context prod`,
		"-n":        "warren add-member --context prod -- -n mq1",
	} {
		args, _ := action.Check(command.Args{"queue": {queue}, "node": {"mq1"}})
		if got := action.Line(args, "--context", "prod"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
