package e2e

import (
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// editedBody begins as the name of a file would, which it must not be taken for.
const editedBody = "@the edited body"

func (w *testWarren) editWith(script string) {
	w.Env = append(w.Env, "VISUAL="+text.Command("sh", "-c", script, "editor"), "EDITED="+editedBody)
}

func bodiesOf(deliveries []amqp091.Delivery) []string {
	return slice.Map(deliveries, func(d amqp091.Delivery) string { return string(d.Body) })
}

func TestTheConsoleLooksByAPlanThenReplaysAGroupAndAnEditedMessage(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.deadLettersOfTwo("classic", 6)
	w := v.c.warren()
	w.editWith(`echo "$EDITED" >"$1"`)

	console := w.onTerminal().see("Overview")
	console.send("2/"+v.Name+" dead\r").see("1 of ").send("M").see("has an effect", "y run")
	console.confirm("y").see("taken and given back", "3 mail rejected", "3 billing rejected")
	console.send("ja").see("Actions for the group mail rejected").send("\r").see("3 of all 6", "y run")
	console.confirm("y").see("Sent 3 to mail").send("\r").see("may be out of date")
	console.send("\r").see("y run").confirm("y").see("all 3")
	console.send("e").see("y run").confirm("y").see("Sent 1 to billing")
	console.send("q").requireRestored()

	v.aidRequireHolds("dead", 3, 5)
	v.aidRequireHolds("mail", 2, 4, 6)
	v.aidRequireHolds("warren.aside.dead", 1)
	if got := bodiesOf(v.consumeAll("billing")); !slices.Equal(got, []string{editedBody}) {
		t.Errorf("billing has %q", got)
	}
	w.requireNowhereStored("edited body")
}

func TestReplayEditsOneMessage(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v3).newVhost()
	v.deadLettersOfTwo("classic", 4)
	w := v.c.warren()
	mark := w.look(v, "dead", "--yes").Messages[2].Mark
	replay := func(script string, more ...string) warrenResult {
		w.editWith(script)
		return w.run(append([]string{"replay", "dead", "-p", v.Name, "--yes", "--edit"}, more...)...)
	}

	replay("true").requireExit(2).requireOutput("one --mark")
	replay("true", "--mark", mark, "--body", "x").requireExit(2).requireOutput("choose one")
	replay("true", "--mark", "0123456789abcdef").requireExit(2).requireOutput("none of the 4 messages")
	replay("true", "--mark", mark).requireExit(3).requireOutput("the text was not changed")
	replay(`echo x >"$1"; exit 1`, "--mark", mark).requireExit(1).requireOutput("nothing was changed")
	replay(`grep -qx 1 "$1" && echo "$EDITED" >"$1"`, "--mark", mark).requireExit(0)

	v.aidRequireHolds("dead", 2, 4, 3)
	if got := bodiesOf(v.consumeAll("billing")); !slices.Equal(got, []string{editedBody}) {
		t.Errorf("billing has %q", got)
	}
	w.requireNowhereStored("edited body")
}
