package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// drLack is what dr status says of the messages that a standby lacks.
type drLack struct {
	// missing is by queue, without those that lack none, and -1 where it is unknown.
	missing map[string]int
	// blocks are the ids of the checks that block, sorted.
	blocks []string
	result warrenResult
}

func drReadLack(w *testWarren) drLack {
	l := drLack{missing: map[string]int{}, result: w.run("dr", "status", "--json")}
	var status struct {
		Vhosts []struct {
			Links []struct {
				Queue   string
				Missing *int
			}
			Checks []struct{ ID, Verdict string }
		}
	}
	_ = json.Unmarshal([]byte(l.result.Stdout), &status) // the exit code shows a failure
	for _, vhost := range status.Vhosts {
		for _, link := range vhost.Links {
			if link.Missing == nil {
				l.missing[link.Queue] = -1
			} else if *link.Missing != 0 {
				l.missing[link.Queue] = *link.Missing
			}
		}
		for _, check := range vhost.Checks {
			if check.Verdict == "block" {
				l.blocks = append(l.blocks, check.ID)
			}
		}
	}
	slices.Sort(l.blocks)
	return l
}

// awaitMissing repeats dr status until just these queues lack messages, and just these checks block.
func (p *drPair) awaitMissing(want map[string]int, blocks ...string) (result warrenResult) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("dr status to miss %v, with %v", want, blocks), func() error {
		l := drReadLack(p.w)
		if result = l.result; !maps.Equal(l.missing, want) || !slices.Equal(l.blocks, blocks) {
			return fmt.Errorf("it misses %v, with %v: %s", l.missing, l.blocks, l.result)
		}
		return nil
	})
	return result.requireExit(min(len(blocks), 1) * 3)
}

// drProcess acknowledges the oldest n messages of a queue, and is given no others.
func drProcess(v *testVhost, queue string, n int) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		for range n {
			d, ok, err := ch.Get(queue, false)
			if !ok || d.Ack(false) != nil {
				return fmt.Errorf("%s has run out: %w", queue, err)
			}
		}
		return nil
	})
}

// drHold takes the oldest message of a queue, and does not acknowledge it.
func drHold(v *testVhost, queue string) amqp091.Delivery {
	v.c.t.Helper()
	d, ok, err := v.channel().Get(queue, false)
	if !ok {
		v.c.t.Fatalf("%s gave no message: %v", queue, err)
	}
	return d
}

func (p *drPair) withoutNodeCommand() *drPair {
	p.w = newWarren(p.t).with("--primary", p.a.c.url(), "--standby", p.b.c.url(), "--vhost", p.a.Name)
	return p
}

func (p *drPair) declareClassic(queue string, args amqp091.Table) {
	p.a.declare(queue, "classic", args)
	p.a.bind(drExchange, "direct", queue, queue)
}

// drMissing has each cause in a queue of its own, beside queues that lack nothing.
func drMissing(t *testing.T, p *drPair, watched bool) {
	for _, queue := range []string{"backlog", "held", "direct", "bound", "whole"} {
		p.a.declare(queue, "quorum", nil)
		p.a.bind(drExchange, "direct", queue, queue)
	}
	p.declareClassic("classic", nil)
	p.declareClassic("limited", amqp091.Table{"x-max-length": 20})
	p.send(p.a, "backlog", 1, 50)
	p.a.fill("classic", 50)
	p.send(p.a, "held", 1, 5)
	held := drHold(p.a, "held")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--max-length", "100", "--yes")
	if l := drReadLack(p.w); l.result.Code != 3 {
		t.Fatalf("right after protection: %s", l.result)
	}
	if watched {
		p.w.start("dr", "watch", "--interval", "1s")
	}

	for _, queue := range []string{"backlog", "classic", "held", "direct", "whole", "limited"} {
		p.send(p.a, queue, 101, 160)
	}
	drProcess(p.a, "backlog", 20)
	drProcess(p.a, "classic", 20)
	drProcess(p.a, "held", 64)
	drProcess(p.a, "direct", 60)
	p.a.fill("direct", 1)
	p.send(p.a, "bound", 1, 130)
	causes := []string{"missing-backlog", "missing-bound", "tap-short"}
	p.awaitMissing(map[string]int{"backlog": 30, "classic": 30, "held": 1, "direct": 1, "bound": 30}, causes...).
		requireOutput("the standby lacks 30 messages", "1 message from the default exchange")

	drProcess(p.a, "backlog", 30)
	drProcess(p.a, "classic", 30)
	drProcess(p.a, "bound", 30)
	drProcess(p.a, "direct", 1)
	noError(t, held.Nack(false, true))
	p.a.awaitReady("held", 1)
	p.awaitMissing(map[string]int{"held": 1}, "missing-backlog")
	drProcess(p.a, "held", 1)
	p.awaitMissing(nil)
	if left := p.a.depth("backlog") + p.a.depth("classic") + p.a.depth("bound"); left != 220 {
		t.Fatalf("it is ready with %d messages still to process, not 220", left)
	}
}

func TestDRStatusSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	drMissing(t, newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4)).withoutNodeCommand(), false)
}

// A queue that is never empty gives no proof over HTTP. The watcher's proof serves a status without a node command.
func TestDRWatcherRemembersThatAGapHasClosed(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	p.send(p.a, "orders", 1, 5)
	p.w.ok("dr", "protect", "orders", "--yes")
	p.send(p.a, "orders", 6, 6)
	drProcess(p.a, "orders", 5)
	held := drHold(p.a, "orders")
	sighted := p.w
	p.withoutNodeCommand()
	p.awaitMissing(map[string]int{"orders": 1}, "missing-backlog").requireOutput("at most 1 message", "node command")

	watch := sighted.start("dr", "watch", "--interval", "1s")
	eventually(t, "the oldest message to be younger than the backlog", func() error {
		if l := drReadLack(p.w); l.result.Code == 0 {
			return nil
		}
		p.send(p.a, "orders", 7, 7)
		next := drHold(p.a, "orders")
		noError(t, held.Ack(false))
		held = next
		return errors.New("it is not ready")
	})
	watch.kill()
	p.awaitMissing(nil)
}
