package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMistakesInACommandAreNamed(t *testing.T) {
	for table, want := range map[string]string{
		`run = "x"`:                                           "[commands.c]: it has no kind; choose from cluster",
		`kind = "queues"|run = "x"`:                           `did you mean "queue"?`,
		`kind = "queue"`:                                      "nothing to run",
		`kind = "queue"|command = "x"`:                        `"commands.c.command" is not a setting`,
		`kind = "queue"|run = "x 'y"`:                         "close its quotes",
		`kind = "queue"|run = "x > y"`:                        "no shell runs the command",
		`kind = "queue"|run = "x {naame}"`:                    `did you mean "name"?`,
		`kind = "node"|run = "x {vhost}"`:                     "{vhost} stands for nothing in a command for a node",
		`kind = "queue"|run = "{name}"`:                       "could choose what runs",
		`kind = "queue"|run = "x"|timeout = "30"`:             "with a unit",
		`kind = "queue"|run = "curl http://me:hunter2@h/{x}"`: "holds a password",
	} {
		err := new(File).parse([]byte("[commands.c]\n" + strings.ReplaceAll(table, "|", "\n")))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", table, err, want)
		}
	}
}

func TestAddingAContextKeepsTheCommands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	written := "version = 1\n[commands.c]\nkind = \"node\"\nrun = \"jq '{{name}}' {host}\"\ntimeout = \"5m\"\n"
	if err := os.WriteFile(path, []byte(written), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Load(path)
	if err == nil {
		err = file.Add("prod", Context{URL: "http://mq1:15672"})
	}
	if err != nil {
		t.Fatal(err)
	}
	if file, err = Load(path); err != nil || file.Current != "prod" || file.Commands["c"].Limit() != 5*time.Minute {
		t.Errorf("got %+v, %v", file, err)
	}
}
