package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// awaitLinks waits until each named row of a list has these words in its state, reason and cause.
func awaitLinks(w *testWarren, list, vhost string, want map[string]string) (links []cluster.Link) {
	w.t.Helper()
	eventually(w.t, list+" to say why", func() error {
		w.ok(list, "--vhost", vhost, "--json").decode(&links)
		got := map[string]string{}
		for _, l := range links {
			got[l.Name] = fmt.Sprintf("%s down=%t %s: %s", l.State, l.Down, l.Reason, l.Cause)
		}
		for name, words := range want {
			if !strings.Contains(got[name], words) {
				return fmt.Errorf("%s is %q, not %q", name, got[name], words)
			}
		}
		return nil
	})
	return links
}

// requireNowhere looks through warren's home, with its journal and any snapshot.
func requireNowhere(w *testWarren, secrets ...string) {
	noError(w.t, filepath.WalkDir(w.Home, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, secret := range secrets {
			if strings.Contains(string(data), secret) {
				w.t.Errorf("%s holds a link's password", path)
			}
		}
		return err
	}))
}

func TestShovelsSayWhyTheyAreDownAndRestartOnlyPassesIfTheyRun(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w := c.newVhost(), c.warren()
		user, password := v.newUser("")
		login := asUser(v.amqpURL(), user, password)
		v.shovel("good", login, nil)
		v.shovel("hasty", login, object{"ack-mode": "no-ack"})
		v.shovel("password", asUser(v.amqpURL(), user, wrongPassword), nil)
		v.shovel("user", asUser(v.amqpURL(), "nobody-"+user, password), nil)
		v.shovel("vhost", login+"-absent", object{"reconnect-delay": 0})
		awaitLinks(w, "shovels", v.Name, map[string]string{
			"good": "running down=false", "password": "password is probably wrong", "user": "has no user nobody-",
			"vhost": "has no vhost " + v.Name + "-absent",
		})
		monitor, monitorPassword := v.newUser("monitoring")
		watching := newWarren(t).with("--url", asUser(c.url(), monitor, monitorPassword))
		for _, l := range awaitLinks(watching, "shovels", v.Name,
			map[string]string{"good": "down=false", "password": "down=true"}) {
			if id, local := l.Source.LocalQueue(); !local || id != (cluster.QueueID{Vhost: v.Name, Name: l.Name}) {
				t.Errorf("a monitoring user is told that %s reads %+v", l.Name, l.Source)
			}
		}
		outsider, outsiderPassword := c.newVhost().newUser("administrator")
		awaitLinks(newWarren(t).with("--url", asUser(c.url(), outsider, outsiderPassword)), "shovels", v.Name,
			map[string]string{"good": "unknown down=false"})

		restart := w.with("--vhost", v.Name, "--yes")
		restart.run("restart-shovel", "password").requireExit(3).requireOutput("A restart does not help")
		restart.run("restart-shovel", "hasty").requireExit(3).requireOutput("no-ack", "may be lost")
		restart.run("restart-shovel", "vhost").requireExit(1).requireOutput("is not running", "has no vhost")

		// A shovel can be left defined and without a process, as after a loss of the metadata store's majority.
		var before, after json.RawMessage
		c.get(apiPath("parameters", "shovel", v.Name, "good"), &before)
		c.eval(fmt.Sprintf("rabbit_shovel_dyn_worker_sup_sup:stop_child({%s, <<\"good\">>}).", text.ErlangBinary(v.Name)))
		v.awaitShovel("good", "")
		v.fill("good", 5)
		restart.ok("restart-shovel", "good").requireOutput("not running")
		v.awaitReady("good.there", 5)
		if c.get(apiPath("parameters", "shovel", v.Name, "good"), &after); string(before) != string(after) {
			t.Errorf("the definition %s became %s", before, after)
		}

		recording := filepath.Join(w.Home, "recording.json")
		w.ok("snapshot", recording, "--vhost", v.Name)
		w.writeFile("shown", newWarren(t).ok("shovels", "--json", "--from", recording).requireOutput("has no user").String())
		requireNowhere(w, password, wrongPassword)
	})
}

func TestFederationListsLinksAndUpstreamsAndRestartsThem(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := incidentCluster(t, version)
		v, far, w := c.newVhost(), c.newVhost(), c.warren()
		user, password := far.newUser("")
		v.upstream("far", asUser(far.amqpURL(), user, password))
		v.upstream("spare", asUser(far.amqpURL(), user, password))
		v.federate("events", "far")
		links := awaitLinks(w, "federation", v.Name,
			map[string]string{"far": "running down=false", "spare": "unused down=false"})
		if source, local := links[0].Source.LocalQueue(); !local || !c.exists(apiPath("queues", source.Vhost, source.Name)) {
			t.Errorf("the link is said to read %+v", links[0].Source)
		}
		connection := func() string {
			var links []struct {
				Name string `json:"local_connection"`
			}
			c.get(apiPath("federation-links", v.Name), &links)
			return links[0].Name
		}
		before := connection()
		w.ok("restart-federation", "far", "--vhost", v.Name, "--yes").requireOutput("may be delivered twice")
		if now := connection(); now == before || now == "" {
			t.Errorf("the link's connection was %s and is %q", before, now)
		}
		w.run("restart-federation", "spare", "--vhost", v.Name, "--yes").requireExit(3).requireOutput("no policy names it")
		requireNowhere(w, password)
	})
}

// The shared cluster has neither the federation plugin nor rabbitmq_stream_management.
func TestWithoutANodeCommandAStreamsLagIsWhatTheStatisticsProve(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w := c.newVhost(), c.warren()
		w.ok("federation", "--vhost", v.Name).requireOutput("There is no federation")
		v.declare("events", "stream", amqp091.Table{"x-max-length-bytes": 1 << 20})
		v.setPolicy("keep", "^events$", object{"max-length-bytes": 1 << 30})
		v.fillInChunks("events", 2000)
		v.readStream("events", "replay", "first")
		v.readStream("events", "tail", "next")
		v.subscribe("events", "search")
		eventually(t, "the readers' lag", func() error {
			var streams []struct {
				Retention cluster.Retention
				Readers   []cluster.StreamReader
			}
			w.ok("streams", "--vhost", v.Name, "--json").decode(&streams)
			got := fmt.Sprint(streams[0].Retention.MaxBytes.Value)
			for _, r := range streams[0].Readers {
				got += fmt.Sprintf("; %s %v %t %t %t", r.Name, r.Lag, r.AtLeast, r.Lagging,
					strings.Contains(r.Note, "node command"))
			}
			const want = "1073741824; replay {2000 true} true true false; search {0 false} false false true; tail {0 true} " +
				"false false false"
			if got != want {
				return fmt.Errorf("got %s", got)
			}
			return nil
		})
	})
}
