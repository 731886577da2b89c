//go:build long

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/internal/engine/mover"
)

func onEachQueueType(t *testing.T, test func(t *testing.T, version, kind string)) {
	onBothVersions(t, func(t *testing.T, version string) {
		for _, kind := range []string{"classic", "quorum"} {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				test(t, version, kind)
			})
		}
	})
}

func TestSaveKeepsEveryFieldByEveryWay(t *testing.T) {
	t.Parallel()
	onEachQueueType(t, func(t *testing.T, version, kind string) {
		if fileKeepsEveryField(t, version, kind, false); kind == "quorum" {
			fileKeepsEveryField(t, version, kind, true)
			fileReadsAStream(t, version)
		}
	})
}

func TestSaveCopiesAQuorumQueueWithoutWearingIt(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("from", "quorum", amqp091.Table{"x-delivery-limit": 2})
		all, w := v.fill("from", 60), fileOperator(v)
		for i, w := range []*testWarren{w, w, w, w.withNodeCommand().with("--read-only")} {
			whole, some := fmt.Sprint("whole", i), fmt.Sprint("some", i)
			w.ok("save", "from", whole)
			requireEqual(t, whole, fileNumbers(w, whole), all)
			w.ok("save", "from", some, "--where", `body endsWith "7"`, "--limit", "2")
			requireEqual(t, some, fileNumbers(w, some), []int{7, 17})
		}
		rest := v.consumeAll("from")
		moverRequireOrder(t, all, rest)
		moverRequireUntouched(t, rest)
	})
}

// fileKillWhen kills a command as soon as it has got somewhere, if it has not ended by then.
func fileKillWhen(p *warrenProcess, reached func() bool) {
	p.t.Helper()
	eventually(p.t, "warren to get on", func() error {
		if !p.exited() && !reached() {
			return errors.New("it has not")
		}
		return nil
	})
	p.kill()
}

func TestSaveAndRestoreSurviveKills(t *testing.T) {
	t.Parallel()
	const backlog, kills = 20_000, 3
	onEachQueueType(t, func(t *testing.T, version, kind string) {
		v := sharedCluster(t, version).newVhost()
		for _, queue := range []string{"from", "to", "early"} {
			v.declare(queue, kind, nil)
		}
		all, w := v.fill("from", backlog), fileOperator(v)
		resume := v.c.warren()
		resume.Env = slices.Concat(w.environment(), resume.Env)
		size := func() int64 {
			if info, err := os.Stat(filepath.Join(w.Home, "all")); err == nil {
				return info.Size()
			}
			return 0
		}

		publisher := startPublisher(t, v.amqpURLs(), "", "from")
		p := w.start("save", "from", "all", "--remove")
		for range kills {
			before := size()
			fileKillWhen(p, func() bool { return size() > before+1000 })
			eventually(t, "the broker to notice", func() error {
				if v.counts("from").Consumers > 0 {
					return errors.New("it has not")
				}
				return nil
			})
			w.writeFile("killed", string(readTree(t, w.Home)["all"]))
			p = resume.start("resume", "--yes")
		}
		p.wait().requireExit(0)
		all = append(all, publisher.stop()...)
		saved := fileNumbers(w, "all")

		// What the last kill left is the start of the whole.
		w.ok("restore", "killed", "--to-queue", "early")
		early := numbersOf(t, v.consumeAll("early"))
		requireEqual(t, "the killed save", early, saved[:len(early)])

		publisher = startPublisher(t, v.amqpURLs(), "", "early")
		p = w.start("restore", "all", "--to-queue", "to")
		for range kills {
			before := v.depth("to")
			fileKillWhen(p, func() bool { return v.depth("to") > before+2500 })
			p = resume.start("resume", "--yes")
		}
		p.wait().requireExit(0)
		publisher.stop()
		restored := v.consumeAll("to")
		repeats := requireAllFound(t, all, restored, v.consumeAll("from"))
		if again := len(restored) - len(saved); max(again, repeats-again) > kills*mover.DefaultWindow {
			t.Errorf("%d kills of each gave %d repeats, %d of them in the restore", kills, repeats, again)
		}
		if kind == "classic" {
			var first []int
			seen := map[int]bool{}
			for _, n := range numbersOf(t, restored) {
				if !seen[n] && n <= backlog {
					first, seen[n] = append(first, n), true
				}
			}
			requireEqual(t, "the order of first arrival", first, all[:backlog])
		}
	})
}

func TestSaveAndRestoreTakeLargeMessages(t *testing.T) {
	t.Parallel()
	old, next := sharedCluster(t, v3).newVhost(), sharedCluster(t, v4).newVhost()
	old.declare("q", "classic", nil)
	next.declare("q", "classic", nil)
	body := make([]byte, 16<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	old.publish("", "q", amqp091.Publishing{Body: body[1:]}, amqp091.Publishing{Body: body}, numbered(3))
	w := fileOperator(old)
	w.ok("save", "q", "large", "--remove")
	fileOperator(next).run("restore", filepath.Join(w.Home, "large"), "--to-queue", "q").requireExit(1).
		requireOutput("message-size", "Not restored: line 3: ")
	if got := next.consumeAll("q"); len(got) != 2 || !bytes.Equal(got[0].Body, body[1:]) || string(got[1].Body) != "3" {
		t.Errorf("%d messages arrived, or they differ", len(got))
	}
}
