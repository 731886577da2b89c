package inspect

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

var lookedAt = cluster.QueueID{Vhost: "/", Name: "jobs"}

func collector(t *testing.T, query Query) *Collector {
	t.Helper()
	c, err := Collect(config.Access{}, lookedAt, query)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestALookJudgesWholeBodiesAndKeepsFew(t *testing.T) {
	const size, count = 5 << 20, 14
	c := collector(t, Query{Limit: 100, Where: `not (body endsWith "0")`, GroupBy: `body endsWith "1"`})
	var marks []string
	for n := range count {
		m := &amqp.Message{Content: amqp.Content{Body: bytes.Repeat([]byte("a"), size)}}
		m.Body[size-2], m.Body[size-1] = byte('a'+n), "01121121111112"[n]
		marks = append(marks, Digest(m))
		c.See(m)
	}
	look, kept := c.Done(Browsed, cluster.Known[int64](count)), 0
	for i, m := range look.Messages {
		if kept += cap(m.Body); m.Length != size || m.Mark != marks[i] {
			t.Errorf("message %d has the length %d and the mark %s", i+1, m.Length, m.Mark)
		}
	}
	if kept > wholeRoom+startRoom || look.Messages[1].Cut() || !look.Messages[count-1].Cut() {
		t.Errorf("it kept %d bytes, or the wrong bodies", kept)
	}
	if g := look.Groups; len(look.Matched) != 13 || look.Undecided > 0 || len(g) != 2 || g[0].Count != 10 {
		t.Errorf("%d match, %d are undecided, and there are %d groups", len(look.Matched), look.Undecided, len(g))
	}
}

func TestALookEndsWhenHeadersFillIt(t *testing.T) {
	c, large := collector(t, Query{Limit: 100}), strings.Repeat("a", 10<<20)
	for range 9 {
		c.See(&amqp.Message{Content: amqp.Content{Headers: amqp.Table{"h": large}}})
	}
	if look := c.Done(Browsed, cluster.Known[int64](9)); len(look.Messages) != 6 || len(look.Notes) != 1 || look.Whole() {
		t.Errorf("it examined %d, and says %q", len(look.Messages), look.Notes)
	}
}

func TestABadQueryIsRefusedBeforeAnythingIsRead(t *testing.T) {
	for flag, query := range map[string]Query{
		"--limit": {Limit: MostExamined + 1}, "--where": {Limit: 1, Where: "origin =="}, "--mark": {Marks: []string{"7"}},
		"--group-by": {Limit: 1, GroupBy: "colour"}, "--offset": {Limit: 1, Offset: "-1"},
	} {
		_, err := Read(t.Context(), &run.Conn{}, &cluster.Queue{Type: cluster.Stream}, query)
		if !errors.Is(err, plan.ErrBadInput) || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("%s gave %v", flag, err)
		}
	}
}

func TestAKeptLookServesItsOwnQueueWhileThatHasNotShrunk(t *testing.T) {
	conn, query := run.Connect(config.Access{}), Query{Limit: 5}
	preview := func(name string, ready int64) (*Look, error) {
		return Preview(t.Context(), conn, &cluster.Queue{
			QueueID: cluster.QueueID{Vhost: "/", Name: name}, Type: cluster.Classic, Ready: cluster.Known(ready),
		})
	}
	c := collector(t, query)
	c.See(&amqp.Message{})
	Keep(conn, c.Done(Browsed, cluster.Known[int64](1)))
	if Claim(conn, lookedAt, Query{Limit: 6}) != nil || Claim(conn, lookedAt, query) == nil ||
		Claim(conn, lookedAt, query) != nil {
		t.Error("it was not given just once, and for its own query")
	}
	if look, err := preview("jobs", 1); err != nil || !look.Whole() {
		t.Errorf("the same queue gave %+v, %v", look, err)
	}
	if look, err := preview("jobs", 2); err != nil || look.Whole() {
		t.Errorf("a queue that has grown gave %+v, %v", look, err)
	}
	for name, ready := range map[string]int64{"jobs": 0, "other": 1} {
		if _, err := preview(name, ready); !errors.Is(err, ErrHasEffect) {
			t.Errorf("%s with %d gave %v", name, ready, err)
		}
	}
}

// The answers are those of a broker that lacks the peek or its leader, and of a link that drops.
func TestAPeekThatFailsSaysWhy(t *testing.T) {
	const message = `{"key": "", "exchange": "", "properties": "AAA=", "piece": "aGk="}`
	for _, c := range []struct {
		answers  []string
		examined int
		said     string
	}{
		{[]string{`{"failed": "undef"}`}, 0, `answered "undef"`},
		{[]string{`{"failed": "no_leader"}`}, 0, "no leader"},
		{[]string{`{"ready": 3}`, `{"piece": "?"}`}, 0, "garbled"},
		{[]string{`{"ready": 3}`, message}, 1, "ended early"},
		{[]string{`{"ready": 3}`, message, `{"steady": true}`}, 1, "stopped after 30s"},
		{[]string{`{"ready": 1}`, message, `{"steady": false}`}, 1, "changed while it was read"},
	} {
		script := ""
		for _, answer := range c.answers {
			script += "echo warren-answer " + base64.StdEncoding.EncodeToString([]byte(answer)) + ";"
		}
		conn := run.Connect(config.Access{NodeCommand: []string{"sh", "-c", script}})
		q := &cluster.Queue{QueueID: lookedAt, Type: cluster.Quorum, Leader: "rabbit@mq1"}
		look, err := Read(t.Context(), conn, q, Query{Limit: 5})
		said := fmt.Sprint(err)
		if err == nil {
			said = strings.Join(look.Notes, " ")
		}
		if !strings.Contains(said, c.said) || errors.Is(err, ErrHasEffect) != (c.examined == 0) ||
			err == nil && (len(look.Messages) != c.examined || look.Whole()) {
			t.Errorf("%v gave %+v: %s", c.answers, look, said)
		}
	}
}
