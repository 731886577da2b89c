package demo

import _ "embed"

// Recording is `warren snapshot` of the demo's primary, for machines that cannot run it.
//
//go:embed recording.json
var Recording []byte
