package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// One cluster goes through all of it, under a confirming publisher and with the console open.
// It runs alone: beside the other tests, its many short processes take five times as long.
func TestKubernetes(t *testing.T) {
	k := underOperator(t, v4, "worker-1/a", "worker-2/b", "worker-3/c", "worker-1/a")
	kubeMaintain(t, k)
}

func kubeMaintain(t *testing.T, k *kubeCluster) {
	s := newRunbookShop(t, k.testCluster)
	s.v.permit(kubeUser)
	s.v.declareQuorumOn("crowded", k.Nodes[0], k.Nodes[1], k.Nodes[3])
	w := k.oncall()
	console := w.onTerminal("--debug-log", "debug.log").see("prod/shop", "majority on host worker-1")

	kubeRefusals(k, w)
	kubeLooks(k, w, s)
	kubeScaleDown(k, w, s)
	kubeRestart(k, w)
	kubePatch(k, w, s)

	k.kubelet.cutForwards()
	s.v.declare("after-all", "quorum", nil)
	console.send("2").see("after-all").send("3").see("worker-3")
	if w.forwards() == 0 {
		t.Fatal("the console's forwards are not seen")
	}
	console.kill()
	eventually(t, "the forwards to end with a killed warren", func() error {
		if left := w.forwards(); left > 0 {
			return fmt.Errorf("%d still run", left)
		}
		return nil
	})
	s.requireUnharmed()
	noError(t, filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); !strings.HasSuffix(path, "kubectl") && strings.Contains(string(data), kubePassword) {
			t.Errorf("%s holds the password", path)
		}
		return err
	}))
}

func kubeRefusals(k *kubeCluster, w *testWarren) {
	k.as("admin").run("status", "--kube", "staging/shop").
		requireSentence("no RabbitMQ cluster in namespace staging", "choose from prod/shop")
	k.as("oncall").run("nodes", "--kube", "prod/shoop").requireSentence("no RabbitMQ cluster named shoop", "from shop")
	k.as("expired").run("nodes", "--kube", "prod/shop").requireSentence("token has expired", "log in again")

	k.plane.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: intern}, rules: [
  {apiGroups: ["", apps], resources: [pods, statefulsets], verbs: [get, list]},
  {apiGroups: [""], resources: [pods/portforward], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: intern},
  roleRef: {kind: Role, name: intern}, subjects: [{kind: User, name: intern}]}`)
	intern := k.as("intern")
	intern.run("nodes", "--kube", "prod/shop").
		requireSentence("does not let intern get secrets in namespace prod", "--user")
	intern.Env = append(intern.Env, "MINE=guest")
	intern.ok("context", "add", "mine", "--kube", "prod/shop", "--user", "guest", "--password-env", "MINE")
	intern.ok("doctor").requireOutput("does not let you create pods/eviction", "rolling-restart", "get nodes", "zones")
	intern.run("runbook", "run", "rolling-restart", "--yes").requireExit(3).requireOutput("you create pods/eviction")
	intern.run("ok-to-stop", "--zone", "a").requireSentence("zone of host worker-1 is unknown", "get nodes")

	k.kubelet.dropsForwards.Store(true)
	w.run("nodes").requireSentence("the port-forward to pod shop-server-", "lost connection to pod")
	k.kubelet.dropsForwards.Store(false)
}

func kubeLooks(k *kubeCluster, w *testWarren, s *runbookShop) {
	var nodes []struct{ Name, Pod, Host, Zone string }
	w.ok("nodes", "--json").decode(&nodes)
	if got, want := fmt.Sprint(nodes[2]), "{"+k.nodeName(2)+" shop-server-2 worker-3 c}"; got != want {
		k.t.Fatalf("the third node is %s, not %s", got, want)
	}
	k.plane.kubectl("", "cordon", "worker-3")
	w.ok("nodes").requireOutput("worker-3 (cordoned)")
	k.plane.kubectl("", "uncordon", "worker-3")
	w.ok("ok-to-stop", "--zone", "c")
	w.run("ok-to-stop", "worker-1").requireExit(3).requireOutput("crowded", k.nodeName(3))
	w.run("ok-to-stop", "--host", "worker-9").requireExit(2).requireOutput("no broker", "worker-3")
	w.ok("logs", "shop-server-1", "--grep", "startup complete").requireOutput("[info]", "Server startup complete")

	admin := k.as("admin")
	admin.ok("context", "add", "found").requireOutput("kube://prod/shop?context=test")
	s.v.declare("from", "quorum", nil)
	s.v.declare("to", "quorum", nil)
	sent := s.v.fill("from", 200)
	admin.ok("move", "from", "--to-queue", "to", "--vhost", s.v.Name, "--yes").requireOutput("Done and verified")
	requireAllFound(k.t, sent, s.v.consumeAll("to"))
}

func kubeScaleDown(k *kubeCluster, w *testWarren, s *runbookShop) {
	// They move at once, and the end of one's connection must not take the others' with it.
	classics := []string{"c1", "c2", "c3"}
	for _, queue := range classics {
		runbookDeclareClassicOn(s, queue, k.Nodes[3])
		s.v.fill(queue, 500)
	}
	k.budget(1, 4)
	w.run("runbook", "run", "kubernetes-nodes", "--set", "hosts=worker-2,worker-1", "--dry-run").requireExit(3).
		requireOutput("On worker-1: ", "crowded", "over-budget")
	w.run("remove-pod", "shop-server-3", "--yes").requireExit(3).requireOutput("still needed by")
	w.ok("runbook", "run", "scale-down", "--set", "replicas=3", "--yes").
		requireOutput("persistence-shop-server-3", "manifest or chart")
	requireEqual(k.t, "the stops", k.kubelet.takeStops(), []string{"drain shop-server-3", "skip shop-server-3"})
	replicas := k.plane.kubectl("", "get", "rabbitmqcluster/shop", "sts/shop-server", "-o", "jsonpath={..spec.replicas}")
	members := slices.Sorted(slices.Values(s.v.queue("crowded").Members))
	requireEqual(k.t, "the replicas and the members", append([]string{replicas}, members...),
		[]string{"3 3", k.nodeName(0), k.nodeName(1), k.nodeName(2)})
	for _, queue := range classics {
		requireEqual(k.t, queue, numbersOf(k.t, s.v.consumeAll(queue)), numbersUpTo(500))
	}
	if _, listed := k.brokerNodes()[k.nodeName(3)]; listed {
		k.t.Fatal("the cluster has not forgotten the node")
	}
}

func kubeRestart(k *kubeCluster, w *testWarren) {
	k.budget(0, 3)
	w.run("runbook", "run", "rolling-restart", "--yes").requireExit(3).requireOutput("never lets a pod go")
	k.budget(1, 3)
	before := []int{k.Nodes[0].PID(), k.Nodes[1].PID(), k.Nodes[2].PID()}
	w.ok("runbook", "run", "rolling-restart", "--yes")
	requireEqual(k.t, "the stops", k.kubelet.takeStops(),
		[]string{"hook shop-server-0", "hook shop-server-1", "hook shop-server-2"})
	for i, pid := range before {
		if k.Nodes[i].PID() == pid || !k.brokerNodes()[k.nodeName(i)].healthy() {
			k.t.Fatalf("%s was not restarted, or is not back", k.nodeName(i))
		}
	}
}

func kubePatch(k *kubeCluster, w *testWarren, s *runbookShop) {
	k.kubelet.addHost("spare", "a")
	run := []string{"runbook", "run", "kubernetes-nodes", "--yes", "--set"}
	w.run(append(run, "hosts=spare")...).requireExit(3).requireOutput("No broker was found on spare")
	w.run(append(run, "hosts=worker-2,worker-22")...).requireExit(3).requireOutput("no host worker-22")

	k.plane.kubectl("", "cordon", "worker-3")
	w.run("restart-pod", "shop-server-2", "--yes").requireExit(3).requireOutput("host-cordoned")
	k.plane.kubectl("", "uncordon", "worker-3")

	// The patch sees the host as it is while it runs.
	patch := `patch=sh -c 'log=$1; shift; "$@" > "$log"' sh ` + s.log +
		` {kubectl} get pods --field-selector spec.nodeName={host} --output=name`
	w.ok(append(run, "hosts=worker-2", "--set", patch)...)
	if left, err := os.ReadFile(s.log); err != nil || len(left) > 0 {
		k.t.Fatalf("the host was patched with %q on it (%v)", left, err)
	}
	requireEqual(k.t, "the stops", k.kubelet.takeStops(), []string{"hook shop-server-1"})
	if cordoned := k.plane.kubectl("", "get", "nodes", "-o", "jsonpath={..unschedulable}"); cordoned != "" {
		k.t.Fatal("a host is still cordoned")
	}
}
