// Package watch lends the front ends the names that they still use, until they show resources and reports.
package watch

import "github.com/warren/warren/ops/internal/engine/watch"

var LoadRecording = watch.LoadRecording
var ReadRecording = watch.ReadRecording

type Watcher = watch.Watcher

var WriteRecording = watch.WriteRecording
