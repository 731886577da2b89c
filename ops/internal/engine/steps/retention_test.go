package steps

import (
	"testing"
	"time"
)

func TestRetentionRunsOnlyWhileTheCounterStandsStill(t *testing.T) {
	start, r := time.Now(), Retention{Period: time.Hour}
	for _, c := range []struct {
		after     time.Duration
		published int64
		left      time.Duration
	}{{0, 5, time.Hour}, {time.Minute, 5, 59 * time.Minute}, {2 * time.Hour, 6, time.Hour}, {4 * time.Hour, 6, 0}} {
		now := start.Add(c.after)
		if r = r.SeenIdle(now, c.published); r.Left(now) != c.left {
			t.Errorf("after %s, %s is left", c.after, r.Left(now))
		}
	}
}
