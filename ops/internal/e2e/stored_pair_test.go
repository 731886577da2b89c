package e2e

import (
	"fmt"
	"net/http"
	"time"
)

// The stored pair has the messages 1 to 20 on both sides, and a link that stamps nothing.

// awaitReadings returns once the watcher has recorded readings for longer than it trails the primary.
func (s *storedSite) awaitReadings() {
	due := time.Now().Add(10 * time.Second)
	eventually(s.t, "the watcher's readings", func() error {
		var record struct{ Value struct{ At time.Time } }
		err := s.b.c.call(http.MethodGet, apiPath("global-parameters", "warren.dr-progress."+s.name), nil, &record)
		if err == nil && record.Value.At.Before(due) {
			return fmt.Errorf("the last is of %s", record.Value.At)
		}
		return err
	})
}

// Nothing tells the old link's copies apart, so although the queue was seen empty all come again.
func (s *storedSite) watchOldLink() {
	p := s.pair()
	drAwaitShovel(s.b, "warren.dr.link.orders", true)
	watch := p.w.start("dr", "watch", "--interval", "2s")
	drProcess(s.a, "orders", 20)
	s.awaitReadings()
	p.send(s.a, "order.new", 21, 25)
	s.b.awaitReady("orders", 25)
	if status := drReadStatus(p.w); !status.has("link-outdated") || status.link("orders").ProcessedBy != "" {
		s.t.Errorf("status does not tell that nothing is skipped: %s", status)
	}
	p.w.ok(drPromotions["failover"]...)
	watch.kill()
	drRequireNumbers(s.t, "on the standby", numbersOf(s.t, s.b.consumeAll("orders")), numbersUpTo(25))
}

// The copies without a stamp stay while one of them is unprocessed, and are skipped like the others after that.
func (s *storedSite) watchRenewedLink() {
	p := s.pair()
	drAwaitShovel(s.b, "warren.dr.link.orders", true)
	p.w.ok("dr", "protect", "--yes")
	p.send(s.a, "order.new", 21, 25)
	s.b.awaitReady("orders", 25)
	watch := p.w.withNodeCommand().start("dr", "watch", "--interval", "3s")
	drProcess(s.a, "orders", 10)
	if s.awaitReadings(); s.b.depth("orders") < 15 {
		s.t.Fatalf("the standby has %d of the 15 unprocessed messages", s.b.depth("orders"))
	}
	drProcess(s.a, "orders", 15)
	s.b.awaitReady("orders", 0)
	p.send(s.a, "order.new", 26, 30)
	s.b.awaitReady("orders", 5)
	p.w.ok(drPromotions["failover"]...)
	watch.kill()
	drRequireNumbers(s.t, "on the standby", numbersOf(s.t, s.b.consumeAll("orders")), numbersUpTo(30)[25:])
	p.w.ok("dr", "failover", "--replay-all", "--yes")
	drRequireNumbers(s.t, "the rest of the copy", numbersOf(s.t, s.b.consumeAll("orders")), numbersUpTo(25))
}
