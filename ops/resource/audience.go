package resource

import (
	"io"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Format is how a report will be shown. A reader may skip what its format does not use.
type Format int

const (
	AsText Format = iota
	AsJSON
	AsMarkdown
	OnScreen
	AsDraft // only the report's Draft, for an editor
)

// Audience is what a front end tells the reader of a report.
type Audience struct {
	Format Format
	Now    time.Time
	// Watched is the console's newest picture of the main cluster, and nil for a command.
	// While it is Stale, nothing may be called safe or healthy.
	Watched *cluster.Digest
	Stale   bool
	// KeyFor is the key to press for the Key of a Link. It is nil for a command.
	KeyFor func(binding string) string

	// DryRun asks a reader that would have an effect for its plan instead.
	DryRun bool
	// Stdin is nil where nothing can be piped in.
	Stdin io.Reader
	// Tell passes on a warning or a word about progress, beside the answer.
	Tell func(text.Line)
	// Emit prints one entry of a log at once, for a command that runs until it is stopped: the document or the line.
	Emit func(document any, line text.Line)
}
