package tui

import (
	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/kafka"
	"github.com/warren/warren/ops/migrate"
	"github.com/warren/warren/views"
)

// cutoverTab shows migrations or the move to Kafka: whichever the cluster has, until the operator chooses.
type cutoverTab struct {
	screen // the one on show
	other  screen

	onKafka, chosen bool
}

func newCutoverTab() screen { return &cutoverTab{screen: newCutoverScreen(), other: newKafkaScreen()} }

func (*cutoverTab) title() string { return "Cutover" }

func (t *cutoverTab) swap() { t.screen, t.other, t.onKafka = t.other, t.screen, !t.onKafka }

func (t *cutoverTab) refresh(c *console) {
	if !t.chosen && c.cluster.Has(cluster.PartRecords) {
		t.chosen = true
		if migrations, _ := migrate.List(c.cluster.Snapshot); len(migrations) == 0 && kafka.HasMoves(c.cluster.Snapshot) {
			t.swap()
		}
	}
	t.screen.refresh(c)
}

func (t *cutoverTab) view(c *console, size views.Size) []views.Line {
	if t.onKafka || !kafka.HasMoves(c.cluster.Snapshot) {
		return t.screen.view(c, size)
	}
	size.Height--
	notice := views.Accent.Textf("Exchanges are moving to Kafka: press %s.", c.keymap.Key(keymap.KafkaMoves))
	return append([]views.Line{notice}, t.screen.view(c, size)...)
}

func (t *cutoverTab) keys(c *console) []key {
	hint := "Kafka"
	if t.onKafka {
		hint = "migrations"
	}
	return append(t.screen.keys(c), key{keymap.KafkaMoves, hint, func() {
		t.swap()
		t.chosen = true
		t.refresh(c)
	}})
}
