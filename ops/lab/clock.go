package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// clockShift is how far a node's clock is ahead of this machine's.
func (s Spec) clockShift(node int) time.Duration {
	if node < len(s.ClockShifts) {
		return s.ClockShifts[node]
	}
	return 0
}

// clockEnvironment shifts the time of day with libfaketime, since Erlang cannot shift os:system_time.
// Timers keep to the real monotonic clock.
func (n *Node) clockEnvironment(ctx context.Context) ([]string, error) {
	shift := n.Cluster.clockShift(n.index)
	if shift == 0 {
		return nil, nil
	}
	prefix, err := Install(ctx, n.Cluster.lab.Progress, "libfaketime=0.9.8")
	if err != nil {
		return nil, fmt.Errorf("shift its clock: %w", err)
	}
	return []string{
		"LD_PRELOAD=" + filepath.Join(prefix, "lib", "faketime", "libfaketimeMT.so.1"),
		fmt.Sprintf("FAKETIME=%+d", int64(shift.Seconds())),
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
		"NO_FAKE_STAT=1",
	}, nil
}

// removeClockFiles deletes the shared memory that libfaketime leaves of a killed process.
func removeClockFiles(pid int) {
	for _, name := range []string{"faketime_shm_", "sem.faketime_sem_"} {
		_ = os.Remove(fmt.Sprint("/dev/shm/", name, pid))
	}
}
