package history

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

func second(n int) time.Time { return dawn.Add(time.Duration(n) * time.Second) }

// stamp sets when a shard was last written to, which the store takes from its files.
func stamp(t testing.TB, h *History, shard int64, at time.Time) {
	for _, log := range logs {
		noError(t, os.Chtimes(h.path(shard, log), at, at))
	}
}

func TestAHistoryKeepsToItsSize(t *testing.T) {
	t.Parallel()
	for _, most := range []int64{16 << 10, 40 << 10} {
		_, h := newHistory(t, Limits{Keep: roomy.Keep, MaxSize: most})
		w, s := newWriter(t, h), newScene(5)
		for i := range 300 {
			m := s.next(time.Second)
			if write(t, w, m); h.Size() > most {
				t.Fatalf("moment %d makes it %d bytes, of %d", i, h.Size(), most)
			} else if i > 200 && h.Size() < most/4 {
				t.Fatalf("moment %d leaves it %d bytes, of %d", i, h.Size(), most)
			} else if i%50 == 0 {
				requireMoment(t, h, m.TakenAt, m)
			}
		}
		if first := h.After(time.Time{}); !first.After(second(1)) {
			t.Errorf("it never reached %d bytes", most)
		}
		// What lasts is not lost with the shard in which it began.
		got := slices.DeleteFunc(eventsOf(t, h), func(e cluster.Event) bool { return e.End.Known })
		if spell(got) != spell(told(Moment{Lasting: s.lasting})) {
			t.Errorf("the events that last are %+v, and not %+v", got, s.lasting)
		}
	}
}

func TestALimitBelowOneMomentStillKeepsTheNewest(t *testing.T) {
	t.Parallel()
	_, h := newHistory(t, Limits{MaxSize: 1})
	w, s := newWriter(t, h), newScene(5)
	for range 30 {
		m := s.next(time.Second)
		write(t, w, m)
		if requireMoment(t, h, m.TakenAt, m); len(h.shards()) != 1 {
			t.Fatalf("the shards are %v", h.shards())
		}
	}
}

func TestAHistoryKeepsToItsAge(t *testing.T) {
	t.Parallel()
	for keep, over := range map[time.Duration]time.Duration{
		10 * time.Second: 2 * Silence, time.Hour: time.Hour / 4, 48 * time.Hour: time.Hour,
	} {
		_, h := newHistory(t, Limits{Keep: keep})
		w := newWriter(t, h)
		for at := dawn; at.Sub(dawn) < keep+3*over; at = at.Add(over / 6) {
			write(t, w, plain(at, 1))
			stamp(t, h, w.shard.start, at)
			if age := at.Sub(h.After(time.Time{})); age > keep+over || age <= min(keep-over/6, at.Sub(dawn)-1) {
				t.Fatalf("after %s, a history of %s reaches back %s", at.Sub(dawn), keep, age)
			}
		}
	}
}

func TestALimitFromAnotherWarrenHoldsForTheOneThatRecords(t *testing.T) {
	t.Parallel()
	store, h := newHistory(t, roomy)
	w, last := newWriter(t, h), plain(dawn.Add(3*time.Hour+time.Second), 4)
	write(t, w, plain(dawn, 1), plain(dawn.Add(time.Hour), 2), plain(dawn.Add(3*time.Hour), 3))
	must(store.Claim(last.Snapshot, []string{"http://a"}, Limits{Keep: time.Hour}))
	if later := must(store.Claim(last.Snapshot, []string{"http://a"}, Limits{})); later.Limits.Keep != time.Hour ||
		later.Limits.MaxSize != roomy.MaxSize {
		t.Errorf("the limits are %+v", later.Limits)
	}
	w.shard.synced = time.Time{}
	if write(t, w, last); !h.After(time.Time{}).After(dawn) {
		t.Error("the first moment is still there")
	}
}

func TestAHistoryThatNobodyRecordsExpires(t *testing.T) {
	t.Parallel()
	for _, label := range []string{"whole", "torn", "gone"} {
		store, h := newHistory(t, Limits{})
		w, old, recent := newWriter(t, h), plain(dawn, 1), plain(dawn.Add(time.Hour), 2)
		for _, m := range []Moment{old, recent} {
			write(t, w, m)
			stamp(t, h, w.shard.start, m.TakenAt)
		}
		if w.Close(); label == "torn" {
			noError(t, os.Truncate(filepath.Join(h.Dir(), labelFile), 9))
		} else if label == "gone" {
			noError(t, os.Remove(filepath.Join(h.Dir(), labelFile)))
		}
		if err := store.Unlabelled(); (err == nil) != (label == "whole") {
			t.Errorf("with its label %s: %v", label, err)
		}
		store.Expire(dawn.Add(DefaultLimits.Keep))
		requireMoments(t, h, old, recent)
		store.Expire(dawn.Add(DefaultLimits.Keep + time.Minute))
		requireMoments(t, h, recent)
		if store.Expire(recent.TakenAt.Add(DefaultLimits.Keep + time.Minute)); h.Size() > 0 {
			t.Errorf("with its label %s, %d bytes are left", label, h.Size())
		}
	}
}

// lively keeps a writer from seeming stalled on a slow machine.
func lively(t testing.TB, w *Writer) { stamp(t, w.history, w.shard.start, time.Now().Add(time.Hour)) }

func TestTwoWritersTakeTurns(t *testing.T) {
	t.Parallel()
	store, h := newHistory(t, roomy)
	a, b := newWriter(t, h), newWriter(t, store.At([]string{"http://a"}))
	var written []Moment
	try := func(what string, w *Writer, sight Sight, want error) {
		t.Helper()
		m := plain(second(len(written)), int64(len(written)))
		m.Sight = sight
		if _, err := w.Append(m); !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", what, err, want)
		} else if err == nil {
			written = append(written, m)
			lively(t, w)
		}
	}
	try("the first", a, 2, nil)
	try("one that sees as much", b, 2, ErrOtherRecorder)
	try("one that sees less", b, 1, ErrOtherRecorder)
	try("the first goes on", a, 2, nil)
	a.Close()
	try("after the first has closed", b, 1, nil)
	try("one that sees more", a, 2, nil)
	try("the one that was overtaken", b, 1, ErrOtherRecorder)
	try("the same again", b, 1, ErrOtherRecorder)
	try("the recorder loses sight", a, 0, nil)
	try("the other still sees", b, 1, nil)
	try("the blind one", a, 0, ErrOtherRecorder)
	stamp(t, h, b.shard.start, time.Now().Add(-Silence))
	try("after a stall", a, 0, nil)
	a.Close()
	try("the stalled one, which has missed moments", b, 1, ErrOtherRecorder)
	try("the same, once it has been told", b, 1, nil)
	requireMoments(t, h, written...)
}

func TestWritersThatRaceLoseNoMomentThatWasTaken(t *testing.T) {
	t.Parallel()
	_, h := newHistory(t, roomy)
	var mu sync.Mutex
	var taken []Moment
	var wg sync.WaitGroup
	for n := range 3 {
		wg.Go(func() {
			w := newWriter(t, h)
			for i := range 30 {
				m := plain(second(100*n+i), int64(i))
				m.Sight = Sight((n + i/5) % 3)
				_, err := w.Append(m)
				if mu.Lock(); err == nil {
					taken = append(taken, m)
				} else if !errors.Is(err, ErrOtherRecorder) && !errors.Is(err, errBusy) {
					t.Error(err)
				}
				mu.Unlock()
			}
		})
	}
	if wg.Wait(); len(taken) == 0 {
		t.Fatal("nobody wrote")
	}
	slices.SortFunc(taken, func(a, b Moment) int { return a.TakenAt.Compare(b.TakenAt) })
	requireMoments(t, h, taken...)
}

// The limit on a file's size stands in for a full disk. It holds for a whole process, so the test starts one.
func TestAFullDiskCostsOnlyTheMomentsThatDoNotFit(t *testing.T) {
	const child = "WARREN_TEST_FULL_DISK"
	if os.Getenv(child) == "" {
		t.Parallel()
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	fails := func(room int, do func() error) {
		t.Helper()
		var usual syscall.Rlimit
		noError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
		noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(room), Max: usual.Max}))
		err := do()
		noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
		if !errors.Is(err, syscall.EFBIG) || !strings.Contains(err.Error(), "free some space") {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
	}
	store, h := newHistory(t, roomy)
	w, s := newWriter(t, h), newScene(2)
	var written []Moment
	for _, torn := range []int{0, 1, headSize, headSize + 1} {
		written = append(written, s.next(time.Second), s.next(time.Second))
		write(t, w, written[len(written)-2:]...)
		// The first write is torn, and the others fail as they begin a shard.
		for _, room := range []int{sizeOf(h.path(w.shard.start, stateLog)) + torn, 0, 20, 100} {
			fails(room, func() error { _, err := w.Append(s.next(time.Second)); return err })
		}
		requireMoments(t, h, written...)
	}
	fails(0, func() error {
		_, err := store.Claim(reading("other", "other", "2", dawn), []string{"http://b"}, Limits{})
		return err
	})
	if folders := must(filepath.Glob(filepath.Join(store.dir, "*"))); len(h.shards()) != 4 || len(folders) != 2 {
		t.Errorf("the failures have left the shards %v, and in the store %v", h.shards(), folders)
	}
}

func TestAfterAClockIsSetBackThePresentIsWhatOpens(t *testing.T) {
	t.Parallel()
	for _, back := range []int{1000, 100, 50, 1, 0} { // to before the shard began, into it, and to its last moment
		_, h := newHistory(t, roomy)
		w, follower := newWriter(t, h), h.Events()
		write(t, w, plain(second(1000), 1), plain(second(1050), 2), plain(second(1100), 3))
		must(follower.Read())
		for n := 1100 - back; n < 1200; n += 35 {
			m := plain(second(n).Add(time.Duration(min(back, 1))*time.Millisecond), int64(n))
			m.Changed = []cluster.Event{{ID: fmt.Sprint(n), Start: m.TakenAt}}
			write(t, w, m)
			requireMoment(t, h, m.TakenAt, m)
			must(follower.Read())
			if all := follower.All(); len(all) == 0 || all[len(all)-1].ID != fmt.Sprint(n) {
				t.Fatalf("set back by %d s, the event at %d s is not among %+v", back, n, all)
			}
		}
		for at := h.After(time.Time{}); !at.IsZero(); at = h.After(at) {
			if !h.Before(at).Equal(at) {
				t.Errorf("set back by %d s, a step leads to %s, which does not open", back, at)
			}
		}
	}
}
