package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// abandonDeclaration hangs up on a quorum queue's declaration until that leaves one with no member running.
func (v *testVhost) abandonDeclaration(queue string) {
	path := apiPath("queues", v.Name, queue)
	for range 2000 {
		request, err := http.NewRequest(http.MethodPut, v.c.Nodes[0].URL()+"/api/"+path,
			strings.NewReader(`{"durable":true,"arguments":{"x-queue-type":"quorum"}}`))
		noError(v.c.t, err)
		request.SetBasicAuth(lab.User, lab.Password)
		request.Header.Set("Content-Type", "application/json")
		conn, err := net.Dial("tcp", request.URL.Host)
		noError(v.c.t, err)
		noError(v.c.t, request.Write(conn))
		time.Sleep(rand.N(5 * time.Millisecond)) // where the hang-up lands
		noError(v.c.t, conn.Close())
		var members []struct {
			State string `json:"Raft State"`
		}
		started := retryUntil(300*time.Millisecond, func() error {
			if v.c.call(http.MethodGet, apiPath("queues", "quorum", v.Name, queue, "status"), nil, &members) == nil &&
				members[0].State == "noproc" {
				return errors.New("not yet")
			}
			return nil
		})
		if started != nil {
			return
		}
		_ = v.c.call(http.MethodDelete, path, nil, nil) // it may not have got that far
	}
	v.c.t.Fatal("the broker finished every declaration")
}

func TestAQueueWhoseDeclarationWasCutOffIsNeverBoundAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	v := migrateShop(sharedCluster(t, v4).newVhost())
	sent := v.fill("orders", 20)
	trap := newTrap(t, v.c.Nodes[0], http.MethodPut, "/orders.v2")
	w := newWarren(t).with("--url", trap.URL, "--yes")
	migrating := []string{"migrate", "queue", "orders", "--vhost", v.Name, "--to-queue", "orders.v2"}
	trap.await(w.start(migrating...)).kill()
	v.abandonDeclaration("orders.v2")

	v.c.warren().run(append(migrating, "--yes")...).requireOutput("has no running member")
	migrateRequireBindings(v, "shop order.* orders")
	w.ok("resume")
	migrateRequireBindings(v, "shop order.* orders.v2")
	migrateRequireOnce(t, sent, v.consumeAll("orders.v2"))
}

func TestAQueueWhoseDeclarationWasCutOffIsRolledBackAndRetired(t *testing.T) {
	t.Parallel()
	v := migrateShop(sharedCluster(t, v4).newVhost())
	sent := v.fill("orders", 20)
	trap := newTrap(t, v.c.Nodes[0], http.MethodPut, "/orders.v2")
	w := newWarren(t).with("--url", trap.URL, "--yes")
	trap.await(w.start("migrate", "queue", "orders", "--vhost", v.Name, "--to-queue", "orders.v2")).kill()
	v.abandonDeclaration("orders.v2")

	id, _ := drNewestRun(w)
	w.ok("rollback", id)
	retiring := []string{"migrate", "retire", "orders", "--vhost", v.Name, "--new-side", "--retention", "0s"}
	w.run(retiring...).requireOutput("has no running member", "delete the queue")
	w.ok("delete-queue", "orders.v2", "--vhost", v.Name)
	w.ok(retiring...)
	if v.c.exists(apiPath("queues", v.Name, "orders.v2")) {
		t.Error("the broker still lists the new queue")
	}
	migrateRequireBindings(v, "shop order.* orders")
	migrateRequireOnce(t, sent, v.consumeAll("orders"))
}

func TestShovelsAreReadWhenTheBrokerCannotWriteAReason(t *testing.T) {
	t.Parallel()
	v := secondCluster(t, v4).newVhostNamed(uniqueName("café"))
	v.abandonDeclaration("source")
	v.c.put(apiPath("parameters", "shovel", v.Name, "failing"), object{"value": object{
		"src-uri": "amqp:///" + apiPath(v.Name), "src-queue": "source", "src-predeclared": true,
		"dest-uri": "amqp:///" + apiPath(v.Name), "dest-queue": "sink", "reconnect-delay": 60,
	}})
	eventually(t, "warren to read a listing that fails", func() error {
		recorded := v.c.warren().ok("snapshot", "--vhost", v.Name).Stdout
		if v.c.call(http.MethodGet, "shovels", nil, &[]object{}) == nil || !strings.Contains(recorded, `"terminated"`) {
			return fmt.Errorf("the broker's listing works, or the shovel is not in %s", recorded)
		}
		return nil
	})
}
