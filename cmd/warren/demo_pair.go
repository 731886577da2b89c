package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/lab/demo"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

const demoPair = "demo"

// openDemoPair writes the demo's config, and opens it for a colleague who looks after the standby.
// Their journal goes with the demo, and neither flags nor the environment can lead them to a real cluster.
func openDemoPair(in *lab.Lab, d *demo.Demo) (*actions.Session, error) {
	pairs := map[string]config.Pair{demoPair: {Primary: demo.PrimaryName, Standby: demo.StandbyName}}
	var kafka config.Kafka
	if d.Kafka != nil {
		kafka.Brokers = []string{d.Kafka.Address()}
	}
	if err := writeLabConfig(in, pairs, kafka, d.Primary, d.Standby); err != nil {
		return nil, err
	}
	file, err := config.Load(labConfigPath(d.Primary))
	if err != nil {
		return nil, err
	}
	journal := filepath.Join(d.Primary.Dir, "journal")
	return actions.Open(actions.Options{Config: file, Context: demo.PrimaryName, Journal: journal})
}

func protectDemo(ctx context.Context, in *lab.Lab, d *demo.Demo) error {
	session, err := openDemoPair(in, d)
	if err != nil {
		return err
	}
	p, err := session.Plan(ctx, plan.Request{Action: "dr protect", Args: command.Args{
		"pair": {demoPair}, "vhost": {demo.ProtectedVhost}, "queue": demo.ProtectedQueues,
	}})
	if err != nil {
		return err
	}
	result, err := session.Runner.Run(ctx, p, actions.Hooks{})
	if err == nil && result.Outcome != plan.Done {
		return fmt.Errorf("protect the demo's queues: %s", result.Summary)
	}
	return err
}

// watchDemo is `warren dr watch` inside this process, so that it ends with the demo, however that ends.
func watchDemo(ctx context.Context, session *actions.Session) (stop func() error, err error) {
	watcher, err := session.Reader(plan.Request{Action: "dr watch", Args: command.Args{"pair": {demoPair}}})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		_, _, err := watcher.Read(ctx, resource.Audience{Emit: func(any, text.Line) {}})
		if ctx.Err() != nil {
			err = nil
		}
		ended <- err
	}()
	return func() error {
		cancel()
		return <-ended
	}, nil
}
