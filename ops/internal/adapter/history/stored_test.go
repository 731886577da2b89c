package history

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

var update = flag.Bool("update", false, "rewrite the stored history of the present format, until that is released")

// keptMoments is what was written to a stored history.
type keptMoments struct {
	Moments []json.RawMessage
	Events  json.RawMessage
}

func storeHistory(t *testing.T, dir string) {
	noError(t, os.RemoveAll(dir))
	h := must(In(dir).Claim(reading("id", "prod", "1", dawn), []string{"http://a"}, roomy))
	moments := newScene(4).play(8)
	write(t, newWriter(t, h), moments...)
	kept := keptMoments{Events: json.RawMessage(spell(told(moments...)))}
	for _, m := range moments {
		kept.Moments = append(kept.Moments, json.RawMessage(spell(m.Snapshot)))
	}
	noError(t, os.WriteFile(filepath.Join(dir, "written.json"), []byte(spell(kept)+"\n"), 0o600))
	for _, transient := range []string{"lock", "../lock", recorderFile} {
		noError(t, os.Remove(filepath.Join(h.dir, transient)))
	}
	noError(t, os.Rename(h.dir, filepath.Join(dir, "history", "prod")))
}

// holds reports whether JSON has all that was written. A later warren may have more fields.
func holds(got, written any) bool {
	switch want := written.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name := range want {
			ok = ok && holds(fields[name], want[name])
		}
		return ok
	case []any:
		items, _ := got.([]any)
		ok := len(items) == len(want)
		for i := range want {
			ok = ok && holds(items[i], want[i])
		}
		return ok
	}
	return reflect.DeepEqual(got, written)
}

func TestAHistoryOfEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	requireHolds := func(value any, written json.RawMessage) {
		t.Helper()
		var got, want any
		noError(t, json.Unmarshal([]byte(spell(value)), &got))
		if noError(t, json.Unmarshal(written, &want)); !holds(got, want) {
			t.Errorf("the history has\n%s\nand not\n%s", spell(value), written)
		}
	}
	for version := 1; version <= formatVersion; version++ {
		dir := filepath.Join("testdata", fmt.Sprint("v", version))
		if *update && version == formatVersion {
			storeHistory(t, dir)
		}
		var kept keptMoments
		noError(t, readJSON(filepath.Join(dir, "written.json"), &kept))
		h := In(dir).At([]string{"http://a"})
		if h == nil || h.Limits != roomy || !h.mayBe(reading("id", "prod", "1", dawn)) || len(kept.Moments) == 0 {
			t.Fatalf("%s has %+v, and %d moments", dir, h, len(kept.Moments))
		}
		s := &cluster.Snapshot{}
		for _, written := range kept.Moments {
			s = must(h.Moment(h.After(s.TakenAt)))
			s.TakenAt = s.TakenAt.In(time.UTC)
			requireHolds(s, written)
		}
		requireHolds(eventsOf(t, h), kept.Events)
	}
}
