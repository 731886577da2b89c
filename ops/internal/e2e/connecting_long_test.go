//go:build long

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/warren/warren/ops/lab"
)

func TestOlderReleasesCanBeWatchedAndSayWhatTheyLack(t *testing.T) {
	for _, version := range []string{"3.10.8", "3.12.13", "4.1.3"} {
		t.Run(version, func(t *testing.T) {
			c := ownCluster(t, lab.Spec{Version: version, Size: 3})
			n, v, w := c.Nodes, c.newVhost(), c.warren().withNodeCommand()
			v.declare("orders", "quorum", nil)
			v.fill("orders", 5)
			eventually(t, "members and counts", func() error {
				var queues []struct {
					Leader   string
					Members  []string
					Messages int
				}
				r := w.ok("queues", "--json")
				if r.decode(&queues); len(queues) != 1 || len(queues[0].Members) != 3 || queues[0].Leader == "" ||
					queues[0].Messages != 5 {
					return errors.New(r.Stdout)
				}
				return nil
			})
			w.ok("nodes").requireOutput(version)
			w.ok("status")
			w.ok("policies")
			w.ok("ok-to-stop", n[2].Name)
			if version == "3.10.8" {
				requireBlock(t, w.run("grow", n[0].Name, "--yes", "--json"), "unsupported-version")
				requireBlock(t, w.run("drain", n[2].Name, "--yes", "--json"), "unsupported-version")
				return
			}
			w.ok("drain", n[2].Name, "--yes")
			w.ok("revive", n[2].Name, "--yes")
			w.ok("shrink", n[2].Name, "--yes", "--accept", "group-too-small", "--accept", "catch-up-unknown")
			requireMembers(t, v, "orders", n[:2]...)
			w.ok("grow", n[2].Name, "--yes")
			requireMembers(t, v, "orders", n...)
		})
	}
}

func TestAFrozenNodeHoldsNoCommandUp(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		n, v, w := c.Nodes, c.newVhost(), c.warren().withNodeCommand()
		v.declareQuorumOn("orders", n[1], n[0], n[2])
		c.freeze(n[0]) // warren's first endpoint
		w.ok("queues").requireOutput("orders")
		w.run("drain", n[1].Name, "--yes").requireExit(3)
		w.run("delete-member", "orders", n[2].Name, "-p", v.Name, "--yes", "--accept", "group-too-small").requireExit(3)
		c.thaw(n[0])
		requireMembers(t, v, "orders", n[:3]...)
	})
}

func TestAPasswordChangedMidSessionIsReadAgain(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), newWarren(t)
	user, password := v.newUser("monitoring")
	file := w.writeFile("password", password)
	w.ok("context", "add", "prod", "--url", strings.Replace(c.Nodes[0].URL(), "guest:guest", user, 1),
		"--password-file", file)
	console := w.onTerminal().see("Overview")

	c.put(apiPath("users", user), object{"password": "changed", "tags": "monitoring"})
	console.see("turned down the login")
	noError(t, os.WriteFile(file, []byte("changed\n"), 0o600))
	v.declare("after-the-change", "classic", nil)
	console.send("2").send("/after-the\r").see("after-the-change").send("q").requireRestored()
}
