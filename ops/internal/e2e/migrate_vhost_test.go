package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// migrateSides is an old vhost with a backlog and an application user, and the two operators who move it.
type migrateSides struct {
	old, next      *testVhost
	first, second  *testWarren
	begin, carryOn []string
	name           []string // of the migration, for the second operator
	user, password string
}

func newMigrateSides(old, next *testVhost) *migrateSides {
	s := &migrateSides{old: migrateShop(old), next: next, first: old.c.warren(), second: old.c.warren()}
	s.user, s.password = old.newUser("")
	old.c.put(apiPath("vhost-limits", old.Name, "max-connections"), object{"value": 77})
	s.begin, s.name = []string{"migrate", "vhost", old.Name, next.Name, "--yes"}, []string{old.Name}
	s.carryOn = s.begin
	if old.c.Name != next.c.Name {
		// The two know the new cluster by different names.
		s.first.addContext("green", next.c)
		s.second.addContext("new-prod", next.c)
		next.c.removeAtEnd(apiPath("users", s.user))
		s.begin = []string{"migrate", "cluster", "--vhost", old.Name, "--to", "green", "--yes"}
		s.name = []string{"cluster", "--vhost", old.Name, "--to", "new-prod"}
		s.carryOn = slices.Concat([]string{"migrate"}, s.name, []string{"--yes"})
	}
	return s
}

func (s *migrateSides) command(verb string, flags ...string) []string {
	return slices.Concat([]string{"migrate", verb}, s.name, flags, []string{"--yes"})
}

func (s *migrateSides) requireCopied(t *testing.T) {
	t.Helper()
	migrateRequireQueue(s.next, "orders", "quorum")
	migrateRequireBindings(s.next, "shop order.* orders")
	conn, err := amqp091.Dial(asUser(s.next.amqpURL(), s.user, s.password))
	noError(t, err)
	hangUp(conn)
	var limits []struct{ Value map[string]int }
	if s.next.c.get(apiPath("vhost-limits", s.next.Name), &limits); len(limits) != 1 ||
		limits[0].Value["max-connections"] != 77 {
		t.Fatalf("the limits are %v", limits)
	}
	var user struct {
		Hash string `json:"password_hash"`
	}
	s.old.c.get(apiPath("users", s.user), &user)
	noError(t, filepath.WalkDir(filepath.Join(s.first.Home, ".local"), func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), user.Hash) {
			t.Errorf("%s holds a password hash", path)
		}
		return err
	}))
}

// forward moves consumers and then publishers while a colleague follows, and retires the old side.
func (s *migrateSides) forward(t *testing.T) {
	t.Helper()
	backlog := migrateBacklog(s.old, 1000)
	publisher := startPublisher(t, s.old.amqpURLs(), "shop", "order.new")
	oldApp := migrateConsume(s.old, "orders", "old-app")
	s.first.run(s.begin...).requireExit(3).requireOutput("Waiting for 1 consumer")
	s.requireCopied(t)

	following := s.second.start(append(s.carryOn, "--wait", "10m")...)
	newApp := migrateConsume(s.next, "orders", "new-app")
	before := oldApp.stop()
	newApp.awaitMore(50)
	migrateAwait(s.second, "the publisher to be all that is left", func(s migrateStatus) bool {
		return s.Stage == "moving publishers" && len(s.Clients) == 1 && s.Clients[0].Name == "test publisher"
	}, s.name...)
	s.second.run(s.command("retire", "--retention", "0s")...).requireExit(3).requireOutput("still in use")
	confirmed := publisher.stop()
	following.wait().requireExit(0)

	s.old.publish("shop", "order.late", numbered(1001))
	s.second.run(s.command("retire", "--retention", "0s", "--accept", "holds-messages")...).requireExit(3).
		requireOutput("1 message")
	s.second.ok(s.carryOn...)
	s.second.run(s.command("retire")...).requireExit(3).requireOutput("retention")
	s.second.ok(s.command("retire", "--retention", "0s")...)
	if s.old.c.exists(apiPath("vhosts", s.old.Name)) {
		t.Fatal("the old vhost is still there")
	}
	s.second.ok(s.carryOn...).requireOutput("is over")
	migrateRequireOnce(t, slices.Concat(backlog, []int{1001}, confirmed), before, newApp.stop(),
		s.next.consumeAll("orders"))
}

// back rolls back while an application publishes on the new side.
func (s *migrateSides) back(t *testing.T) {
	t.Helper()
	backlog := migrateBacklog(s.old, 1000)
	s.first.ok(s.begin...)
	if got := s.next.depth("orders"); got != len(backlog) {
		t.Fatalf("%d of %d messages were moved", got, len(backlog))
	}
	publisher := startPublisher(t, s.next.amqpURLs(), "shop", "order.new")
	s.second.run(s.command("rollback")...).requireExit(3).requireOutput("Waiting for 1 connection to leave")
	publisher.awaitMore(10)
	confirmed := publisher.stop()
	s.second.ok(s.command("rollback", "--wait", "1m")...)
	s.second.ok(s.command("rollback")...)
	migrateRequireQueue(s.old, "orders", "classic")
	migrateRequireOnce(t, slices.Concat(backlog, confirmed), s.old.consumeAll("orders"))
}

func TestMigrateVhostAndCluster(t *testing.T) {
	t.Parallel()
	for name, journey := range map[string]func(*migrateSides, *testing.T){"forward": (*migrateSides).forward,
		"back": (*migrateSides).back} {
		t.Run("vhost/"+name, func(t *testing.T) {
			t.Parallel()
			c := sharedCluster(t, v3)
			journey(newMigrateSides(c.newVhost(), c.vhostNamed(uniqueName("new"))), t)
		})
		t.Run("cluster/"+name, func(t *testing.T) {
			t.Parallel()
			old := sharedCluster(t, v3).newVhost()
			journey(newMigrateSides(old, sharedCluster(t, v4).vhostNamed(old.Name)), t)
		})
	}
}

func TestMigrateKnowsItsNewClusterAndCanAbandonIt(t *testing.T) {
	t.Parallel()
	old := sharedCluster(t, v3).newVhost()
	s := newMigrateSides(old, sharedCluster(t, v4).vhostNamed(old.Name))
	s.first.ok(s.begin...)
	s.next.fill("orders", 5)
	stranger := old.c.warren().with("--vhost", old.Name, "--yes")
	stranger.run("migrate", "rollback", "cluster").requireExit(2).requireOutput("--to")
	stranger.addContext("green", old.c)
	stranger.run("migrate", "rollback", "cluster").requireExit(3).requireOutput("is not the cluster")

	stranger.ok("migrate", "rollback", "cluster", "--abandon")
	migrateAwait(s.second, "the record to be closed",
		func(s migrateStatus) bool { return s.Phase == "rolled back" }, s.name...)
	if got := s.next.depth("orders"); got != 5 {
		t.Fatalf("the new side holds %d messages", got)
	}
}
