package history

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// visit claims a history through an address, and records the reading in it.
func visit(t *testing.T, store *Store, s *cluster.Snapshot, address string) string {
	t.Helper()
	h := must(store.Claim(s, []string{address}, Limits{}))
	w := h.Writer()
	defer w.Close()
	write(t, w, Moment{Snapshot: s})
	return h.Dir()
}

func TestAClusterIsKnownAgain(t *testing.T) {
	t.Parallel()
	later := dawn.Add(time.Hour)
	with := func(s *cluster.Snapshot, change func(*cluster.Snapshot)) *cluster.Snapshot { change(s); return s }
	restarted := func(s *cluster.Snapshot) { s.Nodes[0].Uptime.Value = time.Minute }
	moved := func(s *cluster.Snapshot) { s.Nodes[0].Name = "rabbit@z" }
	unseen := func(s *cluster.Snapshot) { s.Nodes, s.ClusterID, s.Readings = nil, "", nil }
	for _, c := range []struct {
		what, address string
		reading       *cluster.Snapshot
		same          bool
	}{
		{"as it was", "http://a", reading("id", "prod", "1", later), true},
		{"restarted", "http://a", with(reading("id", "prod", "2", later), restarted), true},
		{"renamed", "http://a", reading("id", "live", "1", later), true},
		{"to a user who sees no nodes", "http://a", with(reading("id", "prod", "1", later), unseen), true},
		{"at another address", "http://b", reading("id", "prod", "1", later), true},
		{"another through the same tunnel", "http://a", reading("other", "prod", "1", later), false},
		{"a copy with other nodes", "http://a", with(reading("id", "prod", "1", later), moved), false},
		{"another, to a user who sees no nodes", "http://a", with(reading("id", "test", "1", later), unseen), false},
		{"a twin", "http://b", reading("id", "prod", "2", later), false},
		{"a twin with the same process id", "http://b", with(reading("id", "prod", "1", later), restarted), false},
	} {
		store := In(t.TempDir())
		first := visit(t, store, reading("id", "prod", "1", second(1)), "http://a")
		if found := store.Of(c.reading, []string{c.address}); (found != nil) != c.same {
			t.Errorf("%s: found %+v", c.what, found)
		}
		dir := visit(t, store, c.reading, c.address)
		if last := store.At([]string{"http://unknown", c.address}); (dir == first) != c.same || last.Dir() != dir {
			t.Errorf("%s: recorded in %s, found in %s, and the first is in %s", c.what, dir, last.Dir(), first)
		}
		if store.At([]string{"http://unknown"}) != nil {
			t.Errorf("%s: an unknown address has a history", c.what)
		}
	}
}

func TestATunnelLeadsToOneClusterAndThenAnother(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"other", "id"} { // the second is a twin, which only its processes tell apart
		store := In(t.TempDir())
		a := visit(t, store, reading("id", "prod", "1", second(1)), "http://a")
		b := visit(t, store, reading(id, "prod", "2", second(2)), "http://b")
		for i, want := range []string{a, b, a, b} {
			s := reading("id", "prod", "1", second(10+i))
			if want == b {
				s = reading(id, "prod", "2", s.TakenAt)
			}
			if got := visit(t, store, s, "http://tunnel"); got != want || store.At([]string{"http://tunnel"}).Dir() != want {
				t.Errorf("with the id %s, visit %d is recorded in %s, and not in %s", id, i, got, want)
			}
		}
	}
}

func TestTwoWarrensThatStartTogetherClaimOneHistory(t *testing.T) {
	t.Parallel()
	store, first := newHistory(t, Limits{})
	if h := must(store.Claim(reading("id", "prod", "1", dawn), []string{"http://b"}, Limits{})); h.Dir() != first.Dir() {
		t.Errorf("they have %s and %s", first.Dir(), h.Dir())
	}
}

func TestAClusterIsKnownAtANewAddressAfterItsOldOneWasCutOff(t *testing.T) {
	t.Parallel()
	store, s := In(t.TempDir()), reading("id", "prod", "1", second(1))
	s.UnreachableSince, s.TakenAt = s.TakenAt, dawn.Add(time.Hour)
	first := visit(t, store, s, "http://a")
	if dir := visit(t, store, reading("id", "prod", "1", dawn.Add(2*time.Hour)), "http://b"); dir != first {
		t.Errorf("it is recorded in %s, and was in %s", dir, first)
	}
}

func TestStrayFilesAreNoHistory(t *testing.T) {
	t.Parallel()
	store, h := newHistory(t, roomy)
	m := plain(dawn, 1)
	write(t, newWriter(t, h), m)
	for _, stray := range []string{"../.DS_Store", "notes.state", "12.txt", "1.state.bak"} {
		noError(t, os.WriteFile(filepath.Join(h.Dir(), stray), []byte("x"), 0o600))
	}
	store.Expire(dawn)
	requireMoments(t, store.At([]string{"http://a"}), m)
}
