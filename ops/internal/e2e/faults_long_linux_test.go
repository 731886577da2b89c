//go:build long

package e2e

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

var (
	faultRounds = flag.Int("fault-rounds", lapSize, "how many seeds TestFaultRun plays that this code has not had")
	faultFile   = flag.String("fault-results", "", "the file in which results add up; by default in the user's cache")
)

const (
	isolatedVariable = "WARREN_TEST_ISOLATED"
	// seedsVariable chooses seeds, such as 7,40-59, whether or not they have been played.
	seedsVariable = "WARREN_FAULT_SEEDS"
	sittingLimit  = 10 * time.Minute
)

// TestFaultRun needs root: it runs again in a network namespace of its own, whose routing rules it may change.
func TestFaultRun(t *testing.T) {
	if *faultFile == "" {
		cache, err := os.UserCacheDir()
		noError(t, err)
		*faultFile = filepath.Join(cache, "warren", "fault-run.jsonl")
	}
	binary, err := os.ReadFile(binaryUnderTest(t))
	noError(t, err)
	results := faultResults{*faultFile, fmt.Sprintf("%.8x", sha256.Sum256(binary))}
	if os.Getenv(isolatedVariable) == "" {
		runIsolated(t, results)
		fmt.Printf("\nAll rounds of the build %s:\n\n%s", results.code, faultTables(results.read(t)))
		return
	}
	if interfaces, _ := net.Interfaces(); slices.ContainsFunc(interfaces,
		func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		t.Fatalf("%s is set outside a new network namespace; unset it", isolatedVariable)
	}
	// The rule for local addresses comes first by default, and would let every packet through.
	for _, arguments := range []string{"link set lo up", "rule add pref 100 lookup local", "rule del pref 0"} {
		noError(t, runIP(arguments))
	}
	rounds, site := mapSlice(seedsFrom(t, seedsVariable, ""), newRound), faultSite{calm: mixedCluster}
	if slices.ContainsFunc(rounds, usesKafka) {
		site.kafka = ownKafka(t)
	}
	onBothVersions(t, func(t *testing.T, version string) {
		playBlocks(t, slices.DeleteFunc(slices.Clone(rounds), func(r *round) bool { return r.Version != version }), site,
			results)
	})
}

func usesKafka(r *round) bool { return r.leg != nil && r.leg.routes[0].kafka }

func runIsolated(t *testing.T, results faultResults) {
	var seeds []int
	if os.Getenv(seedsVariable) != "" {
		seeds = seedsFrom(t, seedsVariable, "")
	} else {
		played := mapSlice(results.read(t), func(r roundRecord) int { return r.Seed })
		for seed := 0; len(seeds) < *faultRounds; seed++ {
			if !slices.Contains(played, seed) {
				seeds = append(seeds, seed)
			}
		}
	}
	if len(seeds) == 0 {
		return
	}
	// The namespace has no network, so fetch warren's modules, the brokers and Kafka here.
	warrenBinary(t)
	noError(t, os.MkdirAll(filepath.Dir(results.path), 0o700))
	for _, version := range []string{v3, v4} {
		_, err := lab.Install(context.Background(), nil, "rabbitmq-server="+version)
		noError(t, err)
	}
	if slices.ContainsFunc(mapSlice(seeds, newRound), usesKafka) {
		t.Run("fetch Kafka", func(t *testing.T) { ownKafka(t) })
	}
	child := exec.Command(os.Args[0], "-test.run=^TestFaultRun$", "-test.v", "-test.timeout=0", "-fault-results",
		results.path)
	child.Env = append(os.Environ(), isolatedVariable+"=1", "WARREN_TEST_LAB=", "WARREN_TEST_BINARY="+binaryUnderTest(t),
		seedsVariable+"="+strings.Join(mapSlice(seeds, strconv.Itoa), ","))
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := child.Run(); err != nil {
		t.Errorf("the fault run, which needs root and iproute2, ended with: %v", err)
	}
}

// playBlocks plays the rounds of one release on four nodes. Those of a block go together, unless they must be alone.
func playBlocks(t *testing.T, rounds []*round, site faultSite, results faultResults) {
	var cluster *lab.Cluster
	for len(rounds) > 0 {
		first := rounds[0]
		joins := func(r *round) bool {
			return r == first || !r.alone() && !first.alone() && r.Seed/blockSize == first.Seed/blockSize
		}
		together := slices.DeleteFunc(slices.Clone(rounds), func(r *round) bool { return !joins(r) })
		rounds = slices.DeleteFunc(rounds, joins)

		spec := standingSpec("faults", first.Version, 4)
		spec.PeerAddresses, spec.Config, spec.Plugins = true, []string{"net_ticktime = 10"}, mixedPlugins(first.Version)
		if cluster == nil || healCluster(cluster, spec) != nil {
			cluster = replaceCluster(t, spec)
		}
		playTogether(t, cluster, together, site, results)
	}
}

func playTogether(t *testing.T, cluster *lab.Cluster, rounds []*round, site faultSite, results faultResults) {
	for _, r := range rounds {
		r.Attempt = rand.Text()
		results.write(t, r.roundRecord)
	}
	overdue := time.AfterFunc(sittingLimit, func() { _ = cluster.Down() })
	play := func(t *testing.T, r *round) {
		if r.leg == nil {
			playMembers(t, r, true)
		} else {
			playMessages(t, r, site)
		}
	}
	if rounds[0].fault.onNode {
		newSitting(cluster, rounds...).play(t, play)
	} else {
		var sittings sync.WaitGroup
		for _, r := range rounds {
			sittings.Go(func() { newSitting(cluster, r).play(t, play) })
		}
		sittings.Wait()
	}
	inTime := overdue.Stop()
	for _, r := range rounds {
		if !inTime && r.Passed {
			r.Passed = false
			t.Errorf("seed %d was on a cluster that ran out of time", r.Seed)
		}
		if results.write(t, r.roundRecord); !r.Passed {
			t.Logf("to play it again: %s=%d", seedsVariable, r.Seed)
			_ = os.WriteFile(discardMarker(cluster), nil, 0o600) // one that ran out of time is gone
		}
	}
}
