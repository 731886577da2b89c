package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// takeTurns times each contestant, in an order that rotates, and returns their medians in seconds.
func takeTurns(rounds int, contestants ...func()) []float64 {
	times := make([][]float64, len(contestants))
	for round := range rounds {
		for turn := range contestants {
			i, started := (round+turn)%len(contestants), time.Now()
			contestants[i]()
			times[i] = append(times[i], time.Since(started).Seconds())
		}
	}
	return mapSlice(times, median)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// onSharedAndOwnCores measures twice: with every process on every core, and with the first core
// kept for the broker whose id is given to seat, as if it had a host to itself.
func onSharedAndOwnCores(b *testing.B, measure func(b *testing.B, seat func(pid int))) {
	b.Run("shared", func(b *testing.B) { measure(b, func(int) {}) })
	b.Run("apart", func(b *testing.B) {
		pin := func(cores string, pid int) {
			noError(b, exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(pid)).Run())
		}
		last := strconv.Itoa(runtime.NumCPU() - 1)
		pin("1-"+last, os.Getpid())
		defer pin("0-"+last, os.Getpid())
		measure(b, func(pid int) { pin("0", pid) })
	})
}

// cpuSeconds is the time that a process has spent on a core.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	noError(b, err)
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:13] {
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks / 100
	}
	return seconds
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMB is a running process's highest resident memory so far. It asks /proc,
// since a child's rusage starts from its parent's size.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kB, _ := strconv.ParseFloat(string(match[1]), 64)
	return kB * 1024 / 1e6
}

// awaitPeakMB waits for the process to end.
func (p *warrenProcess) awaitPeakMB() (peak float64) {
	for ; !p.exited(); time.Sleep(10 * time.Millisecond) {
		peak = max(peak, peakMB(p.cmd.Process.Pid))
	}
	return peak
}
