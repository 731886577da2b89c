package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// A stored scene is what an earlier release left on two clusters and in its operator's home. It is kept under
// testdata, with placeholders for what differs between labs. docs/lab.md says how to store a release's scenes.

var storeAs = flag.String("store-as", "",
	"play the stored scenes with WARREN_TEST_BINARY, and keep them in testdata/stored/`NAME`")

const storedRoot = "testdata/stored"

// storedSite is where a scene plays. Its operator knows the clusters as the contexts a and b.
type storedSite struct {
	t testing.TB
	// name starts that of all that the scene makes.
	name  string
	a, b  *testVhost
	next  *testVhost // a second vhost on a
	w     *testWarren
	kafka *kafkaSite
	// stand has pairs of something that differs between labs, and its placeholder.
	stand []string
}

// storedCluster is a definitions export, with the numbers of the messages in each queue of each vhost.
type storedCluster struct {
	Definitions map[string][]object         `json:"definitions"`
	Messages    map[string]map[string][]int `json:"messages"`
}

func newStoredSite(t testing.TB, scene storedScene) *storedSite {
	s := &storedSite{t: t, name: "stored-" + scene.name, w: newWarren(t)}
	a, b := sharedCluster(t, v4), secondCluster(t, v4)
	s.a, s.b, s.next = a.newVhostNamed(s.name), b.newVhostNamed(s.name), a.vhostNamed(s.name+"-new")
	for label, v := range map[string]*testVhost{"a": s.a, "b": s.b} {
		var id struct{ Value string }
		v.c.get(apiPath("global-parameters", "internal_cluster_id"), &id)
		n := v.c.Nodes[0]
		s.stand = append(s.stand, id.Value, "{id of "+label+"}", n.Name, "{node of "+label+"}",
			loopback(n.Ports().HTTP), "{http of "+label+"}", loopback(n.Ports().AMQP), "{amqp of "+label+"}")
		t.Cleanup(func() {
			for _, record := range s.dump(v)["global_parameters"] {
				v.c.delete(apiPath("global-parameters", record["name"].(string)))
			}
			if v.c.exists(apiPath("vhosts", v.Name)) {
				drRemoveLinkUsers(v)
			}
		})
		v.c.removeAtEnd(apiPath("users", s.name))
	}
	s.stand = append(s.stand, s.w.Home, "{home}")
	if scene.kafka {
		k := sharedKafka(t)
		s.kafka = &kafkaSite{testVhost: s.a, t: t, kafka: k, w: a.warren().with("--vhost", s.name, "--brokers", k.Address())}
		s.kafka.w.Home = s.w.Home
		brokers, err := s.kafka.admin().BrokerMetadata(t.Context())
		noError(t, err)
		s.stand = append(s.stand, k.Address(), "{kafka}", brokers.Cluster, "{id of kafka}")
	}
	s.connect(a.url(), b.url())
	return s
}

func (s *storedSite) connect(a, b string) {
	config := fmt.Sprintf("current = \"a\"\n[contexts.a]\nurl = %q\n[contexts.b]\nurl = %q\n[pairs.drill]\nprimary = "+
		"\"a\"\nstandby = \"b\"\n", a, b)
	s.w.Env = []string{"WARREN_CONFIG=" + s.w.writeFile(testConfigFile, config)}
}

// killAt kills warren as it sends a request to v's cluster.
func (s *storedSite) killAt(v *testVhost, method, suffix string, args ...string) {
	trap := newTrap(s.t, v.c.Nodes[0], method, suffix)
	through, err := url.Parse(trap.URL)
	noError(s.t, err)
	if v.c == s.a.c {
		s.connect(trap.URL, s.b.c.url())
		s.stand = append(s.stand, through.Host, "{http of a}")
	} else {
		s.connect(s.a.c.url(), trap.URL)
		s.stand = append(s.stand, through.Host, "{http of b}")
	}
	trap.await(s.w.start(append(args, "--yes")...)).kill()
}

// dump is the scene's part of a cluster's definitions.
func (s *storedSite) dump(v *testVhost) map[string][]object {
	var all map[string]json.RawMessage
	v.c.get("definitions", &all)
	own, users := map[string][]object{}, ""
	for _, kind := range []string{"vhosts", "permissions", "users", "queues", "exchanges", "bindings", "policies",
		"parameters", "global_parameters"} {
		var objects []object
		noError(s.t, json.Unmarshal(all[kind], &objects))
		for _, o := range objects {
			words := fmt.Sprint(o)
			if kind == "users" && o["name"] != lab.User && strings.Contains(users, fmt.Sprint(o["name"], " ")) ||
				strings.Contains(words, s.name) {
				if own[kind] = append(own[kind], o); kind == "permissions" {
					users += fmt.Sprint(o["user"], " ")
				}
			}
		}
	}
	return own
}

func (s *storedSite) store(dir string) {
	me, err := user.Current()
	noError(s.t, err)
	host, _ := os.Hostname()
	blank := strings.NewReplacer(append(s.stand, me.Username+"@"+host, "oncall@host")...)
	write := func(name string, content []byte) {
		noError(s.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		noError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(blank.Replace(string(content))), 0o600))
	}
	noError(s.t, os.RemoveAll(dir))
	for label, v := range map[string]*testVhost{"a": s.a, "b": s.b} {
		stored := storedCluster{s.dump(v), map[string]map[string][]int{}}
		for _, q := range stored.Definitions["queues"] {
			vhost, name := q["vhost"].(string), q["name"].(string)
			if stored.Messages[vhost] == nil {
				stored.Messages[vhost] = map[string][]int{}
			}
			twinPlace{&testVhost{Name: vhost, c: v.c}, name}.takeAll(func(d amqp091.Delivery) error {
				stored.Messages[vhost][name] = append(stored.Messages[vhost][name], twinNumber(d.Body))
				return d.Ack(false)
			})
		}
		content, err := json.Marshal(stored)
		if noError(s.t, err); len(stored.Definitions["queues"]) > 0 {
			write(label+".json", append(content, '\n'))
		}
	}
	for name, content := range readTree(s.t, s.w.Home) {
		if name != testConfigFile {
			write(filepath.Join("home", name), content)
		}
	}
}

func (s *storedSite) restore(dir string) {
	pairs := slices.Clone(s.stand)
	slices.Reverse(pairs)
	fill, files := strings.NewReplacer(pairs...), readTree(s.t, dir)
	for name, content := range files {
		if name, inHome := strings.CutPrefix(name, "home/"); inHome {
			s.w.writeFile(name, fill.Replace(string(content)))
		}
	}
	for i, v := range []*testVhost{s.a, s.b} {
		content, exists := files[[]string{"a.json", "b.json"}[i]]
		if !exists {
			continue
		}
		var stored storedCluster
		noError(s.t, json.Unmarshal([]byte(fill.Replace(string(content))), &stored))
		v.c.post("definitions", stored.Definitions)
		for vhost, queues := range stored.Messages {
			for queue, numbers := range queues {
				(&testVhost{Name: vhost, c: v.c}).publish("", queue, mapSlice(numbers, numbered)...)
			}
		}
	}
}

func readTree(t testing.TB, root string) map[string][]byte {
	files, tree := map[string][]byte{}, os.DirFS(root)
	noError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	return files
}
