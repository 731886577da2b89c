package cluster

import "testing"

func TestAnApplicationIsNotTakenForWarren(t *testing.T) {
	for name, want := range map[string]bool{"warren move": true, "warrenty-service": false, "warren-shop": false,
		"": false} {
		if got := (Connection{ClientName: name}).Own(); got != want {
			t.Errorf("connection %q: got %t", name, got)
		}
	}
	for tag, want := range map[string]bool{"warren-0": true, "warren-12": true, "warren-shop": false,
		"amq.ctag-1": false} {
		if got := (Consumer{Tag: tag}).Own(); got != want {
			t.Errorf("consumer %q: got %t", tag, got)
		}
	}
}
