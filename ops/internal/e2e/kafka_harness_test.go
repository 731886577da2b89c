package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/lab"
)

// kafkaInUse is the Kafka that tests share for as long as any of them runs.
var kafkaInUse struct {
	sync.Mutex
	kafka *lab.Kafka
	users int
}

func sharedKafka(t testing.TB) *lab.Kafka {
	t.Helper()
	kafkaInUse.Lock()
	defer kafkaInUse.Unlock()
	if kafkaInUse.users == 0 {
		k, err := testLab.UpKafka(t.Context(), lab.KafkaSpec{Secure: true})
		noError(t, err)
		kafkaInUse.kafka = k
	}
	kafkaInUse.users++
	t.Cleanup(func() {
		kafkaInUse.Lock()
		defer kafkaInUse.Unlock()
		if kafkaInUse.users--; kafkaInUse.users == 0 {
			noError(t, kafkaInUse.kafka.Down())
		}
	})
	return kafkaInUse.kafka
}

// ownKafka is for a test that stops it.
func ownKafka(t testing.TB) *lab.Kafka {
	t.Helper()
	k, err := testLab.UpKafka(t.Context(), lab.KafkaSpec{})
	noError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("Kafka's log:\n" + k.Log(30))
		}
		noError(t, k.Down())
	})
	return k
}

// kafkaSite is a vhost that moves to a Kafka, with its operator.
type kafkaSite struct {
	*testVhost
	t     testing.TB
	kafka *lab.Kafka
	w     *testWarren
}

func newKafkaSite(t testing.TB, version string, k *lab.Kafka) *kafkaSite {
	return newKafkaSiteOn(t, sharedCluster(t, version), k)
}

func newKafkaSiteOn(t testing.TB, c *testCluster, k *lab.Kafka) *kafkaSite {
	v := c.newVhost()
	t.Cleanup(func() { // the records outlive the vhost
		var records []struct {
			Name  string
			Value any
		}
		c.get("global-parameters", &records)
		for _, record := range records {
			if value, _ := record.Value.(object); value["vhost"] == v.Name {
				c.delete(apiPath("global-parameters", record.Name))
			}
		}
	})
	return &kafkaSite{testVhost: v, t: t, kafka: k, w: c.warren().with("--vhost", v.Name, "--brokers", k.Address())}
}

func (s *kafkaSite) run(args ...string) warrenResult {
	s.t.Helper()
	return s.w.run(slices.Concat([]string{"kafka"}, args, []string{"--yes"})...)
}

func (s *kafkaSite) ok(args ...string) warrenResult {
	s.t.Helper()
	return s.run(args...).requireExit(0)
}

// bridge returns once the bridge reads every tap.
func (s *kafkaSite) bridge(exchanges ...string) *warrenProcess {
	s.t.Helper()
	p := s.w.start(slices.Concat([]string{"kafka", "bridge", "--yes"}, exchanges)...)
	eventually(s.t, "the bridge", func() error {
		if p.exited() {
			s.t.Fatal(p.wait())
		}
		for _, exchange := range exchanges {
			if tap := s.status(exchange).Tap; tap == nil || tap.Bridges.Value == 0 {
				return fmt.Errorf("nothing reads the tap of %s", exchange)
			}
		}
		return nil
	})
	return p
}

func (s *kafkaSite) status(exchange string) kafka.ExchangeStatus {
	s.t.Helper()
	var status kafka.Status
	s.w.run("kafka", "status", exchange, "--json").decode(&status)
	return status.Exchanges[0]
}

func (s *kafkaSite) layout(flags ...string) *kafka.Layout {
	s.t.Helper()
	var layout kafka.Layout
	s.w.ok(append([]string{"kafka", "plan", "--json"}, flags...)...).decode(&layout)
	return &layout
}

func exchangeIn(layout kafka.Layout, vhost, name string) *kafka.Exchange {
	named := func(x *kafka.Exchange) bool { return x.Vhost == vhost && x.Name == name }
	return layout.Exchanges[slices.IndexFunc(layout.Exchanges, named)]
}

func (s *kafkaSite) group(queue string) *kafka.Group {
	s.t.Helper()
	groups := s.layout().Groups
	return groups[slices.IndexFunc(groups, func(g *kafka.Group) bool { return g.Queue == queue })]
}

func (s *kafkaSite) client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.kafka.Address()))...)
	noError(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *kafkaSite) admin() *kadm.Client { return kadm.NewClient(s.client()) }

// member joins a group. Without an offset it starts at the end, so it sees only what warren's commit lets it.
func (s *kafkaSite) member(g *kafka.Group) *kgo.Client {
	return s.client(kgo.ConsumerGroup(g.Group), kgo.ConsumeTopics(g.Topics...),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.DisableAutoCommit())
}

// consumeGroup reads, as the group, all that it has not consumed, and commits.
func (s *kafkaSite) consumeGroup(g *kafka.Group) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	admin := s.admin()
	ends, err := admin.ListEndOffsets(ctx, g.Topics...)
	noError(s.t, err)
	committed, err := admin.FetchOffsets(ctx, g.Group)
	noError(s.t, err)
	lag := 0
	ends.Each(func(end kadm.ListedOffset) {
		at, ok := committed.Lookup(end.Topic, end.Partition)
		if !ok {
			s.t.Fatalf("group %s has no offset for %s/%d", g.Group, end.Topic, end.Partition)
		}
		lag += int(end.Offset - at.At)
	})
	member := s.member(g)
	defer member.Close()
	for len(records) < lag {
		records = append(records, member.PollFetches(ctx).Records()...)
		noError(s.t, ctx.Err())
	}
	noError(s.t, member.CommitUncommittedOffsets(ctx))
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return !g.Filters[r.Topic].Accepts(string(r.Key), nil) })
}

// readTopic reads a whole topic, outside any group.
func (s *kafkaSite) readTopic(topic string) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	client := s.client(kgo.ConsumeTopics(topic))
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	noError(s.t, err)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	for len(records) < total {
		records = append(records, client.PollFetches(ctx).Records()...)
		noError(s.t, ctx.Err())
	}
	return records
}

func (s *kafkaSite) boundQueues(exchange string) (queues []string) {
	var bindings []struct{ Destination string }
	s.c.get(apiPath("exchanges", s.Name, exchange, "bindings", "source"), &bindings)
	for _, b := range bindings {
		queues = append(queues, b.Destination)
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

func kafkaHeader(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

func kafkaNumbers(t testing.TB, records []*kgo.Record) []int {
	t.Helper()
	numbers := make([]int, len(records))
	for i, r := range records {
		var err error
		numbers[i], err = strconv.Atoi(string(r.Value))
		noError(t, err)
	}
	return numbers
}

// kafkaJournalText is all that an operator's runs have journaled.
func kafkaJournalText(t testing.TB, w *testWarren) (all string) {
	t.Helper()
	noError(t, filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Dir(path) == w.Home {
			return err
		}
		data, err := os.ReadFile(path)
		all += string(data)
		return err
	}))
	if !strings.Contains(all, "kafka-bridge") {
		t.Fatal("the journal was not found")
	}
	return all
}
