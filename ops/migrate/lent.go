// Package migrate lends the front ends the names that they still use, until they show resources and reports.
package migrate

import "github.com/warren/warren/ops/internal/subject/migrate"

var Brief = migrate.Brief

const Converted = migrate.Converted

type Gauge = migrate.Figures

const InPlace = migrate.InPlace

var List = migrate.List

type Migration = migrate.Migration

const Moving = migrate.Moving

type Name = migrate.Name
type Pair = migrate.Pair
type Phase = migrate.Phase
type Place = migrate.Place

const Retired = migrate.Retired

type Status = migrate.Status

const ToCluster = migrate.ToCluster
const ToQueue = migrate.ToQueue
const Watched = migrate.Watched
