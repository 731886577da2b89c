//go:build long

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

var (
	faultRounds  = flag.Int("fault-rounds", 16, "rounds that TestFaultRun adds; 16 give each fault once on each version")
	faultSeed    = flag.Int("fault-seed", -1, "the first seed; by default the one after the last in the results")
	faultResults = flag.String("fault-results", "", "the file in which results add up; by default in the user's cache")
)

const (
	isolatedVariable = "WARREN_TEST_ISOLATED"
	roundLimit       = 10 * time.Minute
)

// TestFaultRun needs root: it runs again in a network namespace of its own, whose routing rules it may change.
func TestFaultRun(t *testing.T) {
	if *faultResults == "" {
		cache, err := os.UserCacheDir()
		noError(t, err)
		*faultResults = filepath.Join(cache, "warren", "fault-run.jsonl")
	}
	if os.Getenv(isolatedVariable) == "" {
		runIsolated(t)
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
	onBothVersions(t, playRounds)
}

func runIsolated(t *testing.T) {
	// The namespace has no network, so fetch warren's modules and the brokers here.
	warrenBinary(t)
	noError(t, os.MkdirAll(filepath.Dir(*faultResults), 0o700))
	for _, version := range []string{v3, v4} {
		_, err := lab.Install(context.Background(), nil, "rabbitmq-server="+version)
		noError(t, err)
	}
	if *faultSeed < 0 {
		*faultSeed = 0
		for _, record := range readFaultResults(t) {
			*faultSeed = max(*faultSeed, int(record.Seed)+1)
		}
	}
	child := exec.Command(os.Args[0], "-test.run=^TestFaultRun$", "-test.v", "-test.timeout=0", "-fault-results",
		*faultResults,
		"-fault-seed", strconv.Itoa(*faultSeed), "-fault-rounds", strconv.Itoa(*faultRounds))
	child.Env = append(os.Environ(), isolatedVariable+"=1", "WARREN_TEST_LAB=")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := child.Run(); err != nil {
		t.Errorf("the fault run, which needs root and iproute2, ended with: %v", err)
	}
	printFaultResults(readFaultResults(t))
}

// playRounds plays the seeds of one version: even ones on 3.13, odd ones on 4.2.
func playRounds(t *testing.T, version string) {
	spec := standingSpec("faults", version, 4)
	spec.PeerAddresses, spec.Config = true, []string{"net_ticktime = 10"}
	cluster := upCluster(t, spec)
	for seed := uint64(*faultSeed); seed < uint64(*faultSeed+*faultRounds); seed++ {
		if version != []string{v3, v4}[seed%2] {
			continue
		}
		var record roundRecord
		overdue := time.AfterFunc(roundLimit, func() { _ = cluster.Down() }) // which fails the round
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			playRound(t, cluster, seed, faults[seed/2%uint64(len(faults))], true, &record)
		})
		overdue.Stop()
		record.Passed = passed
		appendFaultResult(t, record)
		if !passed || healCluster(cluster, spec) != nil {
			cluster = replaceCluster(t, spec)
		}
	}
}

func appendFaultResult(t *testing.T, record roundRecord) {
	file, err := os.OpenFile(*faultResults, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	noError(t, err)
	noError(t, json.NewEncoder(file).Encode(record))
	noError(t, file.Close())
}

// readFaultResults gives each seed's latest result.
func readFaultResults(t *testing.T) []roundRecord {
	content, _ := os.ReadFile(*faultResults) // there are none before the first run
	latest := map[uint64]roundRecord{}
	for line := range bytes.Lines(content) {
		var record roundRecord
		noError(t, json.Unmarshal(line, &record))
		latest[record.Seed] = record
	}
	return slices.Collect(maps.Values(latest))
}

func printFaultResults(records []roundRecord) {
	fmt.Println("| Fault | Rounds on 3.13.7 | Rounds on 4.2.5 | Done at once | Refused | Resumed | Confirmed messages " +
		"| Failed rounds |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, f := range append(slices.Clone(faults), fault{name: "all"}) {
		n := map[string]int{}
		for _, r := range records {
			if r.Fault != f.name && f.name != "all" {
				continue
			}
			n[r.Version]++
			n["confirmed"] += r.Confirmed
			switch {
			case !r.Passed:
				n["failed"]++
			case r.Resumed:
				n["resumed"]++
			case r.Exit == 0:
				n["done"]++
			default:
				n["refused"]++
			}
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %d | %d |\n", f.name, n[v3], n[v4], n["done"], n["refused"], n["resumed"],
			n["confirmed"], n["failed"])
	}
}
