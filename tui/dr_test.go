package tui

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
)

// drSite serves the listings of one cluster of the pair eu and us, which copies three queues of the vhost shop.
func drSite(t *testing.T, name, role, phase string) *httptest.Server {
	type object = map[string]any
	node := "rabbit@" + name
	lists := map[string][]object{
		"nodes":       {{"name": node, "running": true}},
		"vhosts":      {{"name": "shop"}, {"name": "web"}},
		"users":       {{"name": "app", "tags": []string{}}},
		"permissions": {{"user": "app", "vhost": "shop", "read": ".*"}},
	}
	add := func(list string, row object) { row["vhost"], lists[list] = "shop", append(lists[list], row) }
	queue := func(name string, messages int) {
		add("queues", object{
			"name": name, "type": "quorum", "durable": true, "messages": messages,
			"leader": node, "members": []string{node}, "online": []string{node},
		})
	}
	var protected []object
	for i, q := range []string{"audit", "orders", "payments"} {
		protected = append(protected, object{"name": q, "mode": "copy", "overtaken": true})
		queue(q, 1200*i)
		link, exchange := "warren.dr.link."+q, "warren.dr.into.copy."+q
		if name == "eu" {
			queue("warren.dr.tap."+q, 40*(i%2))
		} else if phase == "protected" {
			add("bindings", object{"source": exchange, "destination": q, "destination_type": "queue"})
			add("shovels", object{"name": link, "state": []string{"running", "terminated"}[i%2]})
			add("parameters", object{"name": link, "value": object{
				"src-uri": "amqp://eu/shop", "src-queue": "warren.dr.tap." + q, "dest-exchange": exchange,
				"dest-add-timestamp-header": true,
			}})
		}
	}
	add("policies", object{"name": "warren.dr.taps", "pattern": "tap", "definition": object{"max-length": 1000}})
	if name == "eu" && phase == "promoted" {
		queue("warren.dr.undelivered.2.orders", 40)
	}
	for _, vhost := range []string{"shop", "web"} {
		add("global-parameters", object{"name": "warren.dr." + vhost, "value": object{
			"version": 2, "vhost": vhost, "serial": 1, "phase": phase, "role": role, "queues": protected,
			"since": threeAM.Add(-50 * time.Hour), "by": "ana@ops", "users": []string{"app"}, "copy_length": 100_000,
		}})
		protected = nil
	}
	add("global-parameters", object{"name": "warren.dr-watcher.shop", "value": object{"version": 1, "beat": time.Now()}})
	add("global-parameters", object{"name": "warren.dr-progress.shop", "value": object{
		"version": 1, "at": threeAM.Add(-4 * time.Second), "queues": object{
			"audit":    object{"method": "seen-empty", "lack": "it has no delivery limit", "backlog": 0, "at_risk": 0},
			"orders":   object{"method": "oldest-message", "backlog": 1190, "at_risk": 40},
			"payments": object{"method": "oldest-message", "backlog": 2380, "at_risk": 0},
		},
	}})
	if role == "standby" {
		add("user-limits", object{"user": "app", "value": object{"max-connections": 0}})
		add("global-parameters", object{"name": "warren.dr-fence.app", "value": object{"version": 1}})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch path := strings.Split(r.URL.Path, "/")[2:]; {
		case path[0] == "overview", path[0] == "whoami":
			fmt.Fprintf(w, `{"rabbitmq_version":"4.2.5","node":%q,"name":"guest"}`, node)
		case path[0] == "global-parameters" && len(path) > 1:
			fmt.Fprintf(w, `{"value":%q}`, name)
		case path[0] == "exchanges" && len(path) > 2:
			fmt.Fprint(w, "{}")
		case path[0] == "vhosts" && len(path) > 1:
			fmt.Fprint(w, "[]")
		default:
			_ = json.NewEncoder(w).Encode(append([]object{}, lists[path[0]]...))
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// playDR opens the DR screen of a console on eu.
func playDR(t *testing.T, eu, us *httptest.Server) *scenario {
	file := &config.File{
		Contexts: map[string]config.Context{"eu": {URLs: []string{eu.URL}}, "us": {URLs: []string{us.URL}}},
		Pairs:    map[string]config.Pair{"shop": {Primary: "eu", Standby: "us"}},
	}
	session, err := actions.Open(actions.Options{Config: file, Context: "eu", Journal: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	watched := sampleCluster()
	watched.Context = "eu"
	s := play(t, watched) // so that the head of the frame does not depend on when a poll ends
	s.session = session
	return s.press("7")
}

func TestDRWithoutAPairSaysHowToGetOne(t *testing.T) {
	s := play(t, sampleCluster()).press("7").see("is in no pair", "[pairs.main]", "p protect")
	s.seeNo("sort").press("p").see("standby")
}

func TestGoldenDRLeadsWithWhatIsWrongAndOffersItsRepair(t *testing.T) {
	s := playDR(t, drSite(t, "eu", "primary", "protected"), drSite(t, "us", "standby", "protected"))
	s.see("not ready to take over", "fenced: app", "BLOCK Not running: 1 link (orders)", "Remedy:")
	s.see("> orders copy ✕ down 40", "r repair", "w switchover").golden("dr")
	s.press("enter").see("shop/orders terminated").press("esc")
	s.press("a").see("> repair", "failover", "probe", "unprotect all").press("esc")
	s.press("p").see("queue pattern .*", "pair shop").press("esc")
	s.press("n").see("Vhost web").press("n").see("Vhost shop")
}

func TestGoldenDROffersFailoverWhenTheConsolesOwnClusterIsLost(t *testing.T) {
	eu := drSite(t, "eu", "primary", "protected")
	eu.Close()
	s := playDR(t, eu, drSite(t, "us", "standby", "protected"))
	s.see("the primary does not answer", "Remedy: if it is lost", "> orders copy ✕ down ?", "f failover")
	s.see("would lose 40 · would repeat 70 · as of 5s ago")
	s.golden("dr-primary-lost").seeNo("w switchover").press("f").see("Fail over vhost shop from eu to us", "BLOCK")
}

func TestGoldenDROffersFailbackAfterAPromotion(t *testing.T) {
	s := playDR(t, drSite(t, "eu", "standby", "promoted"), drSite(t, "us", "primary", "promoted"))
	s.see("no standby", "Primary us", "Set aside, undelivered", "orders on eu 40 messages", "b failback").
		golden("dr-promoted")
	s.seeNo("f failover")
}
