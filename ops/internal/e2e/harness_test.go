package e2e

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"
)

// waitLimit is how long the harness waits for anything. Only a failing test
// waits it out, so it is generous.
const waitLimit = 2 * time.Minute

// eventually calls check until it returns nil, and fails the test with the last
// error if that takes longer than waitLimit.
func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := retryUntil(waitLimit, check); err != nil {
		t.Fatalf("waited %s for %s: %v", waitLimit, what, err)
	}
}

func retryUntil(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireEqual[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mapSlice[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// uniqueName is safe to use on a cluster shared with other tests and processes.
func uniqueName(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}

// onBothVersions runs test on v3 and v4, as parallel subtests.
func onBothVersions(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{v3, v4} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}
