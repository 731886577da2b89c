package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/lab/demo"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func (l *labCommands) demo() *cobra.Command {
	var version string
	var noConsole, withKafka bool
	cmd := &cobra.Command{
		Use: "demo", GroupID: groupSetUp, Args: takes(0, 0),
		Short: "Open the console on real brokers of its own, under live traffic",
		Long: "Starts a four-node cluster and a standby on this machine, fills them with a small shop, " +
			"and opens the console.\nAs it starts, two nodes crash and recover, so that there is a history to look back on.\n" +
			"Quitting stops the brokers. From another terminal, `warren lab kill mq2` crashes " +
			"a node and\n`warren lab kill primary` the whole cluster.",
		RunE: l.inLab(func(ctx context.Context, in *lab.Lab, _ []string) error {
			headless := noConsole || l.json || !isTerminal(l.in) || !isTerminal(l.out)
			past := &demoHistory{}
			defer past.delete()
			d, err := demo.Start(ctx, in, version, demo.Warren{
				Record: past.record, Protect: protectDemo, Recorded: past.await,
			})
			if errors.Is(err, lab.ErrNoBroker) && !headless && ctx.Err() == nil {
				return l.presentRecording(ctx, err)
			}
			if err != nil {
				return err
			}
			if withKafka {
				d.Kafka, err = in.UpKafka(ctx, lab.KafkaSpec{})
			}
			if err == nil {
				err = l.openDemo(ctx, in, d, headless)
			}
			past.stop()
			if err := errors.Join(err, d.Close()); err != nil {
				return err
			}
			l.stderr().say(text.Plain("Stopped the demo's brokers and deleted their data."))
			return nil
		}),
	}
	cmd.Flags().StringVar(&version, "broker-version", demo.DefaultVersion, "the primary's RabbitMQ `VERSION`, such as 4.2")
	cmd.Flags().BoolVar(&noConsole, "no-console", false, "only run the brokers and the traffic, until interrupted")
	cmd.Flags().BoolVar(&withKafka, "kafka", false,
		"also run Apache Kafka, to move to from screen 6; its first use fetches it with Maven")
	return cmd
}

// openDemo lasts as long as the user wants the demo.
func (l *labCommands) openDemo(ctx context.Context, in *lab.Lab, d *demo.Demo, headless bool) (err error) {
	if d.Kafka != nil {
		l.stderr().say(text.Plainf("Kafka is at %s, and the demo's contexts know it.", d.Kafka.Address()))
	}
	colleague, err := openDemoPair(in, d)
	if err != nil {
		return err
	}
	stopWatcher, err := watchDemo(ctx, colleague)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopWatcher()) }()
	if headless {
		if err := l.showClusters(d.Primary, d.Standby); err != nil {
			return err
		}
		l.stderr().say(text.Plain("The demo is running. Interrupt it to stop the brokers."))
		<-ctx.Done()
		return nil
	}
	// Whatever the flags and the environment name, this console must not reach a real cluster.
	l.configPath, l.context, l.recording, l.at = labConfigPath(d.Primary), demo.PrimaryName, "", ""
	l.connection = config.Context{ReadOnly: l.connection.ReadOnly}
	session, err := l.openSession()
	if err != nil {
		return err
	}
	return l.openConsole(ctx, session, l.demoTips()...)
}

func (l *labCommands) demoTips() []resource.Block {
	// Under go run, no warren is on PATH.
	self := "warren"
	if _, err := exec.LookPath(self); err != nil {
		if path, err := os.Executable(); err == nil {
			self = path
		}
	}
	command := []string{self, "lab"}
	if l.dir != "" {
		command = append(command, "--dir", l.dir)
	}
	tip := func(label, what string) resource.Block {
		return resource.Field{Label: text.Dim.Text(label), Value: text.Plain(what)}
	}
	return []resource.Block{
		tip("Overview", "mq4 has just joined: grow onto it, then rebalance. The emails queue is backing up: see why."),
		tip("History", "Two nodes crashed just now. H lists the events, and enter goes to one's moment. "+
			"There { and } jump between events, [ and ] step, and z returns to the present."),
		tip("Messages", "Press M on the queue payments.dead. Replay a group; save and discard the poison message."),
		tip("Routing", "Refunds reach no queue: open that risk to see who sends them. P draws a queue's path."),
		tip("Shovels", "The shovel to-carrier has stopped. Select its risk, press enter to see why, and r to restart it."),
		tip("Nodes", "Drain a node, revive it, and shrink it, from its actions."),
		tip("Audit", "See what stands in the way of RabbitMQ 4."),
		tip("Cutover", "Migrate the queue reports of vhost legacy to a quorum queue."),
		tip("DR", "A watcher tells what a failover would lose and repeat. Protect the other queues, and switch over."),
		tip("Runbooks", "Run rolling-restart."),
		tip("A crash", "In another terminal: "+text.Command(append(command, "kill", "mq2")...)),
		tip("A disaster", "The same with primary in place of mq2. Then fail over on the DR screen."),
	}
}

// presentRecording stands in for brokers that cannot be had, with a snapshot of the real demo.
func (l *labCommands) presentRecording(ctx context.Context, why error) error {
	l.stderr().say(text.Warn.Text("The demo cannot run live: " + text.Error(why)))
	if _, err := l.prompt(ctx, "Press enter to open a recording of it instead."); err != nil {
		return err
	}
	recording, err := actions.ReadRecording(bytes.NewReader(demo.Recording))
	if err != nil {
		return err
	}
	options := actions.Options{Config: &config.File{}, Journal: actions.DefaultJournal(), Recording: recording}
	session, err := actions.Open(options)
	if err != nil {
		return err
	}
	return l.openConsole(ctx, session)
}
