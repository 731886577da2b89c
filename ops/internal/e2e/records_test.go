package e2e

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"testing"

	"github.com/warren/warren/ops/lab"
)

func storedRecord(c *testCluster, name string) object {
	c.t.Helper()
	var parameter struct{ Value object }
	c.get(apiPath("global-parameters", name), &parameter)
	return parameter.Value
}

// damageRecord changes one field, and returns a check that the record is still as it left it.
func damageRecord(c *testCluster, name string, value object, field string, wrong any) (requireUntouched func()) {
	c.t.Helper()
	value[field] = wrong
	c.put(apiPath("global-parameters", name), object{"value": value})
	before := storedRecord(c, name)
	return func() {
		c.t.Helper()
		if after := storedRecord(c, name); !reflect.DeepEqual(before, after) {
			c.t.Fatalf("%s was %v, and is %v", name, before, after)
		}
	}
}

// The cluster is the test's own, since such records would block other tests.
func TestAnUnreadableRecordBlocksWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4})

	t.Run("of each kind", func(t *testing.T) {
		v, w := c.newVhost(), c.warren()
		v.declare("from", "classic", nil)
		v.declare("to", "quorum", nil)
		v.bind("events", "direct", "to", "key")
		v.fill("from", 3)
		follower := sha256.Sum256([]byte(v.Name + "\x00from"))
		for name, command := range map[string][]string{
			fmt.Sprintf("warren.follower.%x", follower[:8]): {"move", "from", "--to-queue", "to", "--vhost", v.Name},
			"warren.migration.0123456789abcdef":             {"migrate", "queue", "from", "--in-place", "--vhost", v.Name},
			"warren.kafka.move.01234567":                    {"kafka", "rollback", "events", "--vhost", v.Name},
			"warren.kafka.cut.01234567":                     {"kafka", "retire", "events", "--vhost", v.Name},
			"warren.run.20300102-030405-abcd": {"drain", c.nodeName(0), "--node-command", labNodeCommand(t),
				"--accept", "last-node"},
		} {
			for version, cause := range map[any]string{2: "newer warren", "one": "damaged"} {
				requireUntouched := damageRecord(c, name, object{}, "version", version)
				w.run(append(command, "--yes", "--json")...).requireExit(3).requireOutput("unreadable-record", name, cause)
				w.run("status", "--json").requireOutput(name, cause)
				requireUntouched()
			}
			c.delete(apiPath("global-parameters", name))
		}
		drRequireNumbers(t, "the queue", numbersOf(t, v.consumeAll("from")), numbersUpTo(3))
	})

	t.Run("but a failover can accept it", func(t *testing.T) {
		p := newDRPair(t, sharedCluster(t, v3), c, "orders")
		p.w.ok("dr", "protect", "orders", "--yes")
		pair, fence := "warren.dr."+p.b.Name, "warren.dr-fence."+p.user
		requirePair := damageRecord(c, pair, storedRecord(c, pair), "serial", "1")
		requireFence := damageRecord(c, fence, storedRecord(c, fence), "limit", "none")
		p.w.run("dr", "status", "--json").requireExit(3).requireOutput(pair, "serial has the wrong type", fence)
		for _, verb := range []string{"protect", "unprotect", "switchover", "failback", "fence", "unfence", "failover"} {
			p.w.run("dr", verb, "--yes", "--json", "--accept", "primary-healthy").requireExit(3).
				requireOutput("unreadable-record")
		}
		p.requireServing(p.a, p.b)

		p.w.ok("dr", "failover", "--yes", "--accept", "primary-healthy", "--accept", "unreadable-record")
		p.requireServing(p.b, p.a)
		requirePair()
		requireFence()
		c.delete(apiPath("global-parameters", pair))
		c.delete(apiPath("global-parameters", fence))
		p.w.ok("dr", "failover", "--yes")
		if role := storedRecord(c, pair)["role"]; role != "primary" {
			t.Fatalf("the promoted cluster has the role %v", role)
		}
		p.requireServing(p.b, p.a)
	})
}
