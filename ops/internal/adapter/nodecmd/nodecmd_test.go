package nodecmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPlaceholdersAreFilled(t *testing.T) {
	runner := Runner{Prefix: []string{"kubectl", "exec", "{short_host}", "--"}}
	got, err := runner.Command("rabbit@mq-0.mq.prod", "rabbitmq-upgrade", "drain")
	want := strings.Fields("kubectl exec mq-0 -- rabbitmq-upgrade -n rabbit@mq-0.mq.prod drain")
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := fill([]string{"{short_host}"}, "rabbit@10.0.0.7"); got[0] != "10.0.0.7" {
		t.Errorf("an address became %q", got)
	}
	for _, node := range []string{"rabbit@-oProxyCommand=x", "rabbit@a;b", "-n@a", "a b@c"} {
		if words, err := fill([]string{"ssh", "{host}"}, node); err == nil {
			t.Errorf("%q became %q", node, words)
		}
	}
}

// The stand-in joins its arguments for a shell, as ssh does.
func TestArgumentsStayLiteralAcrossSSH(t *testing.T) {
	ssh := filepath.Join(t.TempDir(), "ssh")
	if err := os.WriteFile(ssh, []byte("#!/bin/sh\nshift\nexec sh -c \"$*\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	const awkward = `it's "$(echo x)"; #<<1>> *`
	runner := Runner{Prefix: []string{ssh, "{host}", "printf", "%s,"}}
	got, err := runner.Tool(t.Context(), time.Minute, "rabbit@mq1", "tool", awkward)
	if want := "tool,-n,rabbit@mq1," + awkward + ","; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACommandThatHangsIsCutOff(t *testing.T) {
	hangs := []string{"sh", "-c", "sleep 600 & wait"}
	if _, err := (Runner{}).Run(t.Context(), 50*time.Millisecond, hangs); !errors.Is(err, ErrCutOff) {
		t.Errorf("got %v", err)
	}
}

func TestReadOnlyRunsNothing(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "ran")
	_, err := Runner{ReadOnly: true}.Run(t.Context(), time.Minute, []string{"touch", mark})
	if _, statErr := os.Stat(mark); !errors.Is(err, ErrReadOnly) || statErr == nil {
		t.Errorf("got %v, %v", err, statErr)
	}
}
