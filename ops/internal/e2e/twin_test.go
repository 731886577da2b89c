package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// A twin test builds the same vhost twice from a seed. warren acts on one, both get the same
// traffic, and applications must see the same in both. The untouched twin is the only oracle.

// These seeds take different routes, and need neither Kafka nor a cluster of their own.
func TestTwinsAgree(t *testing.T) {
	t.Parallel()
	playTwins(t, mapSlice([]int{1, 6, 9, 13, 24, 27, 35, 1017, 2022}, newTwinScenario))
}

func TestTwinsAgreeOnTypedBindingsThroughKafka(t *testing.T) {
	t.Parallel()
	s := newTwinScenario(19)
	s.route, s.features, s.exchangeType, s.readsAMQP10 = kafkaCut, []twinFeature{withTypedBindings}, "headers", false
	s.tenants = twinFieldValues[1:] // a void would match them all
	void := *s
	void.seed, void.tenants = 39, twinFieldValues[:1]
	playTwins(t, []*twinScenario{s, &void})
}

// The oracle itself must see nothing where nothing happened, and must see what a careless tool does.
func TestTwinsShowOnlyRealDifferences(t *testing.T) {
	t.Parallel()
	s := newTwinScenario(0)
	s.features = []twinFeature{withDeadLetters, withCC, withMQTT, withAMQP10, withLimit}
	s.from, s.exchangeType, s.tenants, s.readsAMQP10 = v4, "topic", []any{"acme"}, true
	r := newTwinRun(t, s, nil)
	s.route = noRoute
	requireEqual(t, "the differences after no route", r.play(), nil)

	r.readsAMQP10, r.features = false, []twinFeature{withDeadLetters}
	r.sendBatch(10, "in", true)
	taken := r.acted.home.consumeAll(twinQueue)
	for _, d := range []amqp091.Delivery{taken[2], taken[1], taken[3], taken[3]} {
		r.acted.home.publish("", twinQueue, amqp091.Publishing{Body: d.Body})
	}
	r.both(func(a *twinApp) { a.readAll() })
	found := strings.Join(twinDifferences(r.untouched.view, r.acted.view, r.lanes), "\n")
	for _, want := range []string{"orders: came 0 times", "orders: came 2 times", "orders: the order is", "RoutingKey",
		"Headers.tenant", "MessageId"} {
		if !strings.Contains(found, want) {
			t.Errorf("%q is not among the differences:\n%s", want, found)
		}
	}
}

// twinSite is what only some seeds need, and all of those share.
type twinSite struct {
	kafka    *lab.Kafka
	twoNodes map[string]*lab.Cluster
	// inUse is held by a seed on two nodes, since move-classic takes every vhost's queues.
	inUse sync.Mutex
}

func newTwinSite(t *testing.T, scenarios []*twinScenario) *twinSite {
	site := &twinSite{twoNodes: map[string]*lab.Cluster{}}
	for _, s := range scenarios {
		if s.route.kafka && site.kafka == nil {
			site.kafka = sharedKafka(t)
		}
		if s.route.twoNodes && site.twoNodes[s.from] == nil {
			site.twoNodes[s.from] = ownCluster(t, lab.Spec{Version: s.from, Size: 2, Plugins: mixedPlugins(s.from)}).Cluster
		}
	}
	return site
}

func (site *twinSite) takeTwoNodes(t testing.TB, version string) *testCluster {
	site.inUse.Lock()
	t.Cleanup(site.inUse.Unlock)
	return newTestCluster(t, site.twoNodes[version], true)
}

// playTwins runs each seed as a subtest, and logs the table of docs/benchmarks.md.
func playTwins(t *testing.T, scenarios []*twinScenario) {
	site, table := newTwinSite(t, scenarios), &twinTable{rows: map[string]*twinRow{}}
	t.Cleanup(func() { t.Log("\n" + table.String()) })
	for _, s := range scenarios {
		t.Run(fmt.Sprint(s.seed), func(t *testing.T) {
			t.Parallel()
			r := &twinRun{}
			defer func() {
				table.add(s.route.name, r.twinOutcome, t.Failed())
				if t.Log(s); t.Failed() {
					t.Logf("%s\nto repeat it: WARREN_TWIN_SEEDS=%d go test -tags long ./ops/internal/e2e -run "+
						"TestTwinsAgreeOnManySeeds", strings.Join(r.story, "\n"), s.seed)
				}
			}()
			r = newTwinRun(t, s, site)
			if differences := r.play(); len(differences) > 0 {
				t.Errorf("the twins differ:\n%s", strings.Join(differences[:min(len(differences), 12)], "\n"))
			}
		})
	}
}

type twinRow struct {
	seeds, agreed, failed, compared int
	blocked, overcome               map[string]int
}

type twinTable struct {
	mu   sync.Mutex
	rows map[string]*twinRow
}

func (table *twinTable) add(route string, outcome twinOutcome, failed bool) {
	table.mu.Lock()
	defer table.mu.Unlock()
	for _, name := range []string{route, "total"} {
		if table.rows[name] == nil {
			table.rows[name] = &twinRow{blocked: map[string]int{}, overcome: map[string]int{}}
		}
		row := table.rows[name]
		row.seeds++
		row.compared += outcome.compared
		switch {
		case failed:
			row.failed++
		case outcome.blockedBy != "":
			row.blocked[outcome.blockedBy]++
		default:
			row.agreed++
			for check := range outcome.overcome {
				row.overcome[check]++
			}
		}
	}
}

func (table *twinTable) String() string {
	counts := func(byCheck map[string]int) string {
		var cells []string
		for _, check := range slices.Sorted(maps.Keys(byCheck)) {
			cells = append(cells, fmt.Sprintf("%d `%s`", byCheck[check], check))
		}
		return strings.Join(cells, ", ")
	}
	text := "| Route | Seeds | Agreed | Blocked | Failed | Messages compared | Blocks that the operator got past |\n" +
		"|---|---|---|---|---|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(table.rows)) {
		row := table.rows[name]
		text += fmt.Sprintf("| %s | %d | %d | %s | %d | %d | %s |\n", name, row.seeds, row.agreed, counts(row.blocked),
			row.failed, row.compared, counts(row.overcome))
	}
	return text
}
