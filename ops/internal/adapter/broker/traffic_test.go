package broker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

func TestTrafficHasGapsWhereTheBrokerHasNoData(t *testing.T) {
	// Padding, the first real total, two steps, a restart, a step, and a step that is not over.
	var totals []string
	for i, total := range []int{0, 0, 9000, 9050, 9050, 10, 110, 111} {
		totals = append(totals, fmt.Sprintf(`{"timestamp":%d,"sample":%d}`, 5000*i, total))
	}
	var row trafficRow
	reply := `{"sample_retention_policies":{"global":[600]},"message_stats":{"publish_details":{"samples":[%s]}}}`
	if err := json.Unmarshal(fmt.Appendf(nil, reply, strings.Join(totals, ",")), &row); err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	in, out := cluster.Traffic{History: row.samples(now, now)}.Series(now, 35*time.Second, 7)
	got, _ := json.Marshal([]any{in, out})
	if want := "[[null,null,10,0,null,20,null],[null,null,0,0,null,0,null]]"; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if traffic := row.traffic(); traffic.In.Known || traffic.Connections.Known {
		t.Errorf("a reply without figures gave %+v", traffic)
	}
}
