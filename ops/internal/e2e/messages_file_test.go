package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp091 "github.com/rabbitmq/amqp091-go"
)

// fileResult is what save and restore print with --json.
type fileResult struct {
	Run             string
	Saved, Restored int
	Account         twinAccount
}

func fileResultOf(r warrenResult) (result fileResult) {
	r.t.Helper()
	r.decode(&result)
	return result
}

// fileOperator runs every command in the vhost, unasked.
func fileOperator(v *testVhost) *testWarren {
	return v.c.warren().with("--vhost", v.Name, "--yes", "--json")
}

// fileResume carries the operator's last run on, from another folder.
func fileResume(v *testVhost, w *testWarren) warrenResult {
	w.t.Helper()
	elsewhere := v.c.warren()
	elsewhere.Env = slices.Concat(w.environment(), elsewhere.Env)
	return elsewhere.run("resume", "--yes", "--json")
}

// fileNumbers reads the bodies of a file of numbered messages, as a developer's script would.
func fileNumbers(w *testWarren, name string) (numbers []int) {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Home, name))
	noError(w.t, err)
	for line := range bytes.Lines(content) {
		var m struct{ Body *string }
		if noError(w.t, json.Unmarshal(line, &m)); m.Body != nil {
			n, err := strconv.Atoi(*m.Body)
			noError(w.t, err)
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// fileOf is a file of the numbered messages 1 to n, some of which have further fields.
func fileOf(n int, fields map[int]string) string {
	var content strings.Builder
	fmt.Fprintf(&content, `{"warren":"messages","version":1,"count":%d}`+"\n", n)
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&content, `{%s"properties":{"message_id":"%d"},"encoding":"text","body":"%d"}`+"\n", fields[i], i, i)
	}
	return content.String()
}

func TestSaveAndRestoreKeepEveryField(t *testing.T) {
	t.Parallel()
	fileKeepsEveryField(t, v4, "quorum", false)
}

func fileKeepsEveryField(t *testing.T, version, kind string, peek bool) {
	v := sharedCluster(t, version).newVhost()
	for _, queue := range []string{"from", "twin"} {
		v.declare(queue, kind, nil)
		v.bind("in", "fanout", queue, "")
	}
	v.declare("to", kind, nil)
	v.declare("bystander", "classic", nil)
	v.publish("in", "order.\xff", amqp091.Publishing{
		Headers: amqp091.Table{
			"all": twinFieldValues, "$ref": amqp091.Table{"\xfe": uint16(2), "u32": uint32(1 << 31)},
			"odd": []any{math.MaxFloat64, float32(0.1), int64(math.MinInt64)}, "CC": []any{"bystander"},
		},
		ContentType: "text/plain", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 3, CorrelationId: "\xc3",
		ReplyTo: "r", Expiration: "3600000", MessageId: "m", Timestamp: time.Unix(1767323045000, 0), Type: "t",
		UserId: "guest", AppId: "a", Body: []byte{0, 1, 255},
	}, amqp091.Publishing{Priority: 3}, amqp091.Publishing{Priority: 3, Body: []byte("a private body\n")})

	w := fileOperator(v)
	save := w.with("--remove")
	if peek {
		save = w.withNodeCommand().with("--read-only")
	}
	saved := save.ok("save", "from", "all.jsonl").
		requireOutput("Saved 3 messages to " + filepath.Join(w.Home, "all.jsonl"))
	if a := fileResultOf(saved).Account; !peek && (a != twinAccount{Taken: 3, Arrived: 3} || v.depth("from") > 0) {
		t.Errorf("the account is %+v", a)
	}
	restored := fileResultOf(w.ok("restore", "~/all.jsonl", "--to-queue", "to"))
	if restored.Restored != 3 || (restored.Account != twinAccount{Taken: 3, Arrived: 3}) {
		t.Errorf("the result is %+v", restored)
	}

	ignored := cmpopts.IgnoreFields(amqp091.Delivery{}, "Acknowledger", "ConsumerTag", "Exchange")
	uncounted := cmpopts.IgnoreMapEntries(func(name string, _ any) bool { return name == "x-delivery-count" })
	if diff := cmp.Diff(v.consumeAll("twin"), v.consumeAll("to"), ignored, uncounted); diff != "" {
		t.Errorf("(-untouched +restored):\n%s", diff)
	}
	var exchanges []struct{ Name string }
	if v.c.get(apiPath("exchanges", v.Name), &exchanges); strings.Contains(fmt.Sprint(exchanges), "warren") {
		t.Errorf("an inlet is left among %v", exchanges)
	}
	if n := v.depth("bystander"); n > 0 {
		t.Errorf("CC sent %d copies", n)
	}
	for name, content := range readTree(t, w.Home) {
		if bytes.Contains(content, []byte("a private body")) != strings.HasSuffix(name, "all.jsonl") {
			t.Errorf("only the saved file must have the body; see %s", name)
		}
	}
}

func TestSaveCopiesTheChosenAndLeavesTheQueue(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	all, w := v.fill("from", 40), fileOperator(v)
	w.writeFile("taken", "mine")
	w.run("save", "from", "taken").requireExit(3).requireOutput("file-exists")
	w.run("save", "from", "new", "--read-only").requireExit(3).requireOutput("read-only")

	w.ok("save", "from", "head", "--limit", "5")
	requireEqual(t, "the head", fileNumbers(w, "head"), all[:5])
	v.awaitReady("from", 40)
	rest := v.consumeAll("from")
	moverRequireOrder(t, all, rest)
	moverRequireUntouched(t, rest[5:])

	v.fill("from", 40)
	w.ok("save", "from", "some", "--where", `body endsWith "7"`, "--limit", "3")
	requireEqual(t, "the chosen", fileNumbers(w, "some"), []int{7, 17, 27})
	v.awaitReady("from", 40)
	moverRequireOrder(t, all, v.consumeAll("from"))
}

func TestSaveReadsAStreamInReadOnlyMode(t *testing.T) {
	t.Parallel()
	fileReadsAStream(t, v4)
}

func fileReadsAStream(t *testing.T, version string) {
	v := sharedCluster(t, version).newVhost()
	v.declare("log", "stream", nil)
	v.fill("log", 30)
	w := fileOperator(v)
	w.ok("save", "log", "some", "--read-only", "--where", `body endsWith "7"`, "--limit", "2")
	requireEqual(t, "the chosen", fileNumbers(w, "some"), []int{7, 17})
	if content := readTree(t, w.Home)["some"]; bytes.Contains(content, []byte("x-stream-offset")) {
		t.Errorf("the file has a header that nobody published: %s", content)
	}
}

func TestSaveLosesNothingOnAFullDisk(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	all, w := v.fill("from", 1500), fileOperator(v)
	cmd := w.command("save", "from", "all", "--remove")
	// A bound on a file's size fails a write half way, as a full disk does.
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100 && exec "$@"`, "sh"}, cmd.Args...)
	if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("cannot be written: file too large")) {
		t.Fatalf("%v: %s", err, out)
	}
	kept := fileNumbers(w, "all")
	v.awaitReady("from", len(all)-len(kept))
	requireEqual(t, "the saved", kept, all[:len(kept)])

	file, err := os.OpenFile(filepath.Join(w.Home, "all"), os.O_WRONLY|os.O_APPEND, 0)
	noError(t, err)
	_, err = file.WriteString(`{"exchange":"","rout`) // as a kill leaves it
	noError(t, err)
	noError(t, file.Close())
	result := fileResultOf(fileResume(v, w).requireExit(0))
	if result.Saved != len(all) || result.Account.Arrived != len(all) {
		t.Errorf("the result is %+v", result)
	}
	requireEqual(t, "the saved", fileNumbers(w, "all"), all)
}

func TestRestoreChecksFirstAndStopsCleanly(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("to", "classic", nil)
	v.declare("small", "classic", amqp091.Table{"x-max-length": 10})
	w, content := fileOperator(v), fileOf(60, nil)
	w.writeFile("cut", content[:len(content)-5])
	w.run("restore", "cut", "--to-queue", "to").requireExit(2).requireOutput("line 61: it ends in the middle")
	w.writeFile("all", content)
	w.run("restore", "all", "--to-queue", "small").requireExit(3).requireOutput("destination-drops")

	v.declare("full", "classic", amqp091.Table{"x-max-length": 40, "x-overflow": "reject-publish"})
	w.run("restore", "all", "--to-queue", "full").requireExit(1).requireOutput("length limit", "the other 20 messages")
	got := v.consumeAll("full")
	w.writeFile("all", fileOf(60, map[int]string{50: `"routing_key":"k",`}))
	fileResume(v, w).requireOutput("has changed since it was checked")
	w.writeFile("all", content)
	fileResume(v, w).requireExit(0).requireOutput("Restored 60 of 60 messages")
	moverRequireOrder(t, numbersUpTo(60), slices.Concat(got, v.consumeAll("full")))

	w.writeFile("few", fileOf(6, nil))
	slow := w.start("restore", "few", "--to-queue", "to", "--rate", "5")
	moveAwaitReady(v, "to", 1)
	slow.signal(syscall.SIGINT)
	slow.wait()
	fileResume(v, w).requireExit(0)
	moverRequireOrder(t, numbersUpTo(6), v.consumeAll("to"))
}

func TestRestoreNamesWhatTheBrokerRefuses(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("to", "classic", nil)
	// With these, a message's frame has exactly as many bytes as the broker allows, or one more.
	padded := func(extra int) string {
		return `"routing_key":"to","headers":{"a":[1,{"b":null}],"p":"` + strings.Repeat("x", 131072-59+extra) + `"},`
	}
	w := fileOperator(v)
	w.writeFile("all", fileOf(6, map[int]string{
		2: padded(1), 3: padded(0), 4: padded(1), 6: `"headers":{"a":[{"$float32":"NaN"}]},`,
	}))
	r := w.run("restore", "all", "--to-queue", "to").requireExit(1).
		requireOutput("lines 3 and 5: ", "a frame of 131073 bytes", "line 7: ", "3 messages were refused")
	if a := fileResultOf(r).Account; (a != twinAccount{Taken: 3, Arrived: 3, Left: 3}) {
		t.Errorf("the account is %+v", a)
	}
	moverRequireOrder(t, []int{1, 3, 5}, v.consumeAll("to"))
}

func TestPurgeAndDeleteSaveFirst(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	v.bind("in", "fanout", "from", "")
	all, w := v.fill("from", 20), fileOperator(v)
	w.ok("purge", "from", "--where", `body == "1"`, "--save", "one")
	requireEqual(t, "the purged", fileNumbers(w, "one"), all[:1])
	v.awaitReady("from", 19)
	w.run("delete-queue", "from", "--save", "one").requireExit(3).requireOutput("file-exists")
	w.ok("delete-queue", "from", "--save", "rest")
	requireEqual(t, "the rest", fileNumbers(w, "rest"), all[1:])
	if v.c.exists(apiPath("queues", v.Name, "from")) {
		t.Error("the queue is still there")
	}
}
