// Package journal lends the front ends the names that they still use, until they show resources and reports.
package journal

import "github.com/warren/warren/ops/internal/adapter/journal"

var At = journal.At
var Default = journal.Default

type Header = journal.Header
type Run = journal.Run
type Summary = journal.Summary
