package e2e

import (
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// BenchmarkKafkaBridge empties one tap twice: with a consumer that only acknowledges, and with the bridge.
func BenchmarkKafkaBridge(b *testing.B) { onSharedAndOwnCores(b, kafkaBridgeAgainstConsumer) }

func kafkaBridgeAgainstConsumer(b *testing.B, seat func(pid int)) {
	const count = 100_000
	s := newKafkaSite(b, v4, ownKafka(b))
	seat(s.c.Nodes[0].PID())
	s.declare("work", "classic", nil)
	s.bind("jobs", "fanout", "work", "")
	s.ok("apply")
	s.ok("bridge", "jobs", "--once", "--tap-messages", strconv.Itoa(10*count), "--tap-mib", "100000")
	s.ok("cut", "work")
	tap := s.status("jobs").Tap.Queue
	fill := func(n int) {
		batch := make([]amqp091.Publishing, min(n, 10_000))
		for i := range batch {
			batch[i] = amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: make([]byte, 1024)}
			_, _ = rand.Read(batch[i].Body)
		}
		for left := n; left > 0; left -= len(batch) {
			s.publish("jobs", "key", batch[:min(left, len(batch))]...)
		}
	}
	fill(20_000) // Kafka's code is compiled as it runs
	s.ok("bridge", "jobs", "--once")

	var alone, bridged time.Duration
	var resident float64
	for b.Loop() {
		fill(count)
		began := time.Now()
		s.withChannel(func(ch *amqp091.Channel) error { return kafkaConsumeAlone(ch, tap, count) })
		alone += time.Since(began)

		fill(count)
		began = time.Now()
		bridge := s.w.start("kafka", "bridge", "jobs", "--once", "--yes", "--json")
		resident = max(resident, bridge.awaitPeakMB())
		bridged += time.Since(began)
		var result struct{ Moved int }
		if bridge.wait().requireExit(0).decode(&result); result.Moved != count {
			b.Fatalf("the bridge moved %d of %d", result.Moved, count)
		}
	}
	b.ReportMetric(float64(count*b.N)/alone.Seconds(), "alone-msg/s")
	b.ReportMetric(float64(count*b.N)/bridged.Seconds(), "bridge-msg/s")
	b.ReportMetric(alone.Seconds()/bridged.Seconds(), "bridge/alone")
	b.ReportMetric(resident, "peak-MB")
	fill(5 * count)
	b.ReportMetric(s.w.start("kafka", "bridge", "jobs", "--once", "--yes").awaitPeakMB()/resident, "x-peak-at-5x")
}

// kafkaConsumeAlone is as fast as a consumer can be: the bridge's prefetch, and one acknowledgement for many.
func kafkaConsumeAlone(ch *amqp091.Channel, queue string, count int) error {
	if err := ch.Qos(2000, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	for n := 1; n <= count && err == nil; n++ {
		if d := <-deliveries; n%200 == 0 || n == count {
			err = d.Ack(true)
		}
	}
	return err
}
