// Package dr lends the front ends the names that they still use, until they show resources and reports.
package dr

import "github.com/warren/warren/ops/internal/subject/dr"

type Cluster = dr.Cluster

const Copy = dr.Copy
const Down = dr.Down

type Flow = dr.Flow

const Flowing = dr.Flowing
const Idle = dr.Idle

type Kind = dr.Kind
type Link = dr.Link

const Missing = dr.Missing
const Move = dr.Move
const OldCopy = dr.OldCopy
const Promoted = dr.Promoted
const Stale = dr.Stale
const Stalled = dr.Stalled

type Status = dr.Status

const Undelivered = dr.Undelivered
const Unseen = dr.Unseen
