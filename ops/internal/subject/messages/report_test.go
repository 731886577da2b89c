package messages

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
)

// deadLettersSeen is a look at six of nine, of which every third died in mail and the others in billing.
func deadLettersSeen(t *testing.T, query inspect.Query) *inspect.Look {
	t.Helper()
	query.Limit = 6
	c, err := inspect.Collect(config.Access{}, cluster.QueueID{Vhost: "shop", Name: "dead"}, query)
	if err != nil {
		t.Fatal(err)
	}
	for n := range 6 {
		death := amqp.Table{"queue": []string{"mail", "billing", "billing"}[n%3], "reason": "rejected"}
		c.See(&amqp.Message{Content: amqp.Content{Body: fmt.Append(nil, n), Headers: amqp.Table{"x-death": []any{death}}}})
	}
	return c.Done(inspect.Peeked, cluster.Known[int64](9))
}

func TestTheNextCommandsKeepWhatWasAsked(t *testing.T) {
	first := deadLettersSeen(t, inspect.Query{}).Messages[0].Mark
	const messages = "warren messages dead --vhost shop "
	for _, c := range []struct {
		query inspect.Query
		want  []string
	}{
		{inspect.Query{Where: "position < 5 || false", GroupBy: "origin"}, []string{
			messages + "--limit 9 --where 'position < 5 || false' --group-by origin",
			messages + `--limit 6 --where '(position < 5 || false) && origin == "mail"'`,
			messages + "--limit 6 --mark " + first,
		}},
		{inspect.Query{Where: `origin == "mail"`}, []string{
			messages + `--limit 9 --where 'origin == "mail"'`, `replay map[queue:[dead] vhost:[shop] where:[origin == "mail"]]`,
		}},
		{inspect.Query{Marks: []string{first}}, []string{"replay map[mark:[" + first + "] queue:[dead] vhost:[shop]]"}},
	} {
		p := printout{deadLettersSeen(t, c.query), &resource.Report{}, inspect.NewViewer(config.Access{}), time.Now()}
		p.next()
		got := slice.Map(p.Links, func(link resource.Link) string {
			if entry, _ := catalogue.Find(link.Request.Action); entry.Name == "messages" {
				return entry.Line(link.Request.Args)
			}
			return fmt.Sprint(link.Request.Action, " ", link.Request.Args)
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v gave\n%s", c.query, strings.Join(got, "\n"))
		}
	}
}

func TestALookIsOneJSONDocument(t *testing.T) {
	for where, matched := range map[string]int{"": 6, "position == 2": 1, "false": 0} {
		var out bytes.Buffer
		d := document{deadLettersSeen(t, inspect.Query{Where: where}), inspect.NewViewer(config.Access{}), time.Now()}
		if n, err := d.WriteTo(&out); err != nil || n != int64(out.Len()) {
			t.Fatalf("it wrote %d of %d bytes: %v", n, out.Len(), err)
		}
		var got struct {
			Examined, Of, Matched int
			Messages, Groups      []any
		}
		if err := json.Unmarshal(out.Bytes(), &got); err != nil || got.Examined != 6 || got.Of != 9 ||
			got.Matched != matched || len(got.Messages) != matched || got.Messages == nil || got.Groups == nil {
			t.Errorf("--where %q gave %v:\n%s", where, err, &out)
		}
	}
}
