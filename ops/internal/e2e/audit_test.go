package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

type auditReport struct {
	Queues []struct {
		Name, Verdict string
		Mirrored      bool
	}
	Policies   []struct{ Name string } `json:"mirroring_policies"`
	Findings   []auditFinding
	NotChecked []struct{ Rule, Reason string } `json:"not_checked"`
}

type auditFinding struct {
	Rule, Severity, Name, Message, Fix string
	Client                             struct{ Connection, Name, User, Host, Library string }
}

func auditOf(w *testWarren, args ...string) (r auditReport) {
	w.t.Helper()
	w.run(append([]string{"audit", "--json"}, args...)...).decode(&r)
	return r
}

func (r auditReport) find(rule, name string) (auditFinding, bool) {
	i := slices.IndexFunc(r.Findings, func(f auditFinding) bool { return f.Rule == rule && f.Name == name })
	if i < 0 {
		return auditFinding{}, false
	}
	return r.Findings[i], true
}

func TestAuditNamesTheClientsThatWillBreak(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v := c.newVhost()
	v.setPolicy("ha", "^(?!solo)", object{"ha-mode": "all"})
	for _, name := range []string{"global", "exclusive", "failover", "plain", "solo"} {
		v.declare(name, "classic", nil)
	}
	v.declare("lazy", "classic", amqp091.Table{"x-queue-mode": "lazy"})
	v.declare("quorum", "quorum", nil)

	user, password := v.newUser("")
	conn, err := amqp091.DialConfig(asUser(v.amqpURL(), user, password), amqp091.Config{
		Properties: amqp091.Table{"connection_name": "billing-7", "product": "pika", "version": "1.3.2"},
	})
	noError(t, err)
	t.Cleanup(func() { hangUp(conn) })
	channel := func() *amqp091.Channel {
		ch, err := conn.Channel()
		noError(t, err)
		return ch
	}
	global := channel()
	noError(t, global.Qos(10, 0, true))
	noError(t, auditConsume(global, "global", false, nil))
	noError(t, auditConsume(channel(), "exclusive", true, nil))
	noError(t, auditConsume(channel(), "failover", false, amqp091.Table{"x-cancel-on-ha-failover": true}))
	noError(t, auditConsume(channel(), "plain", false, nil))
	reply, err := channel().QueueDeclare("", false, true, true, false, nil)
	noError(t, err)

	w := c.warren().with("--vhost", v.Name)
	var r auditReport
	eventually(t, "the audit to name each client", func() error {
		r = auditOf(w)
		for rule, queue := range map[string]string{"C1": "global", "C2": "exclusive", "C3": "failover"} {
			f, _ := r.find(rule, queue)
			if got := f.Client; got.Name != "billing-7" || got.User != user || got.Host != "127.0.0.1" ||
				got.Library != "pika 1.3.2" || got.Connection == "" {
				return fmt.Errorf("%s on %s is %+v", rule, queue, f)
			}
		}
		return nil
	})
	got := map[string]string{}
	for _, q := range r.Queues {
		got[q.Name] = fmt.Sprint(q.Verdict, " ", q.Mirrored)
	}
	if want := map[string]string{
		"global": "needs-client-change true", "exclusive": "needs-client-change true", "failover": "needs-client-change true",
		"plain": "ready true", "solo": "ready false", "lazy": "needs-fix true", "quorum": "replicated false",
		reply.Name: "keep-classic false",
	}; !maps.Equal(got, want) {
		t.Errorf("verdicts are %v, want %v", got, want)
	}
	if len(r.Policies) != 1 || len(r.NotChecked) != 1 || r.NotChecked[0].Rule != "U7" {
		t.Errorf("mirroring policies are %v, and not checked are %v", r.Policies, r.NotChecked)
	}
	w.run("audit").requireExit(3).
		requireOutput("global prefetch", "exclusive consumer", "billing-7", user, "Route: in place")

	// The broker refuses one of these users the policies, and silently shows the other only its own channels.
	for tags, rule := range map[string]string{"monitoring": "P1", "policymaker": "C1"} {
		name, secret := v.newUser(tags)
		limited := auditOf(newWarren(t).with("--url", asUser(c.Nodes[0].URL(), name, secret), "--vhost", v.Name))
		_, mirrored := limited.find("P2", "plain")
		_, found := limited.find(rule, "ha")
		if told := strings.Contains(fmt.Sprint(limited.NotChecked), "{"+rule+" "); !mirrored || !told && !found {
			t.Errorf("a %s user is told %+v", tags, limited)
		}
	}
}
