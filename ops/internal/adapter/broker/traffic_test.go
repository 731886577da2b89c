package broker

import (
	"encoding/json"
	"fmt"
	"slices"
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
	now := time.Unix(135, 0)
	want := []cluster.TrafficSample{
		{From: 110e3, To: 115e3, In: 10}, {From: 115e3, To: 120e3}, {From: 125e3, To: 130e3, In: 20},
	}
	if got := row.samples(now, now); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if traffic := row.traffic(); traffic.In.Known || traffic.Connections.Known {
		t.Errorf("a reply without figures gave %+v", traffic)
	}
}

func TestTheOldestTotalMakesNoSpike(t *testing.T) {
	// At the end of its retention, a total has only the vhosts that were idle.
	reply := `{"sample_retention_policies":{"global":[15]},"message_stats":{"publish_details":{"samples":[
		{"timestamp":0,"sample":5000},{"timestamp":5000,"sample":15000},
		{"timestamp":10000,"sample":15060},{"timestamp":15000,"sample":15061}]}}}`
	var row trafficRow
	if err := json.Unmarshal([]byte(reply), &row); err != nil {
		t.Fatal(err)
	}
	now := time.Unix(115, 0)
	want := []cluster.TrafficSample{{From: 105e3, To: 110e3, In: 12}}
	if got := row.samples(now, now); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
