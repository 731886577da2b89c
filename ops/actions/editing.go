package actions

import (
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/messages"
	"github.com/warren/warren/ops/plan"
)

// Edits reports whether an action takes a new body for a message, which an editor can give.
func Edits(spec command.Spec) bool { return messages.Edits(spec) }

// Original is the request that, read AsDraft, gives the body that such an action would replace.
func Original(request plan.Request) (plan.Request, error) { return messages.Original(request) }
