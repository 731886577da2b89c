// Warren is a terminal console for RabbitMQ clusters.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/tui/editor"
)

// exit is an error that only sets the exit code: the command has said all there is to say.
type exit int

const (
	exitFailed  exit = 1
	exitUsage   exit = 2
	exitBlocked exit = 3
)

func (e exit) Error() string { return fmt.Sprintf("exit %d", int(e)) }

func main() {
	// It is never touched, so takes no memory. Without it the small heap of a move, or of a console on a small
	// cluster, is collected all the time.
	ballast := make([]byte, 16<<20)
	// A reader that goes away, as with a dropped SSH session, must not end a run between its safe points.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for got := <-signals; got == os.Interrupt && editor.HasTerminal(); {
			got = <-signals
		}
		signal.Ignore(syscall.SIGHUP) // a closing terminal can send several
		signal.Stop(signals)          // a second interrupt ends warren at once
		stop()
	}()
	a := &app{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	code := a.execute(ctx, os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// execute runs one command line and returns its exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	err = a.ownFailure(cmd, err)
	if code, said := errors.AsType[exit](err); said || err == nil {
		return int(code)
	}
	message := text.Error(err)
	if errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	fmt.Fprintln(a.err, "warren:", message)
	if a.json && !a.printedJSON {
		_ = a.printJSON(map[string]string{"error": message}) // the exit code already tells
	}
	if errors.Is(err, plan.ErrBadInput) || !a.understood {
		return int(exitUsage)
	}
	return int(exitFailed)
}
