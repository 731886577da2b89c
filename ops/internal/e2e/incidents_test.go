package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// incident is a row of the table of staged incidents. The files incidents_*_test.go add theirs.
type incident struct {
	name string
	// only is the one version that can show it, if there is just one.
	only string
	// alone gives a cluster to an incident that shows beyond its vhost. All the others are staged at once on one.
	alone func(t *testing.T) *testCluster
	// stage brings it about with real clients, and returns what follows the remedy of the risks that were found.
	stage func(s *scene) (remedy func(found []cluster.Risk))
	// risks are the kinds that status must give, and no other that is worse than a notice. None is a healthy scene.
	risks []string
	// says must all be in those risks, as JSON.
	says []string
}

var incidents []incident

// scene is a vhost of an incident's own, and an operator with the node command.
type scene struct {
	*testVhost
	t *testing.T
	w *testWarren
	// status gives risks that were read after it was called, or else why there are none.
	status func(w *testWarren) ([]cluster.Risk, error)
}

// incidentCluster has a stock broker's statistics, which trail by up to 10 s.
func incidentCluster(t *testing.T, version string) *testCluster {
	t.Helper()
	spec := standingSpec("incidents", version, 1)
	spec.StatsInterval = 0
	spec.Plugins = []string{"rabbitmq_federation_management", "rabbitmq_stream_management", "rabbitmq_mqtt"}
	return shareSpec(t, spec)
}

func TestIncidentsWithinAVhost(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c, status := incidentCluster(t, version), sharedStatus()
		warrenBinary(t)
		var all sync.WaitGroup
		for _, in := range incidents {
			if in.alone == nil && (in.only == "" || in.only == version) {
				// They mostly wait, so they are not counted against -parallel.
				all.Go(func() { t.Run(in.name, func(t *testing.T) { in.play(t, newTestCluster(t, c.Cluster, true), status) }) })
			}
		}
		all.Wait()
	})
}

func (in incident) play(t *testing.T, c *testCluster, status func(*testWarren) ([]cluster.Risk, error)) {
	s := &scene{testVhost: c.newVhost(), t: t, w: c.warren().withNodeCommand(), status: status}
	remedy := in.stage(s)
	found := s.awaitRisks(in.risks, in.says...)
	if len(in.risks) > 0 {
		remedy(found)
		eventually(t, "the remedy to clear it", func() error {
			risks, err := s.risks()
			if left := kindsOf(risks, in.risks); err == nil && len(left) > 0 {
				return fmt.Errorf("left are %v", left)
			}
			return err
		})
	}
}

// awaitRisks waits for exactly these kinds.
func (s *scene) awaitRisks(kinds []string, says ...string) (found []cluster.Risk) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the risks ", kinds), func() (err error) {
		if found, err = s.risks(); err != nil {
			return err
		}
		said, _ := json.Marshal(found)
		missing := slice.Filter(says, func(text string) bool { return !strings.Contains(string(said), text) })
		if !slices.Equal(kindsOf(found, kinds), slice.Distinct(kinds)) || len(missing) > 0 {
			return fmt.Errorf("status gives %s, which lacks %q", said, missing)
		}
		return nil
	})
	return found
}

// kindsOf leaves out notices, but for those of the wanted kinds.
func kindsOf(risks []cluster.Risk, wanted []string) (kinds []string) {
	for _, r := range risks {
		if r.Severity != cluster.Notice || slices.Contains(wanted, r.Kind) {
			kinds = append(kinds, r.Kind)
		}
	}
	return slice.Distinct(kinds)
}

// risks are those of the scene's vhost or, on a cluster of its own, all.
func (s *scene) risks() (own []cluster.Risk, err error) {
	all, err := s.status(s.w)
	if !s.c.shared {
		return all, err
	}
	for _, r := range all {
		r.Queues = slice.Filter(r.Queues, func(q cluster.QueueRisk) bool { return q.Vhost == s.Name })
		if len(r.Queues) > 0 || r.Subject.Vhost == s.Name || r.Subject.Name == s.Name {
			own = append(own, r)
		}
	}
	return own, err
}

// sharedStatus lets the scenes that wait at one time share one run of status.
func sharedStatus() func(*testWarren) ([]cluster.Risk, error) {
	var (
		mu      sync.Mutex
		started time.Time
		read    struct{ Risks []cluster.Risk }
		err     error
	)
	return func(w *testWarren) ([]cluster.Risk, error) {
		const gap = 2 * time.Second
		asked := time.Now()
		mu.Lock()
		defer mu.Unlock()
		if started.Before(asked) {
			time.Sleep(time.Until(started.Add(gap)))
			started, read.Risks = time.Now(), nil
			out, _ := w.command("status", "--json").Output() // a critical risk is exit 3
			if err = json.Unmarshal(out, &read); err != nil || read.Risks == nil {
				err = fmt.Errorf("status gave %q", out)
			}
		}
		return read.Risks, err
	}
}
