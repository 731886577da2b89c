package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestChurnIsToldFromWavesAndTurnover(t *testing.T) {
	steady, app := slices.Repeat([]float64{3}, 12), []string{"10.0.0.7"}
	counted := func(c ...Churner) ChurnLook { return ChurnLook{Seconds: 3, Counted: true, Churners: c} }
	caught := func(c ...Churner) ChurnLook { return ChurnLook{Seconds: 3, Churners: c} }
	flappy := Churner{User: "app", Hosts: app, Opened: 9, Brief: 8}
	const named = "warning User app from 10.0.0.7 keeps reconnecting: 3 connections a second open and close"
	for name, tc := range map[string]struct {
		rates      []float64
		open, down int64
		look       ChurnLook
		want       string
	}{
		"counted among many": {steady, 10_000, 0, counted(flappy), named},
		"caught once":        {steady, 10_000, 0, caught(Churner{User: "app", Hosts: app, Opened: 1, Brief: 1}), named},
		"not caught":         {steady, 5, 0, caught(), "warning 3 connections a second open and close"},
		"perhaps scripts":    {steady, 10_000, 0, caught(), "notice 3 connections a second open and close"},
		"a wave":             {[]float64{0, 0, 40, 60}, 5, 0, counted(flappy), ""},
		"over":               {[]float64{3, 3, 3, 3, 0, 0}, 5, 0, counted(flappy), ""},
		"a deploy, counted":  {steady, 300, 0, counted(Churner{User: "app", Opened: 9}), ""},
		"turnover, sampled":  {steady, 10_000, 0, caught(Churner{User: "app", Opened: 9, Brief: 1}), ""},
		"a few scripts each": {
			steady, 5, 0, counted(Churner{User: "a", Opened: 4, Brief: 4}, Churner{User: "b", Opened: 4, Brief: 4}), "",
		},
		"warren's own":        {steady, 5, 0, counted(Churner{User: "ops", Opened: 9, Brief: 9, Excused: true}), ""},
		"links that retry":    {steady, 5, 3, caught(flappy), ""},
		"beside broken links": {steady, 5, 3, counted(flappy), named},
	} {
		s := &Snapshot{
			Churn: Churn{map[ChurnKind][]float64{ConnectionChurn: tc.rates},
				map[ChurnKind]int64{ConnectionChurn: tc.open}},
			ChurnLooks:  map[ChurnKind]ChurnLook{ConnectionChurn: tc.look},
			ShovelLinks: slices.Repeat([]Link{{Down: true}}, int(tc.down)),
		}
		var got []string
		for _, risk := range churnRisks(s) {
			got = append(got, fmt.Sprint(risk.Severity, " ", risk.Summary))
		}
		if strings.Join(got, "; ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAVhostIsDownOnlyOnANodeThatRuns(t *testing.T) {
	s := &Snapshot{
		Nodes:       []Node{{Name: "rabbit@a"}, {Name: "rabbit@b", Running: true}},
		VhostStates: map[string]VhostStates{"shop": {"rabbit@a": "stopped", "rabbit@b": "running"}},
	}
	if risks := vhostRisks(s); risks != nil {
		t.Errorf("got %v", risks)
	}
	s.VhostStates["shop"]["rabbit@b"] = "stopped"
	if risks := vhostRisks(s); len(risks) != 1 || risks[0].Summary != "Vhost shop has stopped on rabbit@b" {
		t.Errorf("got %v", risks)
	}
}

func TestAConnectionsHostIsInItsName(t *testing.T) {
	for name, want := range map[string]string{
		"10.0.0.7:5000 -> 10.0.1.1:5672 (0)": "10.0.0.7", "[::1]:5000 -> [::1]:5672": "::1", "<rabbit@a.1.2.0>": "",
	} {
		if got := (Connection{Name: name}).Host(); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
