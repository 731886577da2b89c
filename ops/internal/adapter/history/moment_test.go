package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

func TestEveryMomentReadsBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		_, h := newHistory(t, roomy)
		w, moments, follower := newWriter(t, h), newScene(seed).play(60), h.Events()
		for i, m := range moments {
			write(t, w, m)
			changed := must(follower.Read())
			if got, want := spell(follower.All()), spell(told(moments[:i+1]...)); got != want || len(m.Changed) > 0 && !changed {
				t.Fatalf("seed %d, moment %d: changed is %t, and the events are\n%s\nand not\n%s", seed, i, changed, got, want)
			}
		}
		if len(h.shards()) < 2 || must(follower.Read()) {
			t.Fatalf("seed %d has %d shards, or news where there is none", seed, len(h.shards()))
		}
		requireMoments(t, h, moments...)
		for i, m := range moments[1:] {
			if got := h.Before(m.TakenAt.Add(-time.Millisecond)); !got.Equal(moments[i].TakenAt) {
				t.Fatalf("seed %d: before moment %d is %s", seed, i+1, got)
			}
		}
		if _, err := h.Moment(dawn); !errors.Is(err, ErrNotRecorded) {
			t.Fatalf("before the first moment: %v", err)
		}
	}
}

// harms spoil a file from one byte on, or at that byte.
var harms = map[string]func(data []byte, at int) []byte{
	"cut":     func(data []byte, at int) []byte { return data[:at] },
	"zeros":   func(data []byte, at int) []byte { return append(data[:at], make([]byte, len(data)-at+40)...) },
	"flipped": func(data []byte, at int) []byte { data[at] ^= 1 << (at % 8); return data },
}

// spoil harms each log of the last shard but one, at every step'th byte.
func spoil(t *testing.T, moments []Moment, harm func([]byte, int) []byte, step int) {
	_, h := newHistory(t, roomy)
	w, ends := newWriter(t, h), map[string][]int{}
	for _, m := range moments {
		write(t, w, m)
		for _, log := range logs {
			ends[log] = append(ends[log], sizeOf(h.path(w.shard.start, log)))
		}
	}
	shards := h.shards()
	index := func(shard int64) int {
		return slices.IndexFunc(moments, func(m Moment) bool { return m.TakenAt.UnixMilli() == shard })
	}
	first, next := index(shards[len(shards)-2]), index(shards[len(shards)-1])
	for _, log := range logs {
		path, checked := h.path(shards[len(shards)-2], log), -1
		whole, file := must(os.ReadFile(path)), must(os.OpenFile(path, os.O_WRONLY, 0))
		put := func(data []byte) { must(file.WriteAt(data, 0)); noError(t, file.Truncate(int64(len(data)))) }
		for at := 0; at < len(whole); at += step {
			harmed := harm(bytes.Clone(whole), at)
			put(harmed)
			intact, lost := at, first // a zero in the place of a zero is no harm
			for intact < min(len(whole), len(harmed)) && harmed[intact] == whole[intact] {
				intact++
			}
			for lost < next && ends[log][lost] <= intact {
				lost++
			}
			if _, err := openLog(path, 0); err != nil && strings.Contains(err.Error(), "upgrade warren") &&
				at == strings.Index(firstLine, "%") {
				continue // it has become another version
			}
			left := slices.Concat(moments[:lost], moments[next:])
			if log == eventsLog {
				if got, want := spell(eventsOf(t, h)), spell(told(left...)); got != want {
					t.Fatalf("%s at byte %d: the events are\n%s\nand not\n%s", log, at, got, want)
				}
				left, lost = moments, next
			} else if end := moments[next-1].TakenAt; lost > 0 {
				requireMoment(t, h, end, moments[lost-1])
			} else if _, err := h.Moment(end); !errors.Is(err, ErrNotRecorded) {
				t.Fatalf("%s at byte %d: %v", log, at, err)
			}
			if lost != checked {
				requireMoments(t, h, left...)
				must(h.Peaks(t.Context(), dawn, time.Now()))
			}
			checked = lost
		}
		put(whole)
		noError(t, file.Close())
	}
}

func TestHarmAtAnyByteCostsOnlyTheRestOfItsLog(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(1)
			small := []Moment{s.next(time.Second), s.next(time.Second), s.next(time.Second)}
			spoil(t, append(small, s.next(longestShard)), harm, 1)
			spoil(t, newScene(uint64(len(name))).play(16), harm, 41)
		})
	}
}

func TestAMissingLogCostsOnlyItsShard(t *testing.T) {
	t.Parallel()
	for _, log := range []string{stateLog, figuresLog} {
		_, h := newHistory(t, roomy)
		kept, lost := plain(dawn, 1), plain(dawn.Add(longestShard), 2)
		write(t, newWriter(t, h), kept, lost)
		noError(t, os.Remove(h.path(lost.TakenAt.UnixMilli(), log)))
		requireMoments(t, h, kept)
		requireMoment(t, h, lost.TakenAt, kept)
	}
}

func TestNoSecretIsStoredAndOnlyItsUserCanReadIt(t *testing.T) {
	t.Parallel()
	const secret, uri = "hunter2", "amqp://app:hunter2@mq/prod"
	state := filepath.Join(t.TempDir(), "warren")
	table := cluster.Table{"x-api-key": secret, "x-app": map[string]any{"password": secret}, "x-source": uri}
	m := plain(dawn, 5)
	m.Overview.ClusterName, m.Queues[0].Arguments = uri, table
	m.Queues = append(m.Queues, cluster.Queue{QueueID: cluster.QueueID{Vhost: "/", Name: "reply?token=" + secret}})
	m.Policies, m.Bindings = []cluster.Policy{{Definition: table}}, []cluster.Binding{{Arguments: table}}
	m.Consumers = []cluster.Consumer{{Tag: "password=" + secret, Arguments: table}}
	m.ShovelLinks = []cluster.Link{{Reason: "cannot reach " + uri, Source: cluster.LinkEnd{URIs: []string{uri}}}}
	m.Readings[cluster.PartPolicies] = cluster.Reading{Error: "GET " + uri}
	record := json.RawMessage(spell(map[string]any{"uri": uri, "arguments": table}))
	m.Records = map[string]json.RawMessage{"warren.dr": record}
	m.Findings = &cluster.Findings{Verdicts: cluster.Verdicts{orders: {Why: record}}}
	m.Changed = []cluster.Event{{ID: "1", Summary: uri, Changes: []cluster.Change{{After: "x-api-key=" + secret}}}}
	h := must(In(state).Claim(m.Snapshot, []string{"http://app:" + secret + "@mq"}, Limits{}))
	write(t, newWriter(t, h), m)
	noError(t, h.SetLooked(dawn))

	hidden := 0
	noError(t, filepath.Walk(state, func(path string, info os.FileInfo, err error) error {
		want, data := os.ModeDir|0o700, []byte(nil)
		if !info.IsDir() {
			want, data = 0o600, bytes.Join(append(unpacked(path), must(os.ReadFile(path))), nil)
		}
		if info.Mode() != want || bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s is %s, and holds %q", path, info.Mode(), data)
		}
		if bytes.Contains(data, []byte("***")) {
			hidden++
		}
		return err
	}))
	if hidden != len(logs)+1 {
		t.Errorf("%d files hide something, and not the logs and the label", hidden)
	}
}

func TestQueuesThatDifferOnlyInASecretDoNotTakeEachOthersCounts(t *testing.T) {
	t.Parallel()
	_, h := newHistory(t, roomy)
	m := plain(dawn, 5)
	for name, messages := range map[string]int64{"a?token=1": 0, "a?token=2": 9, "b?token=1": 3} {
		m.Queues = append(m.Queues, plain(dawn, messages).Queues[0])
		m.Queues[len(m.Queues)-1].Name = name
	}
	m.Sort()
	write(t, newWriter(t, h), m)
	var got []string
	for _, q := range must(h.Moment(dawn)).Queues {
		got = append(got, q.Name+" "+spell(q.Messages))
	}
	if want := []string{"a?token=*** null", "a?token=*** null", "b?token=*** 3", "orders 5"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	newer := formatVersion + 1
	refused := func(what string, err error) {
		t.Helper()
		want := fmt.Sprintf("has history format %d, and this warren reads up to %d; upgrade warren", newer, formatVersion)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", what, err)
		}
	}
	unread := func(h *History) {
		t.Helper()
		_, err := h.Moment(dawn)
		refused("a moment", err)
		_, err = h.Events().Read()
		refused("the events", err)
		_, err = h.Peaks(t.Context(), dawn, dawn)
		refused("the peaks", err)
	}
	store, h := newHistory(t, roomy)
	for _, log := range logs {
		noError(t, os.WriteFile(h.path(dawn.UnixMilli(), log), fmt.Appendf(nil, firstLine+"more", newer), 0o600))
	}
	unread(h)

	// A later warren may have other files, and other types in its label.
	size := h.Size()
	label := fmt.Sprintf(`{"version":%d,"name":"prod","limits":"1d","addresses":{"http://a":%s}}`, newer, spell(dawn))
	noError(t, os.WriteFile(filepath.Join(h.Dir(), labelFile), []byte(label), 0o600))
	_, err := store.Claim(reading("id", "prod", "1", dawn), []string{"http://a"}, Limits{})
	refused("recording", err)
	if store.Expire(time.Now().Add(2 * roomy.Keep)); h.Size() != size {
		t.Error("it was pruned")
	}
	h.remove(dawn.UnixMilli())
	unread(store.At([]string{"http://a"}))
}

// FuzzRecords gives the decoders records that have the right checksum and anything in them.
func FuzzRecords(f *testing.F) {
	_, h := newHistory(f, roomy)
	s := newScene(3)
	write(f, newWriter(f, h), s.next(time.Second), s.next(time.Second))
	for _, log := range []string{stateLog, figuresLog} {
		records := unpacked(h.path(h.shards()[0], log))
		f.Add(records[0], records[1])
	}
	f.Add([]byte("@queues\n{}\n@findings\nnull\n"), []byte("@queues\n=4294967295 2\n"))
	encoder := must(createLog(filepath.Join(f.TempDir(), "log"))).encoder
	f.Fuzz(func(t *testing.T, first, second []byte) {
		counts := newFigures(nil)
		if counts.apply(first) == nil && counts.apply(second) == nil && len(counts.rows) != len(counts.subjects) {
			t.Errorf("%d rows for %d subjects", len(counts.rows), len(counts.subjects))
		}
		s, err := readState(logReader{
			heads:  []recordHead{{Raw: uint32(len(first)), At: 1}, {Raw: uint32(len(second)), At: 2}},
			packed: encoder.EncodeAll(slices.Concat(first, second), nil),
		})
		if err == nil && s.TakenAt.UnixMilli() != 2 {
			t.Errorf("it was taken at %s", s.TakenAt)
		}
	})
}
