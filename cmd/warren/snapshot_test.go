package main

import (
	"strings"
	"testing"
)

func TestACommandReadsItsRecordingOnce(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, command := range []string{"queues", "status", "why --cluster", "clients --vhost shop"} {
		_, _, errs := runPiped(t, "", command+" --from ../../ops/lab/demo/recording.json")
		if strings.Count(errs, "This is a recording") != 1 {
			t.Errorf("%s said\n%s", command, errs)
		}
	}
}
