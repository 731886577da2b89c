// Package firstaid lends the front ends the names that they still use, until they show resources and reports.
package firstaid

import "github.com/warren/warren/ops/internal/subject/firstaid"

type Advice = firstaid.Advice

const Blocked = firstaid.Blocked

type Cause = firstaid.Cause
type Client = firstaid.Client
type Diagnosis = firstaid.Diagnosis

const Disk = firstaid.Disk

var Explain = firstaid.Explain

const Full = firstaid.Full
const Idle = firstaid.Idle

type LastResort = firstaid.LastResort

const Looping = firstaid.Looping
const Memory = firstaid.Memory

type Partition = firstaid.Partition
type Pressure = firstaid.Pressure
type Selection = firstaid.Selection
type State = firstaid.State

const Stuck = firstaid.Stuck
const Unmeasured = firstaid.Unmeasured
const Waiting = firstaid.Waiting
const Working = firstaid.Working
