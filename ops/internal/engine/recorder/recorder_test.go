package recorder

import (
	"net/url"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/watch"
)

func TestOnlyTheWarrenThatRecordsLowersALimit(t *testing.T) {
	dir, d := t.TempDir(), cluster.NewDigest(newStory(t).Snapshot)
	conn := run.Connect(config.Access{URLs: []*url.URL{{Scheme: "http", Host: "mq1:15672"}}})
	recorder := func(keep time.Duration) *Recorder {
		settings := config.History{Keep: new(config.Duration(keep))}
		r := NewArchive(dir, conn).Recorder(watch.Recorded(d.Snapshot), settings, false)
		t.Cleanup(r.close)
		return r
	}
	requireKept := func(r *Recorder, shared bool, want time.Duration) {
		t.Helper()
		for range 2 {
			r.step(d, time.Now())
		}
		if got := r.archive.store.At(r.archive.addresses()).Limits.Keep; got != want || r.Status().Shared != shared {
			t.Fatalf("it keeps %s, want %s; the status is %+v", got, want, r.Status())
		}
	}
	service, brief := recorder(72*time.Hour), recorder(time.Minute)
	requireKept(service, false, 72*time.Hour)
	requireKept(brief, true, 72*time.Hour)
	requireKept(recorder(96*time.Hour), true, 96*time.Hour)
	service.close()
	requireKept(brief, false, time.Minute)
}
