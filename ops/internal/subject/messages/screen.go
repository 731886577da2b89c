package messages

import (
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// screen shows a look in the console.
func (r *request) screen(_ *catalogue.Env, look *inspect.Look) (*resource.Report, error) {
	return new(resource.Report).Say(text.Plain(text.Count(len(look.Messages), "message") + ", " + look.How())), nil
}
