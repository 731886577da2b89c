package main

import (
	"strings"
	"testing"
)

func TestACommandReadsItsRecordingOnce(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, command := range []string{"queues", "status", "why --cluster", "clients --vhost shop"} {
		_, _, errs := runPiped(t, "", command+" --from testdata/demo-d67259a.json")
		if strings.Count(errs, "This is a recording") != 1 {
			t.Errorf("%s said\n%s", command, errs)
		}
	}
}

func TestTheDemosRecordingHasItsIncidents(t *testing.T) {
	_, out, _ := runPiped(t, "", "status --from ../../ops/lab/demo/recording.json")
	for _, want := range []string{"the only consumer is stuck", "reach no queue, likely at refunds\n",
		"to-carrier is down"} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is not in %s", want, out)
		}
	}
}
