package plan

import (
	"slices"
	"testing"
)

func TestAnAcceptanceLiftsOnlyWhatItNames(t *testing.T) {
	for spec, want := range map[string][]string{
		"risk":        {"final"},
		"risk=shop/a": {"shop/b", "general", "final"},
		"risk=shop/c": {"shop/a", "shop/b", "general", "final"},
		"loss":        {"shop/a", "shop/b", "general", "final"},
	} {
		var p Plan
		p.Flag(Check{ID: "risk", Verdict: Block}, []Object{{Vhost: "shop", Name: "a"}, {Vhost: "shop", Name: "b"}})
		p.Check(Check{ID: "risk", Verdict: Block, Summary: "general"})
		p.Refuse("loss", "", "final")
		if err := p.Accept(spec, "a test"); (err != nil) != (spec == "loss") {
			t.Errorf("%s: got %v", spec, err)
		}
		var got []string
		for _, block := range p.Blocks() {
			for _, o := range block.Objects {
				got = append(got, o.String())
			}
			if block.Summary != "" {
				got = append(got, block.Summary)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v stand, want %v", spec, got, want)
		}
	}
}
