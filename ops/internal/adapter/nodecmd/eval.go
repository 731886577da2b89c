package nodecmd

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrNone is the error of a question that only the broker's tools can answer, where warren cannot run them.
var ErrNone = errors.New("it needs a node command, such as --node-command 'ssh {host} sudo'")

var (
	erlangComment = regexp.MustCompile(`(?m)^\s*%.*$`)
	encodedAnswer = regexp.MustCompile(`<<"answer ([A-Za-z0-9+/=]*)">>`)
)

// call is the expression, on one line, that applies the source of an Erlang function to arguments.
func call(function string, args []string) string {
	source := strings.Join(strings.Fields(erlangComment.ReplaceAllString(function, "")), " ")
	return "(" + source + ")(" + strings.Join(args, ", ") + ")"
}

// Eval calls an Erlang function on node, and decodes its result, which must fit in 190 KiB, as JSON.
// The function changes nothing, so it is allowed in read-only mode. Names go into args as text.ErlangBinary.
func (r Runner) Eval(ctx context.Context, limit time.Duration, node string, out any, function string,
	args ...string) error {
	if !r.Available() {
		return ErrNone
	}
	// In base64 the answer passes the tool's formatting unchanged, and stands out from what a login prints.
	expression := `iolist_to_binary(["answer ", base64:encode(iolist_to_binary(rabbit_json:encode(` +
		call(function, args) + `)))]).`
	words, err := r.Command(node, "rabbitmqctl", "eval", expression)
	if err != nil {
		return err
	}
	r.ReadOnly = false
	said, err := r.Stdout(ctx, limit, words)
	if err != nil {
		return err
	}
	found := encodedAnswer.FindStringSubmatch(said)
	if found == nil {
		return fmt.Errorf("rabbitmqctl gave no answer for %s; check the node command with warren doctor", node)
	}
	answer, err := base64.StdEncoding.DecodeString(found[1])
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, out)
}
