package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var drStepStarted = regexp.MustCompile(`"kind":"started","step":"(\d+)\.`)

// drStages lists the titles of the stages that a command plans.
func drStages(w *testWarren, args ...string) (titles []string) {
	var planned struct {
		Plan struct{ Stages []struct{ Title string } }
	}
	w.ok(append(args, "--dry-run", "--json")...).decode(&planned)
	for _, stage := range planned.Plan.Stages {
		titles = append(titles, stage.Title)
	}
	return titles
}

// drNewestRun is the journal file that was written last: its run's id, and the last stage that it shows begun.
func drNewestRun(w *testWarren) (id string, stage int) {
	var newest time.Time
	var content []byte
	_ = filepath.WalkDir(filepath.Join(w.Home, ".local"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".jsonl") {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(newest) {
			newest, id = info.ModTime(), strings.TrimSuffix(entry.Name(), ".jsonl")
			content, _ = os.ReadFile(path)
		}
		return nil
	})
	for _, match := range drStepStarted.FindAllSubmatch(content, -1) {
		n, _ := strconv.Atoi(string(match[1]))
		stage = max(stage, n)
	}
	return id, stage
}

// drKillAt kills warren, late after a run other than before has begun a stage, or a later one.
// It reports whether warren was still running.
func drKillAt(
	w *testWarren, before string, stage int, late time.Duration, args ...string,
) (id string, reached int, killed bool) {
	w.t.Helper()
	process := w.start(append(args, "--yes")...)
	for ; !process.exited(); time.Sleep(2 * time.Millisecond) {
		if id, reached = drNewestRun(w); id != before && reached >= stage {
			break
		}
	}
	time.Sleep(late) // it places the kill, and waits for nothing
	result := process.kill()
	if result.Code > 0 {
		result.requireExit(0)
	}
	id, reached = drNewestRun(w)
	return id, reached, result.Code != 0
}

// drLimp takes a command to its end, killing warren in every stage and resuming it.
func drLimp(p *drPair, args ...string) {
	p.t.Helper()
	before, _ := drNewestRun(p.w)
	id, reached, killed := drKillAt(p.w, before, 1, 0, args...)
	if !killed {
		p.t.Fatalf("%v ended before it could be killed", args)
	}
	for killed {
		_, reached, killed = drKillAt(p.bare, before, reached+1, 0, "resume", id)
	}
}

// drDistinct drops the repeats that a crash may cause, and keeps the order.
func drDistinct(numbers []int) []int {
	seen := map[int]bool{}
	return slices.DeleteFunc(numbers, func(n int) bool {
		again := seen[n]
		seen[n] = true
		return again
	})
}

func TestDRSurvivesAKillInEveryStage(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	drLimp(p, "dr", "protect", "orders")
	processed := p.send(p.a, "orders", 1, 40)
	drRequireNumbers(t, "the primary's consumer", numbersOf(t, p.a.consumeAll("orders")), processed)
	unprocessed := p.send(p.a, "orders", 41, 140)
	p.b.awaitReady("orders", 140)

	drLimp(p, "dr", "switchover")
	p.requireServing(p.b, p.a)
	drRequireNumbers(t, "after the switchover", drDistinct(numbersOf(t, p.b.consumeAll("orders"))), unprocessed)

	drLimp(p, "dr", "failback")
	copied := p.send(p.b, "orders", 201, 230)
	p.a.awaitReady("orders", 30)
	drLimp(p, "dr", "failover", "--accept", "primary-healthy")
	p.requireServing(p.a, p.b)
	drRequireNumbers(t, "after the failover", numbersOf(t, p.a.consumeAll("orders")), copied)
}

// drInterruptSwitchover kills a switchover some time into a stage, and then plans it afresh or rolls it back.
func drInterruptSwitchover(t *testing.T, stage func(titles []string) int, late time.Duration, rollBack bool) {
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders")
	p.w.ok("dr", "protect", "orders", "--yes")
	p.send(p.a, "orders", 1, 40)
	p.a.consumeAll("orders")
	unprocessed := p.send(p.a, "orders", 41, 140)
	p.b.awaitReady("orders", 140)
	before, _ := drNewestRun(p.w)
	id, _, _ := drKillAt(p.w, before, stage(drStages(p.w, "dr", "switchover")), late, "dr", "switchover")

	serving, fenced := p.b, p.a
	if rollBack {
		serving, fenced = p.a, p.b
		p.bare.ok("rollback", id, "--yes")
		p.awaitStatus(0, "b could take over")
	} else {
		p.w.ok("dr", "switchover", "--yes")
		p.bare.run("resume", id, "--yes") // too late: it must not take the real messages for the copy
	}
	p.requireServing(serving, fenced)
	got := drDistinct(numbersOf(t, serving.consumeAll("orders")))
	slices.Sort(got)
	drRequireNumbers(t, "on "+serving.c.Name, got, unprocessed)
	if rollBack {
		fresh := p.send(p.a, "orders", 141, 150)
		p.a.awaitDepth("warren.dr.tap.orders", 0)
		var copies []int
		eventually(t, "the copy to be whole, and to grow again", func() error {
			copies = append(copies, numbersOf(t, p.b.consumeAll("orders"))...)
			if !slices.Contains(copies, fresh[len(fresh)-1]) {
				return os.ErrNotExist
			}
			return nil
		})
		slices.Sort(copies)
		drRequireNumbers(t, "the copy", slices.Compact(copies), numbersUpTo(150))
	}
}

func TestDRHalfASwitchover(t *testing.T) {
	t.Parallel()
	afterTheMove := func(titles []string) int { return slices.Index(titles, "Move the unprocessed messages") + 2 }
	for name, rollBack := range map[string]bool{"planned again": false, "rolled back": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			drInterruptSwitchover(t, afterTheMove, 0, rollBack)
		})
	}
}

func TestDRDrill(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, secondCluster(t, v4), sharedCluster(t, v4), "orders")
	p.w.ok("dr", "protect", "orders", "--yes")
	consumer := startDRConsumer(t, p.appURLs(), "orders")
	publisher := startPublisher(t, p.appURLs(), drExchange, "orders")
	p.bare.ok("runbook", "run", "dr-drill", "--set", "pair=drill", "--set", "vhost="+p.a.Name, "--yes").
		requireOutput("b confirmed a test message in", "a confirmed a test message in", "Switch back")
	p.requireServing(p.a, p.b)
	publisher.awaitMore(10)
	consumer.requireEachOnce(publisher.stop())
	p.awaitStatus(0, "b could take over")
	if left := append(drLeftovers(p.a, "warren.dr.copy."), drLeftovers(p.b, "warren.dr.copy.")...); len(left) > 0 {
		t.Fatalf("the drill has left %v", left)
	}
}

func TestDRUnprotectRolledBackProtectsAgain(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders", "mail")
	p.w.ok("dr", "protect", "orders", "mail", "--yes")
	p.w.ok("dr", "unprotect", "--yes")
	p.send(p.a, "orders", 1, 20)

	id, _ := drNewestRun(p.w)
	p.bare.ok("rollback", id, "--context", "a", "--yes")
	copied := p.send(p.a, "orders", 21, 30)
	p.b.awaitReady("orders", 10)
	drAwaitCounted(p.a, "orders", 30)
	p.awaitMissing(map[string]int{"orders": 20}, "missing-backlog")
	drRequireNumbers(t, "the standby's copy", numbersOf(t, p.b.consumeAll("orders")), copied)
}
