package dr

import (
	"testing"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
)

func TestAnEmptyFlagDoesNotTurnToAnotherPair(t *testing.T) {
	for _, name := range []string{"dr status", "dr watch", "dr failover"} {
		entry, _ := catalogue.Find(name)
		for _, flag := range []string{"--pair", "--primary", "--standby", "--vhost"} {
			if _, err := entry.Parse([]string{flag, ""}); err == nil {
				t.Errorf("%s takes an empty %s", name, flag)
			}
		}
	}
}

func TestAPlansCommandNamesWhatWasWorkedOut(t *testing.T) {
	entry, _ := catalogue.Find("dr protect")
	r, args := &protectRequest{}, command.Args{"queue": {"orders"}, "standby": {"us"}}
	r.primary, r.standby, r.vhost, r.want.CAFile = "eu", "us", shop, "/ca.pem"
	command.Infer(r.Params(), args)
	const want = "warren dr protect orders --vhost shop --primary eu --standby us --link-ca-file /ca.pem"
	if got := entry.Line(args); got != want {
		t.Errorf("got %s", got)
	}
}
