package messages

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func (b *browser) editLink(row int) resource.Link {
	if b.edit.Key != "" && b.edited == row { // each frame asks, and the body may be large
		return b.edit
	}
	m := b.Messages[row]
	help := fmt.Sprintf("Change the body of #%d in your editor", m.Position)
	link := b.link(b.only(row), "edit and replay", help, "replay")
	draft, err := draftOf(b.viewer, m)
	link.Key, link.Draft, link.Unavailable = "edit-message", draft, cmp.Or(link.Unavailable, text.Error(err))
	b.edit, b.edited = link, row
	return link
}

func draftOf(viewer *inspect.Viewer, m *inspect.Message) (*resource.Draft, error) {
	body, extension, err := viewer.Editable(m)
	if err != nil {
		return nil, err
	}
	return &resource.Draft{Text: body, Extension: extension, Param: "body"}, nil
}

// Edits reports whether an action takes a body for a marked message.
func Edits(spec command.Spec) bool {
	_, body := spec.Param("body")
	_, mark := spec.Param("mark")
	return body && mark
}

// Original is the look that finds the message of an action that Edits.
func Original(action plan.Request) (plan.Request, error) {
	args := command.Args(action.Args)
	switch {
	case args["body"] != nil:
		return plan.Request{}, plan.BadInput("--edit and --body both give the new body; choose one")
	case len(args["mark"]) != 1:
		return plan.Request{}, plan.BadInput(
			"--edit is for one message; name it with one --mark, which `warren messages` shows")
	}
	return command.Request("messages", "queue", args.Text("queue"), "vhost", args.Text("vhost"),
		"mark", args.Text("mark"), "limit", strconv.Itoa(inspect.PeekDepth)), nil
}

func (r *request) draft(env *catalogue.Env, look *inspect.Look) (*resource.Report, error) {
	if len(look.Matched) == 0 {
		return nil, plan.BadInput("--mark: none of the %s examined in %s has the mark %s; `warren messages` shows theirs",
			text.Count(len(look.Messages), "message"), r.QueueID, text.List(r.Marks, 1))
	}
	draft, err := draftOf(inspect.NewViewer(env.MainConn().Access), look.Matched[0])
	if err != nil {
		return nil, plan.BadInput("--edit: %w; give a new body with --body", err)
	}
	return &resource.Report{Draft: draft}, nil
}
