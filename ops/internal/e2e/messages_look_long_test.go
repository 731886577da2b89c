//go:build long

package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	streamamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/warren/warren/ops/internal/subject/inspect"
)

func TestFiftyLooksLeaveEveryMessageInPlace(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		limited, unlimited := amqp091.Table{"x-delivery-limit": 2}, amqp091.Table{}
		if version == v4 {
			unlimited["x-delivery-limit"] = -1
		}
		for _, way := range []struct {
			name, kind, method string
			args               amqp091.Table
		}{
			{"classic", "classic", "browse", nil},
			{"quorum", "quorum", "browse", unlimited},
			{"quorum with a limit", "quorum", "", limited},
			{"quorum with a limit by copies", "quorum", "browse", limited},
			{"quorum by node command", "quorum", "peek", unlimited},
			{"quorum with a limit by node command", "quorum", "peek", limited},
		} {
			t.Run(way.name, func(t *testing.T) {
				t.Parallel()
				v := sharedCluster(t, version).newVhost()
				v.declare("jobs", way.kind, way.args)
				want, w, random := v.fillSecrets("jobs", 60), v.c.warren(), rand.New(rand.NewPCG(1, 6))
				if way.method == "peek" {
					w = w.withNodeCommand()
				}
				copies := strings.HasSuffix(way.name, "copies")
				for n := range 50 {
					depth := 5 + random.IntN(65)
					args := []string{"messages", "jobs", "--vhost", v.Name, "--yes", "--limit", strconv.Itoa(depth)}
					if copies {
						args = append(args, "--accept", "look-copies")
					}
					switch killed := n%10 == 3 && !copies; { // such kills are those of a choice
					case way.method == "":
						w.run(args...).requireExit(3).requireOutput("delivery limit of 2")
					case killed && way.method == "browse":
						w.killLook(v, "jobs", depth)
					case killed:
						killer := `sh -c '"$@" | { head -n 3; kill -9 $PPID; }' sh ` + labNodeCommand(t)
						v.c.warren().run(append(args, "--node-command", killer)...).requireExit(-1)
					default:
						l := w.look(v, "jobs", args[4:]...)
						if requireEqual(t, fmt.Sprint("look ", n), l.numbers(), want[:min(depth, 60)]); l.Method != way.method {
							t.Fatalf("the method is %s", l.Method)
						}
					}
				}
				left := v.consumeAll("jobs")
				if requireEqual(t, "the queue", numbersOf(t, left), want); left[0].Redelivered != (way.method == "browse" &&
					!copies) {
					t.Errorf("redelivered is %v", left[0].Redelivered)
				}
			})
		}
	})
}

func TestAPeekGoesOnPastAMessageThatCannotBeConverted(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	v.declare("whole", "quorum", nil)
	v.sendAMQP10(v.queueAddress("whole"), richMessages(3, 0)...)
	requireSameAsDelivered(t, v, lookInProcess(t, readOnlyConn(t, v.c), v, "whole", inspect.Query{Limit: 9}))

	v.declare("jobs", "quorum", nil)
	sent, w := richMessages(5, 2), v.c.warren().withNodeCommand()
	v.sendAMQP10(v.queueAddress("jobs"), sent...)
	l := w.look(v, "jobs")
	requireEqual(t, "bodies", l.numbers(), []int{1, 0, 3, 4, 5})
	if m := l.Messages[1]; m.Mark != "" || !strings.Contains(m.Note, "AMQP 0-9-1") {
		t.Errorf("the second is %+v", m)
	}
	w.ok("messages", "jobs", "--vhost", v.Name, "--limit", "2").requireOutput("cannot put it into AMQP 0-9-1")
	w.ok("messages", "jobs", "--vhost", v.Name, "--where", `body != "1"`).requireOutput("not be decided for 1 message")
	v.requireRich("jobs", sent)
}

func TestAPeekTellsWhatCutItShort(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("jobs", "quorum", nil)
	v.fill("jobs", 20_000)
	conn := readOnlyConn(t, v.c)
	look := lookInProcess(t, conn, v, "jobs", inspect.Query{Limit: 20_000})
	if len(look.Messages) > inspect.PeekDepth || len(look.Notes) != 1 || !strings.Contains(look.Notes[0], "to spare") ||
		look.Shifted || look.Of.Value != 20_000 {
		t.Errorf("it examined %d of %v, and says %q", len(look.Messages), look.Of, look.Notes)
	}

	ch, stop, stopped := v.channel(), make(chan struct{}), make(chan struct{})
	go func() { // the queue keeps its length, and moves up
		defer close(stopped)
		for n := 20_001; ; n++ {
			select {
			case <-stop:
				return
			default:
				_, _, _ = ch.Get("jobs", true)
				_ = ch.PublishWithContext(t.Context(), "", "jobs", false, false, numbered(n))
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	eventually(t, "a look at a queue that moves", func() error {
		if look = lookInProcess(t, conn, v, "jobs", inspect.Query{Limit: 500}); !look.Shifted {
			return fmt.Errorf("it says %q", look.Notes)
		}
		return nil
	})
}

func TestALookFindsTheLeaderOrAReplica(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v := c.newVhost()
		v.declareQuorumOn("jobs", c.Nodes[1], c.Nodes[2], c.Nodes[3])
		v.declare("log", "stream", amqp091.Table{"x-initial-cluster-size": 1})
		want := v.fill("jobs", 4)
		v.fill("log", 4)
		w := newWarren(t).withNodeCommand()
		first, elsewhere := w.with("--url", c.Nodes[0].URL()), w.with("--url", c.Nodes[1].URL())
		requireEqual(t, "from another node", first.look(v, "jobs").numbers(), want)

		elsewhere.run("messages", "log", "--vhost", v.Name).requireExit(1).requireOutput("replica", c.nodeName(0))
		both := w.with("--url", c.Nodes[1].URL()+","+c.Nodes[0].URL())
		requireEqual(t, "the stream", both.look(v, "log").numbers(), want)

		c.kill(c.Nodes[1])
		eventually(t, "a look through the new leader", func() error {
			if r := first.run("messages", "jobs", "--vhost", v.Name, "--read-only"); r.Code != 0 {
				return errors.New(r.String())
			}
			return nil
		})
		c.kill(c.Nodes[2], c.Nodes[3])
		first.run("messages", "jobs", "--vhost", v.Name, "--yes").requireExit(3).
			requireOutput("has an effect", "not available")
	})
}

func TestLargeBodiesAreJudgedWholeAndKeptInBounds(t *testing.T) {
	t.Parallel()
	const size, count = 16 << 20, 12
	for _, kind := range []string{"quorum", "classic", "stream"} {
		t.Run(kind, func(t *testing.T) {
			v := sharedCluster(t, v4).newVhost()
			v.declare("big", kind, nil)
			for n := range count {
				body := bytes.Repeat([]byte{"\x1ba"[n%2]}, size)
				copy(body[size-3:], fmt.Sprintf("%03d", n))
				v.publish("", "big", amqp091.Publishing{Body: body})
			}
			v.publish("", "big", hostileMessages(t)...)
			w := v.c.warren().withNodeCommand()
			var mark string
			for _, flags := range [][]string{nil, {"--json"}} {
				p := w.start(append([]string{"messages", "big", "--vhost", v.Name, "--yes"}, flags...)...)
				if peak := p.awaitPeakMB(); peak > 500 {
					t.Errorf("%v took %.0f MB", flags, peak)
				}
				result := p.wait().requireExit(0)
				if requireHarmless(t, result); flags != nil {
					var l lookJSON
					if result.decode(&l); !l.Messages[count-1].Truncated || l.Messages[count-1].Size != size {
						t.Fatalf("the last large body was kept whole, or has lost its size")
					}
					mark = l.Messages[count-1].Mark
				}
			}
			l := w.look(v, "big", "--yes", "--mark", mark)
			if len(l.Messages) != 1 || len(l.Messages[0].Body) != size || !strings.HasSuffix(l.Messages[0].Body, "a011") {
				t.Errorf("%d have the mark, or its body is not whole", len(l.Messages))
			}
		})
	}
}

func TestAStreamWithGapsIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("log", "stream", amqp091.Table{"x-max-length-bytes": 1 << 20, "x-stream-max-segment-size-bytes": 1 << 18})
		want, conn := v.fill("log", 45_000), readOnlyConn(t, v.c)
		eventually(t, "the oldest segments to go, and the rest to be read", func() error {
			look := lookInProcess(t, conn, v, "log", inspect.Query{Limit: inspect.MostExamined, Offset: "0"})
			var got []int
			for _, m := range look.Messages {
				n, _ := strconv.Atoi(string(m.Body))
				got = append(got, n)
			}
			// Each new segment takes an offset for itself.
			if look.First == 0 || look.Last < 45_000 || !look.Whole() || !slices.Equal(got, want[len(want)-len(got):]) ||
				look.Messages[0].Position != look.First {
				return fmt.Errorf("it read %d, from %d to %d", len(got), look.First, look.Last)
			}
			return nil
		})
	})
}

func TestCompressedBatchesOfAStreamAreNotPassedOverInSilence(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("log", "stream", nil)
	v.publish("", "log", numbered(1))
	address := stream.AddressResolver{Host: "127.0.0.1", Port: v.c.Nodes[0].Ports().Stream}
	options := stream.NewEnvironmentOptions().SetHost(address.Host).SetPort(address.Port).SetAddressResolver(address)
	client, err := stream.NewEnvironment(options.SetVHost(v.Name))
	noError(t, err)
	defer client.Close()
	producer, err := client.NewProducer("log", stream.NewProducerOptions().SetSubEntrySize(5).
		SetCompression(stream.Compression{}.Gzip()))
	noError(t, err)
	confirmed := producer.NotifyPublishConfirmation()
	var batch []message.StreamMessage
	for range 5 {
		batch = append(batch, streamamqp.NewMessage([]byte("packed")))
	}
	noError(t, producer.BatchSend(batch))
	<-confirmed
	v.publish("", "log", numbered(2))

	w := fileOperator(v)
	w.ok("messages", "log").requireOutput("5 offsets gave no message")
	w.ok("save", "log", "copy").requireOutput("the file may lack messages", "Saved 2 messages")
}

// Past 20,000 messages, the first are read in one call, as far as they are small.
func TestAPeekAtALongBacklogHasTheOrderOfDelivery(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("long", "quorum", amqp091.Table{"x-delivery-limit": 9})
		messages := numberedRange(1, 21_000)
		for i := range messages {
			messages[i].Priority = uint8(i % 7)
		}
		messages[200].Body = append(messages[200].Body, strings.Repeat(" ", 70_000)...)
		v.publish("", "long", messages...)
		v.withChannel(func(ch *amqp091.Channel) error { // one comes back
			_, _, err := ch.Get("long", false)
			return cmp.Or(err, ch.Close())
		})
		v.awaitReady("long", len(messages))
		look := lookInProcess(t, readOnlyConn(t, v.c), v, "long", inspect.Query{Limit: 300})
		if look.Shifted || len(look.Messages) != 300 {
			t.Fatalf("it saw %d: %v", len(look.Messages), look.Notes)
		}
		for i, d := range v.consumeAll("long")[:300] {
			if seen := look.Messages[i]; string(seen.Body) != string(d.Body) || seen.Priority != d.Priority {
				t.Fatalf("it saw %.9s at %d, where %.9s was delivered", seen.Body, i+1, d.Body)
			}
		}
	})
}
