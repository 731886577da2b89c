package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// secretMark is in every secret of these tests. The address beside it is never dialled.
const (
	secretMark = "hunter2"
	secretURL  = "amqp://app:" + secretMark + "@mq.invalid/shop"
)

func secretTable() amqp091.Table {
	return amqp091.Table{"x-api-key": "a " + secretMark, "x-origin": secretURL,
		"x-app": amqp091.Table{"password": secretMark, "team": "shop"}}
}

// secretShop has a secret wherever an operator or a declaration can put one.
func secretShop(c *testCluster) *testVhost {
	v := c.newVhost()
	migrateForget(v)
	c.put(apiPath("vhosts", v.Name), object{"description": "fed by " + secretURL})
	v.setPolicy("dead", "^orders$", object{"dead-letter-exchange": "amq.fanout", "dead-letter-routing-key": secretURL})
	v.declare("orders", "classic", secretTable())
	v.withChannel(func(ch *amqp091.Channel) error {
		if err := ch.ExchangeDeclare("shop", "headers", true, false, false, false, secretTable()); err != nil {
			return err
		}
		return ch.QueueBind("orders", "", "shop", false, amqp091.Table{"token": secretMark})
	})
	return v
}

func requireNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if at := strings.Index(text, secretMark); at >= 0 {
		t.Errorf("%s shows a secret: …%s…", where, text[max(at-100, 0):min(at+40, len(text))])
	}
}

func requireNoSecretInFiles(t *testing.T, w *testWarren) {
	t.Helper()
	noError(t, filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		requireNoSecret(t, path, string(data))
		return err
	}))
}

func TestSecretsThatTheBrokerHoldsAreNeverShown(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := secretShop(c)
	v.fill("orders", 3)
	conn, err := amqp091.DialConfig(v.amqpURL(),
		amqp091.Config{Properties: amqp091.Table{"connection_name": secretURL, "product": "app token=" + secretMark}})
	noError(t, err)
	t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(t, err)
	_, err = ch.Consume("orders", "secret="+secretMark, false, false, false, false, secretTable())
	noError(t, err)
	w := c.warren().with("--debug-log", "debug.log")
	eventually(t, "warren to see the client", func() error {
		return missingFrom(w.run("clients", "--vhost", v.Name, "--json").Stdout, "mq.invalid", `"orders"`)
	})

	in := " --vhost " + v.Name
	for command, shows := range map[string]string{
		"clients" + in: "mq.invalid", "why orders" + in: "orders", "queues" + in: "orders", "policies" + in: "dead",
		"audit" + in:                           v.Name,
		"kafka plan --write-map map.toml" + in: "orders", "snapshot" + in: "x-api-key",
		"migrate queue orders --to-queue next --dry-run" + in: "x-api-key", "delete-queue orders --dry-run" + in: "orders",
		"migrate vhost " + v.Name + " " + v.Name + "-next --dry-run": "orders",
	} {
		for _, format := range []string{"", " --json"} {
			_ = os.Remove(filepath.Join(w.Home, "map.toml"))
			result := w.run(strings.Fields(command + format)...)
			if requireNoSecret(t, command+format, result.Stdout+result.Stderr); format != "" &&
				(!json.Valid([]byte(result.Stdout)) || !strings.Contains(result.Stdout, shows)) {
				t.Errorf("want JSON with %q from %s", shows, result)
			}
		}
	}
	requireNoSecret(t, "the audit in Markdown", w.run("audit", "--vhost", v.Name, "--markdown").requireOutput("# ").Stdout)
	requireNoSecret(t, "the Kafka plan in Markdown",
		w.ok("kafka", "plan", "--vhost", v.Name, "--markdown", "--write-map", "shared.toml").
			requireOutput("headers match").Stdout)
	w.ok("snapshot", "saved.json", "--vhost", v.Name)
	requireNoSecretInFiles(t, w)

	console := w.onTerminal().see("Overview")
	console.send("2/" + v.Name + "\r").see("orders classic").send("\r").see("Members").
		seeBelow("Consumers").seeBelow("x-api-key=")
	console.send("\x03").requireRestored()
	requireNoSecret(t, "the console", console.output())
}

func TestSecretArgumentsSurviveAResumeAndARollbackWithoutReachingTheJournal(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := secretShop(c)
	sent := v.fill("orders", 20)
	requireWhole := func(kind string) {
		t.Helper()
		q := v.queue("orders")
		for key, value := range secretTable() {
			got, _ := json.Marshal(q.Arguments[key])
			if want, _ := json.Marshal(value); string(got) != string(want) || q.Type != kind {
				t.Fatalf("the %s queue has %s=%s, want a %s queue with %s", q.Type, key, got, kind, want)
			}
		}
		message := numbered(len(sent) + 1)
		message.Headers = amqp091.Table{"token": secretMark}
		v.publish("shop", "", message)
		sent = append(sent, len(sent)+1)
	}

	// Killed with the queue deleted, when only warren still knows its arguments.
	trap := newTrap(t, c.Nodes[0], http.MethodPut, "/"+v.Name+"/orders")
	w := c.warren().with("--debug-log", "debug.log")
	killed := trap.await(w.with("--url", trap.URL).start(migrateInPlaceCommand("queue", v)...)).kill()
	requireNoSecret(t, "the migration", killed.String())
	var runs []struct{ ID string }
	w.ok("runs", "--json").decode(&runs)
	id := runs[0].ID
	requireNoSecretInFiles(t, w)

	key := filepath.Join(w.Home, ".local", "state", "warren", "journal.key")
	noError(t, os.Rename(key, key+".away"))
	w.run("resume", id, "--yes").requireExit(3).requireOutput("journal.key")
	noError(t, os.Rename(key+".away", key))
	requireNoSecret(t, "the resumed run", w.ok("resume", id, "--yes", "--json").String())
	requireWhole("quorum")

	var deleted struct{ Run string }
	w.ok("delete-queue", "orders", "--vhost", v.Name, "--aside", "kept", "--yes", "--json").decode(&deleted)
	requireNoSecret(t, "the rollback", w.ok("rollback", deleted.Run, "--yes").String())
	requireWhole("quorum")
	requireAllFound(t, sent, v.consumeAll("kept"), v.consumeAll("orders"))

	for _, format := range [][]string{{}, {"--json"}, {"--markdown"}} {
		requireNoSecret(t, "the run", w.ok(append([]string{"runs", id}, format...)...).Stdout)
	}
	requireNoSecretInFiles(t, w)
}

func missingFrom(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("%q is not in\n%s", text, output)
		}
	}
	return nil
}
