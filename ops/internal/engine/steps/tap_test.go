package steps

import (
	"reflect"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestWithoutKeepsOrderAndDropsRepeats(t *testing.T) {
	key := func(key string) cluster.Binding {
		return cluster.Binding{Source: "x", Destination: "q", RoutingKey: key}
	}
	headers := key("a")
	headers.Arguments = cluster.Table{"kind": "order"}
	got := Without([]cluster.Binding{key("c"), key("a"), headers, key("b"), key("c")}, []cluster.Binding{key("a")})
	if want := []cluster.Binding{key("c"), headers, key("b")}; !reflect.DeepEqual(got, want) {
		t.Fatal(got)
	}
}
