package tui

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/actions/actionstest"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

var deadQueue = cluster.QueueID{Vhost: "prod", Name: "payments.dead"}

// deadLetters are 70 of billing, 29 of refunds and, as #17, one poison message.
func deadLetters() (all []actionstest.Message) {
	for n := 1; n <= 100; n++ {
		m := actionstest.Message{
			Key: "billing.charge.eu", Origin: "billing", Reason: "rejected",
			Sent: threeAM.Add(time.Duration(n-120) * 10 * time.Second),
			Body: fmt.Sprintf(`{"order":%d,"cents":%d,"card":"4111-%04d"}`, 88200+n, n*100, n),
		}
		if n == 17 {
			m.Reason, m.Body = "delivery_limit", `{"order":88217,"cents":null,"note":"poison"}`
		} else if n > 71 {
			m.Key, m.Origin = "refund.payout", "refunds"
		}
		all = append(all, m)
	}
	return all
}

func playDeadQueue(t *testing.T) *scenario {
	snapshot := sampleCluster()
	snapshot.Queues = append(snapshot.Queues, sampleQueue(deadQueue.Name, cluster.Quorum, 2418, 1, 2, 3))
	snapshot.Sort()
	return play(t, snapshot).press("2", "/").typeText("dead").press("enter").see("payments.dead")
}

func (s *scenario) look(messages ...actionstest.Message) *scenario {
	s.t.Helper()
	actionstest.KeepLook(s.t, s.session, deadQueue, 100, 2418, messages...)
	return s.press("M").see("Messages of prod/payments.dead", fmt.Sprint(len(messages), " of 2,418"))
}

// asks gives the arguments with which an item of the actions menu opens its command.
func (s *scenario) asks(label string) command.Args {
	s.t.Helper()
	links := s.top().selection(s.console).links
	i := slices.IndexFunc(links, func(l resource.Link) bool { return l.Label == label })
	if i < 0 || links[i].Unavailable != "" {
		s.t.Fatalf("%s is not offered on\n%s", label, s.View())
	}
	return links[i].Request.Args
}

// finish ends a run that was on screen, as a plan's dialog starts one.
func (s *scenario) finish(then func(bool), outcome plan.Outcome) *scenario {
	s.t.Helper()
	s.dialogs = nil
	j := s.startJob("A run", func(context.Context, *job) (plan.Result, error) {
		return plan.Result{Outcome: outcome}, nil
	})
	j.then = then
	return s.until("the run's end", func() bool { return j.ended })
}

func TestGoldenMessages(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).golden("messages")
	s.press("j", "enter", "space", "space").see("2 marked").golden("messages-group")
	s.press("a").see("Actions for 2 marked messages").golden("messages-menu").press("esc", "esc")
	s.press("/").typeText(`json.cents > && 1`).see("✕").golden("messages-where").press("esc")
	s.press("left", "G", "enter", "enter").see("› #17").golden("message")
}

func TestLookingComesFirstForADeadLetterQueue(t *testing.T) {
	s := playDeadQueue(t).see("M messages").press("a").see("> messages", "replay")
	s.press("esc").command("queue orders").press("a").see("Actions for prod/orders").seeNo("> messages")
	s.press("esc", "M").see("a recording holds no messages")
	play(t, sampleWithStuckConsumer()).see("stuck consumer").press("m").see("a recording holds no messages")
}

func TestAnActionIsForWhatItsMenuSays(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).resize(160, 45)
	expect := func(title, where string, marks int) {
		t.Helper()
		s.press("a").see("Actions for " + title).press("esc")
		for _, label := range []string{"replay", "move", "save", "save and discard", "discard"} {
			args := s.asks(label)
			if args.Text("where") != where || len(args["mark"]) != marks || args.Text("queue") != deadQueue.Name {
				t.Fatalf("%s for %s has %v", label, title, args)
			}
		}
	}
	const refunds = `origin == "refunds" && reason == "rejected"`
	expect("all of prod/payments.dead (100 seen, and any others)", "", 0)
	s.press("j", "j").see("Messages · refunds rejected").seeNo("billing.charge.eu")
	expect("the group refunds rejected (29 seen", refunds, 0)
	s.press("enter")
	expect("message #72", "", 1)
	s.press("/").typeText("json.cents > 9000 || position == 1").press("enter").see("10 of 100")
	expect("the group refunds rejected, where json.cents", "("+refunds+") && (json.cents > 9000 || position == 1)", 0)
	s.press("space", "space", "space")
	expect("3 marked messages", "", 3)
	s.press("esc", "esc", "/").typeText("8829").press("enter")
	expect("the 10 messages shown", "", 10)
	s.press("/").typeText("x").press("enter", "a").see("Actions for prod/payments.dead").seeNo("discard")
}

func TestAFilterThatCannotBeReadIsNeverInForce(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).press("/").typeText(`origin == "bil`).see("✕", "column")
	s.press("enter").see("✕", `/origin == "bil`).typeText(`ling"`).seeNo("✕").press("enter").see("71 of 100")
	s.press("esc", "/").typeText("POISON").press("enter").see("> 17", "1 of 100")
}

func TestMessagesAreGroupedByAnyField(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).press("b").see("origin and reason 3 groups").choose("routing_key")
	s.see("Groups by routing_key", "71 billing.charge.eu", "29 refund.payout")
	s.press("b").choose("another field…").typeText("json.cents >").press("enter").see("✕")
	s.typeText(" 9500").press("enter").see("Groups by json.cents > 9500", "5 true")
}

func (s *scenario) clipboard() string {
	s.t.Helper()
	sent := s.sent.String()
	copied, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(sent[strings.LastIndex(sent, ";")+1:], "\a"))
	return string(copied)
}

func TestCopyTakesABodyOrAGroupsExpression(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).press("G", "y")
	if got := s.clipboard(); got != `origin == "billing" && reason == "delivery_limit"` {
		t.Errorf("the group gave %q", got)
	}
	if got := s.press("enter", "y").see("Copied the body of #17").clipboard(); got != deadLetters()[16].Body {
		t.Errorf("the message gave %q", got)
	}
}

func TestWhatAContextHidesIsNotShownFoundCopiedOrEdited(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		s := playDeadQueue(t).resize(160, 45)
		if access := &s.session.MainConn().Access; hidden {
			access.HideBodies = true
		} else {
			access.Mask = []string{"json.card"}
		}
		s.look(deadLetters()...).seeNo("4111").press("enter", "y")
		if strings.Contains(s.clipboard(), "4111") {
			t.Errorf("copied %s", s.clipboard())
		}
		s.dialogs = nil
		s.press("e").see("Unavailable").press("enter").see("› #1").seeNo("4111").press("esc")
		for _, guess := range []string{"4111", `body contains "4111"`, `json.card startsWith "4111"`} {
			if s.press("/").typeText(guess); !s.shows("✕") {
				s.see("0 of 100")
			}
			s.press("esc")
		}
		s.press("b").choose("another field…").typeText("json.card").press("enter").seeNo("4111")
	}
}

func TestHostileMessagesStayText(t *testing.T) {
	const escape = "\x1b]0;owned\a\x1b[2J\u202e\xff"
	s := playDeadQueue(t).look(
		actionstest.Message{Key: escape, Origin: escape, Reason: escape, Body: escape},
		actionstest.Message{Key: "large", Body: strings.Repeat("é", 2<<20)})
	for _, size := range [][2]int{{160, 45}, {40, 10}, {80, 24}} {
		for _, key := range []string{"j", "a", "esc", "k", "enter", "enter", "esc", "j", "enter", "G", "esc", "g", "left"} {
			if frame := s.resize(size[0], size[1]).press(key).View(); strings.ContainsAny(frame, "\x1b\a\u202e") {
				t.Fatalf("after %s: %q", key, frame)
			}
		}
	}
}

func TestAfterARunNoMessageIsShownThatMayBeGone(t *testing.T) {
	twin := deadLetters()[0]
	s := playDeadQueue(t).look(twin, twin, deadLetters()[16]).press("enter", "space", "j", "enter").see("› #3", "poison")
	actionstest.KeepLook(t, s.session, deadQueue, 100, 1, twin)
	s.finish(nil, plan.Done).press("enter").see("all 1").seeNo("poison").seeNo("marked")
	// This time the look fails.
	s.finish(nil, plan.Failed).press("enter").see("a recording holds no messages").seeNo("88201")
}

func TestAGroupThatIsGoneLeavesNoOtherChosen(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).press("j", "j", "enter")
	actionstest.KeepLook(t, s.session, deadQueue, 100, 71, deadLetters()[:71]...)
	s.finish(nil, plan.Done).press("enter").see("Groups", "> 71 all")
}

func TestASlowFilterHoldsUpNoKeyAndOffersNothingMeanwhile(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...)
	query, release := s.top().(*reading).report.List.Query, make(chan struct{})
	answer := query.Answer
	query.Answer = func(ctx context.Context, q resource.Question) (resource.Found, error) {
		<-release
		return answer(ctx, q)
	}
	s.patience = 0
	s.press("/").typeText("poison").press("enter").see("Going through them").press("a").seeNo("discard").press("esc")
	close(release)
	s.see("> 17", "1 of 100")
}

func TestLookingDeeperKeepsTheFilterAndTheMarks(t *testing.T) {
	s := playDeadQueue(t).look(deadLetters()...).press("/").typeText("poison").press("enter", "space")
	actionstest.KeepLook(t, s.session, deadQueue, 1000, 2418, slices.Repeat(deadLetters(), 10)...)
	s.press("+").see("1,000 of 2,418", "1 marked · 10 of 1,000")
}

func script(t *testing.T, err error) (reads func() int64) {
	before := actionstest.Scripted.Reads.Load()
	if actionstest.Scripted.Err.Store(nil); err != nil {
		actionstest.Scripted.Err.Store(&err)
	}
	t.Cleanup(func() { actionstest.Scripted.Err.Store(nil) })
	return func() int64 { return actionstest.Scripted.Reads.Load() - before }
}

// idle lets minutes and polls go by.
func (s *scenario) idle() *scenario {
	s.t.Helper()
	top := s.top().(*reading)
	for range 3 {
		s.pass(time.Minute).poll(sampleCluster()).until("no read", func() bool { return !top.main.loader.busy() })
	}
	return s
}

func TestNoTimerRepeatsALook(t *testing.T) {
	for _, err := range []error{nil, errors.New("the node did not answer")} {
		reads := script(t, err)
		s := play(t, sampleCluster()).command("scripted legacy").idle()
		if reads() != 1 {
			t.Errorf("with %v it was read %d times", err, reads())
		}
		if s.press("ctrl+r").idle(); reads() != 2 {
			t.Errorf("with %v, and one key, it was read %d times", err, reads())
		}
	}
}

func TestALookWithAnEffectOpensItsPlanOnlyForAKey(t *testing.T) {
	script(t, actions.ErrNeedsPlan)
	s := play(t, sampleCluster()).command("scripted legacy").see("The plan of the look", "without an effect")
	s.press("esc").see("[1 Overview]").command("scripted legacy").see("The plan of the look")

	script(t, nil)
	s.finish(s.dialog().(*planDialog).then, plan.Done).see("What the look saw")

	script(t, actions.ErrNeedsPlan)
	s.finish(nil, plan.Done).press("enter").see("Press enter").idle().seeNo("What the look saw").seeNo("The plan of")
	s.press("enter").see("The plan of the look")
	s.finish(s.dialog().(*planDialog).then, plan.Failed).see("FAILED")
}

func TestAPlanOffersItsLookAndIsThenMadeAgain(t *testing.T) {
	s := play(t, sampleCluster()).command("replay orders --vhost prod").see("Replay the dead letters")
	d, look := s.dialog().(*planDialog), command.Request("scripted", "queue", "orders")
	d.plan.First, d.plan.Sample = &look, []string{"#1 \x1b[2J"}
	s.resize(160, 45).see(`Sample: #1 \x1b[2J`, "l look first").press("l").see("The plan of the look")
	s.finish(s.dialog().(*planDialog).then, plan.Done).see("Replay the dead letters").seeNo("Sample:")
}

func TestAnEditedBodyReachesThePlanAndSurvivesItsForm(t *testing.T) {
	editor := filepath.Join(t.TempDir(), "editor")
	if err := os.WriteFile(editor, []byte("printf '@two\\nlines\\n' >\"$1\""), 0o600); err != nil {
		t.Fatal(err)
	}
	s := playDeadQueue(t).look(deadLetters()...).resize(160, 45).press("G", "enter")
	var result tea.Msg
	s.exec = func(run tea.ExecCommand, done tea.ExecCallback) tea.Cmd {
		result = done(run.Run())
		return nil
	}
	t.Setenv("VISUAL", "true")
	s.press("e").send(result).see("Nothing happens: the text was not changed")
	t.Setenv("VISUAL", "sh "+editor)
	s.press("e").send(result).see("Same as: warren replay", "@FILE").seeNo("two").press("e").see("as given")
	f := s.dialog().(*form)
	f.submit = func(args command.Args) error {
		if args.Text("body") != "@@two\nlines" || len(args["mark"]) != 1 {
			t.Errorf("the form gave %q", args)
		}
		return nil
	}
	s.press("enter").seeNo("as given")
}

func TestFormsBeginWithWhatIsLeftToSay(t *testing.T) {
	s := playDeadQueue(t).press("a").choose("save").see("> file payments.dead-20300102-03")
	s.press("esc", "a").choose("restore").see("> file", "to queue payments.dead", "vhost prod")
	s.press("esc").look(deadLetters()...).press("a").choose("move").see("> to queue")
}
