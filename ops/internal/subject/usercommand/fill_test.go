package usercommand

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

var awkward = []string{
	"a b", "it's", `say "hi"`, "$(touch made)", "`touch made`", "; touch made", "'; touch made; '", `"; touch made; "`,
	"*", "~", "a\nb", `back\`, "$HOME", "{vhost}", "#", "é", "10.0.0.7:1 -> 10.0.0.2:5672",
}

func filled(t *testing.T, run, name string) (words []string, blocked bool) {
	t.Helper()
	words, err := text.SplitCommand(run)
	if err != nil {
		t.Fatal(err)
	}
	var p plan.Plan
	words = fill(&p, words, map[string]string{"name": name, "vhost": "/", "host": "mq1"})
	return words, p.Blocked()
}

// The stand-in for ssh does what the real one does with its words: it joins them, and hands them to a shell.
func TestANameStaysOneWordThroughShells(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{"ssh": `shift; exec sh -c "$*"`, "show": `printf '<%s>' "$@"`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for run, want := range map[string]string{
		`./show {name} q={name}`:                  "<N><q=N>",
		`sh show {name}`:                          "<N>",
		`sh -c './show {name} {vhost}'`:           "<N></>",
		`sh -ec './show "in {name}!" | cat'`:      "<in N!>",
		`sh -c "./show 'x{name}' {name}"`:         "<xN><N>",
		`sh -c './show "$1"' sh {name}`:           "<N>",
		`./ssh {host} ./show {name} q={name}`:     "<N><q=N>",
		`./ssh {host} "./show '{name}' && true"`:  "<N>",
		`./ssh {host} ./show '"a' '{name}"' last`: "<a N><last>",
	} {
		for _, name := range awkward {
			words, blocked := filled(t, run, name)
			if blocked {
				t.Fatalf("%s is blocked for %q", run, name)
			}
			cmd := exec.Command(words[0], words[1:]...)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); string(out) != strings.ReplaceAll(want, "N", name) || err != nil {
				t.Errorf("%s for %q ran as %q, and gave %q, %v", run, name, words, out, err)
			}
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "made")); err == nil {
		t.Error("a name was run")
	}
}

func TestOnlyAPlainNameGoesWhereItCouldBeReadAgain(t *testing.T) {
	for _, run := range []string{
		`ssh {name} uptime`, `ssh jump ssh {host} show {name}`, `ssh {host} "sh -c 'show {name}'"`,
		`sh -c 'eval show {name}'`, `sh -c 'show "$(cat {name})"'`, "sh -c 'show `cat {name}`'", `sh -c 'show # {name}'`,
		`bash -o pipefail -c 'show {name}'`, `python3 -c 'print("{name}")'`, `rabbitmqctl eval '<<"{name}">>.'`,
		`su rabbitmq -c 'show {name}'`, `ssh {host} rabbitmqctl eval {name}`, `watch show {name}`,
		`watch sh -c 'show {name}'`, `sh -c 'ssh h show "$1"' sh {name}`,
	} {
		if _, blocked := filled(t, run, "a; b"); !blocked {
			t.Errorf("%s takes a name with shell syntax", run)
		}
		if words, blocked := filled(t, run, "orders.eu-1"); blocked ||
			!strings.Contains(text.Command(words...), "orders.eu-1") {
			t.Errorf("%s refuses a plain name: %q", run, words)
		}
	}
}

func TestANameNeverBecomesAnOption(t *testing.T) {
	for run, want := range map[string]bool{
		`show {name}`: true, `ssh {host} show {name}`: true, `sh -c 'show "{name}"'`: true,
		`sh -c 'show "$1"' sh {name}`: true,
		`show --queue={name}`:         false, `ssh {host} show --queue={name}`: false,
	} {
		if _, blocked := filled(t, run, "--force"); blocked != want {
			t.Errorf("%s: blocked is %v", run, blocked)
		}
	}
}
