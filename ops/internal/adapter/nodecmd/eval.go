package nodecmd

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// ErrNone is the error of a question that only the broker's tools can answer, where warren cannot run them.
var ErrNone = errors.New("it needs a node command, such as --node-command 'ssh {host} sudo'")

var erlangComment = regexp.MustCompile(`(?m)^\s*%.*$`)

// In base64 an answer passes any terminal setting unchanged, and its mark tells it from what a login prints.
const (
	answerMark = "warren-answer "
	say        = `fun(Answer) -> io:put_chars(["` + answerMark +
		`", base64:encode(iolist_to_binary(rabbit_json:encode(Answer))), 10]) end`
	maxAnswer = 16 << 20
)

// call is the expression, on one line, that applies the source of an Erlang function to arguments.
func call(function string, args ...string) string {
	source := strings.Join(strings.Fields(erlangComment.ReplaceAllString(function, "")), " ")
	return "(" + source + ")(" + strings.Join(args, ", ") + ")"
}

// Eval calls an Erlang function on node, and decodes its result as JSON.
// The function changes nothing, so it is allowed in read-only mode. Names go into args as text.ErlangBinary.
func (r Runner) Eval(
	ctx context.Context, limit time.Duration, node string, out any, function string, args ...string,
) error {
	return r.evaluate(ctx, limit, node, call(say, call(function, args...)),
		func(answer []byte) error { return json.Unmarshal(answer, out) })
}

// Stream is Eval for a function that answers many times, by calling its first argument. That call fails once
// warren has gone, and so ends the function. The JSON of each answer goes to take, whose error ends the command.
func (r Runner) Stream(
	ctx context.Context, limit time.Duration, node string, take func([]byte) error, function string, args ...string,
) error {
	return r.evaluate(ctx, limit, node, call(function, append([]string{say}, args...)...), take)
}

func (r Runner) evaluate(
	ctx context.Context, limit time.Duration, node, expression string, take func([]byte) error,
) error {
	if !r.Available() {
		return ErrNone
	}
	words, err := r.Command(node, "rabbitmqctl", "eval", expression+".")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := &answers{take: take, stop: cancel}
	r.ReadOnly = false
	_, err = r.execute(ctx, limit, words, func(cmd *exec.Cmd) ([]byte, error) {
		var warnings tail
		cmd.Stdout, cmd.Stderr = out, &warnings
		err := cmd.Run()
		return warnings.data, err
	})
	switch {
	case out.err != nil:
		return out.err
	case err == nil && !out.given:
		return fmt.Errorf("rabbitmqctl gave no answer for %s; check the node command with warren doctor", node)
	}
	return err
}

// answers picks the marked lines out of a command's output.
type answers struct {
	take  func([]byte) error
	stop  func()
	line  []byte
	given bool
	err   error
}

func (a *answers) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if a.err != nil {
			break
		} else if a.line = append(a.line, piece...); len(a.line) > maxAnswer {
			a.err = errors.New("the node's answer is too long")
		} else if bytes.HasSuffix(piece, []byte("\n")) {
			a.err, a.line = a.pass(a.line), a.line[:0]
		}
	}
	if a.err != nil {
		a.stop()
	}
	return len(p), nil
}

func (a *answers) pass(line []byte) error {
	_, encoded, marked := bytes.Cut(line, []byte(answerMark))
	if !marked {
		return nil
	}
	answer, err := base64.StdEncoding.AppendDecode(nil, encoded) // it skips the line's end
	if err != nil {
		return fmt.Errorf("the node's answer is garbled: %w", err)
	}
	a.given = true
	return a.take(answer)
}
