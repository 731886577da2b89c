package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

// auditImport imports a cluster's file into a new vhost in the place of "/". It returns the broker's refusal, if any.
func auditImport(c *testCluster, file string) (*testVhost, error) {
	v := c.newVhost()
	return v, c.call("POST", "definitions", json.RawMessage(strings.ReplaceAll(file, `"/"`, `"`+v.Name+`"`)), nil)
}

// auditConvertAndImport requires that what convert writes imports.
func auditConvertAndImport(t *testing.T, c *testCluster, file string) (*testVhost, warrenResult) {
	t.Helper()
	w := newWarren(t)
	w.Stdin = file
	converted := w.run("convert", "-", "--target", v4)
	v, err := auditImport(c, converted.Stdout)
	if err != nil || !json.Valid([]byte(converted.Stdout)) {
		t.Fatalf("%v, importing\n%s", err, converted)
	}
	return v, converted
}

func auditCase(t *testing.T, name string) string {
	data, err := os.ReadFile("../subject/audit/testdata/cases/" + name + ".json")
	noError(t, err)
	return string(data)
}

// auditDeclare declares a queue as a client does that knows nothing of types.
func (v *testVhost) auditDeclare(name string, arguments amqp091.Table) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
}

func TestConvertedCasesImport(t *testing.T) {
	t.Parallel()
	c := mixedCluster(t, v4)
	for name, queue := range map[string]string{
		"three-hashes": "audit", "old-source-route": "jobs", "kafka-hash-exchange": "w1",
		"kafka-work-queue-with-ttl": "order-worker",
	} {
		v, converted := auditConvertAndImport(t, c, auditCase(t, name))
		if converted.requireExit(0); !c.exists(apiPath("queues", v.Name, queue)) {
			t.Errorf("%s made no queue %s", name, queue)
		}
	}

	if _, err := auditImport(c, strings.Replace(auditCase(t, "quoted-numbers"), `"ha-mode": "all", `, "", 1)); err == nil {
		t.Error("the broker takes numbers in quotes")
	}
	v, converted := auditConvertAndImport(t, c, auditCase(t, "quoted-numbers"))
	converted.requireExit(0).requireOutput("line 2, column 136")
	v.auditDeclare("orders", amqp091.Table{"x-max-length": 1000}) // as its client always has
	v.auditAwaitDefinitions(map[string]cluster.Table{"orders": {"message-ttl": 60000}})
}

func TestConvertedPoliciesServeQueuesThatAreDeclaredLater(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, converted := auditConvertAndImport(t, c, auditCase(t, "policy-only"))
	converted.requireExit(0).requireOutput("single copies")
	if v.auditDeclare("later", nil); v.queue("later").Type != "quorum" {
		t.Errorf("a client's queue is %+v", v.queue("later"))
	}

	v, converted = auditConvertAndImport(t, c, `{"vhosts": [{"name": "/"}], "policies": [
		{"vhost": "/", "name": "ha", "pattern": ".*",
			"definition": {"ha-mode": "all", "queue-mode": "lazy", "max-length": 7}},
		{"vhost": "/", "name": "bare", "pattern": "^keep", "priority": 1, "definition": {"ha-mode": "all"}},
		{"vhost": "/", "name": "mail", "pattern": "^mail", "priority": 2, "apply-to": "classic_queues",
			"definition": {"message-ttl": 9000}}]}`)
	converted.requireExit(0)
	want := map[string]cluster.Table{
		"orders": {"max-length": 7}, "keep.1": {"queue-version": 2}, "mail.1": {"message-ttl": 9000},
	}
	for name := range want {
		if v.auditDeclare(name, nil); v.queue(name).Type != "quorum" {
			t.Errorf("%s is %+v", name, v.queue(name))
		}
	}
	v.auditAwaitDefinitions(want)
}

// auditAgreesWithImport requires that the audit blocks a file just when the broker refuses it,
// and that convert mends it.
func auditAgreesWithImport(t *testing.T, c *testCluster, sections string) {
	t.Helper()
	file := `{"vhosts": [{"name": "/"}], ` + sections + `}`
	w := newWarren(t)
	w.Stdin = file
	audit := w.run("audit", "-", "--target", v4)
	v, refusal := auditImport(c, file)
	c.delete(apiPath("vhosts", v.Name))
	if want := map[bool]int{true: 0, false: 3}[refusal == nil]; audit.Code != want {
		t.Errorf("%s\nthe broker says %v, and the audit\n%s", sections, refusal, audit)
	}
	if refusal != nil {
		v, _ = auditConvertAndImport(t, c, file)
		c.delete(apiPath("vhosts", v.Name))
	}
}

func auditQueue(rest string) string {
	return fmt.Sprintf(`"queues": [{"vhost": "/", "name": "q", %s}]`, rest)
}

func auditPolicy(rest string) string {
	return fmt.Sprintf(`"policies": [{"vhost": "/", "name": "p", "pattern": "", %s}]`, rest)
}

func auditBinding(queue, rest string) string {
	return fmt.Sprintf(`"queues": [{"vhost": "/", "name": %q}], "bindings": [{"vhost": "/", "destination": %[1]q, %s}]`,
		queue, rest)
}

func TestAuditBlocksTheFilesThatAnImportRefuses(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	for _, sections := range []string{
		auditPolicy(`"definition": {"message-ttl": 60000.0}`),
		auditPolicy(`"priority": 1.0, "definition": {"message-ttl": 60000}`),
		auditQueue(`"durable": "true", "arguments": {"x-delivery-limit": 5}`),
		auditBinding("q", `"source": "nowhere", "destination_type": "queue", "routing_key": ""`),
	} {
		auditAgreesWithImport(t, c, sections)
	}
}

func TestAuditNamesTheClientWhoseFramesAreTooSmall(t *testing.T) {
	t.Parallel()
	dial := func(v *testVhost, name string, size int) error {
		conn, err := amqp091.DialConfig(v.amqpURL(), amqp091.Config{
			FrameSize: size, Properties: amqp091.Table{"connection_name": name},
		})
		if err == nil {
			t.Cleanup(func() { hangUp(conn) })
		}
		return err
	}
	if next := sharedCluster(t, v4).newVhost(); dial(next, "old", 4096) == nil || dial(next, "new", 8192) != nil {
		t.Error("4.x should refuse a frame_max of 4096, and take 8192")
	}
	v := sharedCluster(t, v3).newVhost()
	noError(t, dial(v, "new", 8192))
	noError(t, dial(v, "old", 4096))
	eventually(t, "the audit to name the one client", func() error {
		var named []string
		for _, f := range auditOf(v.c.warren(), "--vhost", v.Name).Findings {
			if f.Rule == "C4" {
				named = append(named, f.Client.Name)
			}
		}
		if len(named) != 1 || named[0] != "old" {
			return fmt.Errorf("it names %q", named)
		}
		return nil
	})
}

func TestAnImportSkipsAQueueWithAReservedNameAndWarrenSaysSo(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, converted := auditConvertAndImport(t, c, `{"vhosts": [{"name": "/"}],
		"queues": [{"vhost": "/", "name": "amq.x"}, {"vhost": "/", "name": "next"}]}`)
	converted.requireOutput(`an import skips the queue "amq.x"`)
	if c.exists(apiPath("queues", v.Name, "amq.x")) || !c.exists(apiPath("queues", v.Name, "next")) {
		t.Error("the import should skip amq.x, and go on")
	}
	auditAgreesWithImport(t, c,
		auditBinding("amq.x", `"source": "amq.topic", "destination_type": "queue", "routing_key": ""`))
}

func TestConvertExits3WhereRefusedMessagesAreNoLongerDeadLettered(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	for exchange, code := range map[string]int{`, "dead-letter-exchange": "amq.fanout"`: 3, "": 0} {
		v, converted := auditConvertAndImport(t, c, `{"vhosts": [{"name": "/"}], `+auditQueue(`"durable": true`)+", "+
			auditPolicy(`"definition": {"ha-mode": "all", "max-length": 1, "overflow": "reject-publish-dlx"`+exchange+"}")+"}")
		want := cluster.Table{"max-length": 1, "overflow": "reject-publish"}
		if converted.requireExit(code); code == 3 {
			converted.requireOutput(`overflow "reject-publish-dlx" becomes "reject-publish"`)
			want["dead-letter-exchange"] = "amq.fanout"
		}
		v.auditAwaitDefinitions(map[string]cluster.Table{"q": want})
	}
}
