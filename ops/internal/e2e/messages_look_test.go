package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/slice"
)

// lookJSON is what `messages --json` prints, whether it looked or not.
type lookJSON struct {
	Method, Outcome   string
	Examined, Matched int
	Of                *int
	Notes             []string
	Messages          []struct {
		Position, Size       int
		Mark, Body, Encoding string
		Origin, Reason, Note string
		Truncated            bool
	}
	Groups []struct {
		Value any
		Count int
	}
}

func (w *testWarren) look(v *testVhost, queue string, flags ...string) (l lookJSON) {
	w.t.Helper()
	w.ok(append([]string{"messages", queue, "--vhost", v.Name, "--json"}, flags...)...).decode(&l)
	return l
}

// numbers are the bodies of numbered messages.
func (l lookJSON) numbers() (numbers []int) {
	for _, m := range l.Messages {
		n, _ := strconv.Atoi(m.Body)
		numbers = append(numbers, n)
	}
	return numbers
}

func lookInProcess(t *testing.T, conn *run.Conn, v *testVhost, queue string, query inspect.Query) *inspect.Look {
	t.Helper()
	q, err := conn.Broker.Queue(t.Context(), cluster.QueueID{Vhost: v.Name, Name: queue})
	noError(t, err)
	look, err := inspect.Read(t.Context(), conn, &q, query)
	noError(t, err)
	return look
}

func freshDelivery(d amqp091.Delivery) *amqp.Message {
	return mover.Fresh(&amqp.Message{From: amqp.Route{Exchange: d.Exchange, Key: d.RoutingKey}, Content: amqp.Content{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}})
}

// requireSameAsDelivered empties the queue.
func requireSameAsDelivered(t *testing.T, v *testVhost, look *inspect.Look) {
	t.Helper()
	deliveries, marker := v.consumeAll(look.Queue.Name), inspect.Marker{}
	if len(deliveries) != len(look.Messages) || !look.Whole() {
		t.Fatalf("%d were delivered, and %d of %v seen: %v", len(deliveries), len(look.Messages), look.Of, look.Notes)
	}
	for i, d := range deliveries {
		seen, want := look.Messages[i], freshDelivery(d)
		if !bytes.Equal(seen.Body, want.Body) || seen.Mark != marker.Mark(want) || seen.Position != int64(i+1) {
			t.Errorf("message %d has another body, mark or position", i+1)
		}
		got := seen.Content
		if got.Body, want.Body = nil, nil; len(got.Headers)+len(want.Headers) == 0 {
			got.Headers = want.Headers
		}
		if !reflect.DeepEqual(got, want.Content) || seen.From != want.From || seen.Redelivered != d.Redelivered {
			t.Errorf("message %d was seen as\n%#v, and delivered as\n%#v", i+1, seen.Message, want)
		}
	}
}

func TestAPeekSeesWhatADeliveryGives(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, began := c.newVhost(), time.Now().Truncate(time.Millisecond)
		const name = `déad">>). '1`
		v.declare(name, "quorum", amqp091.Table{"x-delivery-limit": 5})
		v.bind("in", "fanout", name, "")
		v.declare("work", "classic", amqp091.Table{
			"x-max-length": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": name,
		})
		fields := amqp091.Table{
			"bool": true, "int8": int8(-3), "byte": byte(200), "int16": int16(-300), "uint16": uint16(65000),
			"int32": int32(-70000), "uint32": uint32(math.MaxUint32), "int64": int64(math.MinInt64),
			"float32": float32(1.1), "float64": math.Pi, "decimal": amqp091.Decimal{Scale: 2, Value: 1999},
			"text": "é\x00\xff", "empty": "", "bytes": []byte{0, 255}, "no bytes": []byte{}, "time": time.Unix(1700000000, 0),
			"void": nil, "no items": []any{}, "no fields": amqp091.Table{}, "k\xfe": 1,
			"nested": amqp091.Table{"list": []any{int8(1), "a", nil, amqp091.Table{"deep": []any{[]any{2.5}}}}},
		}
		full := amqp091.Publishing{
			Headers: fields, ContentType: "application/json", ContentEncoding: "identity", DeliveryMode: 2, Priority: 1,
			CorrelationId: "c", ReplyTo: "r", Expiration: "3600000", MessageId: "m", Timestamp: time.Unix(1700000001, 0),
			Type: "t", AppId: "a", Body: []byte(`{"n": 1}`),
		}
		v.publish("in", "k\xff", full, full, amqp091.Publishing{},
			amqp091.Publishing{Headers: amqp091.Table{"CC": []any{"other"}, "BCC": []any{"hidden"}}},
			amqp091.Publishing{Body: bytes.Repeat([]byte{0xff}, 1<<20)},
			amqp091.Publishing{Body: bytes.Repeat([]byte("0123456"), 400_000)},
			amqp091.Publishing{Headers: amqp091.Table{
				"x-warren-parked-reason": "too large", "x-warren-parked-exchange": "x", "x-warren-parked-key": "first",
				"x-warren-parked-expiration": "5000", "x-original-cc": []any{"a"},
			}})
		v.publish("", "work", full, numbered(1))
		v.awaitReady(name, 9)
		for range 2 {
			v.withChannel(func(ch *amqp091.Channel) error {
				_, _, err := ch.Get(name, false)
				return err
			})
			v.awaitReady(name, 9)
		}

		look := lookInProcess(t, readOnlyConn(t, c), v, name, inspect.Query{Limit: 100})
		requireEqual(t, "returns", slice.Map(look.Messages, func(m *inspect.Message) int64 { return m.Returns }),
			[]int64{2, 0, 0, 0, 0, 0, 0, 0, 0})
		for _, m := range look.Messages {
			if m.Arrived.Before(began) || m.Arrived.After(time.Now()) {
				t.Errorf("message %d arrived at %v, and the test began at %v", m.Position, m.Arrived, began)
			}
		}
		if origin := inspect.Origin(look.Messages[8].Message); origin != "work" {
			t.Errorf("the dead letter's origin is %q", origin)
		}
		requireSameAsDelivered(t, v, look)
	})
}

func TestAStreamIsReadByOffsetInReadOnlyMode(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, conn := c.newVhost(), readOnlyConn(t, c)
		v.declare("log", "stream", nil)
		if l := lookInProcess(t, conn, v, "log", inspect.Query{Limit: 5}); len(l.Messages) > 0 || !l.Whole() {
			t.Fatalf("an empty stream gave %+v", l)
		}
		v.fill("log", 2500)
		boundary := time.Now().Truncate(time.Second).Add(time.Second)
		eventually(t, "the next second, and the stream's statistics", func() error {
			if time.Now().Before(boundary) || v.depth("log") == 0 {
				return errors.New("not yet")
			}
			return nil
		})
		v.publish("", "log", numberedRange(2501, 2503)...)

		for offset, want := range map[string][]int64{
			"": {0, 1, 2, 3}, "first": {0, 1, 2, 3}, "last": {2499, 2500, 2501, 2502}, "1234": {1234, 1235, 1236, 1237},
			"2502": {2502}, "2503": nil, "1h": {0, 1, 2, 3}, "1960-01-01T00:00:00Z": {0, 1, 2, 3},
			boundary.Format(time.RFC3339): {2500, 2501, 2502}, boundary.Add(time.Hour).Format(time.RFC3339): nil,
		} {
			var got []int64
			l := lookInProcess(t, conn, v, "log", inspect.Query{Limit: 4, Offset: offset})
			for _, m := range l.Messages {
				if got = append(got, m.Position); string(m.Body) != fmt.Sprint(m.Position+1) || len(m.Headers) > 0 {
					t.Errorf("offset %d has %q with %v", m.Position, m.Body, m.Headers)
				}
			}
			if !slices.Equal(got, want) || l.Of != cluster.Known[int64](2503) {
				t.Errorf("--offset %q gave %v of %v, want %v", offset, got, l.Of, want)
			}
		}

		var walked []int
		noError(t, inspect.WalkStream(t.Context(), conn, cluster.QueueID{Vhost: v.Name, Name: "log"},
			func(m *inspect.Message) error {
				if walked = append(walked, int(m.Position)+1); len(walked) == 1 {
					v.publish("", "log", numbered(2504))
				}
				return nil
			}))
		requireEqual(t, "the walk", walked, numbersUpTo(2503))

		l := c.warren().look(v, "log", "--read-only", "--offset", "2500", "--where", "position != 2501")
		if requireEqual(t, "bodies", l.numbers(), []int{2501, 2503, 2504}); l.Method != "stream" || l.Examined != 4 {
			t.Errorf("got %+v", l)
		}

		endpoint, err := conn.AMQP(t.Context(), v.Name)
		noError(t, err)
		for _, kind := range []string{"classic", "quorum"} {
			v.declare(kind, kind, nil)
			v.fill(kind, 1)
			if _, err := endpoint.Stream(t.Context(), kind); err == nil {
				t.Fatalf("a %s queue was opened as a stream", kind)
			}
			if got := v.consumeAll(kind); len(got) != 1 || got[0].Redelivered {
				t.Errorf("the %s queue then gave %+v", kind, got)
			}
		}
	})
}

// The broker counts one message in an empty stream if it takes its statistics while the stream's writer starts.
func TestAnEmptyStreamIsReadWhileItsStatisticsCountAMessage(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("log", "stream", nil)
	setLastOffset := func(offset int) {
		v.c.eval(fmt.Sprintf(`Name = {resource, %s, queue, <<"log">>}, {ok, Q} = rabbit_amqqueue:lookup(Name),
			_Started = sys:get_state(amqqueue:get_pid(Q)), counters:put(osiris_counters:fetch({osiris_writer, Name}), 1, %d).`,
			erlangBinary(v.Name), offset))
	}
	setLastOffset(0)
	v.awaitReady("log", 1)

	p := v.c.warren().start("messages", "log", "--vhost", v.Name)
	eventually(t, "warren to wait for that message", func() error {
		var consumers []any
		if err := v.c.call(http.MethodGet, apiPath("consumers", v.Name), nil, &consumers); err != nil || len(consumers) > 0 {
			return err
		}
		return fmt.Errorf("it has not subscribed: %s", p.output())
	})
	setLastOffset(-1)
	p.wait().requireExit(0).requireOutput("which is empty")
}

// killLook kills warren while it holds messages, which come too slowly for it to finish.
func (w *testWarren) killLook(v *testVhost, queue string, limit int) {
	w.t.Helper()
	ready, slow := v.depth(queue), newProxy(w.t, v.amqpURL())
	slow.throttle(2)
	p := w.start("messages", queue, "--vhost", v.Name, "--limit", strconv.Itoa(limit), "--yes", "--amqp-url", slow.URL)
	eventually(w.t, "warren to take messages", func() error {
		if p.exited() {
			w.t.Fatalf("warren has ended: %s", p.output())
		} else if v.depth(queue) == ready {
			return errors.New("all are ready")
		}
		return nil
	})
	p.kill()
	slow.cut()
	v.awaitReady(queue, ready)
	eventually(w.t, "warren's consumer to go", func() error {
		if v.counts(queue).Consumers > 0 {
			return errors.New("it is there")
		}
		return nil
	})
}

// fillSecrets is fill with a long header that must reach no file.
func (v *testVhost) fillSecrets(queue string, n int) []int {
	messages := numberedRange(1, n)
	for i := range messages {
		messages[i].Headers = amqp091.Table{"card": strings.Repeat("users-data ", 1000)}
	}
	v.publish("", queue, messages...)
	return numbersUpTo(n)
}

func (w *testWarren) requireNowhereStored(secret string) {
	w.t.Helper()
	files := readTree(w.t, w.Home)
	if len(files) == 0 {
		w.t.Fatal("there is no journal to search")
	}
	for name, content := range files {
		if bytes.Contains(content, []byte(secret)) {
			w.t.Errorf("%s holds %q", name, secret)
		}
	}
}

func TestALookWithAnEffectIsAPlan(t *testing.T) {
	t.Parallel()
	for kind, version := range map[string]string{"classic": v4, "quorum": v3} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			v := sharedCluster(t, version).newVhost()
			w := v.c.warren()
			w = w.with("--debug-log", filepath.Join(w.Home, "debug.log"))
			v.declare("jobs", kind, nil)
			if l := w.look(v, "jobs", "--read-only"); l.Method != "count" || l.Of == nil || *l.Of != 0 {
				t.Errorf("an empty queue gave %+v", l)
			}
			want, look := v.fillSecrets("jobs", 30), []string{"messages", "jobs", "--vhost", v.Name}
			w.run(look...).requireExit(2).requireOutput("has an effect", "marked as redelivered", "--yes")
			w.run(append(look, "--yes", "--read-only")...).requireExit(3).requireOutput("read-only mode")
			w.run(append(look, "--yes", "--offset", "3")...).requireExit(2).requireOutput("is for a stream")
			if l := w.look(v, "jobs", "--dry-run"); l.Outcome != "planned" || l.Messages != nil {
				t.Errorf("a dry run gave %+v", l)
			}

			l := w.look(v, "jobs", "--yes", "--limit", "20", "--where", "position > 17")
			if requireEqual(t, "matches", l.numbers(), want[17:20]); l.Method != "browse" || l.Examined != 20 || *l.Of != 30 {
				t.Errorf("got %+v", l)
			}
			w.killLook(v, "jobs", 12)
			w.ok("resume", "--yes").requireOutput("back in the queue")
			w.ok(append(look, "--yes", "--limit", "19", "--mark", l.Messages[1].Mark)...).
				requireOutput("#19", "users-data", "19 of 30 ready messages")
			requireEqual(t, "the queue", numbersOf(t, v.consumeAll("jobs")), want)
			w.requireNowhereStored("users-data")
		})
	}
}

func TestNoLookCountsTowardsADeliveryLimit(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("jobs", "quorum", nil)
	want, w := v.fill("jobs", 5), v.c.warren()
	w.run("messages", "jobs", "--vhost", v.Name, "--yes", "--accept", "delivery-limit", "--node-command", "false").
		requireExit(3).requireOutput("the node command failed", "delivery limit of 20")
	l := w.withNodeCommand().look(v, "jobs", "--read-only", "--yes", "--limit", "3")
	if requireEqual(t, "the look", l.numbers(), want[:3]); l.Method != "peek" || *l.Of != 5 {
		t.Errorf("got %+v", l)
	}
	requireEqual(t, "the look by copies", w.look(v, "jobs", "--yes", "--accept", "look-copies", "--limit", "2").
		numbers(), want[:2])
	left := v.consumeAll("jobs")
	if requireEqual(t, "the queue", numbersOf(t, left), want); left[0].Redelivered {
		t.Error("the head was delivered")
	}
}

func TestATerminalIsAskedBeforeALook(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("jobs", "classic", nil)
	want, w := v.fill("jobs", 6), v.c.warren()
	look := []string{"messages", "jobs", "--vhost", v.Name}
	w.onTerminal(look...).see("Go ahead?").send("\n").wait().requireExit(3).requireOutput("Cancelled")
	w.onTerminal(look...).see("Go ahead?").send("y\n").see("6 of 6 ready messages").wait().requireExit(0)

	purge := []string{"purge", "jobs", "--vhost", v.Name, "--where", `body in ["2", "5"]`}
	w.onTerminal(purge...).see("must look at them first", "Go ahead?").
		send("n\n").see("not known yet", "to go ahead:").send("\n").wait().requireExit(3)
	w.onTerminal(purge...).see("Go ahead?").
		send("y\n").see("2 of all 6 messages match", "to go ahead:").send("jobs\n").wait().requireExit(0)
	requireEqual(t, "the queue", numbersOf(t, v.consumeAll("jobs")), []int{want[0], want[2], want[3], want[5]})
}

// hostileMessages would each harm a terminal or fill the memory, if they were shown or inflated as they are.
func hostileMessages(t *testing.T) []amqp091.Publishing {
	const escapes = "\x1b]0;title\a\x1b[2J\u009b31m\u202e\r\x00"
	var member bytes.Buffer
	z := gzip.NewWriter(&member)
	_, err := z.Write(make([]byte, 1<<20))
	noError(t, errors.Join(err, z.Close()))
	return []amqp091.Publishing{
		{Body: []byte(escapes), ContentType: escapes, MessageId: escapes, Headers: amqp091.Table{escapes: escapes}},
		{Body: []byte(`{"a": "\u001b[2J\u202e", "\u001b[2J": 1}`), ContentType: "application/json"},
		{Body: []byte("\xff\xfe\x9b2J"), ContentType: "text/plain", Headers: amqp091.Table{
			"x-last-death-queue": escapes + "\xff", "x-last-death-reason": escapes,
		}},
		{Body: bytes.Repeat(member.Bytes(), 4096), ContentEncoding: "gzip"},
	}
}

func requireHarmless(t *testing.T, r warrenResult) {
	t.Helper()
	out := r.Stdout + r.Stderr
	harmful := func(c rune) bool { return c != '\n' && unicode.IsControl(c) || c == '\u202e' }
	if i := strings.IndexFunc(out, harmful); i >= 0 || !utf8.ValidString(out) {
		t.Errorf("%v printed invalid UTF-8, or %q", r.args, out[max(i, 0):min(i+20, len(out))])
	}
}

func TestHostileMessagesArePrintedHarmlessly(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("log", "stream", nil)
	v.publish("", "log", hostileMessages(t)...)
	eventually(t, "the stream's statistics", func() error {
		if v.depth("log") == 0 {
			return errors.New("they count none")
		}
		return nil
	})
	for _, flags := range [][]string{
		nil, {"--json"}, {"--markdown"}, {"--limit", "3"}, {"--offset", "3"}, {"--group-by", "body", "--limit", "3"},
	} {
		result := v.c.warren().ok(append([]string{"messages", "log", "--vhost", v.Name}, flags...)...)
		requireHarmless(t, result.requireOutput("stream"))
	}
}
