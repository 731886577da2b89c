// Package audit lends the front ends the names that they still use, until they show resources and reports.
package audit

import "github.com/warren/warren/ops/internal/subject/audit"

const AboutCluster = audit.AboutCluster
const AboutNode = audit.AboutNode
const AboutQueue = audit.AboutQueue
const AboutVhost = audit.AboutVhost
const Block = audit.Block
const BlueGreen = audit.BlueGreen

var CheckVhost = audit.CheckVhost
var FindRule = audit.FindRule

type Finding = audit.Finding
type Group = audit.Group

const Info = audit.Info
const KeepClassic = audit.KeepClassic

type Kind = audit.Kind

const NeedsClient = audit.NeedsClient
const NeedsFix = audit.NeedsFix

type Options = audit.Options

var ParseTarget = audit.ParseTarget

type Queue = audit.Queue

const Ready = audit.Ready

type Report = audit.Report
type Route = audit.Route

var Run = audit.Run
var Series = audit.Series

type Severity = audit.Severity

var Targets = audit.Targets

type Verdict = audit.Verdict

var Verdicts = audit.Verdicts

const Warn = audit.Warn
