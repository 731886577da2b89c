package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warren/warren/ops/text"
)

type logLine struct{ Time, Level, Message string }

// logOn has a node write lines, each given as a level and a message.
func logOn(c *testCluster, pairs ...string) {
	c.t.Helper()
	var calls []string
	for pair := range slices.Chunk(pairs, 2) {
		calls = append(calls, fmt.Sprintf(`logger:%s("~ts", [%s])`, pair[0], text.ErlangBinary(pair[1])))
	}
	c.eval(strings.Join(calls, ", ") + ".")
	eventually(c.t, "the lines to be written", func() error {
		if last := pairs[len(pairs)-1]; !strings.Contains(c.Nodes[0].Log(20000), last) {
			return fmt.Errorf("%q is not there", last)
		}
		return nil
	})
}

func TestLogsAreFilteredRedactedAndFollowed(t *testing.T) {
	t.Parallel()
	logsAreFilteredRedactedAndFollowed(t, sharedCluster(t, v4))
}

func logsAreFilteredRedactedAndFollowed(t *testing.T, c *testCluster) {
	w, mark := c.warren().withNodeCommand().with("--read-only"), uniqueName("mark")
	logOn(c, "error", mark+" first", "notice", mark+" mild", "warning", mark+" amqp://app:hunter2@mq",
		"error", mark+" \x1b[2J {password,<<\"hunter2\">>}")

	p := w.start("logs", c.nodeName(0), "--grep", strings.ToUpper(mark), "--level", "warning", "-n", "2", "-f", "--json")
	p.awaitOutput("{password,***}")
	logOn(c, "notice", mark+" mild again", "critical", mark+" last")
	p.awaitOutput(mark + " last")
	p.signal(syscall.SIGINT)
	p.wait()
	var got []string
	for document := range strings.Lines(p.stdout.String()) {
		var l logLine
		noError(t, json.Unmarshal([]byte(document), &l))
		got = append(got, l.Level+" "+l.Message)
	}
	if len(got) != 3 || got[0] != "warning "+mark+" amqp://app:***@mq" || got[2] != "critical "+mark+" last" {
		t.Errorf("followed %q", got)
	}

	printed := w.ok("logs", c.nodeName(0), "--grep", mark).
		requireOutput("[notice] <", mark+" first", mark+" mild again").String()
	if strings.Contains(printed, "\x1b") || strings.Contains(printed, "hunter2") {
		t.Errorf("printed %q", printed)
	}
	w.run("logs", c.nodeName(0), "--grep", "(").requireExit(2)
	c.warren().run("logs", c.nodeName(0)).requireExit(2).requireOutput("needs a node command")
}
