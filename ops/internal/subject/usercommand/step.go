package usercommand

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

const mostLines, longestLine = 200, 500

type step struct {
	Words []string      `json:"words"`
	Limit time.Duration `json:"limit"`
}

func (step) Kind() string { return "user-command" }

// Run repeats a command only if it was seen to fail.
func (s step) Run(ctx context.Context, env *run.Env) error {
	var failed bool
	if env.Load(&failed); env.Resumed && !failed {
		return run.Refuse("%s was not seen to end, and may have had its effect; look, and start it anew if need be",
			s.Words[0])
	}
	if err := env.Save(false); err != nil {
		return err
	}
	output, err := env.Tools.Detached(ctx, env.Limit(s.Limit), s.Words, nodecmd.Watch{
		Started: func(int) {}, Line: func(line string) { env.Progress(line, plan.Progress{}) },
	})
	if errors.Is(err, nodecmd.ErrReadOnly) {
		return run.Refuse("%w", err)
	}
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) > mostLines {
		env.Note("Of its output, the last %d lines are kept:", mostLines)
		lines = lines[len(lines)-mostLines:]
	}
	for _, line := range lines {
		env.Note("| %.*s", longestLine, strings.ReplaceAll(line, "\t", "  "))
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, nodecmd.ErrCutOff) {
		return errors.Join(err, env.Save(true))
	}
	env.Conclude("%s ended with status 0", s.Words[0])
	return err
}
