// Package definitions lends the front ends the names that they still use, until they show resources and reports.
package definitions

import "github.com/warren/warren/ops/internal/subject/definitions"

type Change = definitions.Change
type Conversion = definitions.Conversion

var Convert = definitions.Convert

type File = definitions.File

var Open = definitions.Open

type Options = definitions.Options

var Parse = definitions.Parse
