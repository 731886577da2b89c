package views

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestLongNamesKeepWhatTellsThemApart(t *testing.T) {
	names := strings.Fields(`
		com.acme.billing.invoice-created.events.v2 com.acme.billing.invoice-created.events.v2.dlq
		com.acme.billing.invoice-created.events.v3.dlq com.acme.billing.invoice-paid.events.v2.dlq
		com.acme.shipping.invoice-paid.events.v2.dlq orders`)
	expectText(t, strings.Join(shortNames(names, 30), "\n"), `
…billing…created.events.v2
…billing…created.events.v2.dlq
…billing…created.events.v3.dlq
…billing…paid.events.v2.dlq
…shipping…paid.events.v2.dlq
orders`)
}

func TestShortenedNamesFitAndDiffer(t *testing.T) {
	word := func(words string) *rapid.Generator[string] { return rapid.SampledFrom(strings.Fields(words)) }
	name := rapid.Custom(func(t *rapid.T) string {
		return word("com.acme. org.example.platform. 队列.").Draw(t, "start") + word("billing shipping billing-eu").
			Draw(t, "team") +
			".invoice-" + word("created paid partly-paid 7f3a9c01d2e4b5a6c7d8 7f3a9c01d2e4b5a6c7d9").Draw(t, "event") +
			word(".events.v2 .events.v3 .events.v2.dlq .events.v2.retry .events.v2.retry.dlq").Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(name, 1, 20, rapid.ID).Draw(t, "names")
		width := rapid.IntRange(shortestName, 45).Draw(t, "width")
		short := shortNames(names, width)
		if slices.ContainsFunc(short, func(s string) bool { return ansi.StringWidth(s) > width }) {
			t.Fatalf("wider than %d: %q", width, short)
		}
		if width >= 30 && len(slices.Compact(slices.Sorted(slices.Values(short)))) < len(names) {
			t.Fatalf("some look alike: %q", short)
		}
	})
}
