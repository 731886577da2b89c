// Package kafka lends the front ends the names that they still use, until they show resources and reports.
package kafka

import "github.com/warren/warren/ops/internal/subject/kafka"

const Applied = kafka.Applied

var Clients = kafka.Clients

type Decision = kafka.Decision

const DefaultExchange = kafka.DefaultExchange

type Exchange = kafka.Exchange
type ExchangeStatus = kafka.ExchangeStatus
type Family = kafka.Family
type Group = kafka.Group

var HasMoves = kafka.HasMoves

type Input = kafka.Input

var NewLayout = kafka.NewLayout

type Layout = kafka.Layout

var LoadMap = kafka.LoadMap

const Mapped = kafka.Mapped
const NeedsDecision = kafka.NeedsDecision

var ParseMap = kafka.ParseMap

const Planned = kafka.Planned

type QueueStatus = kafka.QueueStatus

const Retired = kafka.Retired

type Service = kafka.Service
type ServiceChange = kafka.ServiceChange
type Status = kafka.Status
type TapStatus = kafka.TapStatus

const Unused = kafka.Unused

type Verdict = kafka.Verdict

var Want = kafka.Want

type Wave = kafka.Wave
